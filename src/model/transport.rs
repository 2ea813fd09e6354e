//! HTTP requests to one endpoint, using async-openai with a service that sees the raw response.

use std::time::Duration;

use async_openai::Client;
use async_openai::config::Config;
use async_openai::error::OpenAIError;
use async_openai::middleware::HttpRequestFactory;
use async_openai::traits::RequestOptionsBuilder;
use async_openai::types::stream::StreamResponse;
use futures::StreamExt;
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Body, Response, Url, redirect};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::task::coop::unconstrained;

use super::api_key::read_api_key;
use super::error::{TransportError, find_root_cause};
use super::response_body::{read_body, split_into_lines};
use super::wire_event::WireEvent;
use super::{ApiError, ModelError, retry};
use crate::config::{Api, BaseUrl, Endpoint, Preset};
use crate::text_format::{escape_control_characters, truncate_line};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// How long to wait for token usage after the reply has finished.
const USAGE_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_ERROR_CHARS: usize = 200;
const ANTHROPIC_VERSION: &str = "2023-06-01";

/// The HTTP operation of a protocol.
#[derive(Debug, Clone, Copy)]
pub struct Route {
    /// The request path, relative to the base URL.
    pub path: &'static str,
    /// The top-level field that identifies a non-streaming JSON response as a reply.
    pub reply_field: &'static str,
}

/// An authenticated HTTP client. Clones share the connection pool.
#[derive(Clone)]
pub(crate) struct Transport {
    http_client: reqwest::Client,
    config: ClientConfig,
    idle_timeout: Duration,
}

impl Transport {
    /// Loads the API key and, for HTTPS, the root certificates. The first request connects.
    pub(crate) async fn open(endpoint: &Endpoint) -> Result<Self, ModelError> {
        let api_key = match &endpoint.key_source {
            Some(source) => read_api_key(source).await?,
            None => String::new(),
        };
        let base_url = &endpoint.base_url;
        let http_client = build_http_client(base_url)
            .map_err(|error| build_unreachable_error(base_url, &error))?;
        let config = ClientConfig {
            base_url: base_url.clone(),
            display_url: base_url.to_string(),
            preset: endpoint.preset,
            api: endpoint.api,
            api_key: api_key.into(),
        };
        Ok(Self { http_client, config, idle_timeout: endpoint.idle_timeout })
    }

    pub(crate) fn api_key(&self) -> Option<&str> {
        Some(self.config.api_key.expose_secret()).filter(|key| !key.is_empty())
    }

    /// Posts `body` to `route` and returns the events of the response.
    pub(crate) async fn post_stream(
        &self,
        route: Route,
        body: &RawValue,
    ) -> Result<EventStream, TransportError> {
        let http_client = self.http_client.clone();
        let service =
            tower::service_fn(move |request| open_stream(http_client.clone(), request, route));
        let client =
            Client::build(self.http_client.clone(), self.config.clone()).with_http_service(service);
        // With a custom path and untyped bodies, the chat operation is a generic SSE request.
        let request = async { client.chat().path(route.path)?.create_stream_byot(body).await };
        let stream = tokio::time::timeout(self.idle_timeout, request)
            .await
            .map_err(|_| ModelError::IdleTimeout(self.idle_timeout))?
            .map_err(|error| self.convert_error(error))?;
        Ok(EventStream { stream, idle_timeout: self.idle_timeout })
    }

    /// Fetches a JSON document from `url`, using POST if there is a `request_body` and GET if not.
    pub(crate) async fn fetch_json(
        &self,
        url: Url,
        request_body: Option<Value>,
        timeout: Duration,
    ) -> Result<Value, TransportError> {
        let fetch = async {
            let request = match request_body {
                Some(body) => self.http_client.post(url).json(&body),
                None => self.http_client.get(url),
            };
            let response = request.headers(self.config.headers()).send().await?;
            let body = read_body(check_status(response).await?).await?;
            serde_json::from_slice(&body).map_err(|_| build_api_error(200, &body, None))
        };
        tokio::time::timeout(timeout, fetch)
            .await
            .map_err(|_| ModelError::Unreachable {
                url: self.config.base_url.clone(),
                reason: format!("no response within {} s", timeout.as_secs()),
            })?
            .map_err(|error| self.convert_error(error))
    }

    fn convert_error(&self, error: OpenAIError) -> TransportError {
        let url = &self.config.base_url;
        let detail = match error {
            OpenAIError::Boxed(error) => match error.downcast::<ApiError>() {
                Ok(api_error) => return TransportError::Api(*api_error),
                Err(error) => find_root_cause(&*error).to_string(),
            },
            OpenAIError::Reqwest(error) if error.is_connect() => {
                return build_unreachable_error(url, &error).into();
            }
            OpenAIError::Reqwest(error) => {
                let hint = if url.is_https() { "" } else { ", or it requires https" };
                let error = error.without_url();
                format!("{url} closed the connection{hint}: {}", find_root_cause(&error))
            }
            error => error.to_string(),
        };
        ModelError::StreamInterrupted(detail).into()
    }
}

/// The events of one response. Dropping it closes the connection, which stops generation.
pub(crate) struct EventStream {
    stream: StreamResponse<WireEvent>,
    idle_timeout: Duration,
}

impl EventStream {
    /// Returns the next event, or `None` at the end of the stream. Only token usage can follow once
    /// `is_reply_finished` is set, so a shorter timeout applies then.
    pub(crate) async fn read_event(
        &mut self,
        is_reply_finished: bool,
    ) -> Result<Option<Value>, ModelError> {
        let timeout = if is_reply_finished { USAGE_TIMEOUT } else { self.idle_timeout };
        // The event queue is unbounded, so this task drains it without cooperative yields.
        let event = tokio::time::timeout(timeout, unconstrained(self.stream.next()))
            .await
            .map_err(|_| ModelError::IdleTimeout(timeout))?
            .transpose()
            .map_err(|error| ModelError::StreamInterrupted(describe_stream_error(&error)))?;
        Ok(event.map(|WireEvent(json)| json))
    }
}

/// Replaces the default config of async-openai, which sends `OPENAI_API_KEY` to any URL.
#[derive(Clone)]
struct ClientConfig {
    base_url: BaseUrl,
    display_url: String,
    preset: Option<Preset>,
    api: Api,
    api_key: SecretString,
}

impl Config for ClientConfig {
    fn headers(&self) -> HeaderMap {
        let key = self.api_key.expose_secret();
        let bearer = format!("Bearer {key}");
        let mut fields = match self.preset {
            _ if key.is_empty() => vec![],
            // An Entra ID token is a JWT, and uses the `authorization` header.
            Some(Preset::Azure) if !key.starts_with("eyJ") => vec![("api-key", key)],
            Some(Preset::Anthropic) => vec![("x-api-key", key)],
            _ => vec![("authorization", bearer.as_str())],
        };
        // Anthropic's `/models` requires the version, whichever API serves the replies.
        if self.api == Api::Messages || self.preset == Some(Preset::Anthropic) {
            fields.push(("anthropic-version", ANTHROPIC_VERSION));
        }
        let headers = fields.into_iter().filter_map(|(name, value)| {
            let mut value = HeaderValue::from_str(value).ok()?;
            value.set_sensitive(true);
            Some((HeaderName::from_static(name), value))
        });
        headers.collect()
    }

    fn url(&self, path: &str) -> String {
        self.base_url.join(path).into()
    }

    fn query(&self) -> Vec<(&str, &str)> {
        Vec::new()
    }

    fn api_base(&self) -> &str {
        &self.display_url
    }

    fn api_key(&self) -> &SecretString {
        &self.api_key
    }
}

/// Returns the builder from which every HTTP client starts. It follows no redirects, which would
/// send a request to a server that was neither configured nor approved.
pub(crate) fn create_client_builder() -> reqwest::ClientBuilder {
    // reqwest panics without a process-wide provider. The call fails only if one is installed.
    #[expect(deprecated, reason = "ring has no post-quantum key exchange")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder()
        .user_agent(concat!("surety/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
}

/// Builds a client for `url` that uses no proxy for loopback addresses.
pub(crate) fn build_http_client(url: &BaseUrl) -> reqwest::Result<reqwest::Client> {
    let mut builder = create_client_builder().connect_timeout(CONNECT_TIMEOUT);
    if !url.is_https() {
        // Loading the system's root certificates dominates the latency of the first request.
        builder = builder.tls_certs_only([]);
    }
    if url.is_loopback() {
        builder = builder.no_proxy();
    }
    builder.build()
}

/// Replaces the default service of async-openai, which retries silently, discards the status and
/// headers of an error, and treats a non-streaming body as an empty stream.
async fn open_stream(
    http_client: reqwest::Client,
    request: HttpRequestFactory,
    route: Route,
) -> Result<Response, OpenAIError> {
    let response = check_status(http_client.execute(request.build().await?).await?).await?;
    let is_document = get_header(&response, header::CONTENT_TYPE)
        .is_some_and(|media_type| media_type.contains("/json") || media_type.contains("/html"));
    let body = if is_document {
        convert_to_event_stream(read_body(response).await?, route)?
    } else {
        split_into_lines(response)
    };
    Ok(http::Response::new(body).into())
}

/// Converts a response whose status is not 2xx into a boxed [`ApiError`].
async fn check_status(response: Response) -> Result<Response, OpenAIError> {
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let retry_after = retry::parse_retry_after(response.headers());
    let body = if status.is_redirection()
        && let Some(location) = get_header(&response, header::LOCATION)
    {
        // The query is omitted because it can contain a token.
        let target = location.split_once('?').map_or(location, |(target, _)| target);
        format!("it redirects to {target}").into_bytes()
    } else {
        read_body(response).await.unwrap_or_default()
    };
    Err(build_api_error(status.as_u16(), &body, retry_after))
}

/// Wraps a non-streaming reply or error as a single event. An event stream with the wrong content
/// type is returned unchanged.
fn convert_to_event_stream(body: Vec<u8>, route: Route) -> Result<Body, OpenAIError> {
    match serde_json::from_slice(&body) {
        Ok(WireEvent(json)) if !json[route.reply_field].is_null() || !json["error"].is_null() => {
            Ok(format!("data: {json}\n\n").into())
        }
        _ if body.starts_with(b"data:") || body.starts_with(b"event:") => Ok(body.into()),
        _ => Err(build_api_error(200, &body, None)),
    }
}

fn describe_stream_error(error: &OpenAIError) -> String {
    if let OpenAIError::JSONDeserialize(..) = error {
        return "a stream event is not valid JSON".into();
    }
    // The error is a flattened chain of messages, of which the last is the root cause.
    let message = error.to_string();
    let root_cause = message.rsplit(": ").next().unwrap_or_default();
    escape_control_characters(&truncate_line(root_cause, MAX_ERROR_CHARS)).into_owned()
}

fn get_header(response: &Response, name: HeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}

fn build_api_error(status: u16, body: &[u8], retry_after: Option<Duration>) -> OpenAIError {
    OpenAIError::Boxed(Box::new(ApiError::from_body(status, body, retry_after)))
}

fn build_unreachable_error(url: &BaseUrl, error: &reqwest::Error) -> ModelError {
    ModelError::Unreachable { url: url.clone(), reason: find_root_cause(error).to_string() }
}
