//! Finds the examples in Rust documentation comments and Python docstrings, and exchanges them
//! between two revisions of a file.

use std::collections::HashMap;
use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

use super::changes::find_line_ending;
use crate::project::code::{Code, Language, Node, NodeKind, TokenKind};

/// The documentation of one item.
pub(super) struct Doctest {
    /// Identifies the item among those of its file.
    pub key: String,
    /// The comment or docstring. If there is none, the empty range at which it would start.
    pub range: Range<usize>,
    pub examples: Vec<String>,
}

/// Lists every item that can have documentation. Returns `None` if `text` has no outline.
pub(super) fn list_doctests(language: Language, text: &str) -> Option<Vec<Doctest>> {
    if !matches!(language, Language::Rust | Language::Python) {
        return Some(Vec::new());
    }
    let code = Code::parse(language, text)?;
    let nodes = code.build_outline()?;
    let mut collector = Collector { code: &code, doctests: Vec::new(), key_counts: HashMap::new() };
    if language == Language::Rust {
        let is_item = |node: &&Node| node.kind != NodeKind::Preamble;
        let first_item =
            nodes.iter().find(is_item).map_or(code.tokens.len(), |node| node.tokens.start);
        collector.add_comment(String::new(), 0..first_item + 1, "//!", 0);
    } else {
        collector.add_docstring(String::new(), 0..code.tokens.len());
    }
    collector.add_items("", &nodes);
    Some(collector.doctests)
}

/// Returns `source` with the documentation of `tests` wherever the two have different examples.
pub(super) fn combine_doctests(language: Language, source: &str, tests: &str) -> Option<String> {
    let mut replacements = index_by_key(list_doctests(language, tests)?);
    let line_ending = find_line_ending(source).unwrap_or("\n");
    let mut combined = String::new();
    let mut copied_length = 0;
    for Doctest { key, range, examples } in list_doctests(language, source)? {
        let Some(replacement) = replacements.remove(&key) else { continue };
        if replacement.examples == examples || range.start < copied_length {
            continue;
        }
        let before = &source[..range.start];
        combined.push_str(&before[copied_length..]);
        match &tests[replacement.range] {
            // The docstring may be the only statement of its block.
            "" if language == Language::Python => combined.push_str("\"\""),
            documentation => combined.push_str(documentation),
        }
        if range.is_empty() {
            combined.extend([line_ending, &before[before.trim_end_matches([' ', '\t']).len()..]]);
        }
        copied_length = range.end;
    }
    Some(combined + &source[copied_length..])
}

/// Whether an item lost or changed one of its examples. An item that is gone has no examples to keep.
pub(super) fn has_changed_examples(language: Language, [before, after]: [&str; 2]) -> Option<bool> {
    let current = index_by_key(list_doctests(language, after)?);
    let is_changed = |old: &Doctest| {
        current.get(&old.key).is_some_and(|new| !new.examples.starts_with(&old.examples))
    };
    Some(list_doctests(language, before)?.iter().any(is_changed))
}

fn index_by_key(doctests: Vec<Doctest>) -> HashMap<String, Doctest> {
    doctests.into_iter().map(|doctest| (doctest.key.clone(), doctest)).collect()
}

struct Collector<'a> {
    code: &'a Code<'a>,
    doctests: Vec<Doctest>,
    key_counts: HashMap<String, usize>,
}

impl Collector<'_> {
    fn add_items(&mut self, parent_key: &str, nodes: &[Node]) {
        let code = self.code;
        for node in nodes.iter().filter(|node| !node.name.is_empty()) {
            let key = format!("{parent_key}/{} {}", code.get_text(node.keyword_index), node.name);
            if code.language == Language::Python {
                self.add_docstring(key.clone(), node.body.clone());
            } else if node.kind != NodeKind::Import && !code.is_test_only(node) {
                let start = code.tokens[node.tokens.start].offset;
                self.add_comment(
                    key.clone(),
                    node.tokens.start..node.keyword_index + 1,
                    "///",
                    start,
                );
            } else {
                continue;
            }
            self.add_items(&key, &node.children);
        }
    }

    fn add_doctest(&mut self, key: String, range: Range<usize>, examples: Vec<String>) {
        let count = self.key_counts.entry(key.clone()).or_default();
        *count += 1;
        self.doctests.push(Doctest { key: format!("{key}#{count}"), range, examples });
    }

    /// Adds the docstring of the Python block with the tokens `body`.
    fn add_docstring(&mut self, key: String, body: Range<usize>) {
        let code = self.code;
        let Some(first) = code.tokens[body.clone()].first().filter(|first| first.starts_line())
        else {
            return;
        };
        let string_index = body.start + usize::from(matches!(first.text, "r" | "R" | "u"));
        let mut range = first.offset..first.offset;
        if code.has_kind(string_index, TokenKind::String)
            && code.tokens.get(string_index + 1).is_none_or(|next| next.starts_line())
        {
            range.end = code.tokens[string_index].get_end();
        }
        self.add_doctest(key, range.clone(), list_python_examples(&code.text[range]));
    }

    /// Adds the first Rust comment with `marker` that precedes one of `tokens`. Without one, the
    /// documentation would start at `default_offset`.
    fn add_comment(
        &mut self,
        key: String,
        mut tokens: Range<usize>,
        marker: &str,
        default_offset: usize,
    ) {
        let code = self.code;
        let find_comment = |index: usize| {
            let end = code.tokens.get(index).map_or(code.text.len(), |token| token.offset);
            let lines = code.text[code.get_previous_end(index)..end].lines();
            let lines = lines.map(|line| line.trim_start_matches([' ', '\t', '\u{feff}']));
            let lines = Vec::from_iter(lines.filter(|line| line.starts_with(marker)));
            let start = code.text.substr_range(lines.first()?)?.start;
            let end = code.text.substr_range(lines.last()?)?.end;
            let markdown = Vec::from_iter(lines.iter().map(|line| &line[marker.len()..]));
            Some((start..end, list_rust_examples(&markdown.join("\n"))))
        };
        let (range, examples) =
            tokens.find_map(find_comment).unwrap_or((default_offset..default_offset, Vec::new()));
        self.add_doctest(key, range, examples);
    }
}

/// Lists each `>>>` line of `docstring` with the lines of its expected output.
fn list_python_examples(docstring: &str) -> Vec<String> {
    let mut examples: Vec<String> = Vec::new();
    let mut is_in_example = false;
    for line in docstring.trim_start_matches(['r', 'R', 'u']).trim_matches(['"', '\'']).lines() {
        let content = line.trim();
        if content.starts_with(">>>") {
            examples.push(content.to_owned());
            is_in_example = true;
        } else if content.is_empty() {
            is_in_example = false;
        } else if is_in_example && let Some(example) = examples.last_mut() {
            example.extend(["\n", line]);
        }
    }
    examples
}

/// Lists each code block of `markdown` with its info string, which may hold `ignore`.
fn list_rust_examples(markdown: &str) -> Vec<String> {
    let mut examples = Vec::new();
    let mut example: Option<String> = None;
    for event in Parser::new(markdown) {
        match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) => {
                example = Some(format!("{info}\n"));
            }
            Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)) => {
                example = Some("\n".to_owned())
            }
            Event::Text(text) if let Some(example) = &mut example => example.push_str(&text),
            Event::End(TagEnd::CodeBlock) => examples.extend(example.take()),
            _ => {}
        }
    }
    examples
}
