//! The arguments that `/requirements` and `surety requirements` share.

use clap::Parser;
use clap::error::ErrorKind;

use super::criterion::{CRITERION_EXAMPLES, parse_criterion};
use super::error::SlashCommandError;
use crate::round::{Id, MaintenanceRequest};
use crate::verify::Criterion;

#[derive(Debug, PartialEq, Eq, Parser)]
pub(crate) struct RequirementsArgs {
    #[command(subcommand)]
    action: Option<RequirementsAction>,
    /// Why, for the Record. `dismiss` requires it
    #[arg(long, value_name = "TEXT", global = true)]
    reason: Option<String>,
}

#[derive(Debug, PartialEq, Eq, clap::Subcommand)]
enum RequirementsAction {
    /// Replace the checks of an acceptance with one check
    Check {
        id: Id,
        /// A criterion, such as 'command pytest tests/test_csv.py' or 'exists logo.png'
        #[arg(value_parser = parse_check)]
        check: Criterion,
    },
    /// Change the text of a feature, requirement or acceptance, and keep its checks
    Reword { id: Id, text: String },
    /// Remove a feature, requirement or acceptance, with everything below it
    Retire { id: Id },
    /// Close a finding without evidence
    Dismiss { id: Id },
}

impl RequirementsArgs {
    /// Returns the request and its reason, or `None` if the arguments name no action.
    pub(crate) fn into_request(self) -> Option<(MaintenanceRequest, String)> {
        let request = match self.action? {
            RequirementsAction::Check { id, check } => MaintenanceRequest::ReplaceCheck(id, check),
            RequirementsAction::Reword { id, text } => MaintenanceRequest::Reword(id, text),
            RequirementsAction::Retire { id } => MaintenanceRequest::Retire(id),
            RequirementsAction::Dismiss { id } => MaintenanceRequest::Dismiss(id),
        };
        Some((request, self.reason.unwrap_or_default()))
    }
}

fn parse_check(text: &str) -> Result<Criterion, String> {
    parse_criterion(text).ok_or_else(|| format!("use one of these forms:\n{CRITERION_EXAMPLES}"))
}

/// Parses the text after `/requirements`, with the quoting of a shell.
pub(super) fn parse_requirements_args(text: &str) -> Result<RequirementsArgs, SlashCommandError> {
    let words = shlex::split(text).ok_or(SlashCommandError::InvalidRequirementsAction)?;
    let arguments = ["requirements".to_owned()].into_iter().chain(words);
    RequirementsArgs::try_parse_from(arguments).map_err(|error| match error.kind() {
        ErrorKind::ValueValidation => {
            let message = error.to_string();
            let first_paragraph = message.split("\n\n").next().unwrap_or_default();
            SlashCommandError::InvalidValue(
                first_paragraph.trim_start_matches("error: ").to_owned(),
            )
        }
        _ => SlashCommandError::InvalidRequirementsAction,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn actions_parse_with_shell_quoting() {
        let parse = |text| parse_requirements_args(text).map(RequirementsArgs::into_request);
        let id = "ACC-1".parse().unwrap();
        let request = MaintenanceRequest::ReplaceCheck(id, Criterion::from_command("make -s test"));
        let parsed = parse("check acc-1 'command make -s test' --reason Renamed").unwrap();
        assert_eq!(parsed, Some((request, "Renamed".to_owned())));
        assert_eq!(parse("").unwrap(), None);
        for (text, expected) in [("reword ACC-1 two words", "Use one of"), ("retire 7", "ACC-1")] {
            let error = parse(text).unwrap_err().to_string();
            assert!(error.contains(expected), "{error}");
        }
    }
}
