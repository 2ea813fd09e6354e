//! Marks what a proposal changes, moves and removes, compared with its previous version.

use crate::change::{Segment, align_lines};
use crate::round::{Document, Line, Section};

impl Document {
    /// Marks the lines that differ from `earlier`, and inserts the lines that only `earlier` has.
    /// Sections correspond by title.
    pub(crate) fn mark_changes_since(mut self, earlier: &Self) -> Self {
        for section in &earlier.sections {
            if self.sections.iter().all(|other| other.title != section.title) {
                self.sections.push(Section { title: section.title.clone(), lines: Vec::new() });
            }
        }
        for section in &mut self.sections {
            let earlier_lines: Vec<Line> = (earlier.sections.iter())
                .filter(|other| other.title == section.title)
                .flat_map(|other| &other.lines)
                .filter(|line| !line.is_removed)
                .cloned()
                .collect();
            section.lines = mark_lines(&earlier_lines, &section.lines);
        }
        self.sections.retain(|section| !section.lines.is_empty());
        self
    }
}

/// Lines correspond by text before they do by ID, because a removal renumbers the later entries.
fn mark_lines(old: &[Line], new: &[Line]) -> Vec<Line> {
    let segments = align_lines(&list_texts(old), &list_texts(new));
    let differences = segments.iter().filter(|segment| !segment.is_equal);
    let deleted: Vec<&Line> =
        differences.clone().flat_map(|segment| &old[segment.old.clone()]).collect();
    let inserted: Vec<&Line> = differences.flat_map(|segment| &new[segment.new.clone()]).collect();
    let is_moved = |line: &Line| deleted.iter().any(|other| other.text == line.text);
    let has_successor = |line: &Line| {
        inserted.iter().any(|other| {
            other.text == line.text
                || (line.id.is_some() && other.id == line.id && !is_moved(other))
        })
    };

    let mut lines = Vec::new();
    for Segment { is_equal, old: old_range, new: new_range } in segments {
        if is_equal {
            lines.extend(old_range.zip(new_range).map(|(old_index, new_index)| {
                let before = &old[old_index];
                let after = &new[new_index];
                let is_moved = match (find_parent(old, old_index), find_parent(new, new_index)) {
                    (Some(from), Some(to)) => from.id != to.id && from.text != to.text,
                    (from, to) => from.is_some() != to.is_some(),
                };
                let is_changed = is_moved || before.id != after.id || before.marker != after.marker;
                Line { is_changed, is_moved, ..after.clone() }
            }));
            continue;
        }
        for line in old[old_range].iter().filter(|line| !has_successor(line)) {
            lines.push(Line { is_changed: true, is_removed: true, marker: None, ..line.clone() });
        }
        for line in &new[new_range] {
            lines.push(Line { is_changed: true, is_moved: is_moved(line), ..line.clone() });
        }
    }
    lines
}

fn list_texts(lines: &[Line]) -> Vec<&str> {
    lines.iter().map(|line| line.text.as_str()).collect()
}

fn find_parent(lines: &[Line], index: usize) -> Option<&Line> {
    let depth = lines[index].depth.checked_sub(1)?;
    lines[..index].iter().rfind(|line| line.depth <= depth)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each entry of `old` and `new` is an ID and a text, indented by one space for each level.
    fn list_marked_lines(old: &[&str], new: &[&str]) -> Vec<String> {
        let parse_line = |entry: &&str| {
            let (id, text) = entry.trim_start().split_once(' ').unwrap();
            Line::with_id(id, text).with_depth(entry.len() - entry.trim_start().len())
        };
        let parse = |entries: &[&str]| {
            Document::default().with_section("Plan", entries.iter().map(parse_line))
        };
        let document = parse(new).mark_changes_since(&parse(old));
        let lines = document.sections.iter().flat_map(|section| &section.lines);
        lines.filter(|line| line.is_changed).map(|line| line.format_text().into_owned()).collect()
    }

    #[test]
    fn edits_removals_and_moves_are_marked() {
        let cases: [(&[&str], &[&str], &[&str]); 6] = [
            (&["1 a", "2 b"], &["1 a", "2 b"], &[]),
            (&["1 a", "2 b"], &["1 a", "2 c"], &["c"]),
            (&["1 a", "2 b"], &["1 b"], &["(removed) a", "b"]),
            (&["1 a"], &[], &["(removed) a"]),
            (&["1 a", "2 b", "3 c"], &["2 b", "3 c", "1 a"], &["(moved) a"]),
            (&["1 a", " 3 c"], &["1 a", "2 b", " 3 c"], &["b", "(moved) c"]),
        ];
        for (old, new, expected) in cases {
            assert_eq!(list_marked_lines(old, new), expected, "{old:?} to {new:?}");
        }
    }
}
