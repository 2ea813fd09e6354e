//! Vitest, for a run that its hook did not reach.

use super::jest::parse_counts;
use super::parser::OutputParser;
use crate::shell::test_results::TestStatus;
use crate::shell::test_results::run::{Completion, Origin, RawCase, RunList, Runner, TestRun};

#[derive(Default)]
pub(crate) struct VitestParser {
    run: Option<TestRun>,
}

impl OutputParser for VitestParser {
    fn parse_line(&mut self, line: &str, runs: &mut RunList) {
        if line.starts_with(" RUN  v") {
            runs.push_unfinished(self.run.replace(TestRun::new(Runner::Vitest)));
        }
        let Some(run) = &mut self.run else { return };
        if let Some(test) = line.strip_prefix(" FAIL  ") {
            run.add_case(match test.split_once(" > ") {
                Some((file, title)) => {
                    RawCase::from_title(Origin::File(file.into()), title, TestStatus::Failed)
                }
                None => {
                    let file = test.split_once(" [ ").map_or(test, |(file, _)| file);
                    RawCase::from_origin(Origin::File(file.into()), TestStatus::LoadError)
                }
            });
        } else if let Some(summary) = line.strip_prefix("      Tests  ") {
            run.reconcile_counts(parse_counts(summary));
        } else if line.starts_with("     Errors  ") {
            // Thrown outside any test.
            run.mark(Completion::Incomplete);
        } else if line.starts_with("   Duration  ") || line.starts_with("No test files found") {
            self.run.take().into_iter().for_each(|run| runs.push(run));
        }
    }

    fn finish(&mut self, runs: &mut RunList) {
        runs.push_unfinished(self.run.take());
    }
}
