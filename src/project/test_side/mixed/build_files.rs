//! Finds the test sections of INI files, Makefiles, Maven and MSBuild files, and Gradle scripts.

use std::collections::HashSet;
use std::ops::Range;

use super::sections::{Section, SectionKind, TextCursor, combine_sections};
use crate::project::code::{Code, Language, TokenKind};
use crate::project::makefile::{Entry, EntryKind, parse_makefile};
use crate::project::names::{has_any_word, has_check_word, has_test_word};
use crate::project::shell_words::runs_tests;

/// Blocks and elements that are nested deeper are not split.
const MAX_DEPTH: usize = 12;
const MAVEN_TEST_WORDS: &[&str] = &["surefire", "failsafe", "groups", "its", "activation"];

/// Combines two `texts`, each of which `split` divides into sections.
fn combine_texts<'a>(
    texts: [&'a str; 2],
    split: impl Fn(&'a str, &mut TextCursor<'a>) -> Option<Vec<Section<'a>>>,
) -> Option<String> {
    let [mut source_cursor, mut test_cursor] = texts.map(TextCursor::new);
    let source = split(texts[0], &mut source_cursor)?;
    let tests = split(texts[1], &mut test_cursor)?;
    let mut combined = String::new();
    combine_sections(&mut combined, &source, &tests);
    combined.push_str(source_cursor.take_rest());
    // A section that became the first still starts with the line ending of its predecessor.
    let has_leading_space = texts[0].starts_with(char::is_whitespace);
    Some(if has_leading_space { combined } else { combined.trim_start().to_owned() })
}

fn to_section_kind<'a>(is_test: bool) -> SectionKind<'a> {
    if is_test { SectionKind::Test } else { SectionKind::Source }
}

pub(super) fn combine_ini(texts: [&str; 2]) -> Option<String> {
    combine_texts(texts, |text, cursor| {
        let headers = text.lines().filter(|line| line.starts_with('['));
        let headers =
            Vec::from_iter(headers.filter_map(|line| Some((line, text.substr_range(line)?.start))));
        let to_section = |(index, &(header, _)): (usize, &(&str, usize))| {
            let next_start = headers.get(index + 1).map_or(text.len(), |&(_, start)| start);
            let is_test = has_test_word(header)
                || has_any_word(header, &["tox", "testenv", "coverage", "nosetests"]);
            let text = cursor.take_until(text[..next_start].trim_end().len());
            Section { key: header.trim().to_owned(), text, kind: to_section_kind(is_test) }
        };
        Some(headers.iter().enumerate().map(to_section).collect())
    })
}

pub(super) fn combine_makefiles(texts: [&str; 2]) -> Option<String> {
    let entries = Vec::from_iter(texts.into_iter().flat_map(parse_makefile));
    let test_names = list_test_entries(&entries);
    combine_texts(texts, |text, cursor| {
        let to_section = |entry: Entry| Section {
            key: entry.name.to_owned(),
            text: cursor.take_until(entry.range.end),
            kind: to_section_kind(test_names.contains(entry.name)),
        };
        Some(parse_makefile(text).into_iter().map(to_section).collect())
    })
}

/// Lists the names of the rules that run checks, and of the variables that only such rules use.
fn list_test_entries<'a>(entries: &[Entry<'a>]) -> HashSet<&'a str> {
    let is_test = |entry: &&Entry| match entry.kind {
        EntryKind::Rule => {
            has_check_word(entry.name) || entry.name == ".IGNORE" || runs_tests(&entry.get_recipe())
        }
        EntryKind::Variable => has_test_word(entry.name),
        EntryKind::Directive => false,
    };
    let mut names: HashSet<&str> = entries.iter().filter(is_test).map(|entry| entry.name).collect();
    let list_variables = |is_in_test: bool| -> HashSet<&'a str> {
        let users = entries.iter().filter(|entry| names.contains(entry.name) == is_in_test);
        let references = users.flat_map(|entry| entry.body.split('$').skip(1));
        references
            .filter_map(|reference| reference.get(1..)?.split([')', '}', ':']).next())
            .collect()
    };
    let test_variables = &list_variables(true) - &list_variables(false);
    names.extend(test_variables);
    names
}

pub(super) fn combine_xml(texts: [&str; 2]) -> Option<String> {
    combine_texts(texts, |text, cursor| {
        let document = roxmltree::Document::parse(text).ok()?;
        Some(vec![split_element(document.root_element(), cursor, 0)])
    })
}

fn split_element<'a>(
    element: roxmltree::Node,
    cursor: &mut TextCursor<'a>,
    depth: usize,
) -> Section<'a> {
    let name = element.tag_name().name();
    let get_field = |field: &str| {
        let child = element.children().find(|child| child.tag_name().name() == field);
        child.and_then(|child| child.text()).unwrap_or_default().trim()
    };
    let identity = if depth == 0 {
        String::new()
    } else {
        [get_field("artifactId"), get_field("id")].concat()
    };
    let key = format!("{name} {identity}");
    let is_test_name = |name: &str| has_test_word(name) || has_any_word(name, MAVEN_TEST_WORDS);
    let kind = match name {
        "dependency" if get_field("scope") == "test" => SectionKind::TestDependency,
        "groupId" | "artifactId" | "id" => SectionKind::Identity,
        "plugin" | "execution" if is_test_name(&identity) => SectionKind::Test,
        _ if is_test_name(name) || name == "argLine" => SectionKind::Test,
        _ if depth < MAX_DEPTH
            && let Some(first_node) = element.first_child() =>
        {
            let text = cursor.take_until(first_node.range().start);
            let elements = element.children().filter(roxmltree::Node::is_element);
            let children = elements.map(|child| split_element(child, cursor, depth + 1)).collect();
            let suffix = cursor.take_until(element.range().end);
            return Section {
                key,
                text,
                kind: SectionKind::Container { children, suffix, is_portable: true },
            };
        }
        _ => SectionKind::Source,
    };
    Section { key, text: cursor.take_until(element.range().end), kind }
}

pub(super) fn combine_gradle_scripts(texts: [&str; 2]) -> Option<String> {
    combine_texts(texts, |text, cursor| {
        let code = Code::parse(Language::OtherWithSlashComments, text)?;
        Some(split_statements(&code, 0..code.tokens.len(), cursor, 0))
    })
}

fn split_statements<'a>(
    code: &Code,
    mut range: Range<usize>,
    cursor: &mut TextCursor<'a>,
    depth: usize,
) -> Vec<Section<'a>> {
    let mut sections = Vec::new();
    while !range.is_empty() {
        let statement = range.start..code.find_statement_end(range.clone());
        range.start = statement.end;
        let block = code.find_top_level(statement.clone(), &["{"]);
        let header = statement.start..block.unwrap_or(statement.end);
        let mut key = code.get_source(header.clone()).to_owned();
        // A longer string, such as `"org.example:test-kit"`, names an artifact and not a task.
        let mentions_tests = |index: usize| {
            let text = code.get_text(index);
            has_test_word(text)
                && !(code.has_kind(index, TokenKind::String) && text.contains([':', '.', '-']))
        };
        let first_word = code.get_text(statement.start);
        let kind = if has_test_word(first_word)
            && has_any_word(first_word, &["implementation", "only", "compile", "api"])
        {
            // Without its version, the key is the same after an upgrade.
            key = Vec::from_iter(key.split(':').take(2)).join(":");
            SectionKind::TestDependency
        } else if header.clone().any(mentions_tests) || first_word == "testing" {
            SectionKind::Test
        } else if let Some(block) = block
            && depth < MAX_DEPTH
            && code.skip_group(block) == statement.end
        {
            let text = cursor.take_until(code.get_previous_end(block + 1));
            let children = split_statements(code, code.get_group_content(block), cursor, depth + 1);
            let suffix = cursor.take_until(code.get_previous_end(statement.end));
            sections.push(Section {
                key,
                text,
                kind: SectionKind::Container { children, suffix, is_portable: true },
            });
            continue;
        } else {
            SectionKind::Source
        };
        sections.push(Section {
            key,
            text: cursor.take_until(code.get_previous_end(statement.end)),
            kind,
        });
    }
    sections
}
