//! Splits prose into the terms that are compared: stemmed words, numbers and code spans.

use std::collections::BTreeSet;

use regex::regex;

use super::paragraph::strip_markup;

const STOP_WORDS: &str = "a about after all also always an and any are as at be been before but by can could \
    do does e each eg for from g had has have he her his i ie if in into is it its just may more must now of on \
    only or our per s she should so such than that the their them then there these they this those to up us \
    was we were when where which while who will with would you your";

/// These reverse a statement, so like names they must be in both of two equal subjects.
const NEGATIONS: [&str; 3] = ["never", "no", "not"];

/// The stems of words, and the text of code spans.
pub(super) type Words = BTreeSet<String>;

pub(super) fn is_stop_word(word: &str) -> bool {
    STOP_WORDS.split(' ').any(|stop_word| stop_word == word)
}

/// A word, a number or a code span.
pub(super) struct Term {
    pub stem: String,
    pub is_name: bool,
}

pub(super) fn collect_term_stems<'a>(terms: impl Iterator<Item = &'a Term>) -> Words {
    terms.map(|term| term.stem.clone()).collect()
}

pub(super) fn collect_stems(text: &str) -> Words {
    list_terms(text, true).into_iter().map(|term| term.stem).collect()
}

/// Lists the terms of `text` other than stop words. If `starts_sentence` is set, a capital letter
/// does not make the first word a name.
pub(super) fn list_terms(text: &str, starts_sentence: bool) -> Vec<Term> {
    let text = strip_markup(text);
    let tokens = regex!(r"`+[^`]+`+|[\p{L}0-9](?:_?[\p{L}\p{M}0-9]|\.[0-9])*");
    let create_term = |(index, token): (usize, regex::Match)| {
        let token = token.as_str();
        if token.starts_with('`') {
            return Some(Term { stem: token.trim_matches('`').to_owned(), is_name: true });
        }
        let lowercase = token.to_lowercase();
        let is_capitalized =
            token.starts_with(char::is_uppercase) && !(starts_sentence && index == 0);
        (!is_stop_word(&lowercase)).then(|| Term {
            stem: strip_inflection(&lowercase).to_owned(),
            is_name: is_capitalized
                || NEGATIONS.contains(&lowercase.as_str())
                || token.contains(|c: char| c.is_ascii_digit() || c == '_'),
        })
    };
    tokens.find_iter(&text).enumerate().filter_map(create_term).collect()
}

/// Removes a regular English ending, so that "opens", "opened" and "opening" are equal.
fn strip_inflection(word: &str) -> &str {
    let mut stems = ["ings", "ing", "ed", "es", "e", "s"]
        .into_iter()
        .filter_map(|ending| word.strip_suffix(ending));
    stems.find(|stem| stem.len() >= 3).unwrap_or(word)
}
