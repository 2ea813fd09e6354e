//! Lossless text decoding: encoding the decoded text reproduces the original bytes.

use std::borrow::Cow;
use std::ops::Range;

use encoding_rs::{UTF_16BE, UTF_16LE};

use crate::workspace::text::is_binary;

/// The encoding that a file's byte order mark declares.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Encoding {
    /// UTF-8 or a legacy encoding, without a byte order mark. The bytes are not transcoded.
    NoBom,
    Utf8,
    Utf16Le,
    Utf16Be,
}

#[derive(Debug)]
pub(crate) struct DecodedText<'a> {
    /// The text without its byte order mark. It is UTF-8 unless the file has a legacy encoding.
    pub body: Cow<'a, [u8]>,
    pub encoding: Encoding,
}

impl<'a> DecodedText<'a> {
    /// Returns `None` if `bytes` are binary data or malformed UTF-16.
    pub(crate) fn decode(bytes: &'a [u8]) -> Option<Self> {
        let transcode = |codec: &'static encoding_rs::Encoding, bytes| {
            let text = codec.decode_without_bom_handling_and_without_replacement(bytes)?;
            Some(Cow::Owned(text.into_owned().into_bytes()))
        };
        let (encoding, body) = match bytes {
            [0xEF, 0xBB, 0xBF, rest @ ..] => (Encoding::Utf8, rest.into()),
            [0xFF, 0xFE, rest @ ..] => (Encoding::Utf16Le, transcode(UTF_16LE, rest)?),
            [0xFE, 0xFF, rest @ ..] => (Encoding::Utf16Be, transcode(UTF_16BE, rest)?),
            _ if is_binary(bytes) => return None,
            _ => (Encoding::NoBom, bytes.into()),
        };
        Some(Self { body, encoding })
    }

    /// Decodes both sides of a change. Returns `None` if either is not text.
    pub(crate) fn decode_pair(before: &'a [u8], after: &'a [u8]) -> Option<(Self, Self)> {
        Some((Self::decode(before)?, Self::decode(after)?))
    }

    /// Whether `text` can be inserted without mixing encodings. Only ASCII is identical in UTF-8
    /// and in every legacy encoding.
    pub(crate) fn can_encode(&self, text: &str) -> bool {
        text.is_ascii() || str::from_utf8(&self.body).is_ok()
    }
}

impl Encoding {
    /// Returns the file content for `body`, including any byte order mark.
    pub(crate) fn encode(self, body: Vec<u8>) -> Vec<u8> {
        let encode_utf16 = |to_bytes: fn(u16) -> [u8; 2]| {
            let text = String::from_utf8_lossy(&body);
            "\u{FEFF}".encode_utf16().chain(text.encode_utf16()).flat_map(to_bytes).collect()
        };
        match self {
            Self::NoBom => body,
            Self::Utf8 => ["\u{FEFF}".as_bytes(), &body].concat(),
            Self::Utf16Le => encode_utf16(u16::to_le_bytes),
            Self::Utf16Be => encode_utf16(u16::to_be_bytes),
        }
    }
}

/// Whether `body` has at least one LF, and each one is preceded by CR.
pub(crate) fn is_crlf(body: &[u8]) -> bool {
    let mut line_feeds = memchr::memchr_iter(b'\n', body).peekable();
    line_feeds.peek().is_some() && line_feeds.all(|offset| body[..offset].ends_with(b"\r"))
}

/// Returns `body` with `edits` applied. Their ranges must be sorted and must not overlap.
pub(crate) fn replace_ranges<T: AsRef<[u8]>>(
    body: &[u8],
    edits: impl IntoIterator<Item = (Range<usize>, T)>,
) -> Vec<u8> {
    let mut result = Vec::with_capacity(body.len());
    let mut offset = 0;
    for (range, replacement) in edits {
        result.extend_from_slice(&body[offset..range.start]);
        result.extend_from_slice(replacement.as_ref());
        offset = range.end;
    }
    result.extend_from_slice(&body[offset..]);
    result
}
