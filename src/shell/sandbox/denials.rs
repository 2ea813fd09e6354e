//! Recognizes in a command's output what the sandbox denied. The kernel does not report denials.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use bstr::ByteSlice;
use regex::bytes::{Regex, RegexBuilder};

const MAX_ERROR_LINES: usize = 200;

/// Only the end of a longer line is kept.
const MAX_LINE_BYTES: usize = 2048;

const QUOTES: [char; 3] = ['\'', '"', '`'];

const ERROR_MESSAGES: &[(&str, Denial)] = &[
    ("network is unreachable", Denial::Network),
    ("enetunreach", Denial::Network),
    ("could not resolve", Denial::Network),
    ("couldn't resolve", Denial::Network),
    ("name resolution", Denial::Network),
    ("eai_again", Denial::Network),
    ("unknownhostexception", Denial::Network),
    ("can only add regular files", Denial::GitAdd),
    ("unsupported file type", Denial::GitAdd),
    ("permission denied", Denial::Permission),
    ("operation not permitted", Denial::Permission),
    ("connect eperm", Denial::Permission),
    ("lock': read-only file system", Denial::GitLock),
    ("read-only file system", Denial::Write),
    ("resource busy", Denial::Write),
];

static ERROR_PATTERN: LazyLock<Regex> = LazyLock::new(|| {
    let messages = Vec::from_iter(ERROR_MESSAGES.iter().map(|(message, _)| *message));
    let mut builder = RegexBuilder::new(&messages.join("|"));
    builder.case_insensitive(true).unicode(false).build().expect("the pattern is valid")
});

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Denial {
    Network,
    /// Git refuses to add a hidden file.
    GitAdd,
    /// Git cannot lock a file in a read-only git directory.
    GitLock,
    Permission,
    Write,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ErrorLine {
    denial: Denial,
    text: String,
    /// Whether the message is in a string literal, as in source code that the command prints.
    is_quoted: bool,
}

/// Collects the error lines of a whole output stream, in bounded memory.
#[derive(Default)]
pub(crate) struct DenialScanner {
    /// The last line, if it is not terminated yet.
    pending_line: Vec<u8>,
    error_lines: BTreeSet<ErrorLine>,
}

impl DenialScanner {
    pub(crate) fn push(&mut self, bytes: &[u8]) {
        let rest = match bytes.split_once_str("\n") {
            Some((line_end, later_lines)) => {
                self.pending_line.extend_from_slice(line_end);
                self.finish_line();
                let (complete_lines, rest) =
                    later_lines.rsplit_once_str("\n").unwrap_or((&[], later_lines));
                self.scan_lines(complete_lines);
                rest
            }
            None => bytes,
        };
        self.pending_line.extend_from_slice(get_line_tail(rest));
        self.pending_line.drain(..self.pending_line.len().saturating_sub(MAX_LINE_BYTES));
    }

    /// Scans the unterminated last line.
    pub(crate) fn finish_line(&mut self) {
        let line = std::mem::take(&mut self.pending_line);
        self.scan_lines(&line);
    }

    /// A quoted message counts only if the command `has_failed`.
    pub(crate) fn list_denials(&self, has_failed: bool) -> BTreeSet<Denial> {
        let error_lines = self.error_lines.iter().filter(|line| has_failed || !line.is_quoted);
        error_lines.map(|line| line.denial).collect()
    }

    /// Whether a permission error names the file at `path`, by its absolute path or a relative one,
    /// other than as the source location or the test ID of the error.
    pub(crate) fn is_file_denied(&self, path: &Path) -> bool {
        let path = path.to_string_lossy();
        let relative_paths = || path.match_indices('/').map(|(index, _)| &path[index + 1..]);
        (self.error_lines.iter().filter(|line| line.denial == Denial::Permission)).any(|line| {
            relative_paths().chain([path.as_ref()]).any(|name| contains_file_name(&line.text, name))
        })
    }

    /// Whether a permission error has `port` as one of its numbers.
    #[cfg(any(test, not(target_os = "linux")))]
    pub(crate) fn is_port_denied(&self, port: u16) -> bool {
        (self.error_lines.iter().filter(|line| line.denial == Denial::Permission))
            .flat_map(|line| line.text.split(|character: char| !character.is_ascii_digit()))
            .any(|number| number.parse() == Ok(port))
    }

    fn scan_lines(&mut self, text: &[u8]) {
        // Most commands print nothing, and need not compile the pattern.
        if text.is_empty() {
            return;
        }
        for found in ERROR_PATTERN.find_iter(text) {
            let is_message = |(message, _): &&(&str, _)| {
                found.as_bytes().eq_ignore_ascii_case(message.as_bytes())
            };
            let Some(&(_, denial)) = ERROR_MESSAGES.iter().find(is_message) else { continue };
            if self.error_lines.len() >= MAX_ERROR_LINES {
                return;
            }
            let before =
                get_line_tail(&text[..found.start()]).rsplit_str("\n").next().unwrap_or_default();
            let after = &text[found.start()..text.len().min(found.end() + MAX_LINE_BYTES)];
            let is_quoted = before.find_iter("\"").count() % 2 == 1 || before.ends_with(b"'");
            let line = [before, after.lines().next().unwrap_or_default()].concat();
            self.error_lines.insert(ErrorLine {
                denial,
                text: String::from_utf8_lossy_owned(line),
                is_quoted,
            });
        }
    }
}

fn get_line_tail(line: &[u8]) -> &[u8] {
    &line[line.len().saturating_sub(MAX_LINE_BYTES)..]
}

fn contains_file_name(line: &str, name: &str) -> bool {
    line.match_indices(name).any(|(start, _)| {
        let prefix = line[..start].trim_end_matches("../").trim_end_matches("./");
        let suffix = &line[start + name.len()..];
        (prefix.is_empty() || prefix.ends_with(QUOTES) || prefix.ends_with(' '))
            && (suffix.is_empty() || suffix.starts_with(QUOTES) || suffix.starts_with(": "))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scan_output(output: &str, chunk_size: usize) -> DenialScanner {
        let mut scanner = DenialScanner::default();
        output.as_bytes().chunks(chunk_size).for_each(|chunk| scanner.push(chunk));
        scanner.finish_line();
        scanner
    }

    #[test]
    fn denials_are_found_in_any_chunks_and_quoted_ones_only_after_a_failure() {
        let output =
            "ok\ntouch: x: Read-only file system\n\nraise E(\"Permission denied\")\nEAI_AGAIN";
        for chunk_size in 1..=output.len() {
            let scanner = scan_output(output, chunk_size);
            assert_eq!(scanner.list_denials(false), [Denial::Network, Denial::Write].into());
            assert!(scanner.list_denials(true).contains(&Denial::Permission));
        }
    }

    #[test]
    fn denied_file_is_distinguished_from_the_location_of_an_error() {
        for (output, expected) in [
            ("cat: a.py: Permission denied", true),
            ("PermissionError: [Errno 13] Permission denied: '/w/a.py'", true),
            ("Error: EACCES: permission denied, open '/w/a.py'", true),
            ("grep: ../w/a.py: Permission denied", true),
            ("cat: other/a.py: Permission denied", false),
            ("cat: data.py: Permission denied", false),
            ("/w/a.py:3: PermissionError: Permission denied", false),
            ("FAILED a.py::test_write - PermissionError: Permission denied", false),
            ("cat: a.py: No such file or directory", false),
        ] {
            let is_denied = scan_output(output, 7).is_file_denied(Path::new("/w/a.py"));
            assert_eq!(is_denied, expected, "{output}");
        }
    }
}
