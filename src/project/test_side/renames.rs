//! Detects renamed identifiers and modules, and applies the renames to the baseline's tests.
//!
//! `old` is renamed to `new` if the source lost a definition of `old`, gained the first definition
//! of `new` of the same kind, and `new` now stands where `old` stood. Positions are compared by the
//! neighboring tokens, which takes linear time and survives reformatting.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use super::changes::Change;
use super::definitions::{DefinitionKind, list_definitions};
use super::doctests::list_doctests;
use super::roles::Role;
use crate::project::code::{Code, Language, TokenKind, list_leaves, tokenize};
use crate::project::names::split_extension;
use crate::workspace::RelPath;

/// The number of tokens on each side of a name that identify its position.
const CONTEXT_TOKENS: usize = 2;
/// The functions and keywords whose string argument refers to a module or a definition.
const REFERENCE_FUNCTIONS: &[&str] = &[
    "import",
    "from",
    "require",
    "require_relative",
    "include",
    "patch",
    "object",
    "setattr",
    "import_module",
    "mock",
    "requireActual",
    "spyOn",
    "spy",
    "stub",
    "method",
];

#[derive(Debug, Default)]
pub(super) struct Renames {
    new_names: HashMap<String, String>,
    /// The names whose definitions changed. They are left out of a position's context.
    candidates: HashSet<String>,
}

/// A name, and where it occurs.
struct Occurrence<'a> {
    name: &'a str,
    offset: usize,
    context_hash: u64,
}

impl Renames {
    pub(super) fn detect(changes: &[(Change, Role)]) -> Self {
        let definitions = DefinitionChanges::new(changes);
        let candidates = definitions.removed.keys().chain(definitions.added.keys());
        let mut renames =
            Self { new_names: HashMap::new(), candidates: candidates.cloned().collect() };
        if definitions.removed.is_empty() || definitions.added.is_empty() {
            return renames;
        }
        let mut votes: BTreeMap<(&str, &str), usize> = BTreeMap::new();
        for (change, _) in changes {
            if let Some(language) = Language::from_path(change.path)
                && let Some(texts) = change.get_texts()
            {
                for (old, new) in renames.list_replacements(language, texts) {
                    if definitions.is_same_kind(old, new) {
                        *votes.entry((old, new)).or_default() += 1;
                    }
                }
            }
        }
        let mut pairs = Vec::from_iter(votes);
        pairs.sort_by_key(|&(_, vote_count)| vote_count);
        // The pair with the most votes is inserted last.
        let new_names: HashMap<&str, &str> = pairs.into_iter().map(|(pair, _)| pair).collect();
        let mut old_name_counts: HashMap<&str, usize> = HashMap::new();
        new_names.values().for_each(|new| *old_name_counts.entry(new).or_default() += 1);
        // Two names that became one have lost a distinction.
        let distinct = new_names.into_iter().filter(|(_, new)| old_name_counts[new] == 1);
        renames.new_names = distinct.map(|(old, new)| (old.to_owned(), new.to_owned())).collect();
        renames
    }

    /// Returns `before` with the renames applied, or `None` if none applies. While `after` still
    /// uses an old name for something else, only the positions that now have the new name change.
    pub(super) fn apply_to_code(
        &self,
        language: Language,
        [before, after]: [&str; 2],
    ) -> Option<String> {
        if self.new_names.is_empty() {
            return None;
        }
        let current = self.list_occurrences(language, after);
        let current_names: HashSet<_> = current.iter().map(|found| found.name).collect();
        let positions: HashSet<_> =
            current.iter().map(|found| (found.name, found.context_hash)).collect();
        let mut occurrences = self.list_occurrences(language, before);
        occurrences.sort_by_key(|found| found.offset);
        let mut renamed = String::new();
        let mut copied_length = 0;
        for Occurrence { name, offset, context_hash } in occurrences {
            let Some(new_name) = self.new_names.get(name) else { continue };
            let is_replaced = positions.contains(&(new_name.as_str(), context_hash))
                && !positions.contains(&(name, context_hash));
            if offset >= copied_length && (is_replaced || !current_names.contains(name)) {
                renamed.extend([&before[copied_length..offset], new_name]);
                copied_length = offset + name.len();
            }
        }
        (copied_length > 0).then(|| renamed + &before[copied_length..])
    }

    pub(super) fn apply_to_words(&self, text: &str) -> String {
        let rename = |word: &'_ str| self.new_names.get(word).map(String::as_str);
        let is_separator = |c: char| !is_word_character(c);
        let mut renamed = String::new();
        for piece in text.split_inclusive(is_separator) {
            let word = piece.trim_end_matches(is_separator);
            match rename(word) {
                Some(new_name) => renamed.push_str(new_name),
                // A hyphen may also separate names, as in the parameters of a pytest ID.
                None => {
                    let parts = word.split('-').map(|part| rename(part).unwrap_or(part));
                    renamed.push_str(&Vec::from_iter(parts).join("-"));
                }
            }
            renamed.push_str(&piece[word.len()..]);
        }
        renamed
    }

    /// Lists each pair of candidates of which the second has taken the position of the first.
    fn list_replacements<'a>(
        &self,
        language: Language,
        texts: [&'a str; 2],
    ) -> Vec<(&'a str, &'a str)> {
        let [before, after] = texts.map(|text| {
            let mut seen = HashSet::new();
            let mut names_by_context: HashMap<u64, Vec<&str>> = HashMap::new();
            for Occurrence { name, context_hash, .. } in self.list_occurrences(language, text) {
                if seen.insert((name, context_hash)) {
                    names_by_context.entry(context_hash).or_default().push(name);
                }
            }
            names_by_context
        });
        let list_difference = |names: &[&'a str], other_names: &[&'a str]| {
            let other_names: HashSet<_> = other_names.iter().collect();
            Vec::from_iter(names.iter().copied().filter(|name| !other_names.contains(name)))
        };
        let mut replacements = Vec::new();
        for (context_hash, old_names) in &before {
            let Some(new_names) = after.get(context_hash) else { continue };
            let removed = list_difference(old_names, new_names);
            let added = list_difference(new_names, old_names);
            if removed.len() == added.len() || added.len() == 1 {
                replacements.extend(removed.into_iter().zip(added.into_iter().cycle()));
            }
        }
        replacements
    }

    fn list_occurrences<'a>(&self, language: Language, text: &'a str) -> Vec<Occurrence<'a>> {
        let words = list_words(language, text);
        let is_candidate = |name: &str| self.candidates.contains(name);
        let to_occurrence = |(index, &(offset, name)): (usize, &(usize, &'a str))| {
            let mut hasher = DefaultHasher::new();
            let window =
                index.saturating_sub(CONTEXT_TOKENS)..words.len().min(index + CONTEXT_TOKENS + 1);
            for &(_, word) in &words[window] {
                (!is_candidate(word)).then_some(word).hash(&mut hasher);
            }
            Occurrence { name, offset, context_hash: hasher.finish() }
        };
        let candidates = words.iter().enumerate().filter(|(_, (_, word))| is_candidate(word));
        candidates.map(to_occurrence).collect()
    }
}

fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '-' | '$')
}

/// Lists the offset and text of each token, including those of doctests. A string that refers to a
/// module or a definition is replaced by its words.
fn list_words(language: Language, text: &str) -> Vec<(usize, &str)> {
    let mut words = Vec::new();
    // The function or keyword before each unclosed bracket.
    let mut callees = Vec::new();
    let mut previous = "";
    for token in tokenize(language, text) {
        if token.is_opener() {
            callees.push(previous);
        } else if token.is_closer() {
            callees.pop();
        }
        let is_reference = |callee: &&str| REFERENCE_FUNCTIONS.contains(callee);
        if token.kind == TokenKind::String
            && (is_reference(&previous) || callees.last().is_some_and(is_reference))
        {
            let parts = token.text.split(|c| !is_word_character(c)).filter(|part| !part.is_empty());
            words.extend(parts.filter_map(|part| Some((text.substr_range(part)?.start, part))));
        } else {
            words.push((token.offset, token.text));
        }
        previous = token.text;
    }
    for doctest in list_doctests(language, text).unwrap_or_default() {
        if doctest.examples.is_empty() {
            continue;
        }
        for line in text[doctest.range].lines() {
            let content = line.trim_start_matches([' ', '\t', '/', '!', '"', '\'']);
            let start = text.substr_range(content).unwrap_or_default().start;
            let tokens = tokenize(language, content);
            words.extend(tokens.iter().map(|token| (start + token.offset, token.text)));
        }
    }
    words
}

/// The names of which the source side lost a definition, and those that it defines for the first
/// time.
#[derive(Default)]
struct DefinitionChanges {
    removed: HashMap<String, HashSet<DefinitionKind>>,
    added: HashMap<String, HashSet<DefinitionKind>>,
}

impl DefinitionChanges {
    fn new(changes: &[(Change, Role)]) -> Self {
        // The number of definitions before and after.
        let mut counts: HashMap<(&str, DefinitionKind), [usize; 2]> = HashMap::new();
        for (change, _) in changes.iter().filter(|(_, role)| !role.is_test_side()) {
            let Some(language) = Language::from_path(change.path) else { continue };
            let Some(texts) = change.get_texts() else { continue };
            let [Some(before), Some(after)] = texts.map(|text| Code::parse(language, text)) else {
                continue;
            };
            let revisions =
                [(before, change.before, change.old_path), (after, change.after, change.path)];
            for (revision, (code, content, path)) in revisions.into_iter().enumerate() {
                let components = content.into_iter().flat_map(|_| list_path_components(path));
                for definition in list_source_definitions(&code).into_iter().chain(components) {
                    counts.entry(definition).or_default()[revision] += 1;
                }
            }
        }
        let is_global = |kind: &DefinitionKind| {
            !matches!(kind, DefinitionKind::Parameter | DefinitionKind::PathComponent(_))
        };
        let existing =
            counts.iter().filter(|((_, kind), [before, _])| *before > 0 && is_global(kind));
        let existing_names: HashSet<&str> = existing.map(|((name, _), _)| *name).collect();
        let mut definitions = Self::default();
        for ((name, kind), [before, after]) in counts {
            let is_path = matches!(kind, DefinitionKind::PathComponent(_));
            if after < before {
                definitions.removed.entry(name.to_owned()).or_default().insert(kind);
            } else if before == 0 && (is_path || !existing_names.contains(name)) {
                definitions.added.entry(name.to_owned()).or_default().insert(kind);
            }
        }
        definitions
    }

    fn is_same_kind(&self, old: &str, new: &str) -> bool {
        let kinds = self.removed.get(old).zip(self.added.get(new));
        kinds.is_some_and(|(old_kinds, new_kinds)| !old_kinds.is_disjoint(new_kinds))
    }
}

/// Lists the definitions in `code` that are outside its inline tests.
fn list_source_definitions<'a>(code: &Code<'a>) -> Vec<(&'a str, DefinitionKind)> {
    let mut is_test_token = vec![false; code.tokens.len()];
    if code.language == Language::Rust {
        let test_items = code.select_test_items(&code.build_outline().unwrap_or_default());
        for leaf in list_leaves(&test_items) {
            is_test_token[leaf.tokens.clone()].fill(true);
        }
    }
    let definitions =
        list_definitions(code).into_iter().filter(|(index, _)| !is_test_token[*index]);
    definitions.map(|(index, kind)| (code.get_text(index), kind)).collect()
}

/// Lists the directory names and the stem of `path`, each of which may name a module.
fn list_path_components(path: &RelPath) -> impl Iterator<Item = (&str, DefinitionKind)> {
    let text = path.as_str();
    split_extension(text).0.split('/').filter_map(move |name| {
        let range = text.substr_range(name)?;
        let rest = [&text[..range.start], &text[range.end..]].concat();
        Some((name, DefinitionKind::PathComponent(rest)))
    })
}
