//! Built-in defaults for known providers and servers.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString, IntoEnumIterator};

use super::BaseUrl;

/// The domains under which Azure resources have their hosts, in the public and sovereign clouds.
const AZURE_HOST_SUFFIXES: &[&str] = &[
    ".openai.azure.com",
    ".cognitiveservices.azure.com",
    ".services.ai.azure.com",
    ".api.cognitive.microsoft.com",
    ".openai.azure.us",
    ".cognitiveservices.azure.us",
    ".openai.azure.cn",
    ".cognitiveservices.azure.cn",
];

/// The wire protocol of a model server.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Api {
    Chat,
    Responses,
    Messages,
}

/// A known provider or server. `Display` and `FromStr` use its name in the config.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display, EnumIter, EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Preset {
    OpenAi,
    Anthropic,
    Gemini,
    OpenRouter,
    DeepSeek,
    Azure,
    Ollama,
    LlamaCpp,
    LmStudio,
    Vllm,
}

impl Preset {
    pub fn all() -> impl Iterator<Item = Self> {
        Self::iter()
    }

    /// The product name, as its vendor spells it.
    pub(crate) fn display_name(self) -> &'static str {
        match self {
            Self::OpenAi => "OpenAI",
            Self::Anthropic => "Anthropic",
            Self::Gemini => "Gemini",
            Self::OpenRouter => "OpenRouter",
            Self::DeepSeek => "DeepSeek",
            Self::Azure => "Azure",
            Self::Ollama => "Ollama",
            Self::LlamaCpp => "llama.cpp",
            Self::LmStudio => "LM Studio",
            Self::Vllm => "vLLM",
        }
    }

    /// The default base URL. `None` for Azure, where each resource has its own host.
    pub(crate) fn base_url(self) -> Option<BaseUrl> {
        let origin = match self {
            Self::OpenAi => "https://api.openai.com",
            Self::Anthropic => "https://api.anthropic.com",
            Self::Gemini => "https://generativelanguage.googleapis.com",
            Self::OpenRouter => "https://openrouter.ai",
            Self::DeepSeek => "https://api.deepseek.com",
            Self::Azure => return None,
            Self::Ollama => "http://127.0.0.1:11434",
            Self::LlamaCpp => "http://127.0.0.1:8080",
            Self::LmStudio => "http://127.0.0.1:1234",
            Self::Vllm => "http://127.0.0.1:8000",
        };
        format!("{origin}{}", self.api_path()).parse().ok()
    }

    /// The base path of the API.
    pub(crate) fn api_path(self) -> &'static str {
        match self {
            Self::Gemini => "/v1beta/openai",
            Self::OpenRouter => "/api/v1",
            Self::Azure => "/openai/v1",
            _ => "/v1",
        }
    }

    /// The environment variable from which the provider's SDK reads the API key.
    pub(crate) fn key_variable(self) -> Option<&'static str> {
        match self {
            Self::OpenAi => Some("OPENAI_API_KEY"),
            Self::Anthropic => Some("ANTHROPIC_API_KEY"),
            Self::Gemini => Some("GEMINI_API_KEY"),
            Self::OpenRouter => Some("OPENROUTER_API_KEY"),
            Self::DeepSeek => Some("DEEPSEEK_API_KEY"),
            Self::Azure => Some("AZURE_OPENAI_API_KEY"),
            Self::Ollama | Self::LlamaCpp | Self::LmStudio | Self::Vllm => None,
        }
    }

    /// Whether this is a self-hosted server.
    pub(crate) fn is_local(self) -> bool {
        self.key_variable().is_none()
    }

    /// OpenAI serves some models only through the Responses API, and only that API preserves
    /// reasoning across tool calls. Anthropic has a prompt cache only in the Messages API.
    pub(crate) fn default_api(self) -> Api {
        match self {
            Self::OpenAi => Api::Responses,
            Self::Anthropic => Api::Messages,
            _ => Api::Chat,
        }
    }

    /// Returns the hosted provider at `url`. Local presets are excluded, because any server can
    /// listen on their ports.
    pub(crate) fn from_hosted_url(url: &BaseUrl) -> Option<Self> {
        Self::all().filter(|preset| !preset.is_local()).find(|preset| match preset.base_url() {
            Some(preset_url) => preset_url.has_same_origin(url),
            None => {
                url.is_https()
                    && AZURE_HOST_SUFFIXES.iter().any(|suffix| url.host().ends_with(suffix))
            }
        })
    }
}
