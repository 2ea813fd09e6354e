//! Separates the title of a kanban card from its tags, dates and numbering.

use regex::regex;
use unicode_normalization::UnicodeNormalization;

/// The text of a card, normalized for comparison.
#[derive(Debug)]
pub(crate) struct CardTitle {
    /// The displayed words, in lowercase.
    words: String,
    /// The tags, dates, fields and leading number.
    metadata: Vec<String>,
}

impl CardTitle {
    pub(crate) fn parse(text: &str) -> Self {
        let metadata_pattern = regex!(
            r"(?x)
            ^\#?[0-9]+(?:\.[0-9]+)*[.):]\s                     # numbering
            | (?:^|\s)\#[\w/-]+                                # a tag
            | @@?(?:\{[^{}]*\}|\[\[[^\[\]]*\]\])               # a date or time of the Kanban plugin
            | [📅⏳🛫➕✅❌]\x{FE0F}?\s*[0-9-]{10} | [⏫🔼🔽🔺⏬]  # a date or priority of the Tasks plugin
            | [\[(][\w\ -]+::[^\])]*[\])]                      # a Dataview field
            | (?:^|\s)@[\w-]+(?:\([^()]*\))?                   # an assignee or a TaskPaper tag
            | \s\(?[0-9]{4}-[0-9]{2}-[0-9]{2}\)?               # a date
            "
        );
        let link_pattern = regex!(r"\[\[(?:[^\[\]|]*\|)?([^\[\]]*)\]\]|\[([^\[\]]*)\]\([^()]*\)");
        let text: String = text.trim().to_lowercase().nfc().collect();
        let metadata = metadata_pattern
            .find_iter(&text)
            .map(|found| found.as_str().trim().to_owned())
            .collect();
        let title = metadata_pattern.replace_all(&text, " ");
        let title = link_pattern.replace_all(&title, "$1$2").replace(['*', '`', '~'], "");
        Self { words: title.split_whitespace().collect::<Vec<_>>().join(" "), metadata }
    }

    pub(crate) fn has_same_words(&self, other: &Self) -> bool {
        !self.words.is_empty() && self.words == other.words
    }

    /// Whether `query` is this title with none, some or all of its metadata.
    pub(crate) fn matches(&self, query: &Self) -> bool {
        self.has_same_words(query) && query.metadata.iter().all(|item| self.metadata.contains(item))
    }
}
