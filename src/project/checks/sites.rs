//! The build commands of a documentation site.

use std::collections::BTreeSet;

use super::command_line::format_command;
use super::python;
use crate::document::is_markdown;
use crate::project::files::{Directory, ProjectFiles};
use crate::workspace::RelPath;

const MKDOCS_CONFIG_NAMES: &[&str] = &["mkdocs.yml", "mkdocs.yaml"];
const MDBOOK_CONFIG_NAME: &str = "book.toml";
/// By default, mdBook creates the source file of a missing chapter, which hides the broken link.
const MDBOOK_COMMAND: &str = "MDBOOK_BUILD__CREATE_MISSING=false mdbook build";
/// A build in the workspace would be recorded as a change, unless its output is ignored.
const CREATE_OUTPUT_DIRECTORY: &str = r#"site=$(mktemp -d) && trap 'rm -r "$site"' EXIT"#;

/// Returns the build command of each site whose Markdown or config is among `changed_paths`.
///
/// Writers often build a site only in CI, so a generator that is not installed gives no command.
pub(crate) fn detect_site_checks(
    files: &dyn ProjectFiles,
    changed_paths: &[RelPath],
    is_in_search_path: impl Fn(&str) -> bool,
) -> BTreeSet<String> {
    let config_names = [MKDOCS_CONFIG_NAMES, &[MDBOOK_CONFIG_NAME]].concat();
    let directories: BTreeSet<RelPath> = changed_paths
        .iter()
        .filter(|path| is_markdown(path) || config_names.contains(&path.file_name()))
        .map(RelPath::parent)
        .collect();
    let find_command = |path| {
        let mut ancestors = Directory::new(files, path).walk_up();
        let root = ancestors.find(|directory| directory.contains_any(&config_names))?;
        let command = if root.contains(MDBOOK_CONFIG_NAME) {
            is_in_search_path("mdbook").then(|| MDBOOK_COMMAND.to_owned())?
        } else {
            let program = python::find_environment_script(&root, "mkdocs")
                .or_else(|| is_in_search_path("mkdocs").then(|| "mkdocs".to_owned()))?;
            format!("{program} build --strict")
        };
        Some(format_command(&root, &add_output_directory(&command)))
    };
    directories.into_iter().filter_map(find_command).collect()
}

fn add_output_directory(command: &str) -> String {
    format!(r#"{CREATE_OUTPUT_DIRECTORY} && {command} -d "$site""#)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::project::files::MemoryFiles;

    const SITES: [(&str, &str); 2] = [("mkdocs.yml", ""), ("guide/book.toml", "")];

    fn detect_commands(files: &[(&str, &str)], path: &str, is_installed: bool) -> Vec<String> {
        let paths = [RelPath::new(path).unwrap()];
        Vec::from_iter(detect_site_checks(&MemoryFiles::new(files), &paths, |_| is_installed))
    }

    #[test]
    fn page_or_config_selects_the_nearest_site() {
        for path in ["docs/sea/tide.md", "mkdocs.yml"] {
            assert_eq!(
                detect_commands(&SITES, path, true),
                [
                    r#"site=$(mktemp -d) && trap 'rm -r "$site"' EXIT && mkdocs build --strict -d "$site""#
                ]
            );
        }
        assert_eq!(
            detect_commands(&SITES, "guide/src/a.md", true),
            [format!("cd guide && {}", add_output_directory(MDBOOK_COMMAND))]
        );
        assert!(detect_commands(&SITES, "src/a.py", true).is_empty());
    }

    #[test]
    fn generator_must_be_in_the_search_path_or_the_virtual_environment() {
        for path in ["docs/a.md", "guide/src/a.md"] {
            assert!(detect_commands(&SITES, path, false).is_empty());
        }
        let files = [("web/mkdocs.yml", ""), (".venv/pyvenv.cfg", ""), (".venv/bin/mkdocs", "")];
        assert_eq!(
            detect_commands(&files, "web/docs/a.md", false),
            [format!("cd web && {}", add_output_directory("../.venv/bin/mkdocs build --strict"))]
        );
    }
}
