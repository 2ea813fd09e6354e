//! Describes what a stated value is about, and decides whether two values are about the same thing.

use std::sync::Arc;

use regex::regex;

use super::page::Page;
use super::searchable_text::SearchableText;
use super::term::{Term, Words, collect_term_stems};

/// The number of terms on each side of a value that describe its subject.
const WINDOW_TERMS: usize = 6;
/// The share of a subject's words that a statement about the same subject may lack.
const FEW_WORDS_PERCENT: usize = 25;
/// Two pages with this many equal headings follow one template.
const MIN_TEMPLATE_HEADINGS: usize = 2;
/// The number of words, other than generic ones, that two similar subjects share.
const MIN_COMMON_WORDS: usize = 2;
/// A sentence with this many words identifies its subject in a page on any topic.
const MIN_CROSS_TOPIC_WORDS: usize = 3;

/// Stems that occur beside the value of almost any setting, and so identify none.
const GENERIC_STEMS: &[&str] = &["default", "max", "maximum", "min", "minimum", "option", "valu"];

/// The part of a document that a statement is in.
#[derive(Debug, Clone, Default)]
pub(super) struct Context {
    /// The words of the file name, the title and the enclosing headings.
    pub words: Words,
    /// The words of the nearest heading, or else of the file name.
    pub heading: Words,
    pub page: Arc<Page>,
}

/// The grammatical form of a statement.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Sentence,
    /// `Label: value`, or text without closing punctuation.
    Fragment,
    /// Asserts no value of a named thing: a condition, an example, a possible value ("0 disables
    /// it"), or a sentence that starts with a pronoun.
    Indefinite,
    Cell,
}

#[derive(Debug, Clone)]
pub(super) struct Subject {
    pub words: Words,
    /// Those of `words` that identify one thing: proper names, identifiers and row keys.
    names: Words,
    /// The nearest word before and after the value, or the words of its row key and column header.
    labels: Words,
    /// The qualified name of a setting whose default the value is.
    setting: Option<String>,
    form: Form,
    context: Arc<Context>,
}

impl Subject {
    /// `before` and `after` are the parts of the sentence on each side of the value.
    pub(super) fn from_sentence(
        before: &[Term],
        after: &[Term],
        form: Form,
        context: Arc<Context>,
    ) -> Self {
        let window =
            || before.iter().rev().take(WINDOW_TERMS).chain(after.iter().take(WINDOW_TERMS));
        let mut words = collect_term_stems(window());
        let mut names = collect_term_stems(window().filter(|term| term.is_name));
        // In `Date: 3 May`, the heading is the subject.
        if words.len() == 1 {
            words.extend(context.heading.iter().cloned());
            names.clone_from(&words);
        }
        let labels = collect_term_stems(before.last().into_iter().chain(after.first()));
        let setting = match before {
            [.., name, label] | [name, .., label]
                if label.stem == "default" && is_qualified_name(&name.stem) =>
            {
                Some(name.stem.clone())
            }
            _ => None,
        };
        Self { words, names, labels, setting, form, context }
    }

    /// `key_cells` identify the row, and `before` is the part of the cell that precedes the value.
    pub(super) fn from_cell(
        key_cells: &[Words],
        column: &Words,
        before: &[Term],
        context: Arc<Context>,
    ) -> Self {
        let labels: Words = key_cells.iter().flatten().chain(column).cloned().collect();
        let key_name = key_cells.first().filter(|cell| cell.len() == 1).and_then(Words::first);
        let words = &labels | &collect_term_stems(before.iter());
        let names = &labels | &collect_term_stems(before.iter().filter(|term| term.is_name));
        let is_default = before.is_empty() && column.contains("default");
        let setting = if is_default {
            key_name.filter(|name| is_qualified_name(name)).cloned()
        } else {
            None
        };
        Self { words, names, labels, setting, form: Form::Cell, context }
    }

    /// Whether one may be a rewording of the other: they have the same names and mostly the same
    /// words. If `requires_label` is set, they must also have a common label.
    pub(super) fn is_similar_to(&self, other: &Self, requires_label: bool) -> bool {
        if let (Some(setting), Some(other_setting)) = (&self.setting, &other.setting) {
            return setting == other_setting;
        }
        if count_common_words(&self.words, &other.words) < MIN_COMMON_WORDS
            || (requires_label && count_common_words(&self.labels, &other.labels) == 0)
            || !self.has_same_names_as(other)
        {
            return false;
        }
        let [lower, higher] = self.compute_missing_percentages(other);
        lower <= FEW_WORDS_PERCENT && higher <= 2 * FEW_WORDS_PERCENT
    }

    /// Whether this and `other`, which is similar, assert the same attribute of the same thing.
    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        if self.setting.is_some() && self.setting == other.setting {
            return true;
        }
        let [lower, higher] = self.compute_missing_percentages(other);
        // If each has a word that the other lacks, they contrast: "read timeout", "write timeout".
        lower == 0
            && higher <= FEW_WORDS_PERCENT
            && ![self.form, other.form].contains(&Form::Indefinite)
            && self.has_same_owner_as(other)
    }

    /// Returns `false` only if no subject in the file `text` passes both [`Self::is_similar_to`]
    /// and [`Self::is_same_as`].
    pub(super) fn may_occur_in(&self, text: &SearchableText) -> bool {
        if self.setting.as_ref().is_some_and(|setting| text.may_contain(setting)) {
            return true;
        }
        if !self.names.iter().all(|name| text.may_contain(name)) {
            return false;
        }
        let found_words: Words =
            self.words.iter().filter(|word| text.may_contain(word)).cloned().collect();
        let missing_count = self.words.len() - found_words.len();
        count_common_words(&self.words, &found_words) >= MIN_COMMON_WORDS
            && 100 * missing_count / self.words.len() <= FEW_WORDS_PERCENT
    }

    /// Whether there is evidence that both describe one thing. The more their pages differ, the
    /// more of that evidence must be in a sentence.
    fn has_same_owner_as(&self, other: &Self) -> bool {
        let page = &self.context.page;
        let other_page = &other.context.page;
        let has_self_contained_sentence = |min_word_count| {
            self.is_self_contained(other, min_word_count)
                || other.is_self_contained(self, min_word_count)
        };
        if page.is_version_of(other_page) {
            let is_same_field = self.words == other.words
                && (self.has_same_heading_as(other) || [self.form, other.form] == [Form::Cell; 2]);
            is_same_field || has_self_contained_sentence(MIN_COMMON_WORDS)
        } else if self.mentions(&other_page.topic) || other.mentions(&page.topic) {
            [self.form, other.form].contains(&Form::Sentence)
                && page.count_common_headings(other_page) < MIN_TEMPLATE_HEADINGS
        } else {
            has_self_contained_sentence(MIN_CROSS_TOPIC_WORDS)
                && page.count_common_headings(other_page) == 0
        }
    }

    /// Whether this is a sentence that has the words of `other` and no generic one. A default or a
    /// limit belongs to whatever its section describes.
    fn is_self_contained(&self, other: &Self, min_word_count: usize) -> bool {
        self.form == Form::Sentence
            && self.words.len() >= min_word_count
            && count_common_words(&self.words, &other.words) == self.words.len()
            && self.mentions(&other.words)
    }

    /// Whether this names an attribute, such as `Size: 4 MB`, and leaves its owner to the headings.
    pub(super) fn is_field(&self) -> bool {
        matches!(self.form, Form::Fragment | Form::Cell) && self.setting.is_none()
    }

    /// Returns the share of each subject's words that the other lacks, in ascending order.
    fn compute_missing_percentages(&self, other: &Self) -> [usize; 2] {
        let mut percentages = [(self, other), (other, self)]
            .map(|(first, second)| 100 * second.count_missing(&first.words) / first.words.len());
        percentages.sort_unstable();
        percentages
    }

    /// Whether each mentions the other's names, and not only through its headings.
    fn has_same_names_as(&self, other: &Self) -> bool {
        other.count_missing(&self.names) + self.count_missing(&other.names) == 0
            && (self.names.is_empty()
                || other.names.is_empty()
                || !self.names.is_disjoint(&other.names))
    }

    pub(super) fn has_same_labels_as(&self, other: &Self) -> bool {
        self.labels == other.labels
    }

    pub(super) fn has_same_heading_as(&self, other: &Self) -> bool {
        self.context.heading == other.context.heading
    }

    fn mentions(&self, words: &Words) -> bool {
        self.count_missing(words) == 0
    }

    fn count_missing(&self, words: &Words) -> usize {
        let is_mentioned = |word| self.words.contains(word) || self.context.words.contains(word);
        words.iter().filter(|&word| !is_mentioned(word)).count()
    }
}

fn count_common_words(first: &Words, second: &Words) -> usize {
    first.intersection(second).filter(|word| !GENERIC_STEMS.contains(&word.as_str())).count()
}

/// Whether `name` has a namespace, as `cache.size`, `CACHE_SIZE` and `app_cache_size` do, and is
/// neither a number nor the name of a configuration file.
fn is_qualified_name(name: &str) -> bool {
    regex!(r"^(?:[\w-]+(?:\.[\w-]+)+|[A-Z0-9]+(?:_[A-Z0-9]+)+|\w+_\w+_\w+)$").is_match(name)
        && !regex!(r"^[0-9]|\.(?:cfg|conf|ini|jsonc?|toml|xml|ya?ml)$").is_match(name)
}
