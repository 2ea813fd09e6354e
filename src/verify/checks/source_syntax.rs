//! The `syntax` row: changed source files must parse, where their language's parser is installed.
//!
//! A passing suite does not show this, because no test may load the file.

use std::collections::BTreeMap;
use std::fmt::Write;

use crate::change::FileChange;
use crate::project::checks::{SyntaxCheck, list_syntax_checks};
use crate::text_format::{format_count, join_truncated};
use crate::verify::check_result::{CheckStatus, MAX_DETAIL_ITEMS};
use crate::verify::experiment::{Experiment, MissingRun, RunQuery, TreeKind};
use crate::verify::{CheckKind, CheckResult, Location};
use crate::workspace::{Hash, RelPath};

/// Keeps a script far below the maximum length of a command.
const MAX_FILES_PER_RUN: usize = 40;
const RESULT_PREFIX: &str = "syntax-result";
const PARSER_NOT_INSTALLED: &str = "127";

/// `None` for a file that parses, and otherwise the parser's message.
type ParseResults = BTreeMap<RelPath, Option<String>>;

pub(crate) fn check_source_syntax(experiment: &Experiment) -> Option<CheckResult> {
    let input = experiment.input;
    let is_parsable = |change: &&FileChange| {
        change.writes_file() && !input.is_imported(change) && !input.secrets.is_secret(&change.path)
    };
    let changes: Vec<&FileChange> = input.changes.iter().filter(is_parsable).collect();
    let mut result = CheckResult::new(CheckKind::Syntax, "syntax of changed source".to_owned());
    result.input_hash = Hash::from_json(&changes);
    let Ok((file_count, errors)) = find_new_errors(&changes, experiment) else {
        return Some(result.into_missing_run());
    };
    if errors.is_empty() {
        let detail = format!("{} parsed", format_count(file_count, "file"));
        return (file_count > 0).then(|| result.with_status(CheckStatus::Passed, detail));
    }
    let messages = errors.iter().map(|(path, message)| format!("{path} does not parse: {message}"));
    let detail = join_truncated(messages, MAX_DETAIL_ITEMS);
    result.locations = errors.into_iter().map(|(path, _)| Location { path, line: 1 }).collect();
    Some(result.with_status(CheckStatus::Failed, detail))
}

/// Returns the number of files that parse, and the errors of files that parsed on the baseline.
fn find_new_errors(
    changes: &[&FileChange],
    experiment: &Experiment,
) -> Result<(usize, Vec<(RelPath, String)>), MissingRun> {
    let paths: Vec<RelPath> = changes.iter().map(|change| change.path.clone()).collect();
    let results = parse_files(&paths, TreeKind::Workspace, experiment)?;
    let parsed_count = results.values().filter(|error| error.is_none()).count();
    let get_error = |change: &FileChange| results.get(&change.path)?.clone();
    let failed = || changes.iter().filter(|change| get_error(change).is_some());
    let old_paths: Vec<RelPath> = failed()
        .filter(|change| change.before.is_some())
        .map(|change| change.old_path().clone())
        .collect();
    // A template or another dialect does not parse on the baseline either.
    let baseline_results = parse_files(&old_paths, TreeKind::Baseline, experiment)?;
    let new_errors = failed()
        .filter(|change| !matches!(baseline_results.get(change.old_path()), Some(Some(_))))
        .filter_map(|change| Some((change.path.clone(), get_error(change)?)));
    Ok((parsed_count, new_errors.collect()))
}

/// Files without an installed parser have no entry in the result.
fn parse_files(
    paths: &[RelPath],
    tree: TreeKind,
    experiment: &Experiment,
) -> Result<ParseResults, MissingRun> {
    let checks = list_syntax_checks(paths);
    // Every chunk files its request before the first missing run is returned.
    let chunks: Vec<_> = checks
        .chunks(MAX_FILES_PER_RUN)
        .map(|chunk| parse_chunk(chunk, tree, experiment))
        .collect();
    Ok(chunks.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
}

fn parse_chunk(
    checks: &[SyntaxCheck],
    tree: TreeKind,
    experiment: &Experiment,
) -> Result<ParseResults, MissingRun> {
    let mut script = String::new();
    for (index, SyntaxCheck { command, .. }) in checks.iter().enumerate() {
        let _ = writeln!(
            script,
            "message=$({{ {command}\n}} 2>&1); status=$?; message=${{message//$'\\n'/ }}\n\
             printf '{RESULT_PREFIX} {index} %s %.200s\\n' \"$status\" \"$message\""
        );
    }
    let hash_file = |check: &SyntaxCheck| {
        experiment.input.workspace.read_file(&check.path).ok().flatten().map(Hash::from_content)
    };
    let parsed_content = Some(Hash::from_json(&checks.iter().map(hash_file).collect::<Vec<_>>()));
    let outcome =
        experiment.get_outcome(&RunQuery { parsed_content, ..RunQuery::new(&script, tree) })?;
    let parse_line = |line: &str| {
        let mut fields = line.strip_prefix(RESULT_PREFIX)?.trim_start().splitn(3, ' ');
        let path = checks.get(fields.next()?.parse::<usize>().ok()?)?.path.clone();
        match fields.next()? {
            PARSER_NOT_INSTALLED => None,
            "0" => Some((path, None)),
            _ => {
                let words: Vec<&str> =
                    fields.next().unwrap_or_default().split_whitespace().collect();
                Some((path, Some(words.join(" "))))
            }
        }
    };
    Ok(outcome.output().output.lines().filter_map(parse_line).collect())
}
