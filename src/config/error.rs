//! The errors of loading, resolving and saving a config.

use std::io;
use std::path::PathBuf;

use super::{BaseUrl, ParseBaseUrlError};
use crate::workspace::ReadError;

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("no home directory was found for Surety's data and config. Set HOME")]
    NoHome,
    #[error("{} cannot be read: {error}", path.display())]
    Read { path: PathBuf, error: io::Error },
    #[error("{} cannot be written: {error}", path.display())]
    Write { path: PathBuf, error: io::Error },
    #[error(transparent)]
    Workspace(#[from] ReadError),
    #[error("{}, line {line}: {message}", path.display())]
    Invalid { path: PathBuf, line: usize, message: String },
    #[error("{0}. A workspace config can only set `checks`; other settings go in the user config")]
    InvalidWorkspaceConfig(Box<ConfigError>),
    #[error(".mcp.json is not used: {0}")]
    InvalidProjectMcp(String),
    #[error(
        "your config already has an MCP server named {0}. Remove it first, or use another name"
    )]
    DuplicateMcpServer(String),
    #[error("your config has no MCP server named {0}. `surety mcp list` shows the servers")]
    UnknownMcpServer(String),
    #[error("there is no profile or preset named {name:?}. Choose from: {valid_names}")]
    UnknownProfile { name: String, valid_names: String },
    #[error("{0}. Example: http://127.0.0.1:8080/v1")]
    BaseUrl(ParseBaseUrlError),
    #[error("the profile has no base URL. Set `base_url`, or a `preset` that defines one")]
    NoBaseUrl,
    #[error("the profile has both `key_variable` and `key_command`. Remove one")]
    ConflictingKeySources,
    #[error("the profile's `prices` must be numbers of zero or more")]
    InvalidPrices,
    #[error("a profile's `request` cannot set `{0}`, which is reserved. Remove it")]
    ReservedField(&'static str),
    #[error(
        "no model is set for {0}. Pass --model or set SURETY_MODEL; `surety doctor` lists the \
         server's models"
    )]
    NoModel(BaseUrl),
}
