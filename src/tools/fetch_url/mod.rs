//! The `fetch_url` tool.

mod address;

use std::net::SocketAddr;
use std::time::Duration;

use encoding_rs::{Encoding, UTF_8};
use htmd::HtmlToMarkdown;
use htmd::options::{NestingDepthLimit, Options};
use reqwest::header::{CONTENT_TYPE, LOCATION};
use reqwest::{Response, Url};
use schemars::JsonSchema;
use serde::Deserialize;

use self::address::{is_public_address, names_server};
use super::{ReadOnlyTool, Tool, ToolContext, ToolOutput};
use crate::conversation::DecisionRequest;
use crate::model::create_client_builder;
use crate::session::{Resources, ToolError};
use crate::text_format::truncate_line;
use crate::workspace::text;

const MAX_REDIRECTS: usize = 5;
const MAX_BODY_BYTES: usize = 2 << 20;
/// The conversion is recursive, so deeper elements are omitted.
const MAX_HTML_DEPTH: usize = 128;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) struct FetchUrl;

inventory::submit!(ReadOnlyTool {
    name: FetchUrl::NAME,
    add_to_set: |set| set.with_tool(FetchUrl)
});

#[derive(Deserialize, JsonSchema)]
pub(crate) struct FetchUrlArgs {
    url: String,
    #[serde(default)]
    offset: usize,
}

impl Tool for FetchUrl {
    const NAME: &str = "fetch_url";
    const DESCRIPTION: &str = "Get a web page as Markdown.";
    const IS_CONCURRENT: bool = true;
    type Args = FetchUrlArgs;

    async fn call(
        &self,
        context: ToolContext<'_>,
        args: Self::Args,
    ) -> Result<ToolOutput, ToolError> {
        let mut url = Url::parse(&args.url)
            .map_err(|error| ToolError::Rejected(format!("`url` is invalid: {error}")))?;
        for _ in 0..=MAX_REDIRECTS {
            let response = send_request(context, &url).await?;
            let status = response.status();
            if status.is_redirection()
                && let Some(location) = response.headers().get(LOCATION)
            {
                let location = String::from_utf8_lossy(location.as_bytes());
                url = url.join(&location).map_err(ToolError::rejected)?;
                continue;
            }
            let page = read_page(context, response).await?;
            let excerpt = format_excerpt(&page, args.offset, context.max_result_bytes);
            return Ok(ToolOutput::from_text(format!("{url}: {status}\n{excerpt}"))
                .with_activity(format!("Fetched {}", truncate_line(url.as_str(), 100))));
        }
        Err(ToolError::Rejected(format!("`url` redirects more than {MAX_REDIRECTS} times")))
    }
}

/// Sends one GET request, after the approval of its origin and the check of its addresses.
async fn send_request(context: ToolContext<'_>, url: &Url) -> Result<Response, ToolError> {
    let ("http" | "https", Some(host)) = (url.scheme(), url.host_str()) else {
        return Err(ToolError::Rejected(format!("{url} is not an http or https URL")));
    };
    let origin = url.origin().ascii_serialization();
    context.require_approval(DecisionRequest::Fetch { origin: origin.clone() }).await?;
    let addresses = resolve_addresses(context, url).await?;
    // The connection uses the checked addresses, since a second lookup could return others.
    let mut builder =
        create_client_builder().resolve_to_addrs(host, &addresses).timeout(REQUEST_TIMEOUT);
    if !addresses.iter().all(|address| is_public_address(address.ip())) {
        if !context.list_user_words().iter().any(|word| names_server(word, url)) {
            return Err(ToolError::Rejected(format!(
                "{origin} is a private address, which is fetched only if the user names it"
            )));
        }
        builder = builder.no_proxy();
    }
    // Building a client loads the system's root certificates.
    let client = context.session.resources.run_blocking(|_| builder.build()).await;
    let request = client.map_err(convert_request_error)?.get(url.clone());
    request.send().await.map_err(convert_request_error)
}

async fn resolve_addresses(
    context: ToolContext<'_>,
    url: &Url,
) -> Result<Vec<SocketAddr>, ToolError> {
    let target = url.clone();
    let result = context.session.resources.run_blocking(move |_| target.socket_addrs(|| None));
    result.await.map_err(|error| ToolError::Rejected(format!("cannot resolve {url}: {error}")))
}

fn convert_request_error(error: reqwest::Error) -> ToolError {
    ToolError::Rejected(format!("{:#}", anyhow::Error::new(error)))
}

async fn read_page(context: ToolContext<'_>, mut response: Response) -> Result<String, ToolError> {
    let content_type = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let content_type = content_type.unwrap_or_default().to_ascii_lowercase();
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(convert_request_error)? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_BODY_BYTES {
            let limit = MAX_BODY_BYTES >> 20;
            return Err(ToolError::Rejected(format!("the response exceeds {limit} MiB")));
        }
    }
    let convert = move |_: &Resources| convert_body(&body, &content_type);
    context.session.resources.run_blocking(convert).await
}

/// Decodes `body` in the charset of `content_type`, and converts HTML to Markdown.
fn convert_body(body: &[u8], content_type: &str) -> Result<String, ToolError> {
    if text::is_binary(body) {
        return Err(ToolError::Rejected(format!("the response is not text: {content_type}")));
    }
    let charset = content_type.split(';').find_map(|part| part.trim().strip_prefix("charset="));
    let encoding =
        charset.and_then(|label| Encoding::for_label(label.trim_matches('"').as_bytes()));
    let (text, ..) = encoding.unwrap_or(UTF_8).decode(body);
    if !content_type.contains("html") {
        return Ok(text.into_owned());
    }
    let nesting_depth_limit = NestingDepthLimit::Omit(MAX_HTML_DEPTH);
    let converter = HtmlToMarkdown::builder()
        .options(Options { nesting_depth_limit, ..Options::default() })
        .skip_tags(vec!["script", "style", "svg"])
        .build();
    converter.convert(&text).map_err(ToolError::rejected)
}

fn format_excerpt(page: &str, offset: usize, max_bytes: usize) -> String {
    let start = page.floor_char_boundary(offset);
    let end = page.floor_char_boundary(start + max_bytes);
    let mut text = page[start..end].to_owned();
    if end < page.len() {
        text += &format!("\n[The page has {} bytes. Use offset {end} for more.]", page.len());
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn html_is_decoded_and_converted_without_scripts() {
        let body = b"<h1>Caf\xe9</h1><script>track()</script>";
        assert_eq!(convert_body(body, "text/html; charset=latin1").unwrap().trim(), "# Café");
    }

    #[test]
    fn deeply_nested_html_does_not_overflow_the_stack() {
        for tag in ["<span>", "<blockquote>", "<table><tr><td>", "<ul><li>"] {
            let body = format!("<p>text</p>{}", tag.repeat(2_000));
            assert!(convert_body(body.as_bytes(), "text/html").unwrap().contains("text"));
        }
    }

    #[test]
    fn excerpt_names_the_next_offset() {
        assert_eq!(
            format_excerpt("abcde", 1, 2),
            "bc\n[The page has 5 bytes. Use offset 3 for more.]"
        );
        assert_eq!(format_excerpt("abcde", usize::MAX, 2), "");
    }
}
