//! Points the command and its environment variables at the copy.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use regex::Regex;

use super::redirects::Redirects;
use crate::shell::cargo_config::{self, CargoOutput};
use crate::shell::tree::roots::TreeRoots;
use crate::workspace::resolve_symlinks;

/// Redirects Python's imports, since an editable install can be in an environment outside the copy.
const PYTHON_HOOK: &str = include_str!("sitecustomize.py");

static PYTHON_PATH_ASSIGNMENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(^|[\s;&|(])PYTHONPATH=").expect("the pattern is valid"));

/// Creates the files in `tree_directory` that the variables refer to.
pub(crate) fn create_files(tree_directory: &Path) -> io::Result<()> {
    let hook_directory = get_python_hook_directory(tree_directory);
    fs::create_dir(&hook_directory)?;
    fs::write(hook_directory.join("sitecustomize.py"), PYTHON_HOOK)
}

pub(crate) fn redirect_variables(
    command: &mut Command,
    tree_directory: &Path,
    redirects: &Redirects,
    roots: &TreeRoots,
    workspace_root: &Path,
) {
    let mut variables: BTreeMap<_, _> = std::env::vars_os().collect();
    // A variable that is already set or removed keeps that state.
    for (name, _) in command.get_envs() {
        variables.remove(name);
    }
    let mut python_path = OsString::from(get_python_hook_directory(tree_directory));
    for (name, value) in variables {
        // If the workspace is the home directory, tools still need the real one.
        let redirected =
            if name == "HOME" { None } else { redirects.redirect_text(value.as_bytes()) };
        let value = redirected.map_or(value, OsString::from_vec);
        if name == "PYTHONPATH" && !value.is_empty() {
            python_path.extend([":".as_ref(), value.as_os_str()]);
        }
        command.env(name, value);
    }
    command.env("PYTHONPATH", python_path);
    command.env("SURETY_TREE_ROOT", &roots.project).env("SURETY_TREE_PREFIX", redirects.prefix());
    // `uv run` would reinstall the project, because its path differs.
    command.env("UV_NO_SYNC", "1");

    // A Cargo config outside the copy is not rewritten. The highest precedence is set last.
    let cargo_outputs = cargo_config::list_outputs(workspace_root, workspace_root.ancestors());
    for CargoOutput { variable, path } in cargo_outputs.into_iter().rev() {
        command.env(variable, redirects.redirect_path(&resolve_symlinks(&path).unwrap_or(path)));
    }
}

pub(crate) fn redirect_command(
    command: &str,
    tree_directory: &Path,
    redirects: &Redirects,
) -> String {
    let redirected = redirects.redirect_text(command.as_bytes()).map(String::from_utf8_lossy_owned);
    // An assignment in the command would otherwise remove the hook.
    let replacement = format!("${{0}}{}:", get_python_hook_directory(tree_directory).display());
    PYTHON_PATH_ASSIGNMENT.replace_all(redirected.as_deref().unwrap_or(command), replacement).into()
}

fn get_python_hook_directory(tree_directory: &Path) -> PathBuf {
    tree_directory.join("python")
}
