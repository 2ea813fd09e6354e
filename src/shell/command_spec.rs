//! The message that tells a supervisor what to run.
//!
//! Paths are `OsString`s, because serde serializes a `PathBuf` only if it is UTF-8.

use std::ffi::OsString;
use std::io;

use serde::{Deserialize, Serialize};

use super::sandbox::SandboxPolicy;

/// Sent as one line of JSON over the control socket.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct CommandSpec {
    pub working_directory: OsString,
    pub command: String,
    pub confinement: Confinement,
    /// Mounted before `confinement` is applied.
    pub overlay: Option<OverlaySpec>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Confinement {
    None,
    /// Enforces only the path rules, and needs no namespace.
    FileSystem(SandboxPolicy),
    Sandbox(SandboxPolicy),
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct OverlaySpec {
    /// The user namespace to join first, unless the supervisor is already in it.
    pub user_namespace: Option<OsString>,
    pub mounts: Vec<OverlayMount>,
    /// A directory that no overlay covers, for files that Surety and the command share.
    pub uncovered_directory: Option<OsString>,
}

/// An overlay on the directory `target`, which is also its lower layer.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct OverlayMount {
    pub target: OsString,
    pub upper_directory: OsString,
    pub work_directory: OsString,
    /// If false, the command runs even if the mount fails, as it does when `target` has submounts.
    pub is_required: bool,
}

impl CommandSpec {
    /// An unconfined command that has no effect.
    pub(crate) fn no_op() -> Self {
        Self {
            working_directory: "/".into(),
            command: ":".to_owned(),
            confinement: Confinement::None,
            overlay: None,
        }
    }

    pub(crate) fn to_json_line(&self) -> io::Result<Vec<u8>> {
        let mut line = serde_json::to_vec(self)?;
        line.push(b'\n');
        Ok(line)
    }
}

impl Confinement {
    pub(crate) fn sandbox_policy(&self) -> Option<&SandboxPolicy> {
        if let Self::Sandbox(policy) = self { Some(policy) } else { None }
    }

    pub(crate) fn sandbox_policy_mut(&mut self) -> Option<&mut SandboxPolicy> {
        if let Self::Sandbox(policy) = self { Some(policy) } else { None }
    }
}
