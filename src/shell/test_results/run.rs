//! The results of one invocation of a runner, before its paths are resolved to IDs.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::TestStatus;
use super::cargo_targets::TargetQuery;
use crate::text_format::truncate_line;

/// A run with more cases than this is incomplete.
pub(crate) const MAX_CASES: usize = 250_000;
/// A source with more runs than this is incomplete.
const MAX_RUNS: usize = 20_000;
const MAX_TITLE_CHARS: usize = 500;

/// A test runner, or a report format that many runners write. Its string form is stored.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::AsRefStr,
    strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Runner {
    #[strum(serialize = "cargo test")]
    Cargo,
    #[strum(serialize = "cargo nextest")]
    Nextest,
    #[strum(serialize = "pytest")]
    Pytest,
    #[strum(serialize = "unittest")]
    Unittest,
    #[strum(serialize = "go test")]
    Go,
    Jest,
    Vitest,
    Mocha,
    #[strum(serialize = "node --test")]
    Node,
    #[strum(serialize = "TAP")]
    Tap,
    #[strum(serialize = "JUnit XML")]
    Junit,
    #[strum(serialize = "TRX")]
    Trx,
}

impl Runner {
    /// Whether its results come from a hook in its process.
    pub(crate) fn has_hook(self) -> bool {
        !self.is_compiled() && !self.is_report_format()
    }

    /// Whether it builds and runs test executables.
    pub(crate) fn is_compiled(self) -> bool {
        matches!(self, Self::Cargo | Self::Nextest | Self::Go)
    }

    pub(crate) fn is_report_format(self) -> bool {
        matches!(self, Self::Tap | Self::Junit | Self::Trx)
    }

    /// The text between the file or target and the title in an ID.
    pub(crate) fn get_id_separator(self) -> &'static str {
        match self {
            Self::Pytest | Self::Unittest => "::",
            _ if self.is_compiled() => " ",
            _ => " > ",
        }
    }
}

/// How a run ended, in ascending order of severity.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Completion {
    Complete,
    /// It stopped at a failure, and named each failure up to that point.
    Stopped,
    /// It aborted, or has failures that it did not name.
    Incomplete,
}

/// The file or target of a test, as the runner reported it.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Origin {
    Unknown,
    /// An absolute path, or a path relative to the runner's working directory or an ancestor of it.
    File(String),
    PythonModule(String),
    /// An import path.
    GoPackage(String),
    CargoTarget(TargetQuery),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct RawCase {
    pub origin: Origin,
    /// The suites, name and parameters. Empty if the case is `origin` as a whole.
    pub title: String,
    /// Empty if the case is not a test, or if the source determines its name.
    pub name: String,
    pub status: TestStatus,
}

impl RawCase {
    pub(crate) fn new(origin: Origin, title: &str, name: &str, status: TestStatus) -> Self {
        let [title, name] = [title, name].map(|text| truncate_line(text, MAX_TITLE_CHARS).into());
        Self { origin, title, name, status }
    }

    /// Creates a case whose `title` is suites and a name, separated by ` > `.
    pub(crate) fn from_title(origin: Origin, title: &str, status: TestStatus) -> Self {
        Self::new(origin, title, title.rsplit(" > ").next().unwrap_or(title), status)
    }

    /// Creates the case for `origin` as a whole.
    pub(crate) fn from_origin(origin: Origin, status: TestStatus) -> Self {
        Self::new(origin, "", "", status)
    }
}

/// The totals in a runner's summary.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Counts {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct TestRun {
    pub runner: Runner,
    /// The working directory, if it was observed.
    pub directory: Option<PathBuf>,
    pub cases: Vec<RawCase>,
    pub unnamed_pass_count: usize,
    pub unnamed_skip_count: usize,
    /// Whether `unnamed_pass_count` is only a lower bound.
    pub is_uncounted: bool,
    pub completion: Completion,
    /// Whether it has only build errors, which any build command may have printed.
    pub is_build_only: bool,
}

impl TestRun {
    pub(crate) fn new(runner: Runner) -> Self {
        Self {
            runner,
            directory: None,
            cases: Vec::new(),
            unnamed_pass_count: 0,
            unnamed_skip_count: 0,
            is_uncounted: false,
            completion: Completion::Complete,
            is_build_only: false,
        }
    }

    pub(crate) fn add_case(&mut self, case: RawCase) {
        if self.cases.len() < MAX_CASES {
            self.cases.push(case);
        } else {
            self.mark(Completion::Incomplete);
        }
    }

    /// Sets `completion`, unless the current value is more severe.
    pub(crate) fn mark(&mut self, completion: Completion) {
        self.completion = self.completion.max(completion);
    }

    pub(crate) fn has_failure(&self) -> bool {
        self.cases.iter().any(|case| case.status.is_failure())
    }

    /// Accounts for the tests that `counts` includes and `cases` does not name.
    pub(crate) fn reconcile_counts(&mut self, counts: Counts) {
        let count_cases = |status| self.cases.iter().filter(|case| case.status == status).count();
        let failure_count = count_cases(TestStatus::Failed) + count_cases(TestStatus::LoadError);
        self.unnamed_pass_count = counts.passed.saturating_sub(count_cases(TestStatus::Passed));
        self.unnamed_skip_count = counts.skipped.saturating_sub(count_cases(TestStatus::Skipped));
        if failure_count < counts.failed {
            self.mark(Completion::Incomplete);
        }
    }
}

/// The runs from one source, in bounded memory.
#[derive(Debug, Default)]
pub(crate) struct RunList {
    runs: Vec<TestRun>,
    case_count: usize,
}

impl RunList {
    pub(crate) fn push(&mut self, run: TestRun) {
        self.case_count += run.cases.len();
        let is_full = self.runs.len() >= MAX_RUNS || self.case_count > MAX_CASES;
        match self.runs.last_mut() {
            Some(last_run) if is_full => last_run.mark(Completion::Incomplete),
            _ => self.runs.push(run),
        }
    }

    /// Adds `run`, if there is one, as a run whose end was not observed.
    pub(crate) fn push_unfinished(&mut self, run: Option<TestRun>) {
        if let Some(run) = run {
            self.push(TestRun { completion: Completion::Incomplete, ..run });
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    pub(crate) fn into_vec(self) -> Vec<TestRun> {
        self.runs
    }
}
