//! How much of a file's content the agent has seen.

use serde::{Deserialize, Serialize};

use crate::workspace::Hash;

/// A byte range of a file's decoded text.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FilePart {
    pub start: usize,
    pub end: usize,
    pub file_length: usize,
}

impl FilePart {
    pub(crate) fn is_whole_file(&self) -> bool {
        self.start == 0 && self.end == self.file_length
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileReadState {
    pub hash: Hash,
    coverage: Coverage,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Coverage {
    /// The agent changed the file without reading it.
    Unread,
    Partial(Vec<FilePart>),
    Complete,
}

impl FileReadState {
    pub(super) fn unread(hash: Hash) -> Self {
        Self { hash, coverage: Coverage::Unread }
    }

    /// Whether the agent has seen at least a part of the file.
    pub(crate) fn has_been_read(&self) -> bool {
        self.coverage != Coverage::Unread
    }

    pub(super) fn is_complete(&self) -> bool {
        self.coverage == Coverage::Complete
    }

    /// `None` stands for the whole file.
    pub(super) fn add_part(&mut self, part: Option<FilePart>) {
        self.coverage = match (&self.coverage, part) {
            (Coverage::Complete, _) | (_, None) => Coverage::Complete,
            (Coverage::Unread, Some(part)) => Coverage::Partial(vec![part]),
            (Coverage::Partial(earlier), Some(part)) => {
                let mut parts = [earlier.as_slice(), &[part]].concat();
                parts.sort();
                let covered_length = parts.iter().fold(0, |length, part| {
                    if part.start <= length { length.max(part.end) } else { length }
                });
                if covered_length >= part.file_length {
                    Coverage::Complete
                } else {
                    Coverage::Partial(parts)
                }
            }
        };
    }

    /// The state after the agent's own edit produced the content `hash`. An edit shifts offsets,
    /// so the parts that were read no longer count toward a complete read.
    pub(super) fn into_edited(self, hash: Hash) -> Self {
        match self.coverage {
            Coverage::Partial(_) => Self { hash, coverage: Coverage::Partial(Vec::new()) },
            coverage => Self { hash, coverage },
        }
    }

    pub(super) fn complete(hash: Hash) -> Self {
        Self { hash, coverage: Coverage::Complete }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_ranges(ranges: &[(usize, usize)]) -> FileReadState {
        let mut read = FileReadState::unread(Hash::from_content("text"));
        for &(start, end) in ranges {
            read.add_part(Some(FilePart { start, end, file_length: 10 }));
        }
        read
    }

    #[test]
    fn read_is_complete_only_when_parts_leave_no_gap() {
        assert!(read_ranges(&[(6, 10), (0, 3), (2, 6)]).is_complete());
        for ranges in [&[(0, 9)][..], &[(1, 10), (5, 10)], &[(0, 4), (5, 10)]] {
            let read = read_ranges(ranges);
            assert!(read.has_been_read() && !read.is_complete(), "{ranges:?}");
        }
    }

    #[test]
    fn edit_discards_partial_coverage() {
        let mut read = read_ranges(&[(0, 5)]).into_edited(Hash::from_content("edited"));
        read.add_part(Some(FilePart { start: 5, end: 10, file_length: 10 }));
        assert!(read.has_been_read() && !read.is_complete());
    }
}
