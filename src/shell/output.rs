//! The result of a command. These types are stored in the journal.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::test_results::{TestCase, stored_cases};
use crate::text_format::join_truncated;
use crate::workspace::RelPath;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Termination {
    /// The exit status, as a shell reports it in `$?`.
    Exited(i32),
    TimedOut,
    /// The user or the agent canceled the command.
    Stopped,
}

impl fmt::Display for Termination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(status) => write!(f, "exit {status}"),
            Self::TimedOut => f.write_str("timed out"),
            Self::Stopped => f.write_str("stopped"),
        }
    }
}

/// The results of the supported test runners that a command invoked.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestReport {
    /// The names of the runners, joined by ` and `.
    pub runner: String,
    /// The number of tests that passed, including any that `cases` does not name.
    pub passed: usize,
    pub skipped: usize,
    /// The IDs of the cases that failed or could not be loaded.
    pub failed: BTreeSet<String>,
    /// Whether `failed` may omit failures, because the runner aborted, as on a compile or import
    /// error, or counted failures that it did not name.
    pub incomplete: bool,
    /// Whether the runner stopped at a failure (fail-fast), so that some tests may not have run.
    #[serde(default)]
    pub stopped_at_failure: bool,
    /// Whether `passed` is only a lower bound, as for `go test` without `-v`.
    #[serde(default)]
    pub uncounted: bool,
    /// Every test that the runner named. Empty in a report that release 0.1.0 stored.
    #[serde(default, skip_serializing_if = "Vec::is_empty", with = "stored_cases")]
    pub cases: Vec<TestCase>,
}

impl TestReport {
    /// Returns the number of tests that passed or failed.
    pub fn count_executed(&self) -> usize {
        let failure_count = self.cases.iter().filter(|case| case.status.is_failure()).count();
        self.passed.saturating_add(failure_count.max(self.failed.len()))
    }

    /// Whether the runner is known to have executed no test.
    pub fn is_empty_run(&self) -> bool {
        self.count_executed() == 0 && !self.uncounted
    }

    /// Whether the runner executed all of its tests and named each failure.
    pub fn is_complete(&self) -> bool {
        !self.incomplete && !self.stopped_at_failure
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommandOutput {
    #[serde(rename = "ending")]
    pub termination: Termination,
    /// The head and tail of the merged stdout and stderr, without escape sequences or secrets.
    pub output: String,
    /// `None` if no supported test runner was detected.
    pub tests: Option<TestReport>,
    #[serde(rename = "millis")]
    pub duration_ms: u64,
    /// The secret files that the command opened, and that the sandbox masked. One outside the
    /// workspace is relative to the repository.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub opened_secret_files: Vec<RelPath>,
    /// The ports of the user's servers to which the sandbox refused a connection during the run.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub refused_ports: BTreeSet<u16>,
}

impl CommandOutput {
    /// The output of a command that did not run to completion in the foreground.
    pub fn from_text(termination: Termination, output: String) -> Self {
        Self {
            termination,
            output,
            tests: None,
            duration_ms: 0,
            opened_secret_files: Vec::new(),
            refused_ports: BTreeSet::new(),
        }
    }

    /// Whether the exit status is 0.
    pub fn is_success(&self) -> bool {
        self.termination == Termination::Exited(0)
    }

    /// Whether the exit status is 0 and no test failed, so that `|| true` cannot mask a failure.
    pub(crate) fn is_passing(&self) -> bool {
        self.is_success() && self.failed_tests().next().is_none()
    }

    /// The IDs of the tests that failed.
    pub(crate) fn failed_tests(&self) -> impl Iterator<Item = &String> {
        self.tests.iter().flat_map(|tests| &tests.failed)
    }
}

/// Returns a phrase that follows "the sandbox".
pub(crate) fn format_refused_ports(ports: &BTreeSet<u16>) -> String {
    format!(
        "refused a connection to the user's server on loopback port {}",
        join_truncated(ports, 5)
    )
}

/// Formats the output, followed by the termination in brackets.
impl fmt::Display for CommandOutput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n[{}]", self.output.trim_end(), self.termination)
    }
}
