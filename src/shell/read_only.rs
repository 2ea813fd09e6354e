//! Runs commands that nobody approved, confined so that they change nothing and reach no server.

use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use super::command_spec::CommandSpec;
use super::launcher::Launcher;
use super::sandbox::{PathAccess, Sandbox};
use super::syntax::parse_simple_commands;
use super::{Access, CommandOutput, CommandRequest, Shell, ShellError, Tree};
use crate::task::run_blocking;
use crate::workspace::resolve_symlinks;

impl Shell {
    /// Like [`Self::run_command`], whatever `request.access` is, but with no network and with no
    /// write outside `tree` and a private temporary directory. Fails if the sandbox cannot enforce
    /// that.
    pub async fn run_read_only(
        &self,
        request: &CommandRequest,
        tree: Option<&Tree>,
        on_output: &mut dyn FnMut(&str),
    ) -> Result<CommandOutput, ShellError> {
        let request = CommandRequest { access: Access::Sandbox, ..request.clone() };
        let scratch = TempDir::with_prefix("surety-")?;
        let result = self.run_to_completion(&request, tree, Some(scratch.path()), on_output).await;
        run_blocking(move || drop(scratch)).await;
        result
    }

    /// Whether [`Self::run_read_only`] is available. Blocks.
    pub fn can_run_read_only(&self) -> bool {
        self.launcher.find_read_only_sandbox().is_some()
    }

    /// Whether no argument of `command` names a secret file or a file outside the project. It is
    /// false for a command that is not simple. Blocks.
    pub(crate) fn names_only_project_files(&self, command: &str) -> bool {
        let workspace = &self.launcher.workspace;
        let is_private = |name: &str| {
            name.starts_with('~')
                || workspace.root().join(name).canonicalize().is_ok_and(|path| {
                    !path.starts_with(workspace.get_project_root())
                        || self.launcher.is_secret(&path)
                })
        };
        parse_simple_commands(command).is_some_and(|commands| {
            let arguments = commands.iter().flat_map(|simple| simple.words.iter().skip(1));
            // As in `--file=PATH` and `HEAD:PATH`.
            let mut names =
                arguments.flat_map(|word| word.split(['=', ':']).chain([word.as_str()]));
            !names.any(is_private)
        })
    }
}

impl Launcher {
    /// Landlock does not qualify: it cannot hide a secret file in the workspace, nor mount an overlay.
    fn find_read_only_sandbox(&self) -> Option<&Sandbox> {
        self.select_sandbox(Access::Sandbox).filter(|sandbox| !sandbox.is_fallback())
    }

    /// Makes a prepared command read-only, with `scratch_directory` as its `TMPDIR`.
    pub(super) fn apply_read_only_rules(
        &self,
        helper_command: &mut Command,
        spec: &mut CommandSpec,
        scratch_directory: &Path,
    ) -> Result<(), ShellError> {
        let confinement = self.find_read_only_sandbox().zip(spec.confinement.sandbox_policy_mut());
        let (sandbox, policy) = confinement.ok_or(ShellError::NoReadOnlySandbox)?;
        sandbox.apply_read_only_rules(policy, self.helper.find_path());
        let scratch_directory = scratch_directory.canonicalize()?;
        policy.set_access(&scratch_directory, PathAccess::Write);
        policy.add_scratch_directory(&scratch_directory);
        // The only write rules in it are for this command's test reports and substitutes.
        policy.add_scratch_directory(&resolve_symlinks(&self.settings.log_directory)?);
        helper_command.env("TMPDIR", scratch_directory);
        Ok(())
    }
}
