//! Validates a criterion before it is registered. A registered criterion is evaluated in every
//! later verification, so one with a typo would always pass or always fail.

use super::experiment::get_last_output_line;
use super::file_selector::FileSelector;
use super::workspace_view::Revision;
use super::{CheckKind, Criterion, InvalidCriterion, VerificationInput};
use crate::shell::{CommandOutput, Termination};
use crate::workspace::RelPath;

/// The exit status of a shell that cannot find the program.
const COMMAND_NOT_FOUND: Termination = Termination::Exited(127);

/// Validates `criterion` and normalizes it, so that equivalent criteria compare equal.
pub(crate) fn validate_criterion(
    mut criterion: Criterion,
    input: &VerificationInput,
) -> Result<Criterion, InvalidCriterion> {
    // These two kinds are vacuous for a file that does not exist.
    let requires_files =
        matches!(criterion, Criterion::Absent { .. } | Criterion::Structure { .. });
    let file = match &mut criterion {
        Criterion::Command { command, .. } => {
            *command = trim_required_field("command", command)?;
            return Ok(criterion);
        }
        Criterion::Absent { text, .. } if text.is_empty() => {
            return Err(InvalidCriterion::EmptyField("text"));
        }
        Criterion::Present { file, text } => {
            trim_required_field("text", text)?;
            file
        }
        Criterion::Kanban { file, card, list, .. } => {
            *card = trim_required_field("card", card)?;
            *list = trim_required_field("list", list)?;
            file
        }
        Criterion::Absent { file, .. }
        | Criterion::Exists { file }
        | Criterion::Structure { file } => file,
    };
    trim_required_field("file", file)?;
    let view = input.create_view();
    let selector = FileSelector::new(file, &view)?;
    if requires_files {
        selector.require_files(file, &view)?;
    }
    match &selector {
        FileSelector::Single { named, .. } => *file = named.to_string(),
        _ if selector.is_whole_workspace() => "*".clone_into(file),
        FileSelector::Multiple { .. } => {}
    }
    Ok(criterion)
}

fn trim_required_field(name: &'static str, value: &str) -> Result<String, InvalidCriterion> {
    match value.trim() {
        "" => Err(InvalidCriterion::EmptyField(name)),
        trimmed => Ok(trimmed.to_owned()),
    }
}

/// Like [`validate_criterion`], but also rejects a new content criterion whose `file` is a secret
/// file or a likely typo.
pub(crate) fn validate_agent_criterion(
    criterion: Criterion,
    input: &VerificationInput,
) -> Result<Criterion, InvalidCriterion> {
    let criterion = validate_criterion(criterion, input)?;
    let reads_content =
        matches!(criterion.kind(), CheckKind::Present | CheckKind::Absent | CheckKind::Kanban);
    let is_registered = input.criteria.iter().any(|registered| registered.criterion == criterion);
    if reads_content
        && !is_registered
        && let Some(file) = criterion.file()
    {
        validate_queried_file(file, input)?;
    }
    Ok(criterion)
}

fn validate_queried_file(file: &str, input: &VerificationInput) -> Result<(), InvalidCriterion> {
    let view = input.create_view();
    let FileSelector::Single { resolved, .. } = FileSelector::new(file, &view)? else {
        return Ok(());
    };
    if view.exists(&resolved, Revision::Current) {
        if view.is_read_restricted(&resolved, input.secrets) {
            return Err(InvalidCriterion::SecretFile(resolved));
        }
    } else if !view.exists(&resolved, Revision::Baseline)
        && let Some(change) =
            input.changes.iter().find(|change| is_likely_typo(&resolved, &change.path))
    {
        return Err(InvalidCriterion::LikelyTypo(resolved, change.path.clone()));
    }
    Ok(())
}

/// Whether `path` and `candidate` differ only by one inserted letter or by leading directories.
fn is_likely_typo(path: &RelPath, candidate: &RelPath) -> bool {
    let mut paths = [path.as_str(), candidate.as_str()];
    paths.sort_by_key(|path| path.len());
    let [shorter, longer] = paths;
    longer.ends_with(&format!("/{shorter}"))
        || longer.match_indices(char::is_alphabetic).any(|(offset, letter)| {
            [&longer[..offset], &longer[offset + letter.len()..]].concat() == shorter
        })
}

/// Rejects a command criterion whose first `output` shows a missing program or no selected test.
pub(crate) fn validate_first_run(output: &CommandOutput) -> Result<(), InvalidCriterion> {
    match &output.tests {
        None if output.termination == COMMAND_NOT_FOUND => {
            Err(InvalidCriterion::CommandNotFound(get_last_output_line(output).into()))
        }
        Some(tests) if tests.is_empty_run() && (output.is_success() || !tests.incomplete) => {
            Err(InvalidCriterion::NoTests)
        }
        _ => Ok(()),
    }
}
