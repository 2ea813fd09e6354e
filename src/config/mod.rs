//! The user config and the workspace config.
//!
//! The user config is trusted. A workspace config may be part of a downloaded project, so it can
//! only define standing checks, and the servers in its `.mcp.json` need approval.

mod app_directories;
mod base_url;
mod effort;
mod endpoint;
mod error;
mod file;
mod front_matter;
mod keys;
mod mcp_server;
mod preset;
mod prices;
mod profile;
mod project_mcp;
mod prompt_files;
mod user;
mod user_writer;
mod workspace;

pub use app_directories::AppDirectories;
pub(crate) use base_url::{BaseUrl, ParseBaseUrlError};
pub(crate) use effort::Effort;
pub use endpoint::Endpoint;
pub(crate) use endpoint::{KeySource, ModelArgs};
pub(crate) use error::ConfigError;
pub(crate) use front_matter::{parse_description, split_front_matter};
pub(crate) use keys::KeyConfig;
pub(crate) use mcp_server::{
    McpConfigSource, McpServerConfig, McpServerConfigs, McpServerTable, McpTransport, ToolFilter,
};
pub use preset::{Api, Preset};
pub(crate) use prices::Prices;
pub use profile::Profile;
pub(crate) use project_mcp::ProjectMcpConfig;
pub(crate) use prompt_files::{PromptFile, PromptKind, list_prompt_files};
pub use user::UserConfig;
pub(crate) use user::{Mode, Theme};
pub(crate) use user_writer::{add_mcp_server, remove_mcp_server, save_profile};
pub(crate) use workspace::WorkspaceConfig;
