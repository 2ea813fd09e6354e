//! Splits source code into tokens. Comments are dropped, except those that a tool reads.

use super::Language;

/// A longer JavaScript regular expression is read as separate tokens, which keeps lexing linear.
const MAX_REGEX_BYTES: usize = 2000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum TokenKind {
    /// A name or a keyword.
    Identifier,
    Number,
    /// A string, character, template or regular expression, with its delimiters.
    String,
    Punctuation,
    /// A preprocessor line, or a comment such as `//go:build`.
    Directive,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Token<'a> {
    pub kind: TokenKind,
    pub text: &'a str,
    pub offset: usize,
    /// The column of the token, if it is the first on its line.
    pub indentation: Option<usize>,
}

impl Token<'_> {
    pub(crate) fn get_end(&self) -> usize {
        self.offset + self.text.len()
    }

    pub(crate) fn starts_line(&self) -> bool {
        self.indentation.is_some()
    }

    pub(crate) fn is_opener(&self) -> bool {
        matches!(self.text, "(" | "[" | "{")
    }

    pub(crate) fn is_closer(&self) -> bool {
        matches!(self.text, ")" | "]" | "}")
    }
}

pub(crate) fn tokenize(language: Language, text: &str) -> Vec<Token<'_>> {
    let mut tokens: Vec<Token> = Vec::new();
    let mut offset = text.len() - text.trim_start_matches('\u{feff}').len();
    // The offset of the current line, until the line has a token.
    let mut line_start = Some(offset);
    while let Some(character) = text[offset..].chars().next() {
        let rest = &text[offset..];
        if character.is_whitespace() {
            offset += character.len_utf8();
            if character == '\n' {
                line_start = Some(offset);
            }
        } else if let Some(next_line) = rest.strip_prefix("\\\n").or(rest.strip_prefix("\\\r\n")) {
            offset = text.len() - next_line.len();
        } else {
            let (kind, length) = match measure_comment(language, rest) {
                Some(length) if is_directive(language, &rest[..length], tokens.last()) => {
                    (TokenKind::Directive, length)
                }
                Some(length) => {
                    offset += length;
                    continue;
                }
                None => measure_token(language, rest, offset, tokens.last()),
            };
            let length = rest.ceil_char_boundary(length);
            let indentation = line_start.take().map(|start| offset - start);
            tokens.push(Token { kind, text: &rest[..length], offset, indentation });
            offset += length;
        }
    }
    tokens
}

fn measure_line(text: &str) -> usize {
    text.find(['\r', '\n']).unwrap_or(text.len())
}

/// Returns the length of the comment or preprocessor line at the start of `text`, if there is one.
fn measure_comment(language: Language, text: &str) -> Option<usize> {
    let has_hash_comments = matches!(language, Language::Python | Language::OtherWithHashComments);
    match text.as_bytes() {
        [b'#', ..] if has_hash_comments || language == Language::CSharp => Some(measure_line(text)),
        [b'#', b'!', b'/', ..] => Some(measure_line(text)),
        _ if has_hash_comments => None,
        [b'/', b'/', ..] => Some(measure_line(text)),
        bytes @ [b'/', b'*', ..] => {
            let mut depth = 1;
            let mut length = 2;
            while depth > 0 && length < bytes.len() {
                match bytes[length..] {
                    [b'*', b'/', ..] => depth -= 1,
                    [b'/', b'*', ..] if language == Language::Rust => depth += 1,
                    _ => {
                        length += 1;
                        continue;
                    }
                }
                length += 2;
            }
            Some(length)
        }
        _ => None,
    }
}

fn is_directive(language: Language, comment: &str, previous: Option<&Token>) -> bool {
    match language {
        Language::Go => {
            let content = comment.trim_start_matches(['/', '*', ' ']).to_ascii_lowercase();
            // The expected output of an example goes on in the comments that follow `Output:`.
            previous.is_some_and(|token| token.kind == TokenKind::Directive)
                || ["go:", "+build", "output:", "unordered output:"]
                    .iter()
                    .any(|prefix| content.starts_with(prefix))
        }
        Language::JavaScript => {
            ["@jest-", "@vitest-", "@ts-"].iter().any(|tag| comment.contains(tag))
        }
        Language::CSharp => comment.starts_with('#') && !comment.contains("region"),
        Language::Python => previous.is_none() && comment.contains("coding"),
        _ => false,
    }
}

/// Returns the kind and length of the token at the start of `text`, which is at `offset`.
fn measure_token(
    language: Language,
    text: &str,
    offset: usize,
    previous: Option<&Token>,
) -> (TokenKind, usize) {
    // In the text of a JSX element, an apostrophe directly follows a word.
    let is_apostrophe = language == Language::JavaScript
        && text.starts_with('\'')
        && previous
            .is_some_and(|token| token.kind == TokenKind::Identifier && token.get_end() == offset);
    if !is_apostrophe && let Some(length) = measure_string(language, text, previous) {
        return (TokenKind::String, length);
    }
    let is_word_character =
        |c: char| c.is_alphanumeric() || c == '_' || (c == '$' && language == Language::JavaScript);
    let word_length = text.find(|c| !is_word_character(c)).unwrap_or(text.len());
    match text.as_bytes() {
        [b'0'..=b'9', ..] => (TokenKind::Number, word_length),
        _ if word_length > 0 => (TokenKind::Identifier, word_length),
        // A `>` stays alone, because it may close a list of type arguments.
        [b':', b':', ..] | [b'=' | b'-', b'>', ..] => (TokenKind::Punctuation, 2),
        [b'=' | b'!', b'=', b'=', ..] => (TokenKind::Punctuation, 3),
        [operator, b'=', ..] if b"=!<+-*/%&|^:".contains(operator) => (TokenKind::Punctuation, 2),
        _ => (TokenKind::Punctuation, 1),
    }
}

fn measure_string(language: Language, text: &str, previous: Option<&Token>) -> Option<usize> {
    let bytes = text.as_bytes();
    match (language, bytes) {
        (Language::Rust, [b'r', ..] | [b'b' | b'c', b'r', ..]) => {
            let hashes = text.split_once('r')?.1;
            let content = hashes.trim_start_matches('#');
            let terminator = ["\"", &hashes[..hashes.len() - content.len()]].concat();
            Some(find_end(text, text.len() - content.strip_prefix('"')?.len(), &terminator))
        }
        (Language::Rust, [b'\'', b'\\', ..]) => Some(measure_quoted(bytes, b"'", false)),
        (Language::Rust, [b'\'', ..]) => {
            // Without a closing quote after one character, this is a lifetime.
            let length = 1 + text[1..].chars().next()?.len_utf8();
            text[length..].starts_with('\'').then_some(length + 1)
        }
        (Language::Rust, [b'"', ..]) => Some(measure_quoted(bytes, b"\"", true)),
        (Language::Go, [b'`', ..]) => Some(find_end(text, 1, "`")),
        (Language::JavaScript, [b'`', ..]) => Some(measure_template(bytes)),
        (Language::JavaScript, [b'/', ..]) if is_regex_allowed(previous) => measure_regex(bytes),
        (Language::CSharp, [b'@', b'"', ..] | [b'@', b'$', b'"', ..]) => {
            let mut length = find_end(text, text.find('"')? + 1, "\"");
            while text[length..].starts_with('"') {
                length = find_end(text, length + 1, "\"");
            }
            Some(length)
        }
        (Language::CSharp, [b'"', b'"', b'"', ..]) => {
            let quote_count = text.len() - text.trim_start_matches('"').len();
            Some(find_end(text, quote_count, &text[..quote_count]))
        }
        (_, [b'"', b'"', b'"', ..] | [b'\'', b'\'', b'\'', ..]) => {
            Some(measure_quoted(bytes, &bytes[..3], true))
        }
        (_, [b'"' | b'\'', ..]) => Some(measure_quoted(bytes, &bytes[..1], false)),
        _ => None,
    }
}

/// Returns the offset after the first `terminator` at or after `start`, or the length of `text`.
fn find_end(text: &str, start: usize, terminator: &str) -> usize {
    text[start..].find(terminator).map_or(text.len(), |index| start + index + terminator.len())
}

/// Returns the length of a literal with backslash escapes that `delimiter` opens and closes.
fn measure_quoted(bytes: &[u8], delimiter: &[u8], is_multiline: bool) -> usize {
    let mut length = delimiter.len();
    loop {
        match bytes.get(length..).unwrap_or_default() {
            [] => return bytes.len(),
            [b'\n', ..] if !is_multiline => return length,
            [b'\\', b'\r', b'\n', ..] => length += 3,
            [b'\\', ..] => length += 2,
            rest if rest.starts_with(delimiter) => return length + delimiter.len(),
            _ => length += 1,
        }
    }
}

fn measure_template(bytes: &[u8]) -> usize {
    // The unclosed backticks and braces.
    let mut openers = vec![b'`'];
    let mut length = 1;
    while let Some(&opener) = openers.last()
        && let Some(rest @ [byte, ..]) = bytes.get(length..)
    {
        length += 1;
        match (opener, rest) {
            (_, [b'\\', ..]) => length += 1,
            (b'`', [b'`', ..]) | (b'{', [b'}', ..]) => drop(openers.pop()),
            (b'`', [b'$', b'{', ..]) => {
                openers.push(b'{');
                length += 1;
            }
            (b'{', [b'{' | b'`', ..]) => openers.push(*byte),
            (b'{', [b'"' | b'\'', ..]) => length += measure_quoted(rest, &rest[..1], false) - 1,
            (b'{', [b'/', ..]) if b"(,".contains(&bytes[length - 2]) => {
                length += measure_regex(rest).map_or(0, |regex_length| regex_length - 1);
            }
            _ => {}
        }
    }
    length.min(bytes.len())
}

/// Whether a `/` after `previous` starts a regular expression instead of a division or a JSX tag.
fn is_regex_allowed(previous: Option<&Token>) -> bool {
    previous.is_none_or(|token| match token.kind {
        TokenKind::Punctuation => !token.is_closer() && token.text != "<",
        _ => matches!(token.text, "return" | "typeof" | "case" | "await" | "of" | "in"),
    })
}

fn measure_regex(bytes: &[u8]) -> Option<usize> {
    let mut is_in_class = false;
    let mut indexed_bytes = bytes.iter().enumerate().take(MAX_REGEX_BYTES).skip(1);
    loop {
        match indexed_bytes.next()? {
            (_, b'\n') => return None,
            (_, b'\\') => drop(indexed_bytes.next()),
            (_, bracket @ (b'[' | b']')) => is_in_class = *bracket == b'[',
            (index, b'/') if !is_in_class => return Some(index + 1),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn literals_and_comments_hide_their_brackets() {
        let cases = [
            (
                Language::Python,
                "\u{feff}a = '''(\r\n''' # )\r\nb \\\r\n+= \"\\\"\"",
                "a|=|'''(\r\n'''|b|+=|\"\\\"\"",
            ),
            (
                Language::Rust,
                "&'a '{' '\\'' r#\"\"}\"# /* /* } */ */ r#fn",
                "&|'|a|'{'|'\\''|r#\"\"}\"#|r|#|fn",
            ),
            (Language::Go, "x := `\\` // }\n// Output:\n// 1\n}", "x|:=|`\\`|// Output:|// 1|}"),
            (Language::JavaScript, "f(/[/(]'/, a / b)", "f|(|/[/(]'/|,|a|/|b|)"),
            (
                Language::JavaScript,
                "`${a(`}`, '`')}` <p>it's</p>",
                "`${a(`}`, '`')}`|<|p|>|it|'|s|<|/|p|>",
            ),
            (
                Language::CSharp,
                "#if A\n@\"\\\"\"(\" \"\"\"\\\"\"\"\n#region",
                "#if A|@\"\\\"\"(\"|\"\"\"\\\"\"\"",
            ),
        ];
        for (language, text, expected) in cases {
            let texts = Vec::from_iter(tokenize(language, text).iter().map(|token| token.text));
            assert_eq!(texts.join("|"), expected);
        }
    }
}
