//! `cargo test`. Cargo names each target on stderr, and its executable prints results on stdout.

use super::libtest::LibtestParser;
use super::parser::OutputParser;
use crate::shell::test_results::TestStatus;
use crate::shell::test_results::cargo_targets::{TargetKind, TargetQuery};
use crate::shell::test_results::run::{
    Completion, MAX_CASES, Origin, RawCase, RunList, Runner, TestRun,
};

/// The results of one executable.
struct TargetRun {
    target: Option<TargetQuery>,
    run: TestRun,
}

#[derive(Default)]
pub(crate) struct CargoParser {
    libtest: Option<LibtestParser>,
    /// The target in the last `Running` line.
    announced_target: Option<TargetQuery>,
    target_runs: Vec<TargetRun>,
    /// The number of target runs and cases in `target_runs`.
    size: usize,
    /// The index of the target run that a following error refers to.
    current_index: Option<usize>,
    /// If stderr follows all of stdout: the index of the first target run that it has not named.
    next_unnamed_index: Option<usize>,
    /// Whether the last event is a failure, so that later targets did not run.
    is_stopped: bool,
    build_errors: Vec<TargetQuery>,
}

impl OutputParser for CargoParser {
    fn parse_line(&mut self, line: &str, runs: &mut RunList) {
        if let Some(libtest) = &mut self.libtest {
            if libtest.is_running_tests() && line.starts_with("error: test failed, to rerun") {
                self.abort_libtest();
            } else {
                if let Some(run) = libtest.parse_line(line) {
                    self.libtest = None;
                    self.add_target_run(run);
                }
                return;
            }
        }
        if let Some(error) = line.strip_prefix("error: ") {
            self.parse_error(error);
        } else if let Some(executable) = line.strip_prefix("     Running ") {
            self.announce_target(TargetQuery::parse_executable(executable));
        } else if line.starts_with("   Doc-tests ") {
            self.announce_target(None);
        } else if line.starts_with("    Finished `") && self.next_unnamed_index.is_none() {
            // Another invocation of Cargo.
            self.finish(runs);
        } else {
            self.libtest = LibtestParser::start(line);
        }
    }

    fn finish(&mut self, runs: &mut RunList) {
        self.abort_libtest();
        let Self { target_runs, size, is_stopped, build_errors, .. } = std::mem::take(self);
        if target_runs.is_empty() && build_errors.is_empty() {
            return;
        }
        let mut merged = TestRun::new(Runner::Cargo);
        merged.is_build_only = target_runs.is_empty()
            && build_errors.iter().all(|target| target.kind != Some(TargetKind::Test));
        if is_stopped {
            merged.mark(Completion::Stopped);
        }
        if size >= MAX_CASES || !build_errors.is_empty() {
            merged.mark(Completion::Incomplete);
        }
        for target in build_errors {
            merged
                .add_case(RawCase::from_origin(Origin::CargoTarget(target), TestStatus::LoadError));
        }
        for TargetRun { target, run } in target_runs {
            merged.mark(run.completion);
            merged.unnamed_pass_count =
                merged.unnamed_pass_count.saturating_add(run.unnamed_pass_count);
            merged.unnamed_skip_count =
                merged.unnamed_skip_count.saturating_add(run.unnamed_skip_count);
            for mut case in run.cases {
                if let (Origin::Unknown, Some(target)) = (&case.origin, &target) {
                    case.origin = Origin::CargoTarget(target.clone());
                }
                merged.add_case(case);
            }
        }
        runs.push(merged);
    }

    fn is_in_test_output(&self) -> bool {
        self.libtest.is_some()
    }

    fn begin_stderr(&mut self) {
        self.abort_libtest();
        self.current_index = None;
        self.next_unnamed_index = Some(0);
    }
}

impl CargoParser {
    fn abort_libtest(&mut self) {
        if let Some(libtest) = self.libtest.take() {
            self.add_target_run(libtest.abort());
        }
    }

    fn add_target_run(&mut self, run: TestRun) {
        self.is_stopped = false;
        self.current_index = None;
        if self.size < MAX_CASES {
            self.size += run.cases.len() + 1;
            self.current_index = Some(self.target_runs.len());
            self.target_runs.push(TargetRun { target: self.announced_target.take(), run });
        }
    }

    fn announce_target(&mut self, target: Option<TargetQuery>) {
        self.is_stopped = false;
        self.current_index = None;
        match self.next_unnamed_index {
            Some(index) if index < self.target_runs.len() && target.is_some() => {
                self.target_runs[index].target = target;
                self.current_index = Some(index);
                self.next_unnamed_index = Some(index + 1);
            }
            _ => self.announced_target = target,
        }
    }

    fn parse_error(&mut self, error: &str) {
        if let Some(arguments) = error.strip_prefix("test failed, to rerun pass ") {
            self.add_target_failure(TargetQuery::parse_arguments(arguments.trim_matches('`')));
        } else if let Some(arguments) = error.strip_prefix("doctest failed, to rerun pass ") {
            // Doc tests run last. Cargo names the package only if there may be others.
            self.is_stopped = arguments.starts_with("`-p ");
        } else if error.ends_with(" failed:") {
            // Only `--no-fail-fast` lists the failed targets.
            self.is_stopped = false;
        } else if let Some(target) = TargetQuery::parse_build_error(error)
            && self.size < MAX_CASES
            && self.build_errors.last() != Some(&target)
        {
            self.size += 1;
            self.build_errors.push(target);
        }
    }

    /// With `--quiet`, the error after a failure is the only line that names `target`.
    fn add_target_failure(&mut self, target: TargetQuery) {
        let is_failed = |run: &TestRun| run.has_failure() || run.completion != Completion::Complete;
        if let (None, Some(start)) = (self.current_index, self.next_unnamed_index) {
            let offset = self.target_runs[start..].iter().position(|entry| is_failed(&entry.run));
            self.current_index = offset.map(|offset| start + offset);
            self.next_unnamed_index = Some(self.current_index.map_or(start, |index| index + 1));
        }
        let current = self.current_index.and_then(|index| self.target_runs.get_mut(index));
        let mut has_named_failure = false;
        if let Some(TargetRun { target: run_target, run }) = current
            && is_failed(run)
        {
            run_target.get_or_insert_with(|| target.clone());
            has_named_failure = run.completion != Completion::Incomplete;
        }
        if !has_named_failure {
            // The executable crashed, or has a custom harness.
            let mut run = TestRun::new(Runner::Cargo);
            run.add_case(RawCase::from_origin(Origin::CargoTarget(target), TestStatus::Failed));
            self.add_target_run(run);
        }
        self.current_index = None;
        self.is_stopped = true;
    }
}
