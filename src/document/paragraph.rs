//! Splits prose into paragraphs, and finds those that a change removed.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;

use regex::regex;
use unicode_segmentation::UnicodeSegmentation;

/// A shorter paragraph is a label or a link, whose removal loses no content.
const MIN_WORDS: usize = 5;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum BlockKind {
    /// An underlined heading includes its underline.
    Heading,
    TableRow,
    /// A paragraph, a list item or a `key: value` line.
    Text,
    Code,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Block {
    pub kind: BlockKind,
    pub range: Range<usize>,
}

/// Splits `text` by its lines alone, so that this also suits prose that is not Markdown.
pub(crate) fn list_blocks(text: &str) -> Vec<Block> {
    let item_start =
        regex!(r"^(?:[-*+]\s|[0-9]+[.)]\s|\*{0,2}[A-Za-z_][A-Za-z _-]{0,24}\*{0,2}:\*{0,2}\s)");
    let mut blocks: Vec<Block> = Vec::new();
    let mut open_fence = None;
    let mut literal_parent_indent = None;
    let mut can_continue = false;
    let mut end = 0;
    for line in text.split_inclusive('\n') {
        let range = end..end + line.trim_end().len();
        end += line.len();
        let content = line.trim_start_matches([' ', '\t', '>']).trim_end();
        if can_continue
            && let Some(title) = blocks.last_mut()
            && is_underline(content, &text[title.range.clone()])
        {
            *title = Block { kind: BlockKind::Heading, range: title.range.start..range.end };
            can_continue = false;
            continue;
        }
        let indent = line.len() - line.trim_start().len();
        if let Some(parent_indent) = literal_parent_indent
            && (content.is_empty() || indent > parent_indent)
        {
            match blocks.last_mut() {
                _ if content.is_empty() => {}
                Some(last) if last.kind == BlockKind::Code => last.range.end = range.end,
                _ => blocks.push(Block { kind: BlockKind::Code, range }),
            }
            can_continue = false;
            continue;
        }
        let fence = ["```", "~~~"].into_iter().find(|fence| content.starts_with(fence));
        let (kind, continues) = match open_fence {
            Some(_) => (BlockKind::Code, true),
            None if fence.is_some() => (BlockKind::Code, false),
            None if !content.contains(char::is_alphanumeric) => {
                can_continue = false;
                continue;
            }
            None if content.trim_start_matches('#').starts_with(' ') => (BlockKind::Heading, false),
            None if content.starts_with('|') => (BlockKind::TableRow, false),
            None => (BlockKind::Text, can_continue && !item_start.is_match(content)),
        };
        open_fence = if open_fence == fence { None } else { open_fence.or(fence) };
        can_continue = kind == BlockKind::Text;
        literal_parent_indent = (can_continue && starts_literal_block(content)).then_some(indent);
        match blocks.last_mut() {
            Some(last) if continues => last.range.end = range.end,
            _ => blocks.push(Block { kind, range }),
        }
    }
    blocks
}

/// Whether `line` repeats one punctuation character for at least the length of `title`.
fn is_underline(line: &str, title: &str) -> bool {
    let mut markers = ['=', '-', '~', '^', '*', '+', '"', '\'', '#', '.', '_'].into_iter();
    markers.any(|marker| line.trim_start_matches(marker).is_empty())
        && line.len() >= title.trim().chars().count().max(3)
}

/// Whether the indented lines after `line` are code or a diagram in reStructuredText.
fn starts_literal_block(line: &str) -> bool {
    match line.strip_prefix(".. ") {
        Some(directive) => {
            regex!(r"^[\w-]*(?:code|diag|graphviz|literal|math|mermaid|raw|uml)[\w-]*::")
                .is_match(directive)
        }
        None => line.ends_with("::"),
    }
}

/// Removes link destinations, URLs and HTML tags, which a reader does not see as words.
pub(crate) fn strip_markup(text: &str) -> Cow<'_, str> {
    regex!(r"\]\([^()\s]*\)|[a-z]+://[^\s)>]+|</?[a-zA-Z][^<>]*>").replace_all(text, " ")
}

/// Returns the words of `text` in lowercase, each followed by one space.
pub(crate) fn normalize_words(text: &str) -> String {
    let text = strip_markup(text).replace('’', "'").to_lowercase();
    text.unicode_words().flat_map(|word| [word.trim_matches('_'), " "]).collect()
}

/// A block of content, in a form that ignores markup and line wrapping.
#[derive(Debug, Clone)]
pub struct Paragraph {
    /// The result of [`normalize_words`].
    pub(crate) words: String,
    pub range: Range<usize>,
}

impl Paragraph {
    pub fn list_paragraphs(text: &str) -> Vec<Self> {
        let blocks = list_blocks(text).into_iter().filter(|block| block.kind != BlockKind::Heading);
        blocks
            .map(|Block { range, .. }| Self { words: normalize_words(&text[range.clone()]), range })
            .collect()
    }

    fn list_word_pairs(&self) -> Vec<[&str; 2]> {
        let words: Vec<&str> = self.words.split_terminator(' ').collect();
        words.array_windows().copied().collect()
    }
}

/// Compares the paragraphs of all changed files before and after a change.
pub(crate) struct ParagraphDiff<'a> {
    current: HashSet<&'a str>,
    /// Each two adjacent words of the paragraphs that the change added or edited.
    added_word_pairs: HashSet<[&'a str; 2]>,
}

impl<'a> ParagraphDiff<'a> {
    pub(crate) fn new(
        baseline: impl Iterator<Item = &'a Paragraph>,
        current: impl Iterator<Item = &'a Paragraph> + Clone,
    ) -> Self {
        let baseline: HashSet<&str> = baseline.map(|paragraph| &*paragraph.words).collect();
        let added = current.clone().filter(|paragraph| !baseline.contains(&*paragraph.words));
        Self {
            added_word_pairs: added.flat_map(Paragraph::list_word_pairs).collect(),
            current: current.map(|paragraph| &*paragraph.words).collect(),
        }
    }

    /// Whether the baseline `paragraph` is gone. One that keeps a third of its word pairs in new
    /// text was edited, split or merged.
    pub(crate) fn is_removed(&self, paragraph: &Paragraph) -> bool {
        if self.current.contains(&*paragraph.words) {
            return false;
        }
        let pairs = paragraph.list_word_pairs();
        let kept_count = pairs.iter().filter(|pair| self.added_word_pairs.contains(*pair)).count();
        pairs.len() + 1 >= MIN_WORDS && 3 * kept_count < pairs.len()
    }
}
