//! The result of one check in a verification.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{CheckKind, Criterion};
use crate::document::Rule;
use crate::id::CriterionId;
use crate::workspace::{Hash, RelPath, Secrets};

/// Maximum number of locations, diagnostics or names that a result's one-line detail lists.
pub(super) const MAX_DETAIL_ITEMS: usize = 8;

/// Maximum number of locations in a result. Results are journaled, so their size is bounded.
pub(super) const MAX_LOCATIONS: usize = 1000;

/// The status of a check, in the form that a round stores as evidence.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE")]
pub enum Verdict {
    /// Holds the hash of the input that the check read.
    Passed(Hash),
    Failed,
    /// Not evaluated on the current files.
    Stale,
    Waived,
    /// Informational: neither a pass nor a failure.
    Note,
}

impl Verdict {
    pub(crate) fn is_passed(self) -> bool {
        matches!(self, Self::Passed(_))
    }
}

/// A [`Verdict`] without the input hash, as a report serializes it. Results sort in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(super) enum CheckStatus {
    Failed,
    Stale,
    Passed,
    Waived,
    Note,
}

impl CheckStatus {
    pub(crate) fn from_passed(is_passed: bool) -> Self {
        if is_passed { Self::Passed } else { Self::Failed }
    }

    /// Whether this status prevents a report from passing.
    pub(crate) fn is_blocking(self) -> bool {
        matches!(self, Self::Failed | Self::Stale)
    }
}

/// A file path and a 1-based line number.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Location {
    pub path: RelPath,
    pub line: usize,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.path, self.line)
    }
}

/// A violation of a structure rule, with its location.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReportedDiagnostic {
    pub rule: Rule,
    pub path: RelPath,
    pub line: usize,
    /// Whether the baseline revision of the file lacks this diagnostic.
    #[serde(rename = "new")]
    pub is_new: bool,
    pub message: String,
}

impl fmt::Display for ReportedDiagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = if self.is_new { "new" } else { "old" };
        write!(f, "{prefix}: {}, {}:{}", self.message, self.path, self.line)
    }
}

/// A baseline test whose expectation the work changed.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ChangedTest {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<RelPath>,
    /// The test's definition on the baseline, if it was found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<String>,
    /// Its definition now. `None` with a `before` means that it was deleted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<String>,
    /// How a command failed, if it named no test.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
}

/// The result of one criterion, standing check or automatic check: one row of a report.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckResult {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) id: Option<CriterionId>,
    pub(super) kind: CheckKind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) file: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) command: Option<String>,
    pub(super) label: String,
    #[serde(rename = "before", default, skip_serializing_if = "Option::is_none")]
    pub(super) baseline_status: Option<CheckStatus>,
    #[serde(rename = "result")]
    pub(super) status: CheckStatus,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(super) detail: String,
    #[serde(rename = "problems", default, skip_serializing_if = "Vec::is_empty")]
    pub(super) diagnostics: Vec<ReportedDiagnostic>,
    #[serde(rename = "places", default, skip_serializing_if = "Vec::is_empty")]
    pub(super) locations: Vec<Location>,
    /// Whether the row is FAILED only because code cannot decide it. The user can waive it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) needs_user: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) changed_tests: Vec<ChangedTest>,
    /// The hash of the input that the check read.
    #[serde(rename = "read")]
    pub(super) input_hash: Hash,
    /// Unused, and `None` in new results. Format 1 journals contain this field, and decoding
    /// rejects stored data with a field that it would drop.
    #[serde(rename = "only", default, skip_serializing_if = "Option::is_none")]
    pub(super) legacy_input_path: Option<RelPath>,
}

impl CheckResult {
    /// The initial status is FAILED, so that an unhandled case cannot pass.
    pub(super) fn new(kind: CheckKind, label: String) -> Self {
        Self {
            id: None,
            kind,
            file: None,
            command: None,
            label,
            baseline_status: None,
            status: CheckStatus::Failed,
            detail: String::new(),
            diagnostics: Vec::new(),
            locations: Vec::new(),
            needs_user: false,
            changed_tests: Vec::new(),
            input_hash: Hash::from_content([]),
            legacy_input_path: None,
        }
    }

    pub(super) fn from_criterion(criterion: &Criterion) -> Self {
        Self {
            file: criterion.file().map(str::to_owned),
            command: criterion.command().map(str::to_owned),
            ..Self::new(criterion.kind(), criterion.to_string())
        }
    }

    pub(super) fn with_status(self, status: CheckStatus, detail: impl Into<String>) -> Self {
        Self { status, detail: detail.into(), ..self }
    }

    pub(super) fn into_user_decision(self, detail: String) -> Self {
        Self { needs_user: true, ..self.with_status(CheckStatus::Failed, detail) }
    }

    pub(super) fn into_missing_run(self) -> Self {
        let detail = if self.command.is_some() {
            "it has not run on the files as they are now"
        } else {
            "it depends on a command that has not passed yet"
        };
        self.with_status(CheckStatus::Stale, detail)
    }

    /// Redacts the fields that can quote a file, since a report is journaled and sent to the model.
    pub(super) fn redact_secrets(&mut self, secrets: &Secrets) {
        let messages = self.diagnostics.iter_mut().map(|diagnostic| &mut diagnostic.message);
        let test_texts = (self.changed_tests.iter_mut())
            .flat_map(|test| [&mut test.before, &mut test.after, &mut test.failure])
            .flatten();
        for text in messages.chain(test_texts).chain([&mut self.detail]) {
            *text = secrets.redact(text).into_owned();
        }
    }

    pub fn needs_user(&self) -> bool {
        self.needs_user
    }

    /// Whether the row is FAILED for a reason that the agent can fix.
    pub fn is_failure(&self) -> bool {
        self.status == CheckStatus::Failed && !self.needs_user
    }

    pub fn changed_tests(&self) -> &[ChangedTest] {
        &self.changed_tests
    }

    /// The ID of the criterion. `None` for a standing or automatic check.
    pub fn id(&self) -> Option<CriterionId> {
        self.id
    }

    pub(crate) fn kind(&self) -> CheckKind {
        self.kind
    }

    /// The path or glob that was checked.
    pub(crate) fn file(&self) -> Option<&str> {
        self.file.as_deref()
    }

    /// The command that must run to refresh this result.
    pub fn command(&self) -> Option<&str> {
        self.command.as_deref()
    }

    pub(crate) fn label(&self) -> &str {
        &self.label
    }

    /// The status on the baseline revision, if it is known.
    pub(crate) fn baseline_status(&self) -> Option<Verdict> {
        self.baseline_status.map(|status| self.to_verdict(status))
    }

    pub fn status(&self) -> Verdict {
        self.to_verdict(self.status)
    }

    /// A one-line explanation of the status. It may be empty.
    pub(crate) fn detail(&self) -> &str {
        &self.detail
    }

    pub fn diagnostics(&self) -> &[ReportedDiagnostic] {
        &self.diagnostics
    }

    pub(crate) fn locations(&self) -> &[Location] {
        &self.locations
    }

    fn to_verdict(&self, status: CheckStatus) -> Verdict {
        match status {
            CheckStatus::Passed => Verdict::Passed(self.input_hash),
            CheckStatus::Failed => Verdict::Failed,
            CheckStatus::Stale => Verdict::Stale,
            CheckStatus::Waived => Verdict::Waived,
            CheckStatus::Note => Verdict::Note,
        }
    }
}

/// The one-line format that is sent to the model.
impl fmt::Display for CheckResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.needs_user {
            f.write_str("NEEDS THE USER ")?;
        } else {
            write!(f, "{} ", self.status())?;
        }
        if let Some(id) = self.id {
            write!(f, "{id} ")?;
        }
        f.write_str(&self.label)?;
        if self.id.is_some()
            && let Some(baseline_status) = self.baseline_status()
        {
            write!(f, " (before: {baseline_status})")?;
        }
        match self.detail.as_str() {
            "" => Ok(()),
            detail => write!(f, ": {detail}"),
        }
    }
}
