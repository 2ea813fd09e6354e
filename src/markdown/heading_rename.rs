//! Replaces the text of one heading.

use super::anchors::Heading;
use super::{Document, FileTree, Resolver};
use crate::text_format::{join_truncated, truncate_line};
use crate::workspace::RelPath;
use crate::workspace::lines::get_line_number;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum HeadingError {
    #[error("`old` matches no heading. The headings are: {0}")]
    NotFound(String),
    #[error("`old` matches the headings at lines {0}. Write it as `Parent#Heading` to select one")]
    Ambiguous(String),
    #[error("`new` must be one line of heading text, at the level of `old`")]
    InvalidText,
}

/// Returns `text`, the content of `path`, with the heading `old` changed to `new`.
///
/// Both may start with their `#` markers, and `old` may start with `Parent#`.
pub(crate) fn rename_heading(
    resolver: &Resolver<impl FileTree>,
    path: &RelPath,
    text: &str,
    old: &str,
    new: &str,
) -> Result<String, HeadingError> {
    let document = resolver.scan_text(path, text);
    let headings = &document.anchors.headings;
    let index = find_heading(&document, text, old)?;
    let (new_level, new) = split_markers(new);
    let mut output = text.to_owned();
    output.replace_range(headings[index].range(), new);
    let new_headings = resolver.scan_text(path, &output).anchors.headings;
    let is_valid = !new.is_empty()
        && !new.contains(['\r', '\n'])
        && new_level.is_none_or(|level| level == headings[index].level)
        && new_headings.len() == headings.len();
    if is_valid { Ok(output) } else { Err(HeadingError::InvalidText) }
}

fn find_heading(document: &Document, text: &str, query: &str) -> Result<usize, HeadingError> {
    let headings = &document.anchors.headings;
    let (level, name) = split_markers(query);
    let has_name =
        |heading: &Heading, name: &str| *heading.source == *name || heading.text() == name;
    let is_match = |&index: &usize| {
        let heading = &headings[index];
        let has_qualified_name = || {
            let parent = headings[..index].iter().rfind(|parent| parent.level < heading.level);
            parent.zip(name.split_once('#')).is_some_and(|(parent, (parent_name, name))| {
                has_name(parent, parent_name.trim()) && has_name(heading, name.trim())
            })
        };
        level.is_none_or(|level| level == heading.level)
            && (has_name(heading, name) || has_qualified_name())
    };
    match (0..headings.len()).filter(is_match).collect::<Vec<_>>()[..] {
        [index] => Ok(index),
        [] if headings.is_empty() => Err(HeadingError::NotFound("none".to_owned())),
        [] => {
            let names = headings.iter().map(|heading| truncate_line(&heading.source, 60));
            Err(HeadingError::NotFound(join_truncated(names, 20)))
        }
        ref indexes => {
            let get_line =
                |&index: &usize| get_line_number(text.as_bytes(), headings[index].offset);
            Err(HeadingError::Ambiguous(join_truncated(indexes.iter().map(get_line), 8)))
        }
    }
}

/// Returns the level that the leading `#` markers of `heading` give, and the text after them.
fn split_markers(heading: &str) -> (Option<usize>, &str) {
    let heading = heading.trim();
    match heading.split_once(' ') {
        Some((markers, text)) if markers.bytes().all(|byte| byte == b'#') => {
            (Some(markers.len()), text.trim())
        }
        _ => (None, heading),
    }
}
