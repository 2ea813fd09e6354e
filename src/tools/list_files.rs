//! The `list_files` tool.

use std::collections::BTreeMap;
use std::fmt::Write;

use parking_lot::Mutex;
use rayon::slice::ParallelSliceMut;
use schemars::JsonSchema;
use serde::Deserialize;

use super::file_scope::FileScope;
use super::read_only::ReadOnlyTool;
use super::{Tool, ToolContext, ToolOutput};
use crate::session::{Resources, ToolError};
use crate::text_format::format_count;
use crate::workspace::RelPath;
use crate::workspace::walk::{FileType, WalkItem, walk_named_directory};

const MAX_LISTED_ENTRIES: usize = 300;

pub(crate) struct ListFiles;

inventory::submit!(ReadOnlyTool {
    name: ListFiles::NAME,
    add_to_set: |set| set.with_tool(ListFiles)
});

#[derive(Deserialize, JsonSchema)]
pub(crate) struct ListFilesArgs {
    #[serde(default)]
    path: String,
    #[serde(default)]
    glob: String,
}

impl Tool for ListFiles {
    const NAME: &str = "list_files";
    const DESCRIPTION: &str = "List the files below a path, less ignored ones.";
    const IS_CONCURRENT: bool = true;
    type Args = ListFilesArgs;

    async fn call(
        &self,
        context: ToolContext<'_>,
        args: Self::Args,
    ) -> Result<ToolOutput, ToolError> {
        let scope = FileScope::resolve(context, &args.path, &args.glob).await?;
        let resources = scope.resources.clone();
        let directory = if scope.is_external { RelPath::default() } else { scope.start.clone() };
        let start = scope.start.clone();
        let list_files = move |resources: &Resources| {
            let files = Mutex::new(Vec::new());
            walk_named_directory(&resources.workspace, &scope.start, |item| {
                if let WalkItem::Entry(path, FileType::File) = item
                    && scope.includes_path(&path)
                {
                    files.lock().push(path);
                }
            });
            let mut files = files.into_inner();
            files.par_sort_unstable();
            let text = match files.len() {
                0 => "No files, other than ignored ones.".to_owned(),
                1..=MAX_LISTED_ENTRIES => files.iter().map(|path| format!("{path}\n")).collect(),
                _ => format_directory_summary(&files, &scope.start),
            };
            (scope.header + &text, files.len())
        };
        let (text, file_count) = resources.run_blocking(list_files).await;
        Ok(ToolOutput::from_text(context.truncate_lines(text))
            .with_activity(format!("Listed {start} · {}", format_count(file_count, "file")))
            .with_directory(directory))
    }
}

/// Lists entries to the greatest depth that fits, with the file count of each directory.
fn format_directory_summary(files: &[RelPath], start: &RelPath) -> String {
    let group_at_depth = |depth: usize| {
        let mut entries = BTreeMap::<&str, usize>::new();
        for path in files.iter().map(RelPath::as_str) {
            let directory = path.match_indices('/').nth(depth).map(|(index, _)| &path[..=index]);
            *entries.entry(directory.unwrap_or(path)).or_default() += 1;
        }
        entries
    };
    let start_depth = start.components().count();
    let entries = (start_depth + 1..)
        .map(group_at_depth)
        .take_while(|entries| entries.len() <= MAX_LISTED_ENTRIES)
        .last()
        .unwrap_or_else(|| group_at_depth(start_depth));
    let mut text = format!("{} files in all. Narrow it with `path` or `glob`.\n", files.len());
    for (entry, file_count) in entries.into_iter().take(MAX_LISTED_ENTRIES) {
        let _ = if entry.ends_with('/') {
            writeln!(text, "{entry} ({})", format_count(file_count, "file"))
        } else {
            writeln!(text, "{entry}")
        };
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_listing_collapses_large_directories() {
        let names =
            (0..400).map(|index| format!("src/gen/{index}.rs")).chain(["src/lib.rs".into()]);
        let files: Vec<_> = names.map(|name| RelPath::new(&name).unwrap()).collect();
        let text = format_directory_summary(&files, &RelPath::default());
        assert!(text.ends_with("src/gen/ (400 files)\nsrc/lib.rs\n"), "{text}");
    }
}
