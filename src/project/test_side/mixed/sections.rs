//! Combines two revisions of a text that is divided into source sections and test sections.

use std::collections::{HashMap, HashSet};

use crate::project::test_side::changes::find_line_ending;

pub(super) struct Section<'a> {
    /// Identifies the section among its siblings, in both revisions.
    pub key: String,
    /// Its text, starting with the comments and whitespace after the previous sibling. For a
    /// container, this ends where its first child starts.
    pub text: &'a str,
    pub kind: SectionKind<'a>,
}

pub(super) enum SectionKind<'a> {
    Source,
    /// Source without which its container is invalid, such as the `artifactId` of a Maven plugin.
    Identity,
    Test,
    /// A dependency of the tests. It stays even if the other revision lacks it.
    TestDependency,
    /// Source that has sections inside.
    Container {
        children: Vec<Section<'a>>,
        /// The text after the last child.
        suffix: &'a str,
        /// Whether it may be added to a revision that lacks it, in order to hold tests.
        is_portable: bool,
    },
}

impl Section<'_> {
    fn is_test(&self) -> bool {
        matches!(self.kind, SectionKind::Test | SectionKind::TestDependency)
    }

    /// Appends what a revision that lacks this section must gain from it.
    fn write_tests(&self, output: &mut String) {
        match &self.kind {
            SectionKind::Container { children, suffix, is_portable: true } => {
                let mut content = String::new();
                let mut has_tests = false;
                for child in children {
                    let previous_length = content.len();
                    child.write_tests(&mut content);
                    has_tests |= content.len() > previous_length;
                    if matches!(child.kind, SectionKind::Identity) {
                        content.push_str(child.text);
                    }
                }
                if has_tests {
                    output.extend([self.text, &content, suffix]);
                }
            }
            _ if self.is_test() => output.push_str(self.text),
            _ => {}
        }
    }
}

/// Hands out consecutive pieces of a text.
pub(super) struct TextCursor<'a> {
    text: &'a str,
    offset: usize,
}

impl<'a> TextCursor<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { text, offset: 0 }
    }

    /// Returns the text from the end of the previous piece to `end`.
    pub(super) fn take_until(&mut self, end: usize) -> &'a str {
        let start = self.offset;
        self.offset = end.max(start);
        &self.text[start..self.offset]
    }

    pub(super) fn take_rest(&mut self) -> &'a str {
        self.take_until(self.text.len())
    }
}

/// A key, whether the section is a test, and the number of earlier siblings that share both.
type UniqueKey<'a> = (&'a str, bool, usize);

fn list_unique_keys<'a>(sections: &'a [Section]) -> Vec<UniqueKey<'a>> {
    let mut counts = HashMap::new();
    let to_key = |section: &'a Section| {
        let count = counts.entry((&section.key, section.is_test())).or_insert(0);
        *count += 1;
        (section.key.as_str(), section.is_test(), *count - 1)
    };
    sections.iter().map(to_key).collect()
}

/// Appends the source sections of `source` and the test sections of `tests` to `output`. A test
/// section that `source` lacks follows the same sibling as in `tests`, or goes last if it was last.
pub(super) fn combine_sections(output: &mut String, source: &[Section], tests: &[Section]) {
    let source_keys = list_unique_keys(source);
    let source_key_set: HashSet<_> = source_keys.iter().collect();
    let mut counterparts = HashMap::new();
    // The text to insert after each section. `None` stands for the start.
    let mut insertions: HashMap<Option<UniqueKey>, String> = HashMap::new();
    let mut anchor = None;
    for (key, section) in list_unique_keys(tests).into_iter().zip(tests) {
        if source_key_set.contains(&key) {
            counterparts.insert(key, section);
            anchor = Some(key);
        } else {
            section.write_tests(insertions.entry(anchor).or_default());
        }
    }
    let last_insertion = insertions.remove(&anchor).unwrap_or_default();
    let mut pending = insertions.remove(&None).unwrap_or_default();
    for (key, section) in source_keys.iter().zip(source) {
        let counterpart = counterparts.get(key);
        let text = match (&section.kind, counterpart) {
            (SectionKind::Test, None) => "",
            (_, Some(other)) if section.is_test() && other.text.trim() != section.text.trim() => {
                other.text
            }
            _ => section.text,
        };
        if pending.is_empty() && text == section.text {
            output.push_str(text);
        } else {
            append_line(output, &pending);
            append_line(output, text);
        }
        if let SectionKind::Container { children, suffix, .. } = &section.kind {
            let other_children = match counterpart.map(|other| &other.kind) {
                Some(SectionKind::Container { children, .. }) => children.as_slice(),
                _ => &[],
            };
            combine_sections(output, children, other_children);
            output.push_str(suffix);
        }
        pending = insertions.remove(&Some(*key)).unwrap_or_default();
    }
    append_line(output, &pending);
    append_line(output, &last_insertion);
}

/// Appends `text` such that it does not continue the last line of `output`.
fn append_line(output: &mut String, text: &str) {
    let continues_line = !output.is_empty() && !output.ends_with('\n');
    if continues_line && !text.is_empty() && !text.starts_with(['\r', '\n']) {
        output.push_str(find_line_ending(output).or(find_line_ending(text)).unwrap_or("\n"));
    }
    output.push_str(text);
}
