//! Model metadata from a server: model names, context window and image support.

use std::time::Duration;

use serde_json::{Value, json};

use super::error::{ModelError, TransportError};
use super::transport::Transport;
use crate::config::{Endpoint, Preset};

/// The timeout for optional metadata requests.
const METADATA_TIMEOUT: Duration = Duration::from_secs(3);

/// Anthropic lists 20 models per page.
const MAX_PAGES: usize = 20;

/// The fields in which servers report a model's context window.
const CONTEXT_WINDOW_POINTERS: [&str; 5] =
    ["/meta/n_ctx", "/max_model_len", "/context_length", "/context_window", "/max_input_tokens"];

/// The model list that `GET /models` returns.
pub(crate) struct ModelCatalog(Vec<Value>);

impl ModelCatalog {
    pub(crate) async fn fetch(
        transport: &Transport,
        endpoint: &Endpoint,
        timeout: Duration,
    ) -> Result<Self, TransportError> {
        let mut models = Vec::new();
        let mut url = endpoint.base_url.join("/models");
        for _ in 0..MAX_PAGES {
            let page = transport.fetch_json(url, None, timeout).await?;
            match page.get("data").unwrap_or(&page) {
                Value::Array(page_models) => models.extend_from_slice(page_models),
                // Ollama returns null when no model is installed.
                Value::Null => {}
                _ => {
                    let url = endpoint.base_url.clone();
                    let response = "/models returned no model list".into();
                    return Err(ModelError::IncompatibleApi { url, response }.into());
                }
            }
            let (Value::Bool(true), Value::String(last_id)) = (&page["has_more"], &page["last_id"])
            else {
                break;
            };
            url = endpoint.base_url.join("/models");
            url.query_pairs_mut().append_pair("after_id", last_id);
        }
        Ok(Self(models))
    }

    pub(crate) fn list_model_names(&self) -> Vec<String> {
        let ids = self.0.iter().filter_map(|model| model["id"].as_str());
        // Gemini lists its models with a `models/` prefix that requests omit.
        let remove_prefix = |id: &str| match id.strip_prefix("models/gemini") {
            Some(suffix) => format!("gemini{suffix}"),
            None => id.to_owned(),
        };
        ids.map(remove_prefix).collect()
    }

    /// Identifies the server software from the `owned_by` field of the first model.
    pub(crate) fn detect_server(&self) -> Option<Preset> {
        match self.0.first()?["owned_by"].as_str()? {
            "library" => Some(Preset::Ollama),
            "llamacpp" => Some(Preset::LlamaCpp),
            "organization_owner" => Some(Preset::LmStudio),
            "vllm" | "sglang" => Some(Preset::Vllm),
            _ => None,
        }
    }

    pub(crate) fn find_context_window(&self, model_name: &str) -> Option<u64> {
        // An alias such as `claude-haiku-4-5` is listed with the date of its snapshot appended.
        let is_snapshot = |model: &&Value| {
            let parts = model["id"].as_str().and_then(|id| id.rsplit_once('-'));
            parts.is_some_and(|(name, date)| name == model_name && date.len() == "YYYYMMDD".len())
        };
        let model = match self.0.as_slice() {
            // llama.cpp serves its only model under any name.
            [only_model] => only_model,
            models => {
                let exact_match = models.iter().find(|model| model["id"] == model_name);
                exact_match.or_else(|| models.iter().find(is_snapshot))?
            }
        };
        let fields = CONTEXT_WINDOW_POINTERS.iter().filter_map(|pointer| model.pointer(pointer));
        fields.filter_map(Value::as_u64).find(|&size| size > 0)
    }
}

/// Queries the context window of the endpoint's model, if `server` has an API for it. Ollama and
/// LM Studio report it only while the model is loaded.
pub(crate) async fn fetch_context_window(
    transport: &Transport,
    endpoint: &Endpoint,
    server: Preset,
) -> Option<u64> {
    let model_name = endpoint.model.as_str();
    let fetch_native = async |path| {
        let url = endpoint.base_url.join_to_root(path);
        transport.fetch_json(url, None, METADATA_TIMEOUT).await.ok()
    };
    let size = match server {
        Preset::Ollama => {
            let tagged_name = format!("{model_name}:latest");
            let has_name = |model: &&Value| {
                let name = model["name"].as_str().unwrap_or_default();
                name.eq_ignore_ascii_case(model_name) || name.eq_ignore_ascii_case(&tagged_name)
            };
            let body = fetch_native("/api/ps").await?;
            body["models"].as_array()?.iter().find(has_name)?["context_length"].as_u64()
        }
        Preset::LmStudio => {
            let body = fetch_native("/api/v0/models").await?;
            let model = body["data"].as_array()?.iter().find(|model| model["id"] == model_name)?;
            model["loaded_context_length"].as_u64()
        }
        Preset::LlamaCpp | Preset::Vllm | Preset::OpenRouter | Preset::Anthropic => {
            let catalog = ModelCatalog::fetch(transport, endpoint, METADATA_TIMEOUT).await.ok()?;
            catalog.find_context_window(model_name)
        }
        Preset::OpenAi | Preset::Gemini | Preset::DeepSeek | Preset::Azure => None,
    };
    size.filter(|&size| size > 0)
}

/// Identifies a server of the Messages API, whose streams do not identify it. An unknown server is
/// assumed to list its models as Anthropic does.
pub(crate) async fn detect_messages_server(transport: &Transport, endpoint: &Endpoint) -> Preset {
    let catalog = ModelCatalog::fetch(transport, endpoint, METADATA_TIMEOUT).await;
    catalog.ok().and_then(|catalog| catalog.detect_server()).unwrap_or(Preset::Anthropic)
}

/// Queries whether the endpoint's Ollama model accepts images. `None` if the query fails.
pub(crate) async fn fetch_ollama_vision_support(
    transport: &Transport,
    endpoint: &Endpoint,
) -> Option<bool> {
    let url = endpoint.base_url.join_to_root("/api/show");
    let query = json!({ "model": endpoint.model });
    let details = transport.fetch_json(url, Some(query), METADATA_TIMEOUT).await.ok()?;
    Some(details["capabilities"].as_array()?.contains(&"vision".into()))
}
