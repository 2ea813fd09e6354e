//! Finds the syntax errors that a batch introduced, so that the model can fix them at once.
//!
//! The result is only a hint, and its commands are not journaled. Verification has its own check.

use std::cell::RefCell;
use std::collections::HashMap;
use std::slice;
use std::sync::Arc;

use futures::future::join_all;

use super::Resources;
use crate::change::{FileChange, FileVersion};
use crate::document::DataFormat;
use crate::project::checks::list_syntax_checks;
use crate::shell::{CommandRequest, FileOverride, OverrideContent, Shell, Termination, Tree};
use crate::text_format::truncate_line;
use crate::workspace::{RelPath, text};

const MAX_FILES: usize = 8;
const MAX_MESSAGE_LINES: usize = 10;
const MAX_LINE_CHARS: usize = 160;
const TIMEOUT_SECONDS: u64 = 10;

enum Parser {
    Data(DataFormat),
    /// A shell line that parses the file in place.
    Command(String),
}

impl Parser {
    fn from_path(path: &RelPath) -> Option<Self> {
        let find_command = || list_syntax_checks(slice::from_ref(path)).pop();
        let data_parser = DataFormat::from_path(path).map(Self::Data);
        data_parser.or_else(|| Some(Self::Command(find_command()?.command)))
    }
}

pub(crate) struct SyntaxChecker {
    resources: Resources,
    shell: Arc<Shell>,
    /// Whether any known version of a file parsed. A template or another dialect never does.
    has_parsed: RefCell<HashMap<RelPath, bool>>,
}

impl SyntaxChecker {
    pub(super) fn new(resources: Resources, shell: Arc<Shell>) -> Self {
        Self { resources, shell, has_parsed: RefCell::default() }
    }

    /// Returns a message for each file that the applied `changes` left unparsable.
    pub(crate) async fn find_new_errors(&self, changes: &[FileChange]) -> Vec<String> {
        let has_new_content = |change: &&FileChange| {
            change.writes_file() && !self.resources.secrets.is_secret(&change.path)
        };
        let checks = (changes.iter().filter(has_new_content))
            .filter_map(|change| Some(self.check_file(change, Parser::from_path(&change.path)?)));
        join_all(checks.take(MAX_FILES)).await.into_iter().flatten().collect()
    }

    async fn check_file(&self, change: &FileChange, parser: Parser) -> Option<String> {
        let path = &change.path;
        let error = match &parser {
            Parser::Data(format) => self.parse_data(*format, path, change.after).await,
            Parser::Command(command) => self.run_parser(command, None).await,
        };
        let cached = self.has_parsed.borrow().get(path).copied();
        let has_parsed = match cached {
            _ if error.is_none() || change.before.is_none() => true,
            Some(has_parsed) => has_parsed,
            None => self.find_previous_error(change, &parser).await.is_none(),
        };
        self.has_parsed.borrow_mut().insert(path.clone(), has_parsed);
        if has_parsed { Some(format!("{path} does not parse:\n{}", error?)) } else { None }
    }

    async fn find_previous_error(&self, change: &FileChange, parser: &Parser) -> Option<String> {
        let command = match parser {
            Parser::Data(format) => {
                return self.parse_data(*format, &change.path, change.before).await;
            }
            Parser::Command(command) => command,
        };
        let FileChange { path, before, .. } = change.clone();
        let shell = self.shell.clone();
        let prepare_tree = move |resources: &Resources| {
            let bytes = resources.store.load_version(&path, before).ok()?;
            let content = Some(OverrideContent::File { bytes, is_executable: false });
            shell.prepare_tree(&[FileOverride { path, content }]).ok()
        };
        let tree = self.resources.run_blocking(prepare_tree).await?;
        let error = self.run_parser(command, Some(&tree)).await;
        self.resources.run_blocking(move |_| drop(tree)).await;
        error
    }

    async fn parse_data(
        &self,
        format: DataFormat,
        path: &RelPath,
        version: Option<FileVersion>,
    ) -> Option<String> {
        let path = path.clone();
        let find_error = move |resources: &Resources| {
            let bytes = resources.store.load_version(&path, version).ok()?;
            let text = text::decode(&bytes).text;
            let error = format.find_syntax_error(&text)?;
            let line = text.bytes().take(error.offset).filter(|&byte| byte == b'\n').count() + 1;
            Some(format!("line {line}: {}", truncate_line(&error.message, MAX_LINE_CHARS)))
        };
        self.resources.run_blocking(find_error).await
    }

    /// Returns `None` also if the parser is not installed, or if the sandbox is unavailable.
    async fn run_parser(&self, command: &str, tree: Option<&Tree>) -> Option<String> {
        let shell = self.shell.clone();
        if self.resources.run_blocking(move |_| shell.get_sandbox_error()).await.is_some() {
            return None;
        }
        let timeout_seconds = Some(TIMEOUT_SECONDS);
        let request = CommandRequest { timeout_seconds, ..CommandRequest::new(command) };
        let result = self.shell.run_command(&request, tree, &mut |_| {}).await.ok()?;
        // A shell exits with 126 or 127 if it cannot start the parser.
        matches!(result.termination, Termination::Exited(1..=125 | 255))
            .then(|| shorten_message(&result.output))
    }
}

/// Keeps the first lines of a parser's `output`, without blank lines and Node.js stack frames.
fn shorten_message(output: &str) -> String {
    let is_relevant = |line: &&str| !line.trim().is_empty() && !line.starts_with("    at ");
    let lines = output.lines().filter(is_relevant).take(MAX_MESSAGE_LINES);
    Vec::from_iter(lines.map(|line| &line[..line.floor_char_boundary(MAX_LINE_CHARS)])).join("\n")
}
