//! Finds the recorded run that answers a query, or requests one.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;

use super::trees::Trees;
use super::{CommandRun, Outcome, RunContext, RunRequest, TreeKind};
use crate::project::test_side::SideSplit;
use crate::shell::{
    NormalizedCommand, Termination, TestCase, TestReport, TestSelection, format_refused_ports,
    select_tests,
};
use crate::verify::check_result::CheckStatus;
use crate::verify::{CheckResult, VerificationInput};
use crate::workspace::Hash;

/// The result of a query is not known until a requested command has run.
#[derive(Debug, Clone, Copy)]
pub(crate) struct MissingRun;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct RunQuery<'a> {
    /// The check or criterion that `command` is derived from.
    pub origin: &'a str,
    pub command: String,
    pub tree: TreeKind,
    /// The hash of the files that a syntax check parses. It replaces the tree's fingerprint.
    pub parsed_content: Option<Hash>,
}

impl<'a> RunQuery<'a> {
    pub(crate) fn new(command: &'a str, tree: TreeKind) -> Self {
        Self { origin: command, command: command.to_owned(), tree, parsed_content: None }
    }

    pub(crate) fn with_tree(&self, tree: TreeKind) -> Self {
        Self { tree, ..self.clone() }
    }

    /// Narrows the query to `selection`, if the runner that gave `current` can select tests.
    pub(crate) fn select(&self, current: Outcome, selection: TestSelection) -> Option<Self> {
        let command = select_tests(self.origin, current.report()?, selection)?;
        Some(Self { command, ..self.clone() })
    }

    pub(crate) fn is_selection(&self) -> bool {
        self.command != self.origin
    }
}

pub(crate) struct Experiment<'a> {
    pub input: &'a VerificationInput<'a>,
    /// The valid runs, oldest first.
    runs: Vec<(&'a CommandRun, NormalizedCommand)>,
    trees: OnceCell<Trees>,
    fingerprints: RefCell<HashMap<TreeKind, Option<Hash>>>,
}

impl<'a> Experiment<'a> {
    pub(crate) fn new(input: &'a VerificationInput<'a>) -> Self {
        let first_valid_run = input.host.map_or(0, |host| host.first_valid_run);
        let root = input.workspace.root();
        let runs = input.runs.iter().skip(first_valid_run).filter(|run| is_conclusive(run));
        Self {
            input,
            runs: runs.map(|run| (run, NormalizedCommand::parse(&run.command, root))).collect(),
            trees: OnceCell::new(),
            fingerprints: RefCell::default(),
        }
    }

    /// Whether commands can be run on request. A standalone check has only its given runs.
    pub(crate) fn can_request_runs(&self) -> bool {
        self.input.host.is_some()
    }

    pub(crate) fn get_split(&self) -> &SideSplit {
        &self.get_trees().split
    }

    /// The passing tests of `outcome` that the work added or edited.
    pub(crate) fn list_touched_tests<'o>(&self, outcome: Outcome<'o>) -> Vec<&'o TestCase> {
        let mut tests = outcome.list_passes();
        tests.retain(|case| self.get_split().is_touched_test(&case.name));
        tests
    }

    /// Returns the recorded result of `query`, without requesting a run.
    pub(crate) fn find_outcome(&self, query: &RunQuery) -> Option<Outcome<'a>> {
        let fingerprint = self.get_fingerprint(query)?;
        let command = NormalizedCommand::parse(&query.command, self.input.workspace.root());
        let is_match = |(run, run_command): &&(&'a CommandRun, NormalizedCommand)| {
            let is_same_command = match &run.outcome.tests {
                _ if run.command == query.command => true,
                // A different spelling counts only if its run is known to have reached the end.
                Some(report) => {
                    TestReport::is_complete(report) && run_command.selects_same_tests(&command)
                }
                None => false,
            };
            let is_valid_tree = match query.tree {
                TreeKind::Workspace | TreeKind::Control => run.context.tree == query.tree,
                _ => true,
            };
            is_same_command && is_valid_tree && run.fingerprint == fingerprint
        };
        let mut runs = self.runs.iter().rev().filter(is_match).map(|&(run, _)| run);
        let run = runs.next()?;
        let first_attempt = if run.context.is_repeat { runs.next() } else { None };
        Some(Outcome { run, first_attempt })
    }

    /// Like [`Self::find_outcome`], for `command` in the workspace.
    pub(crate) fn find_current_outcome(&self, command: &str) -> Option<Outcome<'a>> {
        self.find_outcome(&RunQuery::new(command, TreeKind::Workspace))
    }

    pub(crate) fn get_outcome(&self, query: &RunQuery) -> Result<Outcome<'a>, MissingRun> {
        self.find_outcome(query).ok_or_else(|| self.request_run(query, false))
    }

    /// Like [`Self::get_outcome`], but a failed run is repeated once, to expose flaky tests.
    pub(crate) fn get_confirmed_outcome(
        &self,
        query: &RunQuery,
    ) -> Result<Outcome<'a>, MissingRun> {
        let outcome = self.get_outcome(query)?;
        let is_final = outcome.run.context.is_repeat
            || outcome.is_passing()
            || outcome.is_timed_out()
            || outcome.has_failed_to_start()
            || !self.can_request_runs();
        if is_final { Ok(outcome) } else { Err(self.request_run(query, true)) }
    }

    /// Makes `result` STALE, and names the refused ports if they are why its command has no run.
    pub(crate) fn report_missing_run(&self, result: CheckResult) -> CheckResult {
        let last_run = self.input.runs.iter().rfind(|run| result.command() == Some(&run.command));
        match last_run.map(|run| &run.outcome.refused_ports) {
            Some(ports) if !ports.is_empty() => {
                let detail = format!(
                    "the sandbox {}. It needs access \"loopback\", or that port in `loopback_ports`",
                    format_refused_ports(ports)
                );
                result.with_status(CheckStatus::Stale, detail)
            }
            _ => result.into_missing_run(),
        }
    }

    fn request_run(&self, query: &RunQuery, is_repeat: bool) -> MissingRun {
        let Some(host) = self.input.host else { return MissingRun };
        let overrides = match query.tree {
            TreeKind::Workspace | TreeKind::Control => Ok(Default::default()),
            _ if let Some(error) = self.get_trees().error() => Err(error.clone()),
            tree => Ok(self.get_trees().get_overrides(tree)),
        };
        let is_syntax_check = query.parsed_content.is_some();
        host.requests.lock().push(RunRequest {
            origin: query.origin.to_owned(),
            command: query.command.clone(),
            context: RunContext {
                tree: query.tree,
                is_repeat,
                is_syntax_check,
                ..Default::default()
            },
            fingerprint: self.get_fingerprint(query),
            overrides,
        });
        MissingRun
    }

    fn get_fingerprint(&self, query: &RunQuery) -> Option<Hash> {
        if let Some(content) = query.parsed_content {
            return Some(Hash::from_json(&(content, query.tree)));
        }
        let compute = || match query.tree {
            TreeKind::Workspace | TreeKind::Control => self.input.fingerprint,
            tree => {
                self.input.fingerprint?;
                Some((self.input.host?.hash_tree)(&self.get_trees().get_overrides(tree)))
            }
        };
        *self.fingerprints.borrow_mut().entry(query.tree).or_insert_with(compute)
    }

    fn get_trees(&self) -> &Trees {
        self.trees.get_or_init(|| Trees::new(self.input, &self.input.list_commands()))
    }
}

/// The agent chooses its own timeout, so reaching that one shows nothing. Nor does a run that was
/// refused a server, since its tests may have failed or been skipped for that reason alone.
fn is_conclusive(run: &CommandRun) -> bool {
    match run.outcome.termination {
        _ if !run.outcome.refused_ports.is_empty() => false,
        Termination::Exited(_) => true,
        Termination::TimedOut => !run.is_from_agent,
        Termination::Stopped => false,
    }
}
