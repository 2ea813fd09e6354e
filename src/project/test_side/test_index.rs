//! The definitions of the tests in the changed files, before and after.

use std::collections::HashMap;

use super::changes::decode_content;
use super::file_sides::FileSides;
use crate::project::code::{Code, Language, Node, NodeKind};
use crate::project::names::{has_any_word, has_test_word};
use crate::workspace::RelPath;

/// The words that introduce a test in a language without an outline, besides `test`.
const DEFINITION_WORDS: &[&str] =
    &["def", "fun", "func", "function", "void", "it", "specify", "scenario", "run", "subtest"];

/// One test before and after the work, with its decorators.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct TestTexts {
    pub name: String,
    /// The current path of its file, or the baseline path if the test was deleted.
    pub path: RelPath,
    /// `None` if the test was added.
    pub before: Option<String>,
    /// `None` if the test was deleted.
    pub after: Option<String>,
}

struct Definition {
    /// An index into [`TestIndex::files`].
    file_index: usize,
    /// The names of the enclosing suites.
    suites: String,
    /// A hash of its tokens, after the renames.
    hash: u64,
    text: String,
}

struct IndexedFile {
    /// The path and the text in the baseline and in the current revision.
    revisions: [(RelPath, String); 2],
}

pub(super) struct TestIndex {
    files: Vec<IndexedFile>,
    /// The definitions in the baseline and in the current revision, by name.
    definitions: HashMap<String, [Vec<Definition>; 2]>,
}

impl TestIndex {
    pub(super) fn new(files: &[FileSides]) -> Self {
        let mut index = Self { files: Vec::new(), definitions: HashMap::new() };
        for file in files.iter().filter(|file| file.has_test_changes()) {
            if let Some(language) = Language::from_path(file.change.path) {
                index.add_file(file, language);
            }
        }
        index
    }

    fn add_file(&mut self, file: &FileSides, language: Language) {
        let change = file.change;
        let file_index = self.files.len();
        let list_tests = |content| list_tests(language, decode_content(content), file_index);
        let mut old_tests = list_tests(change.before);
        if file.renamed_before.as_deref() != change.before {
            for (old, renamed) in
                old_tests.iter_mut().zip(list_tests(file.renamed_before.as_deref()))
            {
                old.1.hash = renamed.1.hash;
            }
        }
        for (revision, tests) in [old_tests, list_tests(change.after)].into_iter().enumerate() {
            for (name, definition) in tests {
                self.definitions.entry(name).or_default()[revision].push(definition);
            }
        }
        let revisions = [(change.old_path, change.before), (change.path, change.after)].map(
            |(path, content)| {
                (path.clone(), String::from_utf8_lossy(content.unwrap_or_default()).into())
            },
        );
        self.files.push(IndexedFile { revisions });
    }

    pub(super) fn is_touched(&self, name: &str) -> bool {
        match self.definitions.get(name) {
            Some([before, after]) => list_unmatched(after, before).next().is_some(),
            None => self
                .search_texts(name)
                .any(|texts| texts.after.is_some() && texts.before != texts.after),
        }
    }

    pub(super) fn find_texts(&self, name: &str) -> Option<TestTexts> {
        let Some([before, after]) = self.definitions.get(name) else {
            return self.search_texts(name).min_by_key(|texts| texts.before == texts.after);
        };
        let edited = list_unmatched(before, after).next();
        let added = || list_unmatched(after, before);
        let (old, new) = match (edited, added().next()) {
            (Some(old), first_added) => {
                let is_beside = |new: &&Definition| {
                    new.file_index == old.file_index && new.suites == old.suites
                };
                (Some(old), added().find(is_beside).or(first_added))
            }
            (None, Some(new)) => (None, Some(new)),
            (None, None) => (before.first(), after.first()),
        };
        let revision = usize::from(new.is_some());
        Some(TestTexts {
            name: name.to_owned(),
            path: self.files[new.or(old)?.file_index].revisions[revision].0.clone(),
            before: old.map(|definition| definition.text.clone()),
            after: new.map(|definition| definition.text.clone()),
        })
    }

    /// Finds `name` by layout, for a subtest or a language without an outline.
    fn search_texts(&self, name: &str) -> impl Iterator<Item = TestTexts> {
        self.files.iter().filter_map(move |IndexedFile { revisions }| {
            let [before, after] = revisions.each_ref().map(|(_, text)| find_block(text, name));
            let path = revisions[usize::from(after.is_some())].0.clone();
            (before.is_some() || after.is_some()).then(|| TestTexts {
                name: name.to_owned(),
                path,
                before,
                after,
            })
        })
    }
}

/// Lists the `definitions` for which `others` has no identical one. Each of `others` matches once.
fn list_unmatched<'a>(
    definitions: &'a [Definition],
    others: &[Definition],
) -> impl Iterator<Item = &'a Definition> + use<'a> {
    let mut counts: HashMap<u64, usize> = HashMap::new();
    others.iter().for_each(|other| *counts.entry(other.hash).or_default() += 1);
    definitions.iter().filter(move |definition| match counts.get_mut(&definition.hash) {
        Some(count @ 1..) => {
            *count -= 1;
            false
        }
        _ => true,
    })
}

fn list_tests(
    language: Language,
    text: Option<&str>,
    file_index: usize,
) -> Vec<(String, Definition)> {
    let Some(code) = text.and_then(|text| Code::parse(language, text)) else { return Vec::new() };
    let outline = code.build_outline().unwrap_or_default();
    let mut tests = Vec::new();
    let mut pending: Vec<(String, &Node)> =
        outline.iter().rev().map(|node| (String::new(), node)).collect();
    while let Some((suites, node)) = pending.pop() {
        pending.extend(
            node.children.iter().rev().map(|child| (format!("{suites}/{}", node.name), child)),
        );
        if node.kind == NodeKind::Test {
            let first = &code.tokens[node.tokens.start];
            let line_start = first.offset - first.indentation.unwrap_or_default();
            let text =
                remove_indentation(&code.text[line_start..code.get_previous_end(node.tokens.end)]);
            let hash = code.hash_tokens(node.tokens.clone());
            let name = node.name.replace("\\'", "'").replace("\\\"", "\"");
            tests.push((name, Definition { file_index, suites, hash, text }));
        }
    }
    tests
}

/// Finds the line that defines `name`, with the annotations above it and the block below it.
fn find_block(text: &str, name: &str) -> Option<String> {
    let is_word_character = |c: char| c.is_alphanumeric() || c == '_';
    let defines_name = |line: &&str| {
        line.split_once(name).is_some_and(|(prefix, suffix)| {
            !prefix.ends_with(is_word_character)
                && !suffix.starts_with(is_word_character)
                && (has_test_word(prefix) || has_any_word(prefix, DEFINITION_WORDS))
        })
    };
    let lines = Vec::from_iter(text.lines());
    let header = lines.iter().position(defines_name)?;
    let measure_indentation = |line: &str| line.len() - line.trim_start().len();
    let indentation = measure_indentation(lines[header]);
    let is_annotation =
        |line: &&&str| ["@", "#["].iter().any(|start| line.trim_start().starts_with(start));
    let start = header - lines[..header].iter().rev().take_while(is_annotation).count();
    let is_inside =
        |line: &&&str| matches!(line.trim(), "" | "{") || measure_indentation(line) > indentation;
    let mut end = header + 1 + lines[header + 1..].iter().take_while(is_inside).count();
    let is_terminator = |line: &&str| {
        measure_indentation(line) == indentation
            && (line.trim().starts_with(['}', ')']) || line.trim() == "end")
    };
    end += usize::from(lines.get(end).is_some_and(is_terminator));
    Some(remove_indentation(lines[start..end].join("\n").trim_end()))
}

/// Removes the indentation of the first line from every line, and normalizes the line endings.
fn remove_indentation(text: &str) -> String {
    let indentation = &text[..text.len() - text.trim_start().len()];
    Vec::from_iter(text.lines().map(|line| line.strip_prefix(indentation).unwrap_or(line)))
        .join("\n")
}
