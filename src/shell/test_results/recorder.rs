//! Prepares one command for recording its test results, and builds its report afterwards.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::time::SystemTime;

use tempfile::TempDir;

use super::hooks::{HookVariable, install_hooks};
use super::identity::CaseResolver;
use super::instrumentation::instrument_command;
use super::invocation::Invocation;
use super::layout::ProjectLayout;
use super::report_directory::{REPORT_DIRECTORY_VARIABLE, RecordedRuns, create_report_directory};
use super::report_files::ReportFinder;
use super::run::{Completion, TestRun};
use super::scripts::ExpandedCommand;
use super::selection::SELECTION_VARIABLE;
use super::{TestOutputScanner, TestStatus, merge};
use crate::shell::command_spec::CommandSpec;
use crate::shell::sandbox::PathAccess;
use crate::shell::{Termination, TestReport};
use crate::workspace::RelPath;
use crate::workspace::secrets::Redactor;

/// The hooks set this while a run is in progress.
const OUTER_RUN_VARIABLE: &str = "SURETY_TEST_OUTER_RUN";

pub struct RecorderPaths<'a> {
    pub workspace_root: &'a Path,
    /// The directory that receives the command's writes to the workspace.
    pub output_root: &'a Path,
    /// The parent of the hooks and the report directory. A sandboxed command can only read it.
    pub log_directory: &'a Path,
    pub helper_program: Option<&'a Path>,
}

#[derive(Debug)]
pub struct TestRecorder {
    shell_script: String,
    hook_variables: Vec<HookVariable>,
    command: ExpandedCommand,
    layout: ProjectLayout,
    /// `None` if the command cannot run tests, or the directory cannot be created. Only the
    /// console output is then read.
    report_directory: Option<TempDir>,
    start_time: SystemTime,
}

impl TestRecorder {
    /// Reads the scripts that `command` runs, so it blocks.
    pub fn new(command: &str, paths: &RecorderPaths) -> Self {
        let layout = ProjectLayout::new(paths.workspace_root, paths.output_root);
        let expanded = ExpandedCommand::expand(command, &layout);
        let may_run_tests = !expanded.invocations.is_empty();
        let report_directory =
            if may_run_tests { create_report_directory(paths.log_directory).ok() } else { None };
        let is_compiled = |invocation: &Invocation| {
            invocation.find_runner().is_some_and(|(runner, _)| runner.is_compiled())
        };
        let mut hook_variables = Vec::new();
        if report_directory.is_some() && !expanded.invocations.iter().all(is_compiled) {
            // Without the hooks, the console output is still read.
            hook_variables.extend(install_hooks(paths.log_directory).into_iter().flatten());
        }
        let relay_program = report_directory.as_ref().and(paths.helper_program);
        Self {
            shell_script: instrument_command(command, &hook_variables, relay_program),
            hook_variables,
            command: expanded,
            layout,
            report_directory,
            start_time: SystemTime::now(),
        }
    }

    /// Makes `spec` run the instrumented command, which can write to the report directory.
    pub(crate) fn adapt_spec(&self, spec: &mut CommandSpec) {
        spec.command.clone_from(&self.shell_script);
        if let Some((policy, directory)) =
            spec.confinement.sandbox_policy_mut().zip(self.report_directory())
        {
            policy.set_access(directory, PathAccess::Write);
        }
    }

    /// Extends the environment of `process`, which must otherwise be final.
    pub(crate) fn configure_environment(&self, process: &mut Command) {
        // This process may itself run inside a test.
        process.env_remove(OUTER_RUN_VARIABLE).env_remove(SELECTION_VARIABLE);
        process.envs(self.report_directory().map(|path| (REPORT_DIRECTORY_VARIABLE, path)));
        for variable in &self.hook_variables {
            let is_mentioned = self.command.text.contains(variable.name);
            variable.prepend_item(process, is_mentioned);
        }
    }

    pub(super) fn report_directory(&self) -> Option<&Path> {
        self.report_directory.as_ref().map(TempDir::path)
    }

    /// Returns `None` if the command ran no known test runner. Reads files, so it blocks.
    pub fn build_report(
        self,
        console: TestOutputScanner,
        termination: Termination,
        redactor: &Redactor,
    ) -> Option<TestReport> {
        let mut runs = self.collect_runs(console.finish());
        merge::complete_single_target_runs(&mut runs, &self.command, &self.layout);
        let has_failure = runs.iter().any(TestRun::has_failure);
        let completion = match termination {
            Termination::Exited(0) => Completion::Complete,
            // A signal. Mocha's exit status is its number of failures.
            Termination::Exited(129..) if !has_failure => Completion::Incomplete,
            Termination::Exited(_) => {
                merge::evaluate_failed_command(&runs, &self.command, &self.layout)
            }
            Termination::TimedOut | Termination::Stopped => Completion::Incomplete,
        };
        runs.last_mut()?.mark(completion);
        Some(self.summarize_runs(runs, redactor))
    }

    fn collect_runs(&self, console_runs: Vec<TestRun>) -> Vec<TestRun> {
        let directory = self.report_directory();
        let recorded = directory.and_then(|path| RecordedRuns::read(path).ok()).unwrap_or_default();
        let mut runs = merge::select_runs(recorded, console_runs, &self.command);
        let mut finder = ReportFinder::new(&self.layout, self.start_time);
        directory.into_iter().for_each(|path| finder.add_directory(path));
        if !merge::is_fully_reported(&runs, &self.command) {
            finder.search_workspace(&self.command);
        }
        merge::add_file_runs(&mut runs, finder.read_reports(), &self.command);
        runs
    }

    fn summarize_runs(&self, runs: Vec<TestRun>, redactor: &Redactor) -> TestReport {
        let runners: BTreeSet<_> = runs.iter().map(|run| run.runner).collect();
        let names: Vec<&str> = runners.iter().map(AsRef::as_ref).collect();
        let mut report = TestReport { runner: names.join(" and "), ..TestReport::default() };
        for run in runs {
            report.passed = report.passed.saturating_add(run.unnamed_pass_count);
            report.skipped = report.skipped.saturating_add(run.unnamed_skip_count);
            report.incomplete |= run.completion == Completion::Incomplete;
            report.stopped_at_failure |= run.completion == Completion::Stopped;
            report.uncounted |= run.is_uncounted;
            let directory = self.find_working_directory(&run);
            let mut resolver = CaseResolver::new(run.runner, directory, &self.layout, redactor);
            report.cases.extend(run.cases.into_iter().map(|case| resolver.resolve_case(case)));
        }
        // The order of a parallel run varies, and this one has the smallest stored form.
        report.cases.sort_by(|a, b| (&a.file, a.status, &a.id).cmp(&(&b.file, b.status, &b.id)));
        for case in &report.cases {
            match case.status {
                TestStatus::Passed => report.passed = report.passed.saturating_add(1),
                TestStatus::Skipped => report.skipped = report.skipped.saturating_add(1),
                TestStatus::Failed | TestStatus::LoadError => {
                    report.failed.insert(case.id.clone());
                }
            }
        }
        report
    }

    fn find_working_directory(&self, run: &TestRun) -> RelPath {
        let observed = run.directory.as_ref();
        let is_runner = |invocation: &&Invocation| {
            invocation.find_runner().is_some_and(|(runner, _)| runner == run.runner)
        };
        let invocations = &self.command.invocations;
        let invocation = invocations.iter().find(is_runner).or(invocations.last());
        (observed.and_then(|path| self.layout.resolve_path(&RelPath::default(), path)))
            .or_else(|| Some(invocation?.directory.clone()))
            .unwrap_or_default()
    }
}
