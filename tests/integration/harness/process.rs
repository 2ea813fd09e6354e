//! Child processes and assertions on their output.

use std::fmt;
use std::process::{Child, Command, Output};

use serde_json::Value;

/// Kills the child process when dropped.
pub(crate) struct ChildGuard(pub Child);

impl Drop for ChildGuard {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub(crate) struct ProcessOutput {
    /// `None` if a signal terminated the process.
    pub exit_code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for ProcessOutput {
    fn from(Output { status, stdout, stderr }: Output) -> Self {
        let decode = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { exit_code: status.code(), stdout: decode(&stdout), stderr: decode(&stderr) }
    }
}

impl ProcessOutput {
    pub(crate) fn from_command(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    /// Returns the JSON objects on stdout whose `type` field equals `object_type`.
    pub(crate) fn find_objects(&self, object_type: &str) -> Vec<Value> {
        let objects = self.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        objects.filter(|object| object["type"] == object_type).collect()
    }

    /// Returns the `conversation` field of the result object.
    pub(crate) fn get_conversation_id(&self) -> String {
        self.find_objects("result")[0]["conversation"].as_str().unwrap().to_owned()
    }

    /// Returns the rows of the last verification report that match `kind` and `result`.
    #[track_caller]
    pub(crate) fn find_rows(&self, kind: &str, result: &str) -> Vec<Value> {
        let Some(report) = self.find_objects("verification").pop() else {
            panic!("no verification object in {self:?}")
        };
        let rows = report["rows"].as_array().unwrap().iter();
        rows.filter(|row| row["kind"] == kind && row["result"] == result).cloned().collect()
    }

    /// Returns the IDs of the batches in the `applied` state.
    pub(crate) fn list_applied_batches(&self) -> Vec<String> {
        let batches =
            self.find_objects("batch").into_iter().filter(|batch| batch["state"] == "applied");
        batches.map(|batch| batch["id"].as_str().unwrap().to_owned()).collect()
    }

    /// Asserts that the last object is a result with `status`, and that the exit code matches it.
    #[track_caller]
    pub(crate) fn assert_status(self, status: &str) -> Self {
        let last_object: Value =
            serde_json::from_str(self.stdout.lines().last().unwrap_or("0")).unwrap();
        assert!(
            last_object["type"] == "result" && last_object["status"] == status,
            "expected status {status}: {self:?}"
        );
        self.assert_exit_code(match status {
            "verified" => 0,
            "failed" => 1,
            _ => 3,
        })
    }

    #[track_caller]
    pub(crate) fn assert_exit_code(self, expected: i32) -> Self {
        assert_eq!(self.exit_code, Some(expected), "{self:?}");
        self
    }

    /// Asserts that stdout or stderr contains `text`.
    #[track_caller]
    pub(crate) fn assert_output_contains(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "{text:?} not found in {self:?}"
        );
        self
    }
}

impl fmt::Debug for ProcessOutput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "exit {:?}\nstdout:\n{}\nstderr:\n{}", self.exit_code, self.stdout, self.stderr)
    }
}
