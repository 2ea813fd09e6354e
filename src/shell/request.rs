//! Command requests, shell settings and shell errors.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::TreeError;
use crate::id::JobId;

pub(crate) const DEFAULT_TIMEOUT_SECONDS: u64 = 600;
const MAX_TIMEOUT_SECONDS: u64 = 24 * 60 * 60;

/// Linux limits a single argument to 128 KiB.
const MAX_COMMAND_BYTES: usize = 100 << 10;

pub(super) const MAX_JOBS: usize = 16;

/// The access level of a command, in ascending order of privilege.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    /// Sandboxed, with connections only to the servers of commands and jobs.
    #[default]
    Sandbox,
    /// Sandboxed, with connections to the user's servers on loopback too.
    Loopback,
    /// Sandboxed, with network access.
    Network,
    /// Not sandboxed.
    Full,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommandRequest {
    pub command: String,
    /// Defaults to `DEFAULT_TIMEOUT_SECONDS`, or to no timeout if `background` is set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout_seconds: Option<u64>,
    #[serde(default)]
    pub background: bool,
    #[serde(default)]
    pub access: Access,
}

impl CommandRequest {
    pub fn new(command: impl Into<String>) -> Self {
        Self { command: command.into(), ..Self::default() }
    }

    /// Raises `access` to at least [`Access::Loopback`].
    pub(crate) fn grant_loopback(&mut self) {
        self.access = self.access.max(Access::Loopback);
    }

    /// Rejects a `command` that no shell can run, before the user is prompted to approve it.
    pub fn validate(&self) -> Result<(), ShellError> {
        match &self.command {
            command if command.trim().is_empty() => Err(ShellError::Empty),
            command if command.len() > MAX_COMMAND_BYTES => Err(ShellError::TooLong),
            command if command.contains('\0') => Err(ShellError::Nul),
            _ => Ok(()),
        }
    }

    pub(super) fn get_timeout(&self) -> Option<Duration> {
        // Models send 0 for a numeric argument that they mean to leave unset.
        let seconds = match self.timeout_seconds {
            Some(seconds @ 1..) => seconds.min(MAX_TIMEOUT_SECONDS),
            _ if self.background => return None,
            _ => DEFAULT_TIMEOUT_SECONDS,
        };
        Some(Duration::from_secs(seconds))
    }
}

#[derive(Debug, Clone, Default)]
pub struct ShellSettings {
    /// Whether the sandbox is enabled.
    pub sandbox: bool,
    /// The environment variables that may contain model API keys. No command inherits them.
    pub api_key_variables: Vec<String>,
    /// The ports of the user's servers on loopback that [`Access::Sandbox`] can connect to.
    pub loopback_ports: Vec<u16>,
    /// Surety's data and config directories, which the sandbox hides.
    pub private_paths: Vec<PathBuf>,
    /// The directory for the logs of truncated output.
    pub log_directory: PathBuf,
    /// The preferred directory for the files of trees. The fallback is a temporary directory.
    pub tree_directory: PathBuf,
    /// The directory for results that are kept between processes. If it is empty, none is kept.
    pub cache_directory: PathBuf,
}

#[derive(Debug, thiserror::Error)]
pub enum ShellError {
    #[error("the command is empty")]
    Empty,
    #[error(
        "the command is longer than the limit of {} KiB. Write it to a script file and run that",
        MAX_COMMAND_BYTES >> 10
    )]
    TooLong,
    #[error("the command contains a NUL character. Use an escape sequence instead")]
    Nul,
    #[error("the command could not be started: {0}")]
    Spawn(#[from] io::Error),
    #[error(transparent)]
    Tree(#[from] TreeError),
    #[error("the sandbox of this system cannot make a command read-only")]
    NoReadOnlySandbox,
    #[error("job {0} does not exist. Jobs terminate when Surety exits, so restart it if needed")]
    NoSuchJob(JobId),
    #[error("the limit of {MAX_JOBS} running jobs is reached. Stop one first")]
    TooManyJobs,
}
