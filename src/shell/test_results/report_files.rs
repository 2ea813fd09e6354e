//! Finds and reads the JUnit XML, TRX and TAP files that a command wrote.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::console::TestOutputScanner;
use super::layout::{ProjectLayout, read_regular_file};
use super::report_directory::MAX_REPORT_BYTES;
use super::run::{Origin, RunList, TestRun};
use super::scripts::ExpandedCommand;
use super::xml_reports::parse_xml_report;
use crate::workspace::{RelPath, text};

/// File timestamps have a coarser resolution than the start time of a command.
const CLOCK_TICK: Duration = Duration::from_millis(10);

/// The directories, relative to a project, that tools write reports to by default or by convention.
const REPORT_DIRECTORIES: &[&str] = &[
    "target/surefire-reports",
    "target/failsafe-reports",
    "target/test-reports",
    "build/test-results",
    "TestResults",
    "test-results",
    "test-reports",
    "reports",
];

/// The limit on the depth of a report below its directory. Gradle adds one level for the task.
const MAX_REPORT_DEPTH: usize = 2;
const MAX_VISITED_ENTRIES: usize = 50_000;

/// A command that contains one of these may run tests without naming a report.
const TEST_KEYWORDS: &[&str] =
    &["test", "spec", "check", "verify", "mvn", "gradle", "unit", "make"];

pub(crate) struct ReportFinder<'a> {
    layout: &'a ProjectLayout,
    start_time: SystemTime,
    reports: BTreeSet<PathBuf>,
    visited_entry_count: usize,
}

impl<'a> ReportFinder<'a> {
    /// Ignores the files that were last modified before `start_time`.
    pub(crate) fn new(layout: &'a ProjectLayout, start_time: SystemTime) -> Self {
        Self { layout, start_time, reports: BTreeSet::new(), visited_entry_count: 0 }
    }

    /// Adds the reports in `directory`, which need not be in the workspace.
    pub(crate) fn add_directory(&mut self, directory: &Path) {
        self.add_reports(directory, MAX_REPORT_DEPTH);
    }

    /// Adds the reports at the paths that `command` names, and in the conventional directories.
    pub(crate) fn search_workspace(&mut self, command: &ExpandedCommand) {
        let layout = self.layout;
        let Some(root) = layout.roots().first() else { return };
        let has_test_keyword =
            command.list_words().any(|word| TEST_KEYWORDS.iter().any(|key| word.contains(key)));
        for invocation in &command.invocations {
            let values = invocation.words.iter().filter_map(|word| word.rsplit(['=', ':']).next());
            for path in values.chain(["."]).map(Path::new) {
                match layout.resolve_path(&invocation.directory, path) {
                    Some(path) if has_test_keyword => {
                        self.add_reports(&root.join(path.to_disk()), 1)
                    }
                    Some(path) => self.add_reports(&root.join(path.to_disk()), 0),
                    None => self.add_reports(&root.join(path), 0),
                }
            }
        }
        if has_test_keyword {
            for project in layout.list_directories() {
                let project_path = root.join(project.to_disk());
                for directory in REPORT_DIRECTORIES {
                    self.add_reports(&project_path.join(directory), MAX_REPORT_DEPTH);
                }
            }
        }
    }

    pub(crate) fn read_reports(self) -> Vec<TestRun> {
        let mut runs = RunList::default();
        for path in &self.reports {
            let bytes = read_regular_file(path, MAX_REPORT_BYTES).unwrap_or_default();
            let relative_path = self.layout.resolve_path(&RelPath::default(), path);
            let module = relative_path.as_ref().and_then(find_module_directory);
            for mut run in parse_report(path, &text::decode(&bytes).text) {
                // The modules of one build may have classes with the same name.
                for case in run.cases.iter_mut().filter(|case| case.origin == Origin::Unknown) {
                    if let Some(module) = module {
                        case.title = format!("{module} > {}", case.title);
                    }
                }
                runs.push(run);
            }
        }
        runs.into_vec()
    }

    /// Adds `path` if it is a fresh report, or else the reports up to `depth` levels below it.
    fn add_reports(&mut self, path: &Path, depth: usize) {
        let Ok(metadata) = path.symlink_metadata() else { return };
        if metadata.is_dir() && depth > 0 {
            for entry in path.read_dir().into_iter().flatten().flatten() {
                self.visited_entry_count += 1;
                if self.visited_entry_count > MAX_VISITED_ENTRIES {
                    return;
                }
                let entry_path = entry.path();
                if depth > 1 || is_report_name(&entry_path) {
                    self.add_reports(&entry_path, depth - 1);
                }
            }
        } else if is_report_name(path)
            && metadata.modified().is_ok_and(|time| time + CLOCK_TICK >= self.start_time)
        {
            self.reports.insert(path.to_owned());
        }
    }
}

fn is_report_name(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| matches!(extension.to_str(), Some("xml" | "trx" | "tap")))
}

fn parse_report(path: &Path, text: &str) -> Vec<TestRun> {
    if path.extension() == Some("tap".as_ref()) {
        let mut scanner = TestOutputScanner::default();
        scanner.push(text);
        return scanner.finish();
    }
    parse_xml_report(text).into_iter().collect()
}

/// Returns the directory of the Maven or Gradle module that wrote `report`, unless it is the root.
fn find_module_directory(report: &RelPath) -> Option<&str> {
    let mut splits =
        ["/target/", "/build/"].into_iter().filter_map(|name| report.as_str().split_once(name));
    splits.next().map(|(module, _)| module)
}
