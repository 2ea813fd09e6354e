//! The test commands of a .NET solution or project.

use super::command_line::{format_command, quote_path};
use crate::project::files::Directory;
use crate::project::names::split_extension;

const SOLUTION_EXTENSIONS: &[&str] = &["sln", "slnx"];
const PROJECT_EXTENSIONS: &[&str] = &["csproj", "fsproj", "vbproj"];
/// Lowercase text that only a test project has.
const TEST_MARKERS: &[&str] = &["test.sdk", "xunit", "nunit", "mstest", "tunit", "istestproject"];

fn has_extension(name: &str, extensions: &[&str]) -> bool {
    extensions.contains(&split_extension(name).1)
}

/// Lists the solutions in `directory`, followed by its projects.
pub(super) fn list_build_files(directory: &Directory) -> Vec<String> {
    let names = directory.list_names();
    let select =
        |extensions| names.iter().filter(move |name| has_extension(name, extensions)).cloned();
    select(SOLUTION_EXTENSIONS).chain(select(PROJECT_EXTENSIONS)).collect()
}

pub(super) fn find_solution_root(project: Directory) -> Directory {
    let has_solution = |root: &Directory| {
        list_build_files(root).iter().any(|name| has_extension(name, SOLUTION_EXTENSIONS))
    };
    project.walk_up().find(has_solution).unwrap_or(project)
}

pub(super) fn list_commands(root: &Directory) -> Vec<String> {
    let build_files = list_build_files(root);
    let solutions =
        Vec::from_iter(build_files.iter().filter(|name| has_extension(name, SOLUTION_EXTENSIONS)));
    if !solutions.is_empty() {
        return solutions.into_iter().filter_map(|name| find_command(root, name)).collect();
    }
    // Without a solution, the tests of `Shop` are in a sibling such as `Shop.Tests`.
    let own_name = root.path.file_name();
    let sibling_names = root.join("..").map(|parent| parent.list_names()).unwrap_or_default();
    let siblings =
        sibling_names.iter().filter(|name| name.starts_with(own_name) && *name != own_name);
    let directories =
        siblings.filter_map(|name| root.join(&format!("../{name}"))).chain([root.clone()]);
    let list_project_commands = |directory: Directory| {
        Vec::from_iter(
            list_build_files(&directory).iter().filter_map(|name| find_command(&directory, name)),
        )
    };
    directories.flat_map(list_project_commands).collect()
}

/// Returns the command for the solution or project `name`, if it has a test project.
fn find_command(directory: &Directory, name: &str) -> Option<String> {
    let is_solution = has_extension(name, SOLUTION_EXTENSIONS);
    let listing =
        if is_solution { directory.read_text(name)?.replace('\\', "/") } else { name.to_owned() };
    let is_test_project = |path: &&str| {
        let text = directory.read_text(path).unwrap_or_default().to_ascii_lowercase();
        path.contains("Test") || TEST_MARKERS.iter().any(|marker| text.contains(marker))
    };
    let projects = listing.split('"').filter(|path| has_extension(path, PROJECT_EXTENSIONS));
    let test_projects = Vec::from_iter(projects.filter(is_test_project));
    // With `--no-restore`, a project that was never restored passes without running a test.
    let is_restored =
        |path: &&str| directory.contains(&format!("{path}/../obj/project.assets.json"));
    let restore_flag = if test_projects.iter().all(is_restored) { " --no-restore" } else { "" };
    // The two test platforms name the file differently, so it is named only if it is ambiguous.
    let operand = if list_build_files(directory).len() > 1 {
        format!(" {}", quote_path(name))
    } else {
        String::new()
    };
    (!test_projects.is_empty())
        .then(|| format_command(directory, &format!("dotnet test{operand}{restore_flag}")))
}
