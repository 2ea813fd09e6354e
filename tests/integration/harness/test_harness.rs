//! The temporary directories of a test, and the commands that run in them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use super::model_server::MockModelServer;
use super::process::{ChildGuard, ProcessOutput};
use super::responses::MockResponse;
use super::wait::wait_until;

pub(crate) const API_KEY: &str = "sk-test-4f9a1c7e2b";
pub(crate) const REQUEST: &str = "Do the next thing.";

pub(crate) struct TestHarness {
    pub workspace: PathBuf,
    pub home: PathBuf,
    pub model: MockModelServer,
    pub binary: String,
    /// The parent of `workspace` and `home`. It is outside `/tmp`, where the sandbox allows writes.
    pub temp_directory: TempDir,
}

impl TestHarness {
    pub(crate) fn new(files: &[(&str, &str)]) -> Self {
        let temp_directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let workspace = temp_directory.path().join("workspace");
        let home = temp_directory.path().join("home");
        fs::create_dir(&workspace).unwrap();
        fs::create_dir(&home).unwrap();
        let binary = env!("CARGO_BIN_EXE_surety").to_owned();
        let harness =
            Self { workspace, home, model: MockModelServer::start(), binary, temp_directory };
        files.iter().for_each(|(path, content)| harness.write_file(path, content));
        harness
    }

    pub(crate) fn write_file(&self, path: &str, content: impl AsRef<[u8]>) {
        write_file(&self.workspace.join(path), content);
    }

    /// Writes `toml` to the user config file under `home`.
    pub(crate) fn write_user_config(&self, toml: &str) {
        let config_directory =
            if cfg!(target_os = "macos") { "Library/Application Support" } else { ".config" };
        write_file(&self.home.join(config_directory).join("surety/config.toml"), toml);
    }

    pub(crate) fn read_file(&self, path: &str) -> String {
        fs::read_to_string(self.workspace.join(path)).unwrap()
    }

    pub(crate) fn has_file(&self, path: &str) -> bool {
        self.workspace.join(path).symlink_metadata().is_ok()
    }

    /// Returns the complete environment of every process that the harness spawns.
    pub(crate) fn build_environment(&self) -> Vec<(&'static str, String)> {
        vec![
            ("PATH", std::env::var("PATH").unwrap()),
            ("HOME", self.home.display().to_string()),
            ("LANG", "C.UTF-8".into()),
            ("PYTHONDONTWRITEBYTECODE", "1".into()),
            // Stops git's repository discovery: `temp_directory` may be inside another repository.
            ("GIT_CEILING_DIRECTORIES", self.temp_directory.path().display().to_string()),
            ("OPENAI_BASE_URL", self.model.url.clone()),
            ("OPENAI_API_KEY", API_KEY.into()),
            ("SURETY_MODEL", "scripted".into()),
        ]
    }

    /// Runs `command_line` with `sh` in the workspace, asserts exit code 0 and returns stdout.
    pub(crate) fn run_shell(&self, command_line: &str) -> String {
        let output =
            ProcessOutput::from_command(self.build_process("sh").args(["-c", command_line]));
        assert_eq!(output.exit_code, Some(0), "{output:?}");
        output.stdout
    }

    pub(crate) fn commit_all(&self) {
        self.run_shell("git init -q && git add -A && git -c user.name=T -c user.email=t@example.invalid commit -qm all");
    }

    pub(crate) fn build_command(&self, arguments: &[&str]) -> Command {
        let mut command = self.build_process(&self.binary);
        command.args(arguments);
        command
    }

    pub(crate) fn run_surety(&self, arguments: &[&str]) -> ProcessOutput {
        ProcessOutput::from_command(&mut self.build_command(arguments))
    }

    /// Runs `surety run --json --yes` with [`REQUEST`] as the prompt.
    pub(crate) fn run_task(
        &self,
        responses: impl IntoIterator<Item = MockResponse>,
    ) -> ProcessOutput {
        self.run_with_args(&["--yes", REQUEST], responses)
    }

    /// Runs `surety run --json --yes --resume last`.
    pub(crate) fn resume_task(
        &self,
        responses: impl IntoIterator<Item = MockResponse>,
    ) -> ProcessOutput {
        self.run_with_args(&["--yes", "--resume", "last"], responses)
    }

    /// Runs `surety run --json` followed by `arguments`.
    pub(crate) fn run_with_args(
        &self,
        arguments: &[&str],
        responses: impl IntoIterator<Item = MockResponse>,
    ) -> ProcessOutput {
        self.model.set_responses(responses);
        self.run_surety(&[&["run", "--json"], arguments].concat())
    }

    /// Like [`Self::run_with_args`], but returns without waiting for the process to exit.
    pub(crate) fn spawn_task(
        &self,
        arguments: &[&str],
        responses: impl IntoIterator<Item = MockResponse>,
    ) -> ChildGuard {
        self.model.set_responses(responses);
        let mut command = self.build_command(&[&["run", "--json"], arguments].concat());
        ChildGuard(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
    }

    /// Serves `responses`, then kills Surety while the next reply is streaming.
    pub(crate) fn kill_after_responses(
        &self,
        arguments: &[&str],
        responses: impl IntoIterator<Item = MockResponse>,
    ) {
        let _child = self.spawn_task(arguments, responses.into_iter().chain([MockResponse::Hang]));
        wait_until("all responses are served", || self.model.is_exhausted());
    }

    /// Runs Surety with a kill injected at write `write_number`. Returns false if it exited earlier.
    pub(crate) fn run_until_killed_at_write(
        &self,
        write_number: usize,
        arguments: &[&str],
    ) -> bool {
        let mut command = self.build_command(arguments);
        command.env("SURETY_KILL_AT_WRITE", write_number.to_string());
        ProcessOutput::from_command(&mut command).exit_code.is_none()
    }

    fn build_process(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.workspace)
            .env_clear()
            .envs(self.build_environment())
            .stdin(Stdio::null());
        command
    }
}

pub(crate) fn write_file(path: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}
