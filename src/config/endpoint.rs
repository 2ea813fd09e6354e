//! Resolving the model, base URL and API key source from flags, environment and config.

use std::num::NonZeroU64;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Api, BaseUrl, ConfigError, Effort, Preset, Prices, Profile, UserConfig};

const URL_VARIABLE: &str = "OPENAI_BASE_URL";
const KEY_VARIABLE: &str = "OPENAI_API_KEY";
const MODEL_VARIABLE: &str = "SURETY_MODEL";

/// The request fields that a profile cannot override.
const RESERVED_REQUEST_FIELDS: &[&str] =
    &["model", "stream", "messages", "input", "instructions", "system", "tools"];
/// The name of the effort in the Chat Completions API. In a profile's `request`, it sets `effort`.
const EFFORT_REQUEST_FIELD: &str = "reasoning_effort";

/// With CPU inference, a long prompt can take many minutes before the first output token.
const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_mins(15);

#[derive(Debug, Clone, Default, PartialEq, Eq, clap::Args)]
pub(crate) struct ModelArgs {
    /// The base URL of an OpenAI-compatible API [env: OPENAI_BASE_URL]
    #[arg(long, value_name = "URL", global = true)]
    pub base_url: Option<String>,
    /// The model's name on that server [env: SURETY_MODEL]
    #[arg(long, value_name = "NAME", global = true)]
    pub model: Option<String>,
    /// A profile from your config, or a preset such as ollama or openrouter
    #[arg(long, value_name = "NAME", global = true)]
    pub profile: Option<String>,
    /// How much the model reasons before it replies
    #[arg(long, value_name = "LEVEL", global = true)]
    pub effort: Option<Effort>,
}

/// The source of an API key. The key is not read until the first request.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum KeySource {
    Variable(String),
    Command(String),
}

/// A validated [`Profile`] with defaults applied.
#[derive(Debug, Clone, PartialEq)]
pub struct Endpoint {
    pub base_url: BaseUrl,
    /// Empty if no model is selected. Such an endpoint can still list the server's models.
    pub model: String,
    pub preset: Option<Preset>,
    pub key_source: Option<KeySource>,
    pub api: Api,
    pub effort: Option<Effort>,
    pub prices: Option<Prices>,
    pub context_window: Option<u64>,
    pub idle_timeout: Duration,
    pub supports_images: Option<bool>,
    pub request_fields: Map<String, Value>,
}

/// Reads one environment variable.
type VariableLookup<'a> = &'a dyn Fn(&str) -> Option<String>;

fn read_environment_variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

impl ModelArgs {
    /// Returns the value of `--model`, or else of `SURETY_MODEL`.
    pub(crate) fn get_model_name(&self) -> Option<String> {
        self.model.clone().or_else(|| read_environment_variable(MODEL_VARIABLE))
    }
}

impl Endpoint {
    /// Resolves `args`, then the environment, then `config`, in that order of precedence. Returns
    /// `None` if none of them specifies a server.
    pub(crate) fn resolve(
        args: &ModelArgs,
        config: &UserConfig,
    ) -> Result<Option<Self>, ConfigError> {
        match Self::resolve_server(args, config)? {
            Some(endpoint) if endpoint.model.is_empty() => {
                Err(ConfigError::NoModel(endpoint.base_url))
            }
            endpoint => Ok(endpoint),
        }
    }

    /// Like [`Endpoint::resolve`], but `model` may be empty.
    pub(crate) fn resolve_server(
        args: &ModelArgs,
        config: &UserConfig,
    ) -> Result<Option<Self>, ConfigError> {
        let endpoint = resolve_endpoint(args, config, &read_environment_variable)?;
        Ok(endpoint.map(|endpoint| endpoint.with_effort(args.effort)))
    }

    pub fn from_profile(profile: &Profile) -> Result<Self, ConfigError> {
        build_endpoint(profile, &read_environment_variable)
    }

    /// Returns this endpoint with `model`. Settings specific to a different model are cleared.
    pub(crate) fn with_model(self, model: &str) -> Self {
        if self.model == model {
            return self;
        }
        let model = model.to_owned();
        Self { model, context_window: None, supports_images: None, prices: None, ..self }
    }

    /// Returns this endpoint with `effort`, unless that is `None`.
    pub(crate) fn with_effort(self, effort: Option<Effort>) -> Self {
        Self { effort: effort.or(self.effort), ..self }
    }
}

fn resolve_endpoint(
    args: &ModelArgs,
    config: &UserConfig,
    get_variable: VariableLookup,
) -> Result<Option<Endpoint>, ConfigError> {
    let model = args.model.clone().or_else(|| get_variable(MODEL_VARIABLE));
    if let Some(name) = &args.profile {
        let mut profile = find_profile(config, name)?;
        if let Some(url) = &args.base_url {
            profile = override_base_url(profile, url)?;
        }
        let model = args.model.clone().or(profile.model.clone()).or(model);
        return build_endpoint(&override_model(profile, model), get_variable).map(Some);
    }

    let default_name = config.get_default_profile_name();
    // Without a model, `OPENAI_BASE_URL` is probably set for other tools, so the config wins.
    let uses_environment_url = model.is_some() || default_name.is_none();
    let environment_url = if uses_environment_url { get_variable(URL_VARIABLE) } else { None };
    let profile = if let Some(url) = args.base_url.clone().or(environment_url) {
        find_profile_by_url(config, url)?
    } else if let Some(name) = default_name {
        find_profile(config, name)?
    } else if model.is_some() && get_variable(KEY_VARIABLE).is_some() {
        Profile { preset: Some(Preset::OpenAi), ..Profile::default() }
    } else {
        return Ok(None);
    };
    build_endpoint(&override_model(profile, model), get_variable).map(Some)
}

/// Sets the model of `profile`, unless `model` is `None`. The prices of another model are removed.
fn override_model(mut profile: Profile, model: Option<String>) -> Profile {
    if model.is_some() && profile.model.is_some() && model != profile.model {
        profile.prices = None;
    }
    Profile { model: model.or(profile.model), ..profile }
}

/// Returns the configured profile called `name`, or else a profile for the preset called `name`.
fn find_profile(config: &UserConfig, name: &str) -> Result<Profile, ConfigError> {
    if let Some(profile) = config.profiles.get(name) {
        return Ok(profile.clone());
    }
    let preset = name.parse().map_err(|_| {
        let preset_names = Preset::all().map(|preset| preset.to_string());
        let names: Vec<_> = config.profiles.keys().cloned().chain(preset_names).collect();
        ConfigError::UnknownProfile { name: name.to_owned(), valid_names: names.join(", ") }
    })?;
    Ok(Profile { preset: Some(preset), ..Profile::default() })
}

/// Returns the configured profile for `url`, preferring the default profile, or else a new profile.
fn find_profile_by_url(config: &UserConfig, url: String) -> Result<Profile, ConfigError> {
    let new_profile = Profile { base_url: Some(url), ..Profile::default() };
    let base_url = resolve_base_url(&new_profile)?;
    let default_profile =
        config.get_default_profile_name().and_then(|name| config.profiles.get(name));
    let mut candidates = default_profile.into_iter().chain(config.profiles.values());
    match candidates.find(|profile| resolve_base_url(profile).is_ok_and(|url| url == base_url)) {
        Some(profile) => Ok(Profile { base_url: new_profile.base_url, ..profile.clone() }),
        None => Ok(new_profile),
    }
}

/// Sets the base URL of `profile` to `url`. If the origin changes, the key source is removed so
/// that the key is not sent to another server.
fn override_base_url(mut profile: Profile, url: &str) -> Result<Profile, ConfigError> {
    let new_url = url.parse().map_err(ConfigError::BaseUrl)?;
    if resolve_base_url(&profile).is_ok_and(|old_url| !old_url.has_same_origin(&new_url)) {
        profile.key_variable = None;
        profile.key_command = None;
    }
    Ok(Profile { base_url: Some(url.to_owned()), ..profile })
}

fn resolve_base_url(profile: &Profile) -> Result<BaseUrl, ConfigError> {
    let Some(url) = &profile.base_url else {
        return profile.preset.and_then(Preset::base_url).ok_or(ConfigError::NoBaseUrl);
    };
    let url: BaseUrl = url.parse().map_err(ConfigError::BaseUrl)?;
    let preset = profile.preset.or_else(|| Preset::from_hosted_url(&url));
    Ok(url.with_default_path(preset.map_or("", Preset::api_path)))
}

fn build_endpoint(
    profile: &Profile,
    get_variable: VariableLookup,
) -> Result<Endpoint, ConfigError> {
    let base_url = resolve_base_url(profile)?;
    let preset = profile.preset.or_else(|| Preset::from_hosted_url(&base_url));
    let key_source = match (&profile.key_variable, &profile.key_command) {
        (Some(_), Some(_)) => return Err(ConfigError::ConflictingKeySources),
        (Some(name), None) => Some(KeySource::Variable(name.clone())),
        (None, Some(command)) => Some(KeySource::Command(command.clone())),
        (None, None) => get_default_key_variable(&base_url, get_variable)
            .map(|name| KeySource::Variable(name.into())),
    };
    if let Some(field) =
        RESERVED_REQUEST_FIELDS.iter().find(|&&field| profile.request_fields.contains_key(field))
    {
        return Err(ConfigError::ReservedField(field));
    }
    if profile.prices.is_some_and(|prices| !prices.is_valid()) {
        return Err(ConfigError::InvalidPrices);
    }
    let mut request_fields = profile.request_fields.clone();
    let request_effort =
        request_fields.get(EFFORT_REQUEST_FIELD).and_then(|level| Effort::deserialize(level).ok());
    if request_effort.is_some() {
        request_fields.shift_remove(EFFORT_REQUEST_FIELD);
    }
    let to_duration = |seconds: NonZeroU64| Duration::from_secs(seconds.get());
    Ok(Endpoint {
        base_url,
        model: profile.model.as_deref().unwrap_or_default().trim().to_owned(),
        preset,
        key_source,
        api: profile.api.or(preset.map(Preset::default_api)).unwrap_or(Api::Chat),
        effort: profile.effort.or(request_effort),
        prices: profile.prices,
        context_window: profile.context_window.map(NonZeroU64::get),
        idle_timeout: profile.idle_timeout_seconds.map_or(DEFAULT_IDLE_TIMEOUT, to_duration),
        supports_images: profile.supports_images,
        request_fields,
    })
}

/// Returns the conventional key variable for `url`. If `OPENAI_BASE_URL` is set, `OPENAI_API_KEY`
/// applies to that origin instead of OpenAI's.
fn get_default_key_variable(url: &BaseUrl, get_variable: VariableLookup) -> Option<&'static str> {
    let provider_variable = Preset::from_hosted_url(url).and_then(Preset::key_variable);
    let Some(environment_url) = get_variable(URL_VARIABLE) else { return provider_variable };
    if !environment_url.parse().is_ok_and(|parsed_url| url.has_same_origin(&parsed_url)) {
        provider_variable.filter(|&name| name != KEY_VARIABLE)
    } else if get_variable(KEY_VARIABLE).is_some() {
        Some(KEY_VARIABLE)
    } else {
        provider_variable
    }
}

#[cfg(test)]
mod tests {
    use clap::{Args, Command, FromArgMatches};

    use super::*;

    const TEAM_CONFIG: &str = "profile = 'team'
        profiles.team = { base_url = 'https://team.test/v1', model = 'big', key_variable = 'TEAM' }
        profiles.proxy = { preset = 'openai', base_url = 'https://proxy.test/v1', model = 'p' }";

    /// Formats the resolved base URL, model and key variable, or the error.
    fn describe_resolved_endpoint(flags: &str, environment: &str, config: &str) -> String {
        let command = ModelArgs::augment_args(Command::new("surety").no_binary_name(true));
        let matches = command.get_matches_from(flags.split_whitespace());
        let args = ModelArgs::from_arg_matches(&matches).unwrap();
        let get_variable = |name: &str| {
            let mut pairs = environment.split_whitespace().filter_map(|pair| pair.split_once('='));
            pairs.find(|(key, _)| *key == name).map(|(_, value)| value.to_owned())
        };
        match resolve_endpoint(&args, &toml::from_str(config).unwrap(), &get_variable) {
            Ok(Some(Endpoint { base_url, model, key_source, .. })) => match key_source {
                Some(KeySource::Variable(name)) => format!("{base_url} {model} {name}"),
                _ => format!("{base_url} {model}"),
            },
            Ok(None) => "none".into(),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn flags_override_environment_and_environment_overrides_config() {
        let url_and_model = "OPENAI_BASE_URL=http://env.test/v1 SURETY_MODEL=e";
        for (flags, environment, config, expected) in [
            ("", "", "", "none"),
            ("--model m", "", "", "none"),
            ("", "", TEAM_CONFIG, "https://team.test/v1 big TEAM"),
            ("--model m", "", TEAM_CONFIG, "https://team.test/v1 m TEAM"),
            ("", url_and_model, TEAM_CONFIG, "http://env.test/v1 e"),
            (
                "",
                "OPENAI_BASE_URL=http://env.test/v1",
                TEAM_CONFIG,
                "https://team.test/v1 big TEAM",
            ),
            (
                "--base-url http://flag.test --model m",
                url_and_model,
                TEAM_CONFIG,
                "http://flag.test m",
            ),
            ("--profile team", url_and_model, TEAM_CONFIG, "https://team.test/v1 big TEAM"),
            ("--profile ollama --model m", "", "", "http://127.0.0.1:11434/v1 m"),
            (
                "--profile vllm --base-url http://box.test/",
                url_and_model,
                "",
                "http://box.test/v1 e",
            ),
        ] {
            assert_eq!(
                describe_resolved_endpoint(flags, environment, config),
                expected,
                "{flags} {environment}"
            );
        }
        let reserved_field_config = "profiles.a = { preset = 'vllm', request.stream = false }";
        assert!(
            describe_resolved_endpoint("", "", reserved_field_config)
                .contains("cannot set `stream`")
        );
        assert!(
            describe_resolved_endpoint("--profile taem", "", TEAM_CONFIG)
                .contains("Choose from: proxy, team, openai")
        );
    }

    #[test]
    fn prices_are_validated_and_apply_only_to_their_model() {
        let profile =
            "profiles.a = { preset = 'vllm', model = 'big', prices.output = 2, prices.input";
        let config: UserConfig = toml::from_str(&format!("{profile} = 1 }}")).unwrap();
        for (model, has_prices) in [(None, true), (Some("big"), true), (Some("small"), false)] {
            let args = ModelArgs { model: model.map(str::to_owned), ..ModelArgs::default() };
            let endpoint = resolve_endpoint(&args, &config, &|_| None).unwrap().unwrap();
            assert_eq!(endpoint.prices.is_some(), has_prices, "{model:?}");
        }
        for price in ["-1", "nan", "inf"] {
            let error = describe_resolved_endpoint("", "", &format!("{profile} = {price} }}"));
            assert!(error.contains("`prices` must be numbers"), "{error}");
        }
    }

    #[test]
    fn api_key_is_used_only_for_its_own_origin() {
        let key = "OPENAI_API_KEY=k SURETY_MODEL=m";
        let key_and_url = &format!("{key} OPENAI_BASE_URL=http://env.test/v1");
        for (flags, environment, config, expected) in [
            ("", key, "", "https://api.openai.com/v1 m OPENAI_API_KEY"),
            ("", key_and_url, "", "http://env.test/v1 m OPENAI_API_KEY"),
            ("--base-url http://flag.test", key, "", "http://flag.test m"),
            ("--base-url http://env.test:81/v1", key_and_url, "", "http://env.test:81/v1 m"),
            ("--base-url http://api.openai.com/v1", key, "", "http://api.openai.com/v1 m"),
            ("--profile openai", key_and_url, "", "https://api.openai.com/v1 m"),
            ("--profile proxy", key, TEAM_CONFIG, "https://proxy.test/v1 p"),
            (
                "--profile team --base-url https://else.test",
                "",
                TEAM_CONFIG,
                "https://else.test big",
            ),
            ("--base-url https://team.test/v1/", "", TEAM_CONFIG, "https://team.test/v1 big TEAM"),
            ("--profile deepseek", key, "", "https://api.deepseek.com/v1 m DEEPSEEK_API_KEY"),
            (
                "--base-url https://team.services.ai.azure.com",
                key,
                "",
                "https://team.services.ai.azure.com/openai/v1 m AZURE_OPENAI_API_KEY",
            ),
            ("--base-url https://ai.azure.com.test", key, "", "https://ai.azure.com.test m"),
        ] {
            assert_eq!(
                describe_resolved_endpoint(flags, environment, config),
                expected,
                "{flags} {environment}"
            );
        }
    }
}
