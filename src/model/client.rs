//! The client for one model: requests, retries, and the state learned from the server's responses.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::adaptation::Rejection;
use super::capabilities::Capabilities;
use super::catalog::{self, ModelCatalog};
use super::context_window::ContextWindow;
use super::error::TransportError;
use super::error_classification::convert_api_error;
use super::protocol::{Protocol, get_protocol};
use super::reply_builder::ReplyBuilder;
use super::request_limits::RequestLimits;
use super::transport::{EventStream, Transport};
use super::{
    ApiError, Message, ModelError, ModelRequest, Reply, StreamEvent, ToolSpec, Usage, retry,
};
use crate::config::{Api, Effort, Endpoint, KeySource, Preset};

const LIST_TIMEOUT: Duration = Duration::from_secs(20);
/// With fewer tokens, a task spends much of its time rereading files after compaction.
const MIN_RECOMMENDED_CONTEXT_WINDOW: u64 = 16_000;

/// A client for the model at one [`Endpoint`].
pub struct ModelClient {
    endpoint: Endpoint,
    state: Mutex<ClientState>,
}

struct ClientState {
    /// `None` until the first request, and while the API key is being refreshed.
    transport: Option<Transport>,
    limits: RequestLimits,
    /// The results of earlier calls to [`ModelClient::take_warnings`].
    reported_warnings: HashSet<String>,
    /// Whether the server has accepted a request from this client.
    has_responded: bool,
}

impl ModelClient {
    /// Does no I/O. The API key is read on the first request.
    pub fn new(endpoint: Endpoint) -> Self {
        let state = ClientState {
            transport: None,
            limits: RequestLimits {
                capabilities: Capabilities::from_endpoint(&endpoint),
                context_window: ContextWindow::from_endpoint(&endpoint),
            },
            reported_warnings: HashSet::new(),
            has_responded: false,
        };
        Self { endpoint, state: state.into() }
    }

    pub(crate) fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// The API key, if a request has loaded one.
    pub(crate) fn api_key(&self) -> Option<String> {
        self.lock_state().transport.as_ref()?.api_key().map(str::to_owned)
    }

    /// The context window in tokens, if it is configured or the server has reported it.
    pub(crate) fn context_window(&self) -> Option<u64> {
        self.lock_state().limits.context_window.size()
    }

    /// Returns instructions for increasing the context window.
    pub(crate) fn get_context_window_advice(&self) -> &'static str {
        self.lock_state().limits.context_window.get_advice()
    }

    /// Returns a warning if the context window is known and below the recommended minimum.
    pub(crate) fn get_small_window_warning(&self) -> Option<String> {
        let size = self.context_window().filter(|&size| size < MIN_RECOMMENDED_CONTEXT_WINDOW)?;
        let advice = self.get_context_window_advice();
        Some(format!("A context window of {size} tokens is small. {advice}"))
    }

    /// Estimates the input tokens of `request`, calibrated by the server's last token count.
    pub fn estimate_tokens(&self, request: ModelRequest) -> u64 {
        self.lock_state().limits.estimate_tokens(request)
    }

    /// Applies from the next request on. `None` selects the default effort.
    pub(crate) fn set_effort(&self, effort: Option<Effort>) {
        self.lock_state().limits.capabilities.select_effort(effort, &self.endpoint);
    }

    /// Describes what is changed in `request` to suit the server. Each warning is returned once.
    pub(crate) fn take_warnings(&self, request: ModelRequest) -> Vec<String> {
        let mut state = self.lock_state();
        let mut warnings = state.limits.list_warnings(request);
        warnings.retain(|warning| state.reported_warnings.insert(warning.clone()));
        warnings
    }

    /// `false` if the profile disables images or the model accepts none.
    pub(crate) fn supports_images(&self) -> bool {
        self.lock_state().limits.capabilities.supports_images
    }

    /// Serializes the body that [`Self::request_reply`] sends for `request`.
    pub fn encode_request(&self, request: ModelRequest) -> Result<Box<RawValue>, ModelError> {
        Ok(self.lock_state().limits.encode_request(request, &self.endpoint)?)
    }

    /// Loads the API key and the root certificates before they are needed. A key command may prompt
    /// the user, so it runs only for a request.
    pub(crate) async fn prepare_transport(&self) {
        if !matches!(self.endpoint.key_source, Some(KeySource::Command(_))) {
            // An error recurs at the first request.
            let _ = self.get_or_open_transport().await;
        }
    }

    /// Requests one complete reply and reports progress to `on_event`. Transient errors are
    /// retried. Dropping the future cancels the request.
    pub async fn request_reply(
        &self,
        request: ModelRequest<'_>,
        on_event: &mut dyn FnMut(StreamEvent),
    ) -> Result<(Reply, Option<Usage>), ModelError> {
        let mut attempt = 0;
        let mut can_refresh_key = self.lock_state().has_responded;
        loop {
            attempt += 1;
            let transport_error = match self.send_request(request, on_event).await {
                Ok(reply_and_usage) => return Ok(reply_and_usage),
                Err(error) => error,
            };
            let is_adapted = match &transport_error {
                TransportError::Api(error) => self.adapt_to_error(error, request),
                TransportError::Model(_) => false,
            };
            let error = self.classify_error(transport_error);
            let reason = error.to_string();
            let delay = match error {
                _ if is_adapted => Duration::ZERO,
                ModelError::ContextOverflow { context_window, .. } => {
                    let rejected_tokens = self.estimate_tokens(request);
                    let mut state = self.lock_state();
                    state.limits.context_window.record_overflow(context_window, rejected_tokens);
                    return Err(error);
                }
                // `key_command` may print an expiring token, so it is rerun once.
                ModelError::Unauthorized { key_source: Some(KeySource::Command(_)), .. }
                    if can_refresh_key =>
                {
                    can_refresh_key = false;
                    self.lock_state().transport = None;
                    Duration::ZERO
                }
                error => retry::get_retry_delay(error, attempt, self.lock_state().has_responded)?,
            };
            tracing::info!(attempt, ?delay, "retrying model request");
            on_event(StreamEvent::Retrying { reason, attempt, delay });
            tokio::time::sleep(delay).await;
        }
    }

    /// Fetches the names of the server's models, and records the context window if it is listed.
    pub(crate) async fn list_models(&self) -> Result<Vec<String>, ModelError> {
        let transport = self.get_or_open_transport().await?;
        let catalog = ModelCatalog::fetch(&transport, &self.endpoint, LIST_TIMEOUT).await;
        let catalog = catalog.map_err(|error| self.classify_error(error))?;
        let context_window = &mut self.lock_state().limits.context_window;
        context_window.server = context_window.server.or(catalog.detect_server());
        context_window.set_server_size(catalog.find_context_window(&self.endpoint.model));
        Ok(catalog.list_model_names())
    }

    /// Sends a request that requires a tool call, and fails if the reply contains none.
    pub(crate) async fn probe_tool_calling(&self) -> Result<(), ModelError> {
        let tools = [ToolSpec {
            name: "get_time".into(),
            description: "Get the current time in a city.".into(),
            parameters: json!({
                "type": "object",
                "properties": { "city": { "type": "string" } },
                "required": ["city"],
            })
            .into(),
        }];
        let text = "What time is it in Lisbon? Use the get_time tool.".into();
        let messages = [Message::User { text, images: Vec::new() }];
        let system_prompt = "Answer by calling a tool.";
        let request = ModelRequest { system_prompt, messages: &messages, tools: &tools };
        let (reply, _) = self.request_reply(request, &mut drop).await?;
        if reply.calls.is_empty() { Err(ModelError::NoToolCall) } else { Ok(()) }
    }

    /// Makes one attempt, without retries.
    async fn send_request(
        &self,
        request: ModelRequest<'_>,
        on_event: &mut dyn FnMut(StreamEvent),
    ) -> Result<(Reply, Option<Usage>), TransportError> {
        let transport = self.get_or_open_transport().await?;
        self.check_image_support(&transport, request).await?;
        let api = self.lock_state().limits.capabilities.api;
        let protocol = get_protocol(api);
        let body = self.encode_request(request)?;
        tracing::info!(
            url = %self.endpoint.base_url,
            model = self.endpoint.model,
            %api,
            message_count = request.messages.len(),
            body_bytes = body.get().len(),
            "sending model request"
        );
        let started_at = Instant::now();
        let events = transport.post_stream(protocol.route(), &body).await?;
        drop(body);
        self.lock_state().has_responded = true;
        let max_reply_bytes = self.lock_state().limits.context_window.max_reply_bytes();
        let mut builder = ReplyBuilder::new(on_event, max_reply_bytes);
        decode_stream(events, protocol, &mut builder).await?;
        let usage = builder.usage.map(|usage| usage.with_prices(self.endpoint.prices));
        tracing::info!(elapsed = ?started_at.elapsed(), ?usage, "received model reply");

        self.refresh_context_window(&transport, builder.server).await;
        // The reply may be the first evidence that the server is Ollama.
        self.check_image_support(&transport, request).await?;
        let mut reply =
            Reply { model: self.endpoint.model.clone(), ..builder.build(request.tools) };
        if let Some(usage) = usage {
            self.record_usage(request, usage)?;
            reply.is_truncated |=
                !protocol.has_reliable_truncation_flag() && self.has_reached_token_limit(usage);
        }
        Ok((reply, usage))
    }

    /// Fails if `usage` shows that the server silently truncated `request`.
    fn record_usage(&self, request: ModelRequest, usage: Usage) -> Result<(), ModelError> {
        let estimated_tokens = self.lock_state().limits.estimate_raw_tokens(request);
        let context_window = &mut self.lock_state().limits.context_window;
        context_window.record_input_tokens(request.messages, estimated_tokens, usage.input_tokens)
    }

    fn has_reached_token_limit(&self, usage: Usage) -> bool {
        let max_tokens = self.endpoint.request_fields.get("max_output_tokens");
        max_tokens.and_then(Value::as_u64).is_some_and(|limit| usage.output_tokens >= limit)
            || self.lock_state().limits.context_window.is_filled_by(usage)
    }

    /// Ollama silently drops images for a model without vision support. This synthesizes the error
    /// that other servers return, so that the same adaptation applies.
    async fn check_image_support(
        &self,
        transport: &Transport,
        request: ModelRequest<'_>,
    ) -> Result<(), TransportError> {
        let server = self.lock_state().limits.context_window.server;
        if server == Some(Preset::Ollama)
            && self.supports_images()
            && request.messages.iter().any(|message| !message.images().is_empty())
            && catalog::fetch_ollama_vision_support(transport, &self.endpoint).await == Some(false)
        {
            let body = json!({ "code": 400, "message": "this model does not support images" });
            return Err(ApiError::from_json(&body).into());
        }
        Ok(())
    }

    /// Queries the context window once, after a reply has loaded the model. Ollama is queried after
    /// every reply, because another client can make it reload the model with a different size and
    /// it never reports an overflow.
    async fn refresh_context_window(&self, transport: &Transport, detected_server: Option<Preset>) {
        let ContextWindow { server, was_queried, .. } = self.lock_state().limits.context_window;
        let server = match detected_server.or(server) {
            Some(server) => server,
            None if self.endpoint.api == Api::Messages => {
                catalog::detect_messages_server(transport, &self.endpoint).await
            }
            None => return,
        };
        if !was_queried || server == Preset::Ollama {
            let size = catalog::fetch_context_window(transport, &self.endpoint, server).await;
            tracing::debug!(%server, size, "queried context window");
            let context_window = &mut self.lock_state().limits.context_window;
            context_window.server = Some(server);
            context_window.was_queried = true;
            context_window.set_server_size(size);
        }
    }

    /// Adopts the capability change that `error` calls for if it changes the body of `request`.
    /// Returns whether it did.
    fn adapt_to_error(&self, error: &ApiError, request: ModelRequest) -> bool {
        let RequestLimits { capabilities: current, context_window } =
            self.lock_state().limits.clone();
        let encode_body = |capabilities: &Capabilities| {
            let limits = RequestLimits { capabilities: capabilities.clone(), context_window };
            limits.encode_request(request, &self.endpoint).ok().map(Box::<str>::from)
        };
        let changes_body = |adapted: &Capabilities| encode_body(adapted) != encode_body(&current);
        let rejection = Rejection { request, error, endpoint: &self.endpoint };
        let Some(adapted) = rejection.adapt_capabilities(&current, changes_body) else {
            return false;
        };
        self.lock_state().limits.capabilities = adapted;
        true
    }

    fn classify_error(&self, error: TransportError) -> ModelError {
        let error = match error {
            TransportError::Api(error) => {
                convert_api_error(error.redact_key(self.api_key().as_deref()), &self.endpoint)
            }
            TransportError::Model(error) => error,
        };
        // The stderr of a failed `key_command` can contain a key that cannot be redacted.
        let detail = (!matches!(error, ModelError::ApiKey(_))).then(|| error.to_string());
        tracing::warn!(kind = <&str>::from(&error), detail, "model request failed");
        error
    }

    async fn get_or_open_transport(&self) -> Result<Transport, ModelError> {
        if let Some(transport) = self.lock_state().transport.clone() {
            return Ok(transport);
        }
        let transport = Transport::open(&self.endpoint).await?;
        Ok(self.lock_state().transport.insert(transport).clone())
    }

    /// The guard must not be held across an `await`.
    fn lock_state(&self) -> MutexGuard<'_, ClientState> {
        self.state.lock()
    }
}

/// Decodes `events` into `builder` until the reply and its token usage are complete.
async fn decode_stream(
    mut events: EventStream,
    protocol: &dyn Protocol,
    builder: &mut ReplyBuilder<'_>,
) -> Result<(), TransportError> {
    let mut decoder = protocol.create_decoder();
    while !builder.is_finished || protocol.has_trailing_usage() {
        match events.read_event(builder.is_finished).await {
            Ok(Some(event)) => decoder.decode_event(&event, builder)?,
            _ if builder.is_finished => break,
            Ok(None) => {
                let detail = "the stream ended before the reply was complete".into();
                return Err(ModelError::StreamInterrupted(detail).into());
            }
            Err(error) => return Err(error.into()),
        }
        builder.check_size()?;
    }
    Ok(())
}
