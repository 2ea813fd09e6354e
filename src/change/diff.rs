//! Formats a change for display: as hunks with word highlights, or as a unified diff.

use std::fmt::Write;
use std::ops::Range;

use bstr::ByteSlice;

use super::text::DecodedText;
use super::token_diff::{Difference, diff_lines, diff_words};
use super::{BlobStore, FileChange, Result};
use crate::text_format::truncate_line;
use crate::workspace::lines::find_line_start;

const CONTEXT_LINES: usize = 3;
const MAX_HEADING_CHARS: usize = 60;
/// The number of lines above a hunk that are searched for its heading.
const MAX_HEADING_DISTANCE: usize = 500;
/// A replacement whose removed and added text together exceed this has no word highlights.
const MAX_HIGHLIGHTED_BYTES: usize = 16 << 10;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Diff {
    Binary,
    Text(Vec<Hunk>),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Hunk {
    /// The enclosing Markdown section or top-level definition. Empty if none was found.
    pub heading: String,
    pub lines: Vec<DiffLine>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum DiffLineKind {
    Context,
    Removed,
    Added,
}

impl DiffLineKind {
    /// The prefix of such a line in a unified diff.
    pub(crate) fn symbol(self) -> char {
        match self {
            Self::Context => ' ',
            Self::Removed => '-',
            Self::Added => '+',
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct DiffLine {
    pub kind: DiffLineKind,
    /// 1-based: in the old file for a removed line, and in the new file otherwise.
    pub line_number: usize,
    /// The line without its terminator.
    pub text: String,
    /// The byte ranges of the changed words in `text`.
    pub highlights: Vec<Range<usize>>,
}

/// Computes the hunks of `change`. [`HunkSelection`](super::HunkSelection) uses their indexes.
pub(crate) fn compute_diff(store: &BlobStore, change: &FileChange) -> Result<Diff> {
    let (before, after) = change.load_contents(store)?;
    let Some((old, new)) = DecodedText::decode_pair(&before, &after) else {
        return Ok(Diff::Binary);
    };
    let is_markdown = crate::document::is_markdown(&change.path);
    let hunks = lay_out_hunks(&old.body, &new.body).into_iter().map(|layout| Hunk {
        heading: find_heading(&old.body[..layout.first_change_offset], is_markdown),
        lines: layout.blocks.iter().flat_map(LineBlock::build_lines).collect(),
    });
    Ok(Diff::Text(hunks.collect()))
}

/// Formats `change` as a unified diff with git's `a/` and `b/` path prefixes.
pub(crate) fn format_unified_diff(store: &BlobStore, change: &FileChange) -> Result<String> {
    let (before, after) = change.load_contents(store)?;
    let old_label =
        change.before.map_or("/dev/null".into(), |_| format!("a/{}", change.old_path()));
    let new_label = change.after.map_or("/dev/null".into(), |_| format!("b/{}", change.path));
    let Some((old, new)) = DecodedText::decode_pair(&before, &after) else {
        return Ok(format!("Binary files {old_label} and {new_label} differ\n"));
    };
    Ok(format_text_diff([&old_label, &new_label], &old.body, &new.body))
}

/// Formats a unified diff from `old` to `new`, which have the labels in its header.
pub(crate) fn format_text_diff(
    [old_label, new_label]: [&str; 2],
    old: &[u8],
    new: &[u8],
) -> String {
    let format_range = |lines: Range<usize>| {
        format!("{},{}", lines.start - usize::from(lines.is_empty()), lines.len())
    };
    let mut output = format!("--- {old_label}\n+++ {new_label}\n");
    for HunkLayout { old_lines, new_lines, blocks, .. } in lay_out_hunks(old, new) {
        let _ = writeln!(output, "@@ -{} +{} @@", format_range(old_lines), format_range(new_lines));
        for block in blocks {
            for line in block.text.lines_with_terminator() {
                output.push(block.kind.symbol());
                output.push_str(&line.to_str_lossy());
                if !line.ends_with(b"\n") {
                    output.push_str("\n\\ No newline at end of file\n");
                }
            }
        }
    }
    output
}

/// Returns the differences of each hunk. Two differences share a hunk if their context lines
/// overlap or are adjacent.
pub(super) fn group_into_hunks(old: &[u8], new: &[u8]) -> Vec<Vec<Difference>> {
    let is_same_hunk = |previous: &Difference, next: &Difference| {
        old[previous.old.end..next.old.start].lines().nth(2 * CONTEXT_LINES).is_none()
    };
    diff_lines(old, new).chunk_by(is_same_hunk).map(<[_]>::to_vec).collect()
}

struct HunkLayout<'a> {
    /// The byte offset in the old text of the hunk's first difference.
    first_change_offset: usize,
    old_lines: Range<usize>,
    new_lines: Range<usize>,
    blocks: Vec<LineBlock<'a>>,
}

/// Consecutive lines of one kind.
struct LineBlock<'a> {
    kind: DiffLineKind,
    first_line_number: usize,
    text: &'a [u8],
    /// The added text for a removed block, the removed text for an added one, and otherwise empty.
    counterpart: &'a [u8],
}

fn lay_out_hunks<'a>(old: &'a [u8], new: &'a [u8]) -> Vec<HunkLayout<'a>> {
    let mut layouts = Vec::new();
    let mut old_offset = 0;
    let mut old_line = 1;
    let mut new_line = 1;
    for hunk in group_into_hunks(old, new) {
        let (Some(first), Some(last)) = (hunk.first(), hunk.last()) else { continue };
        let start = (0..CONTEXT_LINES)
            .fold(first.old.start, |offset, _| find_line_start(old, offset.saturating_sub(1)));
        let trailing_context = old[last.old.end..].lines_with_terminator().take(CONTEXT_LINES);
        let end = last.old.end + trailing_context.map(<[u8]>::len).sum::<usize>();

        let skipped_line_count = old[old_offset..start].lines().count();
        old_line += skipped_line_count;
        new_line += skipped_line_count;
        old_offset = start;
        let first_old_line = old_line;
        let first_new_line = new_line;
        let mut blocks = Vec::new();
        let mut push_block = |kind, text: &'a [u8], counterpart| {
            let first_line_number = if kind == DiffLineKind::Removed { old_line } else { new_line };
            blocks.push(LineBlock { kind, first_line_number, text, counterpart });
            let line_count = text.lines().count();
            old_line += if kind == DiffLineKind::Added { 0 } else { line_count };
            new_line += if kind == DiffLineKind::Removed { 0 } else { line_count };
        };
        for difference in &hunk {
            let removed = &old[difference.old.clone()];
            let added = &new[difference.new.clone()];
            push_block(DiffLineKind::Context, &old[old_offset..difference.old.start], &[]);
            push_block(DiffLineKind::Removed, removed, added);
            push_block(DiffLineKind::Added, added, removed);
            old_offset = difference.old.end;
        }
        push_block(DiffLineKind::Context, &old[old_offset..end], &[]);
        old_offset = end;
        layouts.push(HunkLayout {
            first_change_offset: first.old.start,
            old_lines: first_old_line..old_line,
            new_lines: first_new_line..new_line,
            blocks,
        });
    }
    layouts
}

impl LineBlock<'_> {
    fn build_lines(&self) -> Vec<DiffLine> {
        let block_text = self.text.to_str_lossy();
        let changed_words = self.find_changed_words(block_text.as_bytes());
        let mut lines = Vec::new();
        let mut line_start = 0;
        for (line, line_number) in block_text.split_inclusive('\n').zip(self.first_line_number..) {
            let text = line.lines().next().unwrap_or_default().to_owned();
            let clamp_to_line = |offset: usize| offset.saturating_sub(line_start).min(text.len());
            let highlights = changed_words
                .iter()
                .map(|word| clamp_to_line(word.start)..clamp_to_line(word.end))
                .filter(|range| !range.is_empty())
                .collect();
            lines.push(DiffLine { kind: self.kind, line_number, text, highlights });
            line_start += line.len();
        }
        lines
    }

    /// Returns the byte ranges of `text` that differ from `self.counterpart`.
    fn find_changed_words(&self, text: &[u8]) -> Vec<Range<usize>> {
        let total_bytes = text.len() + self.counterpart.len();
        if self.counterpart.is_empty() || total_bytes > MAX_HIGHLIGHTED_BYTES {
            return Vec::new();
        }
        let counterpart = self.counterpart.to_str_lossy();
        let counterpart = counterpart.as_bytes();
        if self.kind == DiffLineKind::Added {
            diff_words(counterpart, text).into_iter().map(|difference| difference.new).collect()
        } else {
            diff_words(text, counterpart).into_iter().map(|difference| difference.old).collect()
        }
    }
}

/// Returns the last line of `preceding_text` that starts a section or a top-level definition.
fn find_heading(preceding_text: &[u8], is_markdown: bool) -> String {
    let is_heading = |line: &&[u8]| match line.first() {
        Some(first) if is_markdown => *first == b'#',
        Some(first) => first.is_ascii_alphabetic() || matches!(first, b'_' | b'['),
        None => false,
    };
    let mut lines = preceding_text.rsplit_str("\n").take(MAX_HEADING_DISTANCE);
    let heading = lines.find(is_heading).unwrap_or_default().to_str_lossy();
    truncate_line(heading.trim_start_matches('#'), MAX_HEADING_CHARS).into_owned()
}
