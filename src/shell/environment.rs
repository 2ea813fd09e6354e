//! The environment variables of a command.

use std::ffi::OsString;
use std::process::Command;

use super::ShellSettings;
use crate::workspace::Secrets;
use crate::workspace::secrets::{extract_url_password, is_secret_name};

/// Commands have no terminal, so these disable pagers, editors and password prompts.
const NON_INTERACTIVE_VARIABLES: &[(&str, &str)] = &[
    ("TERM", "dumb"),
    ("NO_COLOR", "1"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("EDITOR", "true"),
    ("VISUAL", "true"),
    ("GIT_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("PYTHONUNBUFFERED", "1"),
    // Python reuses cached bytecode if the source has the same size and mtime in seconds, so a
    // check immediately after an edit could run stale code.
    ("PYTHONDONTWRITEBYTECODE", "1"),
];

/// Removes every variable whose value is a model API key from `command`. If `is_sandboxed`, also
/// removes every variable with a secret name.
pub(crate) fn configure_environment(
    command: &mut Command,
    settings: &ShellSettings,
    is_sandboxed: bool,
) {
    for Variable { name, is_api_key, .. } in list_variables(settings) {
        if is_api_key || (is_sandboxed && name.to_str().is_some_and(is_secret_name)) {
            command.env_remove(name);
        }
    }
    command.envs(NON_INTERACTIVE_VARIABLES.iter().copied());
}

/// Adds the API keys, secret variables and URL passwords in the environment to `secrets`.
pub(crate) fn register_secret_values(settings: &ShellSettings, secrets: &Secrets) {
    for Variable { name, value, is_api_key } in list_variables(settings) {
        if is_api_key || name.to_str().is_some_and(is_secret_name) {
            secrets.add_value(value.to_string_lossy().trim());
        } else if let Some(password) = value.to_str().and_then(extract_url_password) {
            secrets.add_value(password);
        }
    }
}

struct Variable {
    name: OsString,
    value: OsString,
    is_api_key: bool,
}

fn list_variables(settings: &ShellSettings) -> impl Iterator<Item = Variable> {
    let api_keys: Vec<_> = settings.api_key_variables.iter().filter_map(std::env::var_os).collect();
    std::env::vars_os().map(move |(name, value)| Variable {
        is_api_key: !value.is_empty() && api_keys.contains(&value),
        name,
        value,
    })
}
