//! Rewrites a command so that its test results can be recorded.

use std::ops::Range;
use std::path::Path;

use super::hooks::HookVariable;
use super::invocation::CommandLine;
use super::relay::{RELAY_FUNCTION, define_relay_function};
use crate::shell::pipeline::ignore_sigpipe;
use crate::shell::syntax::{Edit, replace_spans};
use crate::workspace::RelPath;

/// Returns the script to run instead of `command`. `relay_program` is the helper executable.
pub(crate) fn instrument_command(
    command: &str,
    hook_variables: &[HookVariable],
    relay_program: Option<&Path>,
) -> String {
    let line = CommandLine::parse(command, &RelPath::default());
    if !line.is_editable {
        return ignore_sigpipe(command);
    }
    let mut edits = list_relay_edits(&line);
    let prelude =
        if edits.is_empty() { None } else { relay_program.and_then(define_relay_function) };
    if prelude.is_none() {
        edits.clear();
    }
    edits.extend(
        hook_variables.iter().flat_map(|variable| list_assignment_edits(command, &line, variable)),
    );
    prelude.unwrap_or_default() + &ignore_sigpipe(&replace_spans(command, edits))
}

/// Returns the insertions that run each possible test command through the relay, if any output of
/// `line` is diverted.
fn list_relay_edits(line: &CommandLine) -> Vec<Edit> {
    // `set -x` would print the relay's commands.
    let is_traced = line.invocations.iter().any(|invocation| {
        let enables_trace = |word: &String| word.starts_with('-') && word.contains('x');
        invocation.get_program() == "set" && invocation.words.iter().any(enables_trace)
    });
    if !line.has_diverted_output || is_traced {
        return Vec::new();
    }
    // `$!` must remain the process ID of a background command.
    (line.list_test_invocations().filter(|invocation| !invocation.is_background))
        .filter_map(|invocation| invocation.spans.first())
        .map(|span| (span.start..span.start, format!("{RELAY_FUNCTION} ")))
        .collect()
}

/// Returns the insertions that prepend the item of `variable` to each value assigned to it.
fn list_assignment_edits(command: &str, line: &CommandLine, variable: &HookVariable) -> Vec<Edit> {
    let prefix = format!("{}=", variable.name);
    let item = format!("{}{}", variable.item, variable.separator);
    let Ok(quoted_item) = shlex::try_quote(&item) else {
        return Vec::new();
    };
    let spans = line.invocations.iter().flat_map(|invocation| {
        let takes_assignments = matches!(invocation.get_program(), "export" | "env");
        invocation.assignment_spans.iter().chain(if takes_assignments {
            &invocation.spans[..]
        } else {
            &[]
        })
    });
    let has_value = |span: &&Range<usize>| {
        command[(*span).clone()]
            .strip_prefix(&prefix)
            .is_some_and(|value| !matches!(value, "" | "''" | "\"\""))
    };
    (spans.filter(has_value).map(|span| span.start + prefix.len()))
        .map(|offset| (offset..offset, quoted_item.to_string()))
        .collect()
}
