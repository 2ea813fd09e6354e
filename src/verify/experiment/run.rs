//! A run that was recorded, and a run that an evaluation still needs.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::shell::{CommandOutput, FileOverride, abbreviate_selection};
use crate::workspace::Hash;

/// The content that a command runs on. All but `Workspace` are isolated from the user's files.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "snake_case")]
pub enum TreeKind {
    #[default]
    #[strum(to_string = "the workspace")]
    Workspace,
    /// The workspace's content, as a control for the effects of isolation and of test selection.
    #[strum(to_string = "a copy of the current code")]
    Control,
    #[strum(to_string = "the old code")]
    Baseline,
    #[strum(to_string = "the old code with the new tests")]
    BaselineSource,
    #[strum(to_string = "the new code with the old tests")]
    BaselineTests,
}

/// How a verification ran a command. The default is an ordinary run in the workspace.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct RunContext {
    pub tree: TreeKind,
    /// Whether it immediately repeats a failed run, to detect flaky tests.
    pub is_repeat: bool,
    /// Whether the tree was a copy at another path, and not an overlay.
    pub is_copy: bool,
    /// Whether it only parses files. Such a run needs no approval and is not displayed.
    pub is_syntax_check: bool,
    /// Whether none of its writes was kept. Such a run is neither tracked nor used as evidence.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_read_only: bool,
}

impl RunContext {
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }

    /// Such as "on the old code". `None` for an ordinary run in the workspace.
    pub fn format_label(&self) -> Option<String> {
        match (self.tree, self.is_repeat) {
            _ if self.is_read_only => Some("read-only".to_owned()),
            (TreeKind::Workspace, false) => None,
            (TreeKind::Workspace, true) => Some("again, in case it is flaky".to_owned()),
            (tree, false) => Some(format!("on {tree}")),
            (tree, true) => Some(format!("again on {tree}")),
        }
    }

    /// The text that stands for `command` in a progress display.
    pub fn format_command(&self, command: &str) -> String {
        if self.is_isolated() { abbreviate_selection(command) } else { command.to_owned() }
    }

    /// Whether the run cannot change the workspace, so that it needs no change tracking.
    pub fn is_isolated(&self) -> bool {
        self.tree != TreeKind::Workspace || self.is_syntax_check
    }
}

/// A command that ran during a work.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CommandRun {
    pub command: String,
    pub outcome: CommandOutput,
    /// The hash of the content that it ran on.
    pub fingerprint: Hash,
    pub context: RunContext,
    /// Whether the agent ran it with `run_command`.
    pub is_from_agent: bool,
}

#[derive(Debug, Clone)]
pub struct RunRequest {
    /// The check or criterion whose approval, access and timeout apply.
    pub origin: String,
    /// `origin`, or a command that selects some of its tests.
    pub command: String,
    pub context: RunContext,
    /// `None` if the workspace has not been scanned, which happens only before the first run.
    pub fingerprint: Option<Hash>,
    /// How the tree differs from the workspace, or why that is not known.
    pub overrides: Result<Arc<[FileOverride]>, String>,
}
