//! Per-test results of a command.
//!
//! Results come from four sources, in descending order of precedence:
//!
//! 1. a hook in the runner's process (`hooks`), for Python and Node.js;
//! 2. the runner's output before any pipe or redirection (`relay`);
//! 3. the command's console output (`console`);
//! 4. report files that the command wrote (`report_files`).
//!
//! Each source yields `TestRun`s. `merge` keeps one copy of each run, and `identity` turns its
//! cases into [`TestCase`]s.

mod cargo_targets;
mod case;
mod console;
mod go_packages;
mod hooks;
mod identity;
mod instrumentation;
mod invocation;
mod layout;
mod merge;
mod recorder;
mod relay;
mod report_directory;
mod report_files;
mod run;
mod scripts;
mod selection;
#[cfg(test)]
mod tests;
mod xml_reports;

pub(crate) use self::case::stored_cases;
pub use self::case::{TestCase, TestStatus};
pub(crate) use self::console::TestOutputScanner;
pub use self::recorder::{RecorderPaths, TestRecorder};
pub(crate) use self::relay::run_relay;
pub(crate) use self::selection::abbreviate_selection;
pub use self::selection::{TestSelection, select_tests};
