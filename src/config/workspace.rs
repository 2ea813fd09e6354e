//! The workspace config, which is untrusted.

use std::path::Path;

use serde::Deserialize;

use super::ConfigError;
use super::file::parse_config;
use crate::document::RuleSettings;
use crate::workspace::{RelPath, Workspace};

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct WorkspaceConfig {
    /// The standing checks: commands whose results must not regress from the baseline.
    /// If it is `None`, they are detected.
    pub checks: Option<Vec<String>>,
    pub structure: RuleSettings,
}

impl WorkspaceConfig {
    /// The path of the config file, relative to the workspace root.
    pub(crate) const PATH: &str = ".surety/config.toml";

    pub(crate) fn get_path() -> RelPath {
        RelPath::from_disk(Path::new(Self::PATH))
    }

    /// Returns the default config if the file does not exist.
    pub(crate) fn load(workspace: &Workspace) -> Result<Self, ConfigError> {
        Self::parse(&workspace.read_file(&Self::get_path())?.unwrap_or_default())
    }

    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, ConfigError> {
        let mut config: Self = parse_config(Path::new(Self::PATH), bytes)
            .map_err(|error| ConfigError::InvalidWorkspaceConfig(error.into()))?;
        config.checks.iter_mut().flatten().for_each(|check| *check = check.trim().to_owned());
        Ok(config)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load_config(text: &str) -> Result<WorkspaceConfig, ConfigError> {
        let root = tempfile::tempdir().unwrap();
        std::fs::create_dir(root.path().join(".surety")).unwrap();
        std::fs::write(root.path().join(WorkspaceConfig::PATH), text).unwrap();
        WorkspaceConfig::load(&Workspace::open(root.path()).unwrap())
    }

    #[test]
    fn workspace_config_rejects_user_settings() {
        assert_eq!(
            load_config("\u{FEFF}checks = [' make test ']\r\n").unwrap().checks.unwrap(),
            ["make test"]
        );
        for key in ["mode", "allow", "loopback_ports", "profile", "base_url", "mcp"] {
            let error =
                load_config(&format!("checks = []\n{key} = 'x'\n")).unwrap_err().to_string();
            assert!(error.contains(&format!("line 2: unknown field `{key}`")), "{error}");
        }
    }
}
