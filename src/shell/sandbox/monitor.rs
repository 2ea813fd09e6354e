//! Surety's side of one confined command. It provides the files that the sandbox substitutes, and
//! reports to the model what the sandbox blocked.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::denials::{Denial, DenialScanner};
use super::git_config::GitConfig;
use super::platform::{RefusalWatcher, Substitutes};
use super::policy::SandboxPolicy;
use crate::shell::output::format_refused_ports;
use crate::text_format::join_truncated;
use crate::workspace::RelPath;

const MAX_LISTED_NAMES: usize = 5;

const NO_REMOTE_NETWORK_HINT: &str = "The sandbox has no network beyond loopback. If the command \
    needs it, run it with access \"network\", which asks the user.";
const NO_NETWORK_HINT: &str = "On this system the sandbox has no network, not even loopback. If \
    the command needs it, run it with access \"network\", which asks the user.";
const GIT_ADD_HINT: &str = "The sandbox keeps secret files from git. Add the other files by name, \
    or list the secret one in .gitignore.";
const GIT_LOCK_HINT: &str = "The workspace is only a part of its repository. In the sandbox, git \
    can add, commit and branch when it is called directly, but cannot switch, merge or stash. For \
    those, run the command with access \"full\", which asks the user.";
const PERMISSION_HINT: &str = "The sandbox hides secret files, and allows no writes outside the \
    workspace, to git's hooks and config, or to .surety/. If that is the cause and there is no \
    other way, run the command with access \"full\", which asks the user.";

const REFUSED_PORT_HINT: &str = "Undo cannot restore what such a server stores. If the command \
    needs it, run it with access \"loopback\", which asks the user once for this work. The user can \
    also list the port in `loopback_ports` in their config.";

const READ_ONLY_HINT: &str = "The command ran read-only, with no network and no secret files. \
    Outside read-only mode, access \"network\" asks the user for an ordinary run.";

/// It must outlive the command.
pub(crate) struct CommandMonitor {
    pub scanner: DenialScanner,
    substitutes: Substitutes,
    sandbox: Option<SandboxState>,
    reported_hints: BTreeSet<&'static str>,
    /// The ports of the user's servers that were reported as refused.
    pub refused_ports: BTreeSet<u16>,
}

struct SandboxState {
    is_read_only: bool,
    /// `None` if the command may use the network.
    network_hint: Option<&'static str>,
    /// The canonical path of each masked file, with its path in the workspace or the repository.
    masked_files: Vec<(PathBuf, RelPath)>,
    /// `None` if the command's changes to the config are not to be applied.
    git_config: Option<GitConfig>,
    /// `None` if the command has no refused ports to report.
    refusal_watcher: Option<RefusalWatcher>,
}

impl CommandMonitor {
    pub(crate) fn new(substitutes: Substitutes) -> Self {
        Self {
            scanner: DenialScanner::default(),
            substitutes,
            sandbox: None,
            reported_hints: BTreeSet::new(),
            refused_ports: BTreeSet::new(),
        }
    }

    /// Enables the reports about a command that runs under `policy`.
    pub(crate) fn set_sandbox(
        &mut self,
        policy: &SandboxPolicy,
        masked_files: Vec<(PathBuf, RelPath)>,
        git_config: Option<GitConfig>,
        refusal_watcher: Option<RefusalWatcher>,
    ) {
        let hint = if policy.uses_landlock { NO_NETWORK_HINT } else { NO_REMOTE_NETWORK_HINT };
        let network_hint = (!policy.allows_network).then_some(hint);
        let is_read_only = policy.is_read_only();
        self.sandbox = Some(SandboxState {
            is_read_only,
            network_hint,
            masked_files,
            git_config,
            refusal_watcher,
        });
    }

    /// Returns one line for each kind of denial in the output that was not yet reported.
    pub(crate) fn take_hints(&mut self, has_failed: bool) -> String {
        let Some(sandbox) = &self.sandbox else { return String::new() };
        let hints =
            self.scanner.list_denials(has_failed).into_iter().filter_map(|denial| match denial {
                _ if sandbox.is_read_only => Some(READ_ONLY_HINT),
                Denial::Network => sandbox.network_hint,
                Denial::GitAdd => Some(GIT_ADD_HINT),
                Denial::GitLock => Some(GIT_LOCK_HINT),
                Denial::Permission | Denial::Write => Some(PERMISSION_HINT),
            });
        hints.filter(|hint| self.reported_hints.insert(hint)).map(format_notice).collect()
    }

    /// Returns a line about the refused ports that were not yet reported, if any. Blocks.
    pub(crate) fn take_port_hint(&mut self) -> String {
        let watcher = self.sandbox.as_ref().and_then(|sandbox| sandbox.refusal_watcher.as_ref());
        let mut ports = watcher.map_or_default(|watcher| watcher.list_refused_ports(&self.scanner));
        ports.retain(|&port| self.refused_ports.insert(port));
        if ports.is_empty() {
            return String::new();
        }
        format_notice(format!("The sandbox {}. {REFUSED_PORT_HINT}", format_refused_ports(&ports)))
    }

    /// Applies the harmless changes to git's config after the command has ended. Returns the
    /// notices for the model, and the masked files that the command opened. Blocks.
    pub(crate) fn finish(&mut self, has_failed: bool) -> (String, Vec<RelPath>) {
        self.scanner.finish_line();
        let mut notices = self.take_port_hint() + &self.take_hints(has_failed);
        let Some(SandboxState { masked_files, git_config, .. }) = self.sandbox.take() else {
            return (notices, Vec::new());
        };
        let mut reverted_paths = self.substitutes.list_reverted_paths();
        let mut has_discarded_changes = false;
        if let Some(config) = &git_config
            && let Some(edited_file) = self.substitutes.find_edited_config(config.path())
        {
            reverted_paths.retain(|path| path != config.path());
            let notice = merge_git_config(config, &edited_file);
            has_discarded_changes = notice.is_some();
            notices.extend(notice.map(format_notice));
        }
        if !reverted_paths.is_empty() {
            has_discarded_changes = true;
            let paths =
                join_truncated(reverted_paths.iter().map(|path| path.display()), MAX_LISTED_NAMES);
            notices += &format_notice(format!(
                "The sandbox reverted the changes to {paths}, which it protects."
            ));
        }
        if let Some(directory) = self.substitutes.release_backup(has_discarded_changes) {
            notices +=
                &format_notice(format!("The discarded files are in {}", directory.display()));
        }

        let placeholder_files = self.substitutes.list_opened_placeholders();
        let list_files = |predicate: &dyn Fn(&PathBuf) -> bool| {
            let files = masked_files.iter().filter(|(path, _)| predicate(path));
            Vec::from_iter(files.map(|(_, relative_path)| relative_path.clone()))
        };
        let replaced_files = list_files(&|path| placeholder_files.contains(path));
        if !replaced_files.is_empty() {
            let paths = join_truncated(replaced_files, MAX_LISTED_NAMES);
            notices += &format_notice(format!(
                "The sandbox hides secrets, so the command read {paths} as a comment."
            ));
        }
        // An attempt to open a file that has no placeholder is known only if the output reports it.
        (
            notices,
            list_files(&|path| {
                placeholder_files.contains(path) || self.scanner.is_file_denied(path)
            }),
        )
    }
}

/// Returns a notice unless every change in `edited_file` was applied.
fn merge_git_config(config: &GitConfig, edited_file: &Path) -> Option<String> {
    let problem = match config.merge_changes(edited_file) {
        Ok(rejected_keys) if rejected_keys.is_empty() => return None,
        Ok(rejected_keys) => format!(
            "discarded the change to {} in git's config, where it keeps only a branch's upstream \
             and the user's name",
            join_truncated(rejected_keys, MAX_LISTED_NAMES)
        ),
        Err(error) => format!("could not apply the changes to git's config ({error})"),
    };
    Some(format!(
        "The sandbox {problem}. If it is needed, use access \"full\", which asks the user."
    ))
}

fn format_notice(text: impl std::fmt::Display) -> String {
    format!("[{text}]\n")
}
