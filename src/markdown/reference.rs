//! A reference from one file to another, and the syntaxes in which it can be written.

use std::borrow::Cow;
use std::ops::Range;

use percent_encoding::{percent_decode_str, percent_encode_byte};

use super::parser::is_escaped;

/// Bounds the search for `]]`, so that a line of many `[[` is not scanned in quadratic time.
const MAX_WIKILINK_BYTES: usize = 1024;

/// A link, embed, include or path whose destination is local.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reference {
    /// The byte offset of the reference in the text.
    pub offset: usize,
    pub(super) syntax: Syntax,
    pub(super) role: Role,
    pub(super) quoting: Quoting,
    /// The decoded path or note name. Empty for a reference to its own file.
    pub(super) path: Box<str>,
    /// The decoded text after `#`, or empty.
    pub(super) fragment: Box<str>,
    /// `None` for a reference-style link, whose definition has the destination.
    pub(super) span: Option<Span>,
}

/// The byte ranges of the path and the fragment of a [`Reference`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Span {
    pub path: Range<usize>,
    pub fragment: Range<usize>,
}

/// Determines how a destination is encoded, and what it is relative to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Syntax {
    /// The URL of a Markdown link, image or definition.
    Markdown,
    /// The URL in an HTML attribute.
    Html,
    Wikilink,
    /// The path in an mdBook include, which is relative to the file and ends at a space or colon.
    Include,
    /// A literal path relative to the file: an import or a front matter value.
    RelativePath,
    /// A literal path relative to the site's source directory: a canvas node or a `nav` entry.
    SitePath,
    /// A literal path relative to the directory of the site's config file: a MkDocs snippet.
    ProjectPath,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Required,
    /// The text may not be a reference, so it counts as one only if it resolves.
    Optional,
    /// A `[label]: destination`, which is checked where it is used.
    Definition,
    /// Between `%%` markers, which delimit a comment in a vault.
    Commented,
}

/// The kind of JSON or YAML scalar that contains a reference.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Quoting {
    /// The reference is not in a scalar, or is part of one that has no escapes.
    None,
    /// The path is a whole YAML scalar without quotes.
    Plain,
    Single,
    Double,
}

impl Reference {
    /// Creates a required reference with no fragment, whose `path` is at `range`.
    pub(super) fn new(syntax: Syntax, path: &str, range: Range<usize>) -> Self {
        Self {
            offset: range.start,
            syntax,
            role: Role::Required,
            quoting: Quoting::None,
            path: path.into(),
            fragment: "".into(),
            span: Some(Span { fragment: range.end..range.end, path: range }),
        }
    }

    /// Returns `None` if `url` is remote, empty or a placeholder.
    pub(super) fn from_url(syntax: Syntax, offset: usize, url: &str) -> Option<Self> {
        let (path, fragment) = url.split_once('#').unwrap_or((url, ""));
        let path = path.split_once('?').map_or(path, |(path, _)| path);
        let decode = |text| percent_decode_str(text).decode_utf8_lossy();
        let is_empty = path.is_empty() && fragment.is_empty();
        (!is_empty && is_local_path(path)).then(|| Self {
            fragment: decode(fragment).into(),
            span: None,
            ..Self::new(syntax, &decode(path), offset..offset)
        })
    }

    pub(super) fn with_role(self, role: Role) -> Self {
        Self { role, ..self }
    }

    /// Sets the span from the `range` of a URL in `text`.
    pub(super) fn with_url_range(self, text: &str, range: Range<usize>) -> Self {
        let url = &text[range.clone()];
        // The `#` of a character reference such as `&#32;` does not start the fragment.
        let mut hash_offsets = url.match_indices('#').map(|(offset, _)| offset);
        let hash_offset = hash_offsets.find(|&offset| !url[..offset].ends_with('&'));
        let before_fragment = &url[..hash_offset.unwrap_or(url.len())];
        let path_length = before_fragment.find('?').unwrap_or(before_fragment.len());
        let span = Span {
            path: range.start..range.start + path_length,
            fragment: hash_offset.map_or(range.end, |offset| range.start + offset + 1)..range.end,
        };
        Self { span: Some(span), ..self }
    }

    /// Sets the span of a Markdown link. `delimiter_end` is the offset just after `](` or `]:`.
    pub(super) fn with_destination_after(self, text: &str, delimiter_end: usize) -> Self {
        let is_blank = |c: char| c <= ' ' && !matches!(c, '\r' | '\n');
        let mut rest = text[delimiter_end..].trim_start_matches(is_blank);
        // `>` is a blockquote marker only at the start of a line.
        if rest.starts_with(['\r', '\n']) {
            rest = rest.trim_start_matches(|c| c <= ' ' || c == '>');
        }
        let is_bracketed = rest.starts_with('<');
        let start = text.len() - rest.len() + usize::from(is_bracketed);
        let mut depth = 0_usize;
        let length = text.as_bytes()[start..].iter().enumerate().position(|(index, byte)| {
            let is_byte_escaped = || is_escaped(text, start + index);
            match byte {
                b'>' if is_bracketed => return !is_byte_escaped(),
                _ if is_bracketed => {}
                b'(' if !is_byte_escaped() => depth += 1,
                b')' if !is_byte_escaped() && depth == 0 => return true,
                b')' if !is_byte_escaped() => depth -= 1,
                _ => return *byte <= b' ',
            }
            false
        });
        self.with_url_range(text, start..length.map_or(text.len(), |length| start + length))
    }

    /// Parses a wikilink at `offset` in `text`, and returns it with its end offset. A GitHub wiki
    /// has the label before the pipe, which `is_label_first` selects.
    pub(super) fn parse_wikilink(
        text: &str,
        offset: usize,
        is_label_first: bool,
    ) -> Option<(Self, usize)> {
        let content = text[offset..].strip_prefix("[[")?;
        if is_escaped(text, offset) {
            return None;
        }
        let mut bytes = content.bytes().take(MAX_WIKILINK_BYTES);
        let length = bytes.position(|byte| matches!(byte, b'[' | b']' | b'\n'))?;
        content[length..].strip_prefix("]]")?;
        let destination = match content[..length].split_once('|') {
            Some((_, destination)) if is_label_first => destination,
            Some((destination, _)) => destination.trim_end_matches('\\'),
            None => &content[..length],
        };
        let (name, fragment) =
            destination.split_at(destination.find('#').unwrap_or(destination.len()));
        let name = name.trim();
        let fragment = fragment.strip_prefix('#').unwrap_or(fragment).trim();
        let reference = Self {
            fragment: fragment.into(),
            span: Some(Span {
                path: text.substr_range(name)?.into(),
                fragment: text.substr_range(fragment)?.into(),
            }),
            ..Self::new(Syntax::Wikilink, name, offset..offset)
        };
        let is_empty = name.is_empty() && fragment.is_empty();
        let is_local = !name.contains("://") && !is_placeholder(destination);
        (!is_empty && is_local).then_some((reference, offset + length + 4))
    }

    /// Converts a reference that was parsed from the source of a scalar, which starts at `offset`.
    pub(super) fn into_scalar(mut self, offset: usize, quoting: Quoting) -> Self {
        if self.syntax == Syntax::Wikilink {
            self.path = quoting.unescape(&self.path).into();
            self.fragment = quoting.unescape(&self.fragment).into();
        }
        self.quoting = quoting;
        self.shift_by(offset)
    }

    pub(super) fn shift_by(mut self, offset: usize) -> Self {
        self.offset += offset;
        for range in self.span.iter_mut().flat_map(|span| [&mut span.path, &mut span.fragment]) {
            *range = range.start + offset..range.end + offset;
        }
        self
    }

    /// Whether the path of this reference is written at `offset`.
    pub fn has_path_at(&self, offset: usize) -> bool {
        self.span.as_ref().is_some_and(|span| span.path.contains(&offset))
    }

    /// Formats the decoded destination, with the brackets of a wikilink.
    pub fn format_destination(&self) -> String {
        let separator = if self.fragment.is_empty() { "" } else { "#" };
        match self.syntax {
            Syntax::Wikilink => format!("[[{}{separator}{}]]", self.path, self.fragment),
            _ => format!("{}{separator}{}", self.path, self.fragment),
        }
    }

    /// Encodes `value` to replace `range` of `text`, which is this reference's path or fragment.
    /// Returns `None` if the syntax cannot express `value`.
    pub(super) fn encode_part(
        &self,
        text: &str,
        range: Range<usize>,
        value: &str,
    ) -> Option<String> {
        let span = self.span.as_ref()?;
        let is_path = range == span.path;
        let encoded = match self.syntax {
            Syntax::Markdown | Syntax::Html => {
                let is_bracketed =
                    self.syntax == Syntax::Markdown && text[..span.path.start].ends_with('<');
                let quotes = if self.syntax == Syntax::Html { "\"'" } else { "" };
                let reserved = [if is_path { "%#?:&\\" } else { "%&\\" }, quotes].concat();
                encode_url(&text[range], value, &reserved, is_bracketed)
            }
            Syntax::Wikilink if value.contains(['[', ']', '|']) => return None,
            Syntax::Wikilink if is_path && value.contains('#') => return None,
            Syntax::Include if value.contains([' ', ':', '}']) => return None,
            _ => value.to_owned(),
        };
        Some(self.quoting.escape(encoded))
    }
}

impl Quoting {
    fn escape(self, value: String) -> String {
        let is_plain = || {
            let is_safe = |c: char| c.is_alphanumeric() || "./_- ()+".contains(c);
            value.chars().all(is_safe) && !value.starts_with(['-', ' '])
        };
        let to_json = || serde_json::Value::from(value.as_str()).to_string();
        match self {
            Self::Plain if !is_plain() => to_json(),
            Self::None | Self::Plain => value,
            Self::Single => value.replace('\'', "''"),
            Self::Double => {
                let json = to_json();
                json[1..json.len() - 1].to_owned()
            }
        }
    }

    fn unescape(self, source: &str) -> Cow<'_, str> {
        match self {
            Self::Single => source.replace("''", "'").into(),
            Self::Double
                if let Ok(value) = serde_json::from_str::<String>(&format!("\"{source}\"")) =>
            {
                value.into()
            }
            _ => source.into(),
        }
    }
}

/// Percent-encodes `reserved` and Markdown's delimiters in `value`, in the style of the `old` text.
/// `is_bracketed` is set if the URL is enclosed in `<` and `>`.
fn encode_url(old: &str, value: &str, reserved: &str, is_bracketed: bool) -> String {
    let encodes_non_ascii = old.is_ascii() && !percent_decode_str(old).all(|byte| byte.is_ascii());
    let mut encoded = String::new();
    for c in value.chars() {
        // If `old` has one of these unencoded, encoding it could make the surrounding text parse as
        // a link or a table.
        let needs_encoding = match c {
            '<' | '>' => is_bracketed || encoded.is_empty() || !old.contains(c),
            '|' => !old.contains(c) || old.contains('\\'),
            ' ' | '(' | ')' => !is_bracketed,
            _ => reserved.contains(c) || c.is_control() || (encodes_non_ascii && !c.is_ascii()),
        };
        if needs_encoding {
            encoded.extend(c.encode_utf8(&mut [0; 4]).bytes().map(percent_encode_byte));
        } else {
            encoded.push(c);
        }
    }
    encoded
}

pub(super) fn is_local_path(path: &str) -> bool {
    let is_scheme = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_alphabetic())
            && word.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '+' | '-' | '.'))
    };
    let has_scheme = path.split_once(':').is_some_and(|(word, _)| is_scheme(word));
    // A path with `::` is a rustdoc intra-doc link.
    !(path.starts_with("//") || has_scheme || path.contains("::") || is_placeholder(path))
}

/// Whether `text` contains a template expression.
fn is_placeholder(text: &str) -> bool {
    text.contains(['{', '<']) && ["{{", "{%", "${", "<%"].iter().any(|marker| text.contains(marker))
}
