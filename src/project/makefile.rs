//! Splits a Makefile or a justfile into rules and variable definitions.

use std::ops::Range;

/// The names that `make` tries, in its order.
pub(crate) const MAKEFILE_NAMES: &[&str] = &["GNUmakefile", "makefile", "Makefile"];
pub(crate) const JUSTFILE_NAMES: &[&str] = &["justfile", "Justfile", ".justfile"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum EntryKind {
    Rule,
    Variable,
    /// A conditional, an `include` or any other line.
    Directive,
}

#[derive(Debug)]
pub(crate) struct Entry<'a> {
    pub kind: EntryKind,
    /// The targets of a rule, the name of a variable, or the line of a directive.
    pub name: &'a str,
    /// Its lines, without the last line ending.
    pub range: Range<usize>,
    /// What follows the name: the prerequisites and the recipe, or the value.
    pub body: &'a str,
}

impl Entry<'_> {
    pub(crate) fn has_target(&self, target: &str) -> bool {
        self.kind == EntryKind::Rule && self.name.split_whitespace().any(|name| name == target)
    }

    pub(crate) fn list_prerequisites(&self) -> impl Iterator<Item = &str> {
        self.body.split(['\n', ';']).next().unwrap_or_default().split_whitespace()
    }

    /// Returns the recipe as a shell script, without the `@`, `-` and `+` prefixes of its lines.
    pub(crate) fn get_recipe(&self) -> String {
        let recipe = self.body.split_once(['\n', ';']).unwrap_or_default().1;
        let lines = recipe.lines().map(|line| line.trim_start_matches(['\t', ' ', '@', '-', '+']));
        Vec::from_iter(lines).join("\n")
    }
}

pub(crate) fn parse_makefile(text: &str) -> Vec<Entry<'_>> {
    let mut ranges: Vec<Range<usize>> = Vec::new();
    let mut is_in_rule = false;
    let mut is_continued = false;
    let mut offset = 0;
    for line in text.split_inclusive('\n') {
        let content = line.trim_end_matches(['\r', '\n']);
        let range = offset..offset + content.len();
        offset += line.len();
        if !is_continued && (content.trim().is_empty() || content.starts_with('#')) {
            continue;
        }
        // A conditional inside a recipe does not end it.
        let is_recipe_line = content.starts_with(['\t', ' '])
            || (is_conditional(content) && text[offset..].starts_with('\t'))
            || (content == "endif" && ranges.last().is_some_and(|last| is_unclosed(text, last)));
        match ranges.last_mut() {
            Some(last) if is_continued || (is_in_rule && is_recipe_line) => last.end = range.end,
            _ => {
                is_in_rule = parse_entry(text, range.clone()).kind == EntryKind::Rule;
                ranges.push(range);
            }
        }
        is_continued = content.ends_with('\\');
    }
    ranges.into_iter().map(|range| parse_entry(text, range)).collect()
}

fn is_conditional(line: &str) -> bool {
    let keyword = line.split([' ', '(']).next().unwrap_or_default();
    matches!(keyword, "ifeq" | "ifneq" | "ifdef" | "ifndef" | "else" | "endif")
}

/// Whether the last unindented line of the entry at `range` opens a conditional branch.
fn is_unclosed(text: &str, range: &Range<usize>) -> bool {
    let line = text[range.clone()].lines().rfind(|line| !line.starts_with(['\t', ' ']));
    line.is_some_and(|line| is_conditional(line) && line != "endif")
}

fn parse_entry(text: &str, range: Range<usize>) -> Entry<'_> {
    let source = &text[range.clone()];
    let first_line = source.lines().next().unwrap_or_default();
    let Some(separator) = find_separator(first_line) else {
        return Entry { kind: EntryKind::Directive, name: first_line, range, body: "" };
    };
    let rest = source[separator..].trim_start_matches(':');
    let name = source[..separator].trim_end_matches(['?', '+', '!']).trim();
    match rest.strip_prefix('=') {
        Some(body) => {
            let name = name.rsplit(' ').next().unwrap_or(name);
            Entry { kind: EntryKind::Variable, name, range, body }
        }
        None => Entry { kind: EntryKind::Rule, name, range, body: rest },
    }
}

/// Returns the offset of the `:` or `=` that ends the name in `line`, the first line of an entry.
fn find_separator(line: &str) -> Option<usize> {
    if is_conditional(line) {
        return None;
    }
    let offset = line.find([':', '='])?;
    let name = &line[..offset];
    // In the justfile rule `test filter="":`, the `=` gives a parameter its default.
    let is_parameter = line[offset..].starts_with('=')
        && name.ends_with(char::is_alphanumeric)
        && name.split_once(' ').is_some_and(|(first_word, _)| {
            !matches!(first_word, "" | "export" | "override" | "private" | "define")
        });
    if is_parameter { line.rfind(':').or(Some(offset)) } else { Some(offset) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rule_includes_its_recipe_and_the_conditionals_in_it() {
        let text = "export A ?= 1 \\\n 2\n# comment\ntest check: app\n\t@one\n\nifdef B\n\t-two\nendif\n\
                    include x.mk\nC := a:b\n";
        let entries = parse_makefile(text);
        let summary = Vec::from_iter(entries.iter().map(|entry| (entry.kind, entry.name)));
        let expected = [
            (EntryKind::Variable, "A"),
            (EntryKind::Rule, "test check"),
            (EntryKind::Directive, "include x.mk"),
            (EntryKind::Variable, "C"),
        ];
        assert_eq!(summary, expected);
        assert!(entries[1].has_target("check"));
        assert_eq!(Vec::from_iter(entries[1].list_prerequisites()), ["app"]);
        assert_eq!(entries[1].get_recipe(), "one\n\nifdef B\ntwo\nendif");
    }

    #[test]
    fn justfile_rule_may_have_a_default_parameter() {
        let entries = parse_makefile("export A=b:c\ntest *flags='-q': app\n    pytest {{flags}}\n");
        assert_eq!((entries[0].kind, entries[0].name), (EntryKind::Variable, "A"));
        assert!(entries[1].has_target("test"));
        assert_eq!(Vec::from_iter(entries[1].list_prerequisites()), ["app"]);
        assert_eq!(entries[1].get_recipe(), "pytest {{flags}}");
    }
}
