//! The user config, which is trusted.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::file::{parse_config, read_config_file};
use super::{
    AppDirectories, ConfigError, KeyConfig, McpServerConfig, McpTransport, Preset, Profile,
};

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct UserConfig {
    /// The default profile, used unless a flag or the environment selects a server.
    pub profile: Option<String>,
    /// The profile of the model that judges a round in Validation.
    pub validation_profile: Option<String>,
    pub mode: Option<Mode>,
    /// Command prefixes and MCP tool names that need no approval.
    pub allow: Vec<String>,
    /// The ports of the user's servers on loopback that every sandboxed command may connect to.
    pub loopback_ports: Vec<u16>,
    pub theme: Theme,
    /// Whether to notify the user when a decision is pending or the work ends.
    pub notify: bool,
    /// The maximum number of model requests per user message, after which the run stops as pending.
    pub max_requests: u32,
    /// The time budget of the hunk probes after a verdict. 0 turns them off.
    pub probe_seconds: u32,
    pub keys: KeyConfig,
    pub profiles: BTreeMap<String, Profile>,
    pub mcp: BTreeMap<String, McpServerConfig>,
}

impl Default for UserConfig {
    fn default() -> Self {
        Self {
            profile: None,
            validation_profile: None,
            mode: None,
            allow: Vec::new(),
            loopback_ports: Vec::new(),
            theme: Theme::Auto,
            notify: true,
            max_requests: 200,
            probe_seconds: 60,
            keys: KeyConfig::new(),
            profiles: BTreeMap::new(),
            mcp: BTreeMap::new(),
        }
    }
}

impl UserConfig {
    /// Returns the default config if the file does not exist.
    pub(crate) fn load(directories: &AppDirectories) -> Result<Self, ConfigError> {
        let path = directories.config_file();
        parse_config(&path, &read_config_file(&path)?)
    }

    /// Returns `profile`, or else the name of the only profile.
    pub(super) fn get_default_profile_name(&self) -> Option<&str> {
        let only_name = if self.profiles.len() == 1 { self.profiles.keys().next() } else { None };
        self.profile.as_ref().or(only_name).map(String::as_str)
    }

    /// Lists the variables that may contain an API key. Child processes must not inherit them.
    pub(crate) fn list_key_variables(&self) -> Vec<String> {
        let preset_variables = Preset::all().filter_map(|preset| preset.key_variable());
        let profile_variables =
            self.profiles.values().filter_map(|profile| profile.key_variable.as_deref());
        let server_variables = self.mcp.values().filter_map(|server| match &server.transport {
            McpTransport::Http { key_variable, .. } => key_variable.as_deref(),
            McpTransport::Stdio { .. } => None,
        });
        let variables = preset_variables
            .chain(["OPENAI_ADMIN_KEY"])
            .chain(profile_variables)
            .chain(server_variables);
        variables.map(str::to_owned).collect()
    }
}

/// Which actions the agent may take without approval.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    clap::ValueEnum,
    strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Mode {
    /// Ask before each batch and command
    #[default]
    Review,
    /// Apply batches and run sandboxed commands without asking
    Auto,
    /// Change nothing
    ReadOnly,
}

impl Mode {
    /// The next mode in the cycle.
    #[must_use]
    pub fn next(self) -> Self {
        match self {
            Self::Review => Self::Auto,
            Self::Auto => Self::ReadOnly,
            Self::ReadOnly => Self::Review,
        }
    }
}

/// The color theme of the TUI.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Theme {
    #[default]
    Auto,
    Dark,
    Light,
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    fn parse_user_config(text: &str) -> Result<UserConfig, String> {
        parse_config(Path::new("config.toml"), text.as_bytes()).map_err(|error| error.to_string())
    }

    #[test]
    fn parse_error_reports_line_without_quoting_it() {
        for (text, expected) in [
            ("mode = 'auto'\nalow = []", "line 2: unknown field `alow`"),
            ("[keys]\ncomposer.send = 5", "line 2: expected a key such as"),
            ("mode = 'yolo'", "line 1: unknown variant `yolo`"),
            ("[profiles.a]\npreset = 'olama'", "line 2: unknown variant `olama`"),
            ("[profiles.a]\n\napi_key = 'sk-pasted'", "line 3: unknown field `api_key`"),
            ("[mcp.a]\ncommand = 'x'\nurl = 'y'", "either `command`"),
            ("[mcp.a]\ncommand = 'x'\ntools = ['get_[']", "unclosed character class"),
        ] {
            let error = parse_user_config(text).unwrap_err();
            assert!(error.contains(expected) && !error.contains("sk-pasted"), "{error}");
        }
    }

    #[test]
    fn key_variables_include_presets_profiles_and_mcp_servers() {
        let text = "profiles.a.key_variable = 'TEAM'\nmcp.b = { url = 'u', key_variable = 'WIKI' }";
        let variables = parse_user_config(text).unwrap().list_key_variables();
        for name in ["TEAM", "WIKI", "OPENAI_API_KEY", "GEMINI_API_KEY"] {
            assert!(variables.iter().any(|variable| variable == name), "{name}");
        }
    }
}
