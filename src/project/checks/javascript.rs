//! The test commands of a JavaScript package or workspace.

use serde::Deserialize;
use serde_json::Value;

use super::command_line::format_command;
use super::monorepo::{Member, expand_patterns, select_affected};
use super::test_files::find_test_files;
use crate::project::file_role::has_test_file_name;
use crate::project::files::Directory;
use crate::project::shell_words::{Invocation, list_invocations};
use crate::workspace::RelPath;

/// Part of the `test` script that `npm init` writes.
const PLACEHOLDER_SCRIPT: &str = "no test specified";
/// The scripts that may run the tests once, in order of preference.
const SCRIPT_NAMES: &[&str] = &["test", "test:ci", "test:run", "test:once", "test:unit"];
const LOCKFILES: &[(&str, &str)] = &[
    ("pnpm-lock.yaml", "pnpm"),
    ("pnpm-workspace.yaml", "pnpm"),
    ("yarn.lock", "yarn"),
    ("bun.lock", "bun"),
    ("bun.lockb", "bun"),
    ("package-lock.json", "npm"),
];
const DEPENDENCY_KEYS: &[&str] =
    &["dependencies", "devDependencies", "peerDependencies", "optionalDependencies"];
/// The maximum length of a chain of scripts that run each other.
const MAX_SCRIPT_DEPTH: usize = 4;

fn read_manifest(directory: &Directory) -> Value {
    directory
        .read_text("package.json")
        .and_then(|text| serde_json::from_str(&text).ok())
        .unwrap_or_default()
}

fn list_workspace_patterns(root: &Directory) -> Vec<String> {
    #[derive(Deserialize)]
    struct Workspaces {
        packages: Vec<String>,
    }
    let workspaces = &read_manifest(root)["workspaces"];
    let from_pnpm =
        root.read_text("pnpm-workspace.yaml").and_then(|text| serde_saphyr::from_str(&text).ok());
    match from_pnpm {
        Some(Workspaces { packages }) => packages,
        None => {
            Vec::deserialize(workspaces.get("packages").unwrap_or(workspaces)).unwrap_or_default()
        }
    }
}

pub(super) fn find_workspace_root(package: Directory) -> Directory {
    package.walk_up().find(|root| !list_workspace_patterns(root).is_empty()).unwrap_or(package)
}

pub(super) fn list_commands(root: &Directory, paths: &[&RelPath]) -> Vec<String> {
    let patterns = if paths.is_empty() { Vec::new() } else { list_workspace_patterns(root) };
    let mut directories =
        expand_patterns(root, &Vec::from_iter(patterns.iter().map(String::as_str)), "package.json");
    directories.retain(|directory| directory.path != root.path);
    let members = Vec::from_iter(directories.into_iter().map(to_member));
    let (affected, has_unowned_path) = select_affected(&members, paths);
    let find_member_command = |member: &Member| find_script_command(&member.directory);
    let commands = Vec::from_iter(affected.into_iter().map(find_member_command));
    // The root's script covers the root's own files, and any member that has no script.
    if paths.is_empty() || has_unowned_path || commands.contains(&None) {
        let root_command = root.walk_up().find_map(|package| find_script_command(&package));
        if let Some(root_command) = root_command.or_else(|| find_builtin_command(root, paths)) {
            return commands.into_iter().flatten().chain([root_command]).collect();
        } else if has_unowned_path {
            return members.iter().filter_map(find_member_command).collect();
        }
    }
    commands.into_iter().flatten().collect()
}

fn to_member(directory: Directory) -> Member {
    let manifest = read_manifest(&directory);
    let tables = DEPENDENCY_KEYS.iter().filter_map(|key| manifest[key].as_object());
    let dependencies = tables.flat_map(|table| table.keys().cloned()).collect();
    Member {
        directory,
        name: manifest["name"].as_str().unwrap_or_default().to_owned(),
        dependencies,
    }
}

/// Returns the command for tests that import the runner of Node.js or Bun, and need no script.
fn find_builtin_command(root: &Directory, paths: &[&RelPath]) -> Option<String> {
    let is_test_file = |directory: &Directory, name: &str| {
        directory.path.join(name).is_ok_and(|path| {
            path.has_extension(&["js", "mjs", "cjs", "ts", "mts", "tsx"])
                && (has_test_file_name(&path) || directory.path.file_name() == "test")
        })
    };
    let files =
        find_test_files(root, paths, is_test_file, |directory| directory.contains("package.json"));
    files.iter().find_map(|file| {
        let text = file.read_text();
        let runners = [("bun:test", "bun test"), ("node:test", "node --test")];
        runners
            .into_iter()
            .find(|(module, _)| text.contains(module))
            .map(|(_, command)| format_command(root, command))
    })
}

fn find_script_command(package: &Directory) -> Option<String> {
    let scripts = &read_manifest(package)["scripts"];
    let (name, flags) = SCRIPT_NAMES.iter().find_map(|name| {
        let script =
            scripts[name].as_str().filter(|script| !script.contains(PLACEHOLDER_SCRIPT))?;
        Some((*name, find_single_run_flags(scripts, script)?))
    })?;
    let manager = package.walk_up().find_map(|directory| find_package_manager(&directory));
    let (program, separator) = match manager.as_deref() {
        // Otherwise pnpm installs the dependencies if they are out of date.
        Some("pnpm") => ("pnpm --config.verify-deps-before-run=false", ""),
        Some("yarn") => ("yarn", ""),
        Some("bun") => ("bun", ""),
        _ => ("npm", if flags.is_empty() { "" } else { " --" }),
    };
    // `bun test` is Bun's own runner, and not the script.
    let subcommand = if name == "test" && program != "bun" { "" } else { " run" };
    Some(format_command(package, &format!("{program}{subcommand} {name}{separator}{flags}")))
}

fn find_package_manager(directory: &Directory) -> Option<String> {
    let manifest = read_manifest(directory);
    let declared = manifest["packageManager"].as_str().and_then(|value| value.split('@').next());
    let from_lockfile =
        || LOCKFILES.iter().find(|(name, _)| directory.contains(name)).map(|(_, manager)| *manager);
    declared.or_else(from_lockfile).map(str::to_owned)
}

/// Returns the flags that make `script` run every test once, or `None` if it would keep watching or
/// does nothing.
fn find_single_run_flags(scripts: &Value, script: &str) -> Option<String> {
    let invocations = list_invocations(script);
    let (last, earlier) = invocations.split_last()?;
    if invocations
        .iter()
        .all(|invocation| matches!(invocation.get_tool_name(), "echo" | "true" | "exit"))
        || earlier.iter().any(|invocation| is_watching(scripts, invocation, 0))
    {
        return None;
    }
    let has_bail =
        last.arguments.iter().any(|argument| argument == "-b" || argument.starts_with("--bail"));
    // Only the last command of a script receives the flags.
    let (watch_flags, bail_flags) = match last.get_tool_name() {
        "jest" | "react-scripts" | "craco" => {
            (Some(" --watch=false --watchAll=false"), " --bail=0")
        }
        "mocha" => (Some(" --no-watch"), " --no-bail"),
        "vitest" => (Some(" --run"), ""),
        "ng" => (Some(" --watch=false"), ""),
        "karma" => (Some(" --single-run"), ""),
        _ => (None, ""),
    };
    let watch_flags = if is_watching(scripts, last, 0) { watch_flags? } else { "" };
    Some([watch_flags, if has_bail { bail_flags } else { "" }].concat())
}

/// Whether `invocation`, which is `depth` scripts deep, waits for changes even without a terminal.
fn is_watching(scripts: &Value, invocation: &Invocation, depth: usize) -> bool {
    let is_watch_flag =
        |argument: &String| matches!(argument.trim_end_matches("=true"), "--watch" | "--watchAll");
    let is_disabled = |argument: &String| {
        argument.starts_with("--watch") && argument.ends_with("=false")
            || matches!(argument.as_str(), "--no-watch" | "--single-run" | "--run")
    };
    let runs_watching_script = || {
        let texts = invocation.list_operands().filter_map(|name| scripts[name].as_str());
        texts.flat_map(list_invocations).any(|inner| is_watching(scripts, &inner, depth + 1))
    };
    !invocation.arguments.iter().any(is_disabled)
        && (invocation.arguments.iter().any(is_watch_flag)
            || match invocation.get_tool_name() {
                "nodemon" => true,
                "react-scripts" | "craco" | "ng" => invocation.has_argument(&["test"]),
                "karma" => invocation.has_argument(&["start"]),
                "vitest" => invocation.has_argument(&["watch", "dev", "-w"]),
                "mocha" | "ava" | "tap" => invocation.has_argument(&["-w"]),
                "npm" | "pnpm" | "yarn" | "bun" => {
                    depth < MAX_SCRIPT_DEPTH && runs_watching_script()
                }
                _ => false,
            })
}
