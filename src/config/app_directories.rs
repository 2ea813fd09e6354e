//! The locations of Surety's data and config.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::ConfigError;
use crate::workspace::{Hash, Secrets, Workspace, locate_project_directories};

/// The per-user directories. They may not exist yet.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AppDirectories {
    pub data: PathBuf,
    pub config: PathBuf,
}

impl AppDirectories {
    pub(crate) fn locate() -> Result<Self, ConfigError> {
        let directories = locate_project_directories().ok_or(ConfigError::NoHome)?;
        Ok(Self {
            data: directories.data_dir().to_owned(),
            config: directories.config_dir().to_owned(),
        })
    }

    pub(crate) fn config_file(&self) -> PathBuf {
        self.config.join("config.toml")
    }

    /// Returns the directory that stores the conversations and blobs of `workspace`.
    pub(crate) fn get_workspace_data_directory(&self, workspace: &Workspace) -> PathBuf {
        let hash = Hash::from_content(workspace.root().as_os_str().as_bytes());
        self.data.join("folders").join(format!("{hash:.16}"))
    }

    /// Returns the secrets of `workspace`, whose scans reuse those of earlier processes.
    pub(crate) fn open_secrets(&self, workspace: &Workspace) -> Secrets {
        let cache_file = self.get_workspace_data_directory(workspace).join("secret-scan.json");
        Secrets::new(workspace).with_cache_file(cache_file)
    }
}
