//! Decodes file content as text and detects binary files.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};

/// The length of the file prefix that is searched for a NUL byte. Git uses the same value.
pub(crate) const BINARY_DETECTION_BYTES: usize = 8000;

#[derive(Debug)]
pub(crate) struct DecodedText<'a> {
    /// The text without a byte order mark. If all its line endings are CR, they become LF.
    pub text: Cow<'a, str>,
    /// Whether invalid byte sequences were replaced with U+FFFD.
    pub is_lossy: bool,
}

/// Decodes `bytes` in the encoding of their byte order mark, or as UTF-8 if they have none.
pub(crate) fn decode(bytes: &[u8]) -> DecodedText<'_> {
    let (mut text, _, is_lossy) = UTF_8.decode(bytes);
    if !text.contains('\n') && text.contains('\r') {
        text = text.replace('\r', "\n").into();
    }
    DecodedText { text, is_lossy }
}

/// Whether `bytes` have no byte order mark and a NUL in the first [`BINARY_DETECTION_BYTES`].
pub(crate) fn is_binary(bytes: &[u8]) -> bool {
    let prefix = &bytes[..bytes.len().min(BINARY_DETECTION_BYTES)];
    Encoding::for_bom(bytes).is_none() && memchr::memchr(0, prefix).is_some()
}
