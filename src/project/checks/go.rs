//! The test commands of a Go module or workspace.

use super::command_line::format_command;
use super::monorepo::expand_patterns;
use crate::project::files::Directory;
use crate::workspace::RelPath;

const COMMAND: &str = "go test ./...";

/// Lists the modules that the `go.work` file in `root` uses.
fn list_modules<'a>(root: &Directory<'a>) -> Vec<Directory<'a>> {
    let text = root.read_text("go.work").unwrap_or_default();
    let lines = text.lines().filter(|line| !line.contains("=>"));
    let words = lines.flat_map(|line| line.split("//").next()).flat_map(str::split_whitespace);
    expand_patterns(root, &Vec::from_iter(words.map(|word| word.trim_matches('"'))), "go.mod")
}

pub(super) fn find_workspace_root(module: Directory) -> Directory {
    let uses_module =
        |root: &Directory| list_modules(root).iter().any(|used| used.path == module.path);
    module.walk_up().find(uses_module).unwrap_or(module)
}

pub(super) fn list_commands(root: &Directory, paths: &[&RelPath]) -> Vec<String> {
    let modules = list_modules(root);
    if modules.is_empty() {
        return Vec::from_iter(root.contains("go.mod").then(|| format_command(root, COMMAND)));
    }
    // In a workspace, a module may import another without requiring it, so all may be affected.
    let is_selected = |module: &&Directory| !paths.is_empty() || module.path == root.path;
    modules.iter().filter(is_selected).map(|module| format_command(module, COMMAND)).collect()
}
