//! The temporary directory in which the processes of one command leave their test results.

use std::io;
use std::path::Path;

use bstr::ByteSlice;
use serde::Deserialize;
use tempfile::TempDir;

use super::layout::read_regular_file;
use super::run::{Completion, RawCase, RunList, Runner, TestRun};
use crate::workspace::private_files;

/// The environment variable that has the directory's path.
pub(crate) const REPORT_DIRECTORY_VARIABLE: &str = "SURETY_TEST_REPORTS";

/// The suffix of a hook's log, in which each line is a [`LogRecord`].
const HOOK_LOG_SUFFIX: &str = ".jsonl";
/// The suffix of an output relay's file, which has a JSON array of [`TestRun`]s.
pub(crate) const RELAY_FILE_SUFFIX: &str = ".runs";

pub(crate) const MAX_REPORT_BYTES: u64 = 128 << 20;

/// Creates a report directory in `parent`, which must be absolute. Its path is canonical.
pub(crate) fn create_report_directory(parent: &Path) -> io::Result<TempDir> {
    if parent.is_relative() {
        return Err(io::ErrorKind::InvalidFilename.into());
    }
    private_files::create_dir(parent)?;
    TempDir::with_prefix_in("test-reports-", parent.canonicalize()?)
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum LogRecord {
    Start(Runner),
    /// A test started this runner. It is the only record of its log.
    Nested(Runner),
    Case(RawCase),
    End(Completion),
}

#[derive(Debug, Default)]
pub(crate) struct RecordedRuns {
    pub hooked_runs: Vec<TestRun>,
    /// The runner of each run that a test started.
    pub nested_runners: Vec<Runner>,
    pub relayed_runs: Vec<TestRun>,
    /// Whether an output relay was killed before it wrote its results.
    pub has_lost_output: bool,
}

impl RecordedRuns {
    pub(crate) fn read(directory: &Path) -> io::Result<Self> {
        let mut recorded = Self::default();
        let mut hooked_runs = RunList::default();
        let mut relayed_runs = RunList::default();
        for entry in directory.read_dir()? {
            let entry = entry?;
            let has_suffix = |suffix| entry.file_name().as_encoded_bytes().ends_with_str(suffix);
            let read_file =
                || read_regular_file(&entry.path(), MAX_REPORT_BYTES).unwrap_or_default();
            if has_suffix(HOOK_LOG_SUFFIX) {
                recorded.parse_log(&read_file()).into_iter().for_each(|run| hooked_runs.push(run));
            } else if has_suffix(RELAY_FILE_SUFFIX) {
                match serde_json::from_slice::<Vec<TestRun>>(&read_file()) {
                    Ok(runs) => runs.into_iter().for_each(|run| relayed_runs.push(run)),
                    Err(_) => recorded.has_lost_output = true,
                }
            }
        }
        recorded.hooked_runs = hooked_runs.into_vec();
        recorded.relayed_runs = relayed_runs.into_vec();
        Ok(recorded)
    }

    fn parse_log(&mut self, log: &[u8]) -> Option<TestRun> {
        let mut records = log.lines().map(serde_json::from_slice::<LogRecord>);
        let mut run = match records.next()?.ok()? {
            LogRecord::Start(runner) => TestRun::new(runner),
            LogRecord::Nested(runner) => {
                self.nested_runners.push(runner);
                return None;
            }
            LogRecord::Case(_) | LogRecord::End(_) => return None,
        };
        let mut completion = Completion::Incomplete;
        for record in records {
            match record {
                Ok(LogRecord::Case(case)) => run.add_case(case),
                Ok(LogRecord::End(reported_completion)) => completion = reported_completion,
                _ => run.mark(Completion::Incomplete),
            }
        }
        run.mark(completion);
        Some(run)
    }
}
