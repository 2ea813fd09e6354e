//! Hunk probes: each changed source hunk is reverted in turn, to see whether a test notices.
//!
//! This module decides what to run and what a run shows. The session runs the commands.

use std::collections::{BTreeSet, HashMap};

use bstr::ByteSlice;

use super::check_result::{CheckStatus, MAX_DETAIL_ITEMS};
use super::experiment::{Experiment, RunQuery, TreeKind};
use super::{CheckKind, CheckResult, Location, ProbeReport, VerificationInput};
use crate::change::{Difference, FileChange, diff_lines};
use crate::project::CodeTokens;
use crate::shell::{CommandOutput, FileOverride, OverrideContent, TestSelection, only_reads_text};
use crate::text_format::{format_count, join_truncated};
use crate::workspace::{Hash, RelPath};

pub(crate) struct ProbePlan {
    fingerprint: Hash,
    files: Vec<ProbedFile>,
    /// The narrowest first. A hunk is noticed as soon as one of them notices it.
    pub commands: Vec<ProbeCommand>,
}

struct ProbedFile {
    path: RelPath,
    /// The baseline source, with the current tests.
    before: Vec<u8>,
    after: Vec<u8>,
    is_executable: bool,
    hunks: Vec<Difference>,
}

pub(crate) struct ProbeCommand {
    pub command: String,
    /// The tests that fail with every hunk in place.
    known_failures: BTreeSet<String>,
}

impl ProbePlan {
    /// Returns `None` if no command ran tests on the current files, or no code changed.
    pub(crate) fn new(input: &VerificationInput) -> Option<Self> {
        let experiment = Experiment::new(input);
        let commands = list_probe_commands(&experiment);
        let changes: HashMap<_, _> =
            input.changes.iter().map(|change| (&change.path, change)).collect();
        let files: Vec<_> = (experiment.get_split().baseline_source_files().iter())
            .filter_map(|(path, before)| find_code_hunks(changes.get(path)?, before, input))
            .collect();
        let plan = Self { fingerprint: input.fingerprint?, files, commands };
        (!plan.commands.is_empty() && !plan.files.is_empty()).then_some(plan)
    }

    /// Lists each hunk's location, with the content of its file when only that hunk is reverted.
    pub(crate) fn list_probes(&self) -> impl Iterator<Item = (Location, FileOverride)> {
        self.files.iter().flat_map(|file| file.hunks.iter().map(|hunk| file.revert_hunk(hunk)))
    }

    /// Creates the report of a run that has probed nothing yet.
    pub(crate) fn create_report(&self) -> ProbeReport {
        ProbeReport {
            fingerprint: self.fingerprint,
            hunk_count: self.files.iter().map(|file| file.hunks.len()).sum(),
            probed_count: 0,
            untested: Vec::new(),
        }
    }
}

impl ProbedFile {
    fn revert_hunk(&self, Difference { old, new }: &Difference) -> (Location, FileOverride) {
        let prefix = &self.after[..new.start];
        let bytes = [prefix, &self.before[old.clone()], &self.after[new.end..]].concat();
        let content = Some(OverrideContent::File { bytes, is_executable: self.is_executable });
        let location = Location { path: self.path.clone(), line: prefix.lines().count() + 1 };
        (location, FileOverride { path: self.path.clone(), content })
    }
}

impl ProbeCommand {
    /// Whether `output`, from a tree with one hunk reverted, has a failure that the workspace lacks.
    pub(crate) fn has_new_failure(&self, output: &CommandOutput) -> bool {
        match &output.tests {
            Some(report) if report.is_complete() && !report.failed.is_empty() => {
                !report.failed.is_subset(&self.known_failures)
            }
            _ => !output.is_passing(),
        }
    }
}

/// The tests that the work added or edited come first, since they are the likeliest to notice.
fn list_probe_commands(experiment: &Experiment) -> Vec<ProbeCommand> {
    let mut selections = Vec::new();
    let mut whole_commands = Vec::new();
    for command in experiment.input.list_commands().iter().rev() {
        let query = RunQuery::new(command, TreeKind::Workspace);
        let Some(current) = experiment.find_outcome(&query) else { continue };
        let is_comparable = current.is_passing() || current.is_complete();
        if !current.has_passing_tests() || !is_comparable || only_reads_text(command) {
            continue;
        }
        let failed_ids = current.list_failures().into_iter().map(|case| case.id.as_str());
        let known_failures: BTreeSet<String> =
            failed_ids.chain(current.list_flaky_ids()).map(str::to_owned).collect();
        let create_command =
            |command| ProbeCommand { command, known_failures: known_failures.clone() };
        let touched_tests = experiment.list_touched_tests(current);
        let selection = query.select(current, TestSelection::Cases(&touched_tests));
        selections.extend(selection.map(|selected| create_command(selected.command)));
        whole_commands.push(create_command(query.command));
    }
    selections.into_iter().chain(whole_commands).collect()
}

/// Returns `None` unless the file of `change` exists now, and its code differs from `before`.
fn find_code_hunks(
    change: &FileChange,
    before: &Option<Vec<u8>>,
    input: &VerificationInput,
) -> Option<ProbedFile> {
    let path = &change.path;
    // The baseline of a moved file is at another path, where restoring a hunk would do nothing.
    let version = change.after.filter(|version| !version.is_symlink() && change.from.is_none())?;
    let before = before.clone().unwrap_or_default();
    let after = input.workspace.read_file(path).ok()??;
    let old_tokens = CodeTokens::parse(path, str::from_utf8(&before).ok()?)?;
    let new_tokens = CodeTokens::parse(path, str::from_utf8(&after).ok()?)?;
    let mut hunks = diff_lines(&before, &after);
    hunks.retain(|Difference { old, new }| !old_tokens.has_same_code(old, &new_tokens, new));
    let is_executable = version.is_executable();
    (!hunks.is_empty()).then(|| ProbedFile {
        path: path.clone(),
        before,
        after,
        is_executable,
        hunks,
    })
}

/// Returns the `untested` NOTE, if the probes ran on the current files.
pub(super) fn check_untested_hunks(input: &VerificationInput) -> Option<CheckResult> {
    let report = input.probes.filter(|report| Some(report.fingerprint) == input.fingerprint)?;
    let hunk_count = format_count(report.hunk_count, "changed hunk");
    let progress = format!("{} of {hunk_count} probed", report.probed_count);
    let detail = match join_truncated(&report.untested, MAX_DETAIL_ITEMS) {
        _ if report.probed_count == 0 => format!("{progress}: the time budget ran out"),
        locations if locations.is_empty() => format!("{progress}; a test fails without each"),
        locations => format!("{progress}; no test fails without {locations}"),
    };
    let mut result = CheckResult::new(CheckKind::Untested, "untested changes".to_owned());
    result.locations = report.untested.clone();
    Some(result.with_status(CheckStatus::Note, detail))
}
