//! A `Shell` in a temporary workspace, with the real binary as its supervisor process.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use surety::internals::shell::{Access, CommandOutput, CommandRequest, Shell, ShellSettings};
use surety::internals::workspace::{Secrets, Workspace};

pub(crate) struct ShellFixture {
    pub shell: Shell,
    pub root: PathBuf,
    pub tree_directory: PathBuf,
    temp_directory: tempfile::TempDir,
}

impl ShellFixture {
    pub(crate) fn new(sandbox: bool) -> Self {
        Self::with_workspace_path("the 庭", sandbox)
    }

    pub(crate) fn with_workspace_path(path: &str, sandbox: bool) -> Self {
        // The system temp directory is writable in the sandbox, and Cargo's target may be too.
        let home = std::env::home_dir().unwrap();
        let temp_directory = tempfile::TempDir::with_prefix_in(".surety-test", home).unwrap();
        fs::create_dir_all(temp_directory.path().join(path)).unwrap();
        let workspace = Workspace::open(&temp_directory.path().join(path)).unwrap();
        let data_directory = temp_directory.path().join("data");
        let tree_directory = data_directory.join("trees");
        let settings = ShellSettings {
            sandbox,
            log_directory: data_directory.join("logs"),
            tree_directory: tree_directory.clone(),
            private_paths: vec![data_directory],
            ..Default::default()
        };
        let shell = Shell::new(&workspace, Arc::new(Secrets::new(&workspace)), settings);
        let shell = shell.with_helper(env!("CARGO_BIN_EXE_surety"));
        Self { shell, root: workspace.root().to_owned(), tree_directory, temp_directory }
    }

    /// Starts each helper process in a user namespace of its own, which allows no nested one. A helper
    /// that a command starts is already in it.
    #[cfg(target_os = "linux")]
    pub(crate) fn without_user_namespaces(self) -> Self {
        let helper = self.temp_directory.path().join("helper");
        let script = format!(
            "#!/bin/sh\n[ $(cat /proc/sys/user/max_user_namespaces) = 0 ] && exec '{0}' \"$@\"\n\
             exec unshare -r sh -c \
             'echo 0 > /proc/sys/user/max_user_namespaces && exec \"$0\" \"$@\"' '{0}' \"$@\"",
            env!("CARGO_BIN_EXE_surety")
        );
        // A child process writes it, since a descriptor that another thread's fork inherits would
        // make it a busy executable.
        self.run_setup(&format!(
            "cat > '{0}' <<'END'\n{script}\nEND\nchmod +x '{0}'",
            helper.display()
        ));
        Self { shell: self.shell.with_helper(helper), ..self }
    }

    /// Runs `command` outside the sandbox and asserts that it succeeds.
    pub(crate) fn run_setup(&self, command: &str) {
        let mut shell = std::process::Command::new("bash");
        let output = shell.args(["-ec", command]).current_dir(&self.root).output().unwrap();
        assert!(output.status.success(), "{command}: {output:?}");
    }

    pub(crate) async fn run(&self, command: &str) -> CommandOutput {
        self.run_with_access(Access::Sandbox, command).await
    }

    pub(crate) async fn run_with_access(&self, access: Access, command: &str) -> CommandOutput {
        assert_eq!(self.shell.get_sandbox_error(), None);
        let request = CommandRequest { access, ..CommandRequest::new(command) };
        self.shell.run_command(&request, None, &mut |_| ()).await.unwrap()
    }

    pub(crate) async fn assert_succeeds(&self, command: &str) -> String {
        let result = self.run(command).await;
        assert!(result.is_success(), "{command}: {result:?}");
        result.output
    }

    pub(crate) async fn assert_fails(&self, command: &str) -> String {
        let result = self.run(command).await;
        assert!(!result.is_success(), "{command}: {result:?}");
        result.output
    }
}

/// Returns whether a process started by [`HOLD_LOCK_COMMAND`] in `directory` is still running.
pub(crate) fn is_lock_held(directory: &Path) -> bool {
    fs::File::open(directory.join("held")).unwrap().try_lock().is_err()
}

/// Starts a daemon that leaves the process group, ignores SIGTERM, locks the file `held` and
/// sleeps. Prints "holding" once the lock is acquired.
pub(crate) const HOLD_LOCK_COMMAND: &str = "python3 -c \"import fcntl, os, signal, time
os.fork() and os._exit(0)
os.uname()[0] == 'Linux' and os.setsid()
signal.signal(signal.SIGTERM, signal.SIG_IGN)
held = open('held', 'w'); fcntl.flock(held, fcntl.LOCK_EX); held.write('x'); held.flush()
time.sleep(600)\"; until [ -s held ]; do sleep 0.01; done; echo holding";
