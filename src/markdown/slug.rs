//! Converts heading text to the anchor that each application gives it.

use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::Dialect;

/// The characters that Obsidian treats as spaces when it compares a link with a heading.
const OBSIDIAN_IGNORED: &str = "!\"#$%&()*+,.:;<=>?@^`{|}~/[]\\";

/// Assigns the slugs of one page in order, and numbers the repeated ones.
pub(crate) struct SlugGenerator {
    dialect: Dialect,
    /// The last number that was appended to each slug in use.
    counts: HashMap<String, usize>,
}

impl SlugGenerator {
    pub(crate) fn new(dialect: Dialect) -> Self {
        Self { dialect, counts: HashMap::new() }
    }

    pub(crate) fn generate_slug(&mut self, text: &str) -> String {
        let base = create_slug(text, self.dialect);
        let is_mkdocs = matches!(self.dialect, Dialect::MkDocs { .. });
        let separator = if is_mkdocs { '_' } else { '-' };
        let mut count = self.counts.get(&base).copied().unwrap_or(0);
        let mut slug = base.clone();
        while self.counts.contains_key(&slug) || (is_mkdocs && slug.is_empty()) {
            count += 1;
            slug = format!("{base}{separator}{count}");
        }
        self.counts.insert(base, count);
        self.counts.entry(slug.clone()).or_insert(0);
        slug
    }
}

fn create_slug(text: &str, dialect: Dialect) -> String {
    let is_word_character = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
    let join_words = |text: String, is_separator: fn(char) -> bool| {
        let words: Vec<&str> = text.split(is_separator).filter(|word| !word.is_empty()).collect();
        words.join("-").to_lowercase()
    };
    match dialect {
        Dialect::MkDocs { has_unicode_slugs: false, .. } => {
            let is_kept = |c: &char| c.is_ascii() && (is_word_character(*c) || c.is_whitespace());
            let kept: String = text.nfkd().filter(is_kept).collect();
            regex::regex!(r"[-\s]+").replace_all(kept.trim(), "-").to_lowercase()
        }
        Dialect::VitePress => {
            let letters = text.nfkd().filter(|c| !('\u{300}'..='\u{36F}').contains(c)).collect();
            let slug = join_words(letters, |c| {
                c.is_whitespace() || c.is_ascii_punctuation() || "“”‘’".contains(c)
            });
            if slug.starts_with(|c: char| c.is_ascii_digit()) { format!("_{slug}") } else { slug }
        }
        _ => {
            let keeps_marks = !matches!(dialect, Dialect::MdBook { .. } | Dialect::MkDocs { .. });
            let convert = |c: char| match c {
                _ if c.is_whitespace() => Some('-'),
                _ => (is_word_character(c) || (keeps_marks && is_combining_mark(c))).then_some(c),
            };
            text.trim().to_lowercase().chars().filter_map(convert).collect()
        }
    }
}

/// Whether Obsidian resolves the link text `name` to a heading with the Markdown `source`.
pub(crate) fn is_same_heading(name: &str, source: &str) -> bool {
    fn normalize(text: &str) -> impl Iterator<Item = char> {
        let is_separator = |c: char| c.is_whitespace() || OBSIDIAN_IGNORED.contains(c);
        let words = text.split(is_separator).filter(|word| !word.is_empty());
        words.flat_map(|word| word.chars().flat_map(char::to_lowercase).chain([' ']))
    }
    normalize(name).eq(normalize(source))
}

/// Removes the characters that a wikilink cannot contain from the `source` of a heading.
pub(crate) fn format_heading_name(source: &str) -> String {
    let source = source.replace("%%", " ");
    let words = source.split(|c: char| c.is_whitespace() || ":#|^\\[]`".contains(c));
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}
