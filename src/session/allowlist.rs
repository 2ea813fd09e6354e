//! The permanent approvals of one workspace. They are stored in Surety's data directory, so that
//! no file in the workspace can grant one.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use crate::stored_json::{self, DecodeError};
use crate::workspace::{Hash, private_files};

const FILE_NAME: &str = "trust-1.json";

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Allowlist {
    /// Command prefixes, and names of MCP tools.
    pub allow: Vec<String>,
    /// The exact standing checks that were approved.
    pub checks: Vec<String>,
    /// Whether the project's detected checks were approved.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub detected_checks: bool,
    /// Whether the user approved or rejected the workspace's `.mcp.json`, by content hash.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    mcp_decisions: BTreeMap<String, bool>,
}

impl Allowlist {
    pub(crate) fn find_mcp_decision(&self, content: &str) -> Option<bool> {
        self.mcp_decisions.get(&Hash::from_content(content).to_string()).copied()
    }

    pub(crate) fn set_mcp_decision(&mut self, content: &str, is_approved: bool) {
        self.mcp_decisions.insert(Hash::from_content(content).to_string(), is_approved);
    }

    /// An unreadable file yields an empty allowlist, so the user is prompted again.
    pub(crate) fn load(directory: &Path) -> Self {
        Self::read(directory).unwrap_or_default()
    }

    /// Fails, and leaves the file unchanged, if a newer release wrote it.
    pub(crate) fn update(directory: &Path, modify: impl FnOnce(&mut Self)) -> io::Result<()> {
        let mut allowlist = Self::read(directory)?;
        modify(&mut allowlist);
        private_files::create_dir(directory)?;
        private_files::replace_file(
            &directory.join(FILE_NAME),
            &serde_json::to_vec_pretty(&allowlist)?,
        )
    }

    fn read(directory: &Path) -> io::Result<Self> {
        let path = directory.join(FILE_NAME);
        match stored_json::decode(&fs::read(&path).unwrap_or_default()) {
            Ok(allowlist) => Ok(allowlist),
            Err(DecodeError::Syntax(_)) => Ok(Self::default()),
            Err(DecodeError::UnknownShape(reason)) => Err(io::Error::other(format!(
                "{} was written by a newer Surety: {reason}",
                path.display()
            ))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn update_does_not_overwrite_file_with_unknown_field() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join(FILE_NAME);
        let content = r#"{"allow": ["git"], "deny": ["git push"]}"#;
        fs::write(&path, content).unwrap();
        assert!(Allowlist::load(directory.path()).allow.is_empty());
        assert!(Allowlist::update(directory.path(), |allowlist| allowlist.allow.clear()).is_err());
        assert_eq!(fs::read_to_string(path).unwrap(), content);
    }
}
