//! The review's sidebar: the changed files, grouped by directory.

use ratatui::text::Span;

use super::file::ReviewFile;
use crate::tui::styles;
use crate::tui::text::{self, Row, create_padding, create_span};
use crate::tui::theme::{ACCENT, DIM, PLAIN, TITLE};

const INDENT: usize = 2;
/// The width of `[x] `.
const CHECKBOX_WIDTH: usize = 4;
/// The width of `M `.
const STATUS_WIDTH: usize = 2;

struct TreeRow {
    depth: usize,
    /// A file name, or one or more directory names that each end in `/`.
    name: String,
    /// For a directory, the index of the first file in it.
    file_index: usize,
}

impl TreeRow {
    fn is_directory(&self) -> bool {
        self.name.ends_with('/')
    }
}

#[derive(Default)]
pub(super) struct FileTree {
    rows: Vec<TreeRow>,
    has_checkboxes: bool,
    /// The width at which no name is truncated.
    width: usize,
}

impl FileTree {
    /// `paths` must be sorted.
    pub(super) fn new(paths: &[&str], has_checkboxes: bool) -> Self {
        let mut tree = Self { has_checkboxes, ..Self::default() };
        tree.push_directory_entries(paths, 0, 0, 0);
        let measure_row =
            |row: &TreeRow| tree.measure_prefix(row) + text::measure_width(&[Span::raw(&row.name)]);
        let width = tree.rows.iter().map(measure_row).max().unwrap_or(0);
        Self { width, ..tree }
    }

    /// Adds the rows for `paths`, which share a directory of `prefix_length` bytes and start at
    /// `file_index`. A chain of directories that have no other entries takes one row.
    fn push_directory_entries(
        &mut self,
        paths: &[&str],
        prefix_length: usize,
        mut file_index: usize,
        depth: usize,
    ) {
        let is_same_entry = |left: &&str, right: &&str| {
            measure_common_directory(&left[prefix_length..], &right[prefix_length..]) > 0
        };
        for group in paths.chunk_by(is_same_entry) {
            let first_path = group[0];
            let directory_length = measure_common_directory(first_path, group[group.len() - 1]);
            let is_directory = directory_length > prefix_length;
            let name_end = if is_directory { directory_length } else { first_path.len() };
            let name = first_path[prefix_length..name_end].to_owned();
            self.rows.push(TreeRow { depth, name, file_index });
            if is_directory {
                self.push_directory_entries(group, directory_length, file_index, depth + 1);
            }
            file_index += group.len();
        }
    }

    fn measure_prefix(&self, row: &TreeRow) -> usize {
        let checkbox_width = if self.has_checkboxes { CHECKBOX_WIDTH } else { 0 };
        checkbox_width + INDENT * row.depth + if row.is_directory() { 0 } else { STATUS_WIDTH }
    }

    pub(super) fn width(&self) -> usize {
        self.width
    }

    pub(super) fn row_count(&self) -> usize {
        self.rows.len()
    }

    pub(super) fn find_row_index(&self, file_index: usize) -> usize {
        self.rows.partition_point(|row| row.file_index <= file_index).saturating_sub(1)
    }

    /// Returns the index of the file in the row at `row_index`, or of a directory's first file.
    pub(super) fn get_file_index(&self, row_index: usize) -> Option<usize> {
        Some(self.rows.get(row_index)?.file_index)
    }

    pub(super) fn is_checkbox_at(&self, row_index: usize, column: usize) -> bool {
        let is_file = self.rows.get(row_index).is_some_and(|row| !row.is_directory());
        self.has_checkboxes && is_file && column + 1 < CHECKBOX_WIDTH
    }

    pub(super) fn render_row(
        &self,
        row_index: usize,
        files: &[ReviewFile],
        selected_file_index: usize,
        width: usize,
    ) -> Option<Row> {
        let row = self.rows.get(row_index)?;
        let prefix_width = self.measure_prefix(row);
        let name = text::truncate_start(&row.name, width.saturating_sub(prefix_width));
        let mut spans = Vec::new();
        if row.is_directory() {
            spans.extend([create_padding(prefix_width), Span::styled(name, DIM)]);
        } else {
            let file = files.get(row.file_index)?;
            if self.has_checkboxes {
                spans.push(create_span(format!("{} ", file.format_checkbox()), ACCENT));
            }
            spans.extend([
                create_padding(INDENT * row.depth),
                styles::render_status_letter(&file.change),
                create_padding(1),
                Span::styled(
                    name,
                    if row.file_index == selected_file_index { TITLE } else { PLAIN },
                ),
            ]);
        }
        Some(text::truncate_row(&spans, width))
    }
}

/// Returns the length of the longest directory, with its `/`, that contains both paths.
fn measure_common_directory(left: &str, right: &str) -> usize {
    let common_bytes = left.bytes().zip(right.bytes()).take_while(|(left, right)| left == right);
    let separators = common_bytes.enumerate().filter(|(_, (byte, _))| *byte == b'/');
    separators.last().map_or(0, |(offset, _)| offset + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn directories_are_nested_and_chains_take_one_row() {
        let paths = ["a.md", "docs/庭/b.md", "src/c.rs", "src/ui/d.rs", "src/ui/e.rs", "src2/f.rs"];
        let tree = FileTree::new(&paths, false);
        let rows = tree.rows.iter().map(|row| format!("{}{}", " ".repeat(row.depth), row.name));
        assert_eq!(
            rows.collect::<Vec<_>>().join("|"),
            "a.md|docs/庭/| b.md|src/| c.rs| ui/|  d.rs|  e.rs|src2/| f.rs"
        );
        assert_eq!([0, 1, 3, 5].map(|file_index| tree.find_row_index(file_index)), [0, 2, 6, 9]);
        assert_eq!([5, 10].map(|row_index| tree.get_file_index(row_index)), [Some(3), None]);
    }
}
