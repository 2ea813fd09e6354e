//! The base URL of a model server's API.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use reqwest::Url;

const OPERATION_PATHS: [&str; 3] = ["/chat/completions", "/responses", "/messages"];

#[derive(Debug, thiserror::Error)]
pub enum ParseBaseUrlError {
    #[error("the base URL is not valid: {0}")]
    Syntax(String),
    #[error("the base URL must start with http:// or https://")]
    Scheme,
}

/// `Display` and `Debug` omit the credentials and the query, either of which may be a secret.
#[derive(Clone, PartialEq, Eq)]
pub struct BaseUrl(Url);

impl From<Url> for BaseUrl {
    fn from(url: Url) -> Self {
        Self(url)
    }
}

impl BaseUrl {
    /// Appends `path`, such as `/models`, to the base path.
    pub fn join(&self, path: &str) -> Url {
        self.with_path(&format!("{}{path}", self.path()))
    }

    /// Appends `path` to the base path without its `/v1` suffix, for a server's native API.
    pub(crate) fn join_to_root(&self, path: &str) -> Url {
        self.with_path(&format!("{}{path}", self.path().trim_end_matches("/v1")))
    }

    /// Sets the path to `path` if it is empty.
    #[must_use]
    pub(crate) fn with_default_path(self, path: &str) -> Self {
        if self.path().is_empty() { Self(self.with_path(path)) } else { self }
    }

    pub(crate) fn host(&self) -> &str {
        self.0.host_str().unwrap_or_default()
    }

    /// The path without a trailing slash.
    pub fn path(&self) -> &str {
        self.0.path().trim_end_matches('/')
    }

    pub(crate) fn is_https(&self) -> bool {
        self.0.scheme() == "https"
    }

    pub(crate) fn is_loopback(&self) -> bool {
        match self.host().trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
            Err(_) => self.host() == "localhost" || self.host().ends_with(".localhost"),
        }
    }

    pub(crate) fn has_same_origin(&self, other: &Self) -> bool {
        self.0.origin() == other.0.origin()
    }

    fn with_path(&self, path: &str) -> Url {
        let mut url = self.0.clone();
        url.set_path(path);
        url
    }
}

impl FromStr for BaseUrl {
    type Err = ParseBaseUrlError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let url = match Url::parse(text) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Self(url),
            Err(error) if text.contains("://") => {
                return Err(ParseBaseUrlError::Syntax(error.to_string()));
            }
            _ => return Err(ParseBaseUrlError::Scheme),
        };
        // Users often paste the full URL of the operation instead of the base URL.
        let base_path = OPERATION_PATHS.iter().find_map(|path| url.path().strip_suffix(path));
        let base_path = base_path.unwrap_or(url.path());
        Ok(Self(url.with_path(base_path)))
    }
}

impl fmt::Display for BaseUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}{}", self.0.origin().ascii_serialization(), self.path())
    }
}

impl fmt::Debug for BaseUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_url(text: &str) -> BaseUrl {
        text.parse().unwrap()
    }

    #[test]
    fn credentials_are_in_request_urls_but_not_displayed() {
        let url = parse_url(" https://me:pw@gw.test/llm/v1/chat/completions/?key=k\r");
        assert_eq!(url.to_string(), "https://gw.test/llm/v1");
        assert_eq!(url.join("/models").as_str(), "https://me:pw@gw.test/llm/v1/models?key=k");
        assert_eq!(url.join_to_root("/api/ps").path(), "/llm/api/ps");
    }

    #[test]
    fn only_http_and_https_urls_are_accepted() {
        for text in ["localhost:8080", "127.0.0.1:8080/v1", "ftp://a.test", "http://a:99999", ""] {
            assert!(text.parse::<BaseUrl>().is_err(), "{text}");
        }
    }

    #[test]
    fn all_loopback_host_forms_are_recognized() {
        for host in ["LOCALHOST", "127.8.0.1", "[::1]", "0.0.0.0", "[::ffff:127.0.0.1]"] {
            assert!(parse_url(&format!("http://{host}:1")).is_loopback(), "{host}");
        }
        assert!(!parse_url("http://localhost.example.test").is_loopback());
    }
}
