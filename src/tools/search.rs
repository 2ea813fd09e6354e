//! The `search` tool.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt::Write;

use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::oneshot;

use super::file_scope::FileScope;
use super::read_only::ReadOnlyTool;
use super::{Tool, ToolContext, ToolOutput};
use crate::session::{Resources, ToolError};
use crate::text_format::{format_count, join_truncated, truncate_line};
use crate::workspace::RelPath;
use crate::workspace::search::{Pattern, SearchResults, search_files};
use crate::workspace::secrets::Redactor;

const MAX_CONTEXT_LINES: usize = 20;
/// A literal pattern that contains one of these was probably meant as a regex.
const REGEX_MARKERS: &[&str] = &["|", "\\", ".*", ".+", "^", "$", "[", "(?"];

#[derive(Default)]
pub(crate) struct Search {
    pending_queries: RefCell<Vec<Query>>,
}

struct Query {
    scope: FileScope,
    pattern: Pattern,
    sender: oneshot::Sender<SearchResults>,
}

inventory::submit!(ReadOnlyTool {
    name: Search::NAME,
    add_to_set: |set| set.with_tool(Search::default())
});

#[derive(Deserialize, JsonSchema)]
pub(crate) struct SearchArgs {
    pattern: String,
    #[serde(default)]
    path: String,
    #[serde(default)]
    glob: String,
    #[serde(default)]
    regex: bool,
    ignore_case: Option<bool>,
    /// Lines around a match, up to 20
    #[serde(default)]
    context: usize,
    #[serde(default)]
    files_only: bool,
}

impl Tool for Search {
    const NAME: &str = "search";
    const DESCRIPTION: &str =
        "Find text in files, as path:line: text. A lower-case pattern matches any case.";
    const IS_CONCURRENT: bool = true;
    type Args = SearchArgs;

    async fn call(
        &self,
        context: ToolContext<'_>,
        args: Self::Args,
    ) -> Result<ToolOutput, ToolError> {
        let scope = FileScope::resolve(context, &args.path, &args.glob).await?;
        let header = scope.header.clone();
        let pattern = Pattern::new(&args.pattern, args.regex, args.ignore_case)
            .map_err(ToolError::rejected)?
            .with_context(args.context.min(MAX_CONTEXT_LINES));
        let results = self.run_query(context, scope, pattern).await?;
        let activity = format!(
            "Searched \"{}\" · {}",
            truncate_line(&args.pattern, 40),
            format_count(results.files.len(), "file")
        );
        let text = context.truncate_lines(header + &format_results(&results, &args));
        Ok(ToolOutput::from_text(text).with_activity(activity))
    }
}

impl Search {
    /// One search already uses every core, so concurrent calls gain only by sharing their reads.
    /// The first call to resume runs all pending queries for its directory in one pass.
    async fn run_query(
        &self,
        context: ToolContext<'_>,
        scope: FileScope,
        pattern: Pattern,
    ) -> Result<SearchResults, ToolError> {
        let resources = scope.resources.clone();
        let start = scope.start.clone();
        let (sender, receiver) = oneshot::channel();
        self.pending_queries.borrow_mut().push(Query { scope, pattern, sender });
        tokio::task::yield_now().await;
        let has_same_start = |Query { scope, .. }: &mut Query| {
            scope.start == start && scope.resources.workspace.root() == resources.workspace.root()
        };
        let queries =
            Vec::from_iter(self.pending_queries.borrow_mut().extract_if(.., has_same_start));
        if !queries.is_empty() {
            let session_secrets = context.session.resources.secrets.clone();
            let task = move |resources: &Resources| {
                session_secrets.refresh_if_stale();
                run_queries(resources, &session_secrets.get_redactor(), &start, queries);
            };
            resources.run_blocking(task).await;
        }
        receiver.await.map_err(ToolError::rejected)
    }
}

fn run_queries(
    Resources { workspace, secrets, .. }: &Resources,
    redactor: &Redactor,
    start: &RelPath,
    queries: Vec<Query>,
) {
    let patterns = Vec::from_iter(queries.iter().map(|query| &query.pattern));
    let should_search = |index: usize, path: &RelPath| {
        queries[index].scope.includes_path(path) && !secrets.is_secret(path)
    };
    let results = search_files(workspace, start, &patterns, redactor, should_search);
    for (query, result) in queries.into_iter().zip(results) {
        // The receiver is gone if the turn was interrupted.
        let _ = query.sender.send(result);
    }
}

fn format_results(results: &SearchResults, args: &SearchArgs) -> String {
    let mut text = String::new();
    if results.files.is_empty() {
        text.push_str("No matches. Ignored, binary and secret files are not searched.\n");
        if !args.regex && REGEX_MARKERS.iter().any(|marker| args.pattern.contains(marker)) {
            text.push_str("The pattern was taken literally. Set `regex` if it is a regex.\n");
        }
    } else if args.files_only {
        text.extend(results.files.iter().map(|path| format!("{path}\n")));
    } else {
        if results.line_count > results.matches.len() {
            let lines = format_count(results.line_count, "line");
            let files = format_count(results.files.len(), "file");
            let _ = writeln!(text, "{lines} in {files} match. Narrow the search for the rest.");
        }
        text.push_str(&format_matches(results));
    }
    if !results.errors.is_empty() {
        let _ = writeln!(text, "Not searched: {}", join_truncated(&results.errors, 5));
    }
    text
}

/// Formats each line once, as grep does: `path:line:` for a match and `path-line-` for context.
fn format_matches(results: &SearchResults) -> String {
    let mut lines = BTreeMap::new();
    for line_match in &results.matches {
        let path = &line_match.path;
        lines.insert((path, line_match.line), format!("{line_match}\n"));
        for (number, text) in &line_match.context {
            lines.entry((path, *number)).or_insert_with(|| format!("{path}-{number}- {text}\n"));
        }
    }
    lines.into_values().collect()
}
