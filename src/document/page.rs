//! Describes what a whole page is about.

use std::collections::BTreeSet;

use super::paragraph::{Block, BlockKind};
use super::term::{Words, collect_stems};
use crate::workspace::RelPath;

/// A word of a page's name or title is a topic if the page has it this many times.
const MIN_TOPIC_OCCURRENCES: usize = 2;

#[derive(Debug, Default)]
pub(super) struct Page {
    /// The file name up to its first dot, so that `guide.md` and `guide.de.md` have the same one.
    file_prefix: String,
    /// The words of the file name. An index page has the name of its directory.
    pub name: Words,
    /// The words of the first heading, or else `name`.
    pub title: Words,
    /// Those words of `name` and `title` that the text repeats. `slack.md` is about Slack, but
    /// `flyer.md` is not about flyers.
    pub topic: Words,
    /// The words of each heading.
    headings: BTreeSet<Words>,
}

impl Page {
    /// `blocks` are those of `text`, the content of `path`.
    pub(super) fn new(path: &RelPath, text: &str, blocks: &[Block]) -> Self {
        let name = collect_name_stems(path);
        let headings: Vec<Words> = blocks
            .iter()
            .filter(|block| block.kind == BlockKind::Heading)
            .map(|block| collect_stems(&text[block.range.clone()]))
            .collect();
        let title = headings.first().unwrap_or(&name).clone();
        let lowercase_text = text.to_lowercase();
        let is_repeated =
            |stem: &&String| lowercase_text.matches(*stem).nth(MIN_TOPIC_OCCURRENCES - 1).is_some();
        let topic = name.union(&title).filter(is_repeated).cloned().collect();
        let file_prefix = path.file_name().split('.').next().unwrap_or_default().to_owned();
        Self { file_prefix, name, title, topic, headings: headings.into_iter().collect() }
    }

    /// Whether both are one page, or copies or translations of it.
    pub(super) fn is_version_of(&self, other: &Self) -> bool {
        self.file_prefix == other.file_prefix && self.title == other.title
    }

    pub(super) fn count_common_headings(&self, other: &Self) -> usize {
        self.headings.intersection(&other.headings).count()
    }
}

fn collect_name_stems(path: &RelPath) -> Words {
    let mut names = path.components().rev();
    let name = names.next().unwrap_or_default();
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    let is_index = ["index", "readme"].iter().any(|index| stem.eq_ignore_ascii_case(index));
    collect_stems(if is_index { names.next().unwrap_or_default() } else { stem })
}
