//! Exact text search that ignores differences in line endings and Unicode normal form.

use std::borrow::Cow;
use std::cell::RefCell;
use std::fs::File;
use std::io::{self, Read};
use std::sync::OnceLock;

use encoding_rs::{Encoding, UTF_8};
use memchr::memmem::Finder;
use regex::bytes::Regex;
use unicode_normalization::{UnicodeNormalization, is_nfc};

use crate::document::is_prose;
use crate::workspace::lines::get_unique_line_numbers;
use crate::workspace::{Hash, ReadError, RelPath, Workspace, text};

/// Small enough to stay in the CPU cache between the read and the search.
const BUFFER_BYTES: usize = 128 << 10;
const MAX_PREFILTER_BYTES: usize = 256;

thread_local! {
    static BUFFER: RefCell<Vec<u8>> = RefCell::new(vec![0; BUFFER_BYTES]);
}

/// Searches files for one text.
pub(crate) struct TextMatcher {
    text: String,
    finder: Finder<'static>,
    /// Finds a substring, possibly empty, that every equivalent UTF-8 form of `text` contains.
    prefilter: Finder<'static>,
    /// Matches the bytes that `text` could have in a legacy encoding.
    legacy_pattern: OnceLock<Option<Regex>>,
    /// Replaces `finder` and `prefilter` in prose, where a line break can stand for a space.
    prose_matcher: Option<(Regex, Finder<'static>)>,
}

impl TextMatcher {
    pub(crate) fn new(text: &str) -> Self {
        let text = normalize_text(text).into_owned();
        // Non-ASCII characters normalize to the last three, such as the Kelvin sign to `K`.
        let has_equivalent_forms = |c: char| !c.is_ascii() || matches!(c, '\n' | 'K' | ';' | '`');
        let literal =
            text.split(has_equivalent_forms).max_by_key(|part| part.len()).unwrap_or_default();
        let literal = &literal[..literal.len().min(MAX_PREFILTER_BYTES)];
        Self {
            finder: Finder::new(&text).into_owned(),
            prefilter: Finder::new(literal).into_owned(),
            text,
            legacy_pattern: OnceLock::new(),
            prose_matcher: None,
        }
    }

    /// In a prose file, also matches the text where one of its spaces is a soft line break.
    pub(crate) fn with_soft_line_breaks(self) -> Self {
        let words: Vec<String> =
            self.text.trim_matches(' ').split(' ').map(regex::escape).collect();
        if words.len() == 1 {
            return self;
        }
        let indent = &self.text[..self.text.len() - self.text.trim_start_matches(' ').len()];
        let padding = &self.text[self.text.trim_end_matches(' ').len()..];
        let pattern = format!(r"{indent}{}{padding}", words.join(r"(?: |[ \t]*\n[ \t>]*)"));
        let longest_word =
            self.prefilter.needle().split(|&byte| byte == b' ').max_by_key(|word| word.len());
        let prefilter = Finder::new(longest_word.unwrap_or_default()).into_owned();
        Self { prose_matcher: Regex::new(&pattern).ok().map(|regex| (regex, prefilter)), ..self }
    }

    fn get_prose_matcher(&self, path: &RelPath) -> Option<&(Regex, Finder<'static>)> {
        if is_prose(path) { self.prose_matcher.as_ref() } else { None }
    }

    /// Returns the numbers of the matching lines in the file at `path`, and the hash of the file.
    /// `None` if the file does not exist.
    pub(crate) fn search_file(
        &self,
        workspace: &Workspace,
        path: &RelPath,
    ) -> Result<Option<(Vec<usize>, Hash)>, String> {
        let search_bytes =
            |bytes: &[u8]| Ok((self.find_lines(path, bytes)?, Hash::from_content(bytes)));
        if let Some(bytes) = workspace.get_unsaved_content(path) {
            return search_bytes(&bytes).map(Some);
        }
        let Some((file, length)) = workspace.open_file(path).map_err(|error| error.to_string())?
        else {
            return Ok(None);
        };
        let hash = BUFFER
            .with_borrow_mut(|buffer| self.hash_if_no_match(path, file, length, buffer))
            .map_err(|error| ReadError::Io(path.clone(), error).to_string())?;
        if let Some(hash) = hash {
            return Ok(Some((Vec::new(), hash)));
        }
        let content = workspace.read_file(path).map_err(|error| error.to_string())?;
        content.as_deref().map(search_bytes).transpose()
    }

    /// Streams `file` through `buffer` and returns its hash, or `None` if it may contain the text.
    /// Most files do not match, and they are excluded in constant memory.
    fn hash_if_no_match(
        &self,
        path: &RelPath,
        mut file: File,
        length: u64,
        buffer: &mut [u8],
    ) -> io::Result<Option<Hash>> {
        let mut hasher = blake3::Hasher::new();
        let mut filled = file.read(buffer)?;
        if is_utf16(&buffer[..filled]) {
            return Ok(None);
        }
        // Binary data is not normalized, so the whole text is the most selective filter for it.
        let uses_full_text =
            self.text.len() < buffer.len() / 2 && text::is_binary(&buffer[..filled]);
        let finder = match self.get_prose_matcher(path) {
            _ if uses_full_text => &self.finder,
            Some((_, prefilter)) => prefilter,
            None => &self.prefilter,
        };
        let mut overlap = 0;
        while finder.find(&buffer[..filled]).is_none() {
            hasher.update(&buffer[overlap..filled]);
            if filled == overlap || (filled < buffer.len() && hasher.count() == length) {
                return Ok(Some(hasher.finalize().into()));
            }
            overlap = finder.needle().len().min(filled);
            buffer.copy_within(filled - overlap..filled, 0);
            filled = overlap + file.read(&mut buffer[overlap..])?;
        }
        Ok(None)
    }

    /// Returns the numbers of the matching lines in `bytes`. Fails if `bytes` are in a legacy
    /// encoding and may contain the text.
    pub(crate) fn find_lines(&self, path: &RelPath, bytes: &[u8]) -> Result<Vec<usize>, String> {
        if text::is_binary(bytes) {
            return Ok(get_unique_line_numbers(bytes, self.finder.find_iter(bytes)));
        }
        let decoded = text::decode(bytes);
        let haystack = normalize_text(&decoded.text);
        let haystack = haystack.as_bytes();
        let lines = match self.get_prose_matcher(path) {
            Some((regex, _)) => get_unique_line_numbers(
                haystack,
                regex.find_iter(haystack).map(|found| found.start()),
            ),
            None => get_unique_line_numbers(haystack, self.finder.find_iter(haystack)),
        };
        if lines.is_empty() && decoded.is_lossy && self.has_legacy_encoding_match(bytes) {
            return Err(format!("{path} is not UTF-8 and may hold the text: save it as UTF-8"));
        }
        Ok(lines)
    }

    fn has_legacy_encoding_match(&self, bytes: &[u8]) -> bool {
        let to_pattern = |c: char| match c {
            '\n' => r"\r?\n".to_owned(),
            '\0'..='\x7F' => format!(r"\x{:02X}", u32::from(c)),
            // East Asian encodings use two bytes per character.
            '\u{2E80}'.. => r"[\x80-\xFF][\x40-\xFF]".to_owned(),
            _ => r"[\x80-\xFF]".to_owned(),
        };
        let build_regex = || {
            Regex::new(&format!("(?-u){}", self.text.chars().map(to_pattern).collect::<String>()))
        };
        !self.text.is_ascii()
            && self
                .legacy_pattern
                .get_or_init(|| build_regex().ok())
                .as_ref()
                .is_none_or(|regex| regex.is_match(bytes))
    }
}

fn is_utf16(prefix: &[u8]) -> bool {
    Encoding::for_bom(prefix).is_some_and(|(encoding, _)| encoding != UTF_8)
}

fn normalize_text(text: &str) -> Cow<'_, str> {
    let mut text = Cow::Borrowed(text);
    if text.contains('\r') {
        text = text.replace("\r\n", "\n").replace('\r', "\n").into();
    }
    if text.is_ascii() || is_nfc(&text) { text } else { text.nfc().collect::<String>().into() }
}
