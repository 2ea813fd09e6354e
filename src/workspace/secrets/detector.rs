//! Detects secrets by content, whichever file or program they come from.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, Input};
use regex::Regex;

use super::values::{is_distinctive, is_random};

/// The prefix of each token format, and the pattern of the text between it and the random part.
const TOKEN_FORMATS: &[(&str, &str)] = &[
    ("AGE-SECRET-KEY-", ""),
    ("AIza", ""),
    ("GOCSPX-", ""),
    ("SG.", r"[\w-]{22}\."),
    ("dckr_pat_", ""),
    ("dop_v1_", ""),
    ("eyJ", r"[\w-]{8,}\.eyJ[\w-]+\."),
    ("gho_", ""),
    ("ghp_", ""),
    ("ghr_", ""),
    ("ghs_", ""),
    ("ghu_", ""),
    ("github_pat_", ""),
    ("glpat-", ""),
    ("gsk_", ""),
    ("hf_", ""),
    ("hooks.slack.com/services/", r"\w+/\w+/"),
    ("hvs.", ""),
    ("npm_", ""),
    ("pypi-", ""),
    ("rk_live_", ""),
    ("shpat_", ""),
    ("sk-", ""),
    ("sk_live_", ""),
    ("sk_test_", ""),
    ("whsec_", ""),
    ("xapp-", ""),
    ("xox", "[abeprs]-"),
];

/// Text that every other kind of match contains, in any case. A bare `pass` is omitted, since it
/// would select most lines of a test log.
const KEYWORDS: &[&str] = &[
    "key",
    "token",
    "secret",
    "passw",
    "passphrase",
    "_pass",
    ".pass",
    "-pass",
    "_pwd",
    "auth",
    "bearer",
    "://",
];

const PRIVATE_KEY_PREFIX: &str = "-----BEGIN ";
const PRIVATE_KEY_FOOTER: &str = "-----END ";
/// The most text between two Base64 lines of a private key: indentation, quotes or PEM headers.
const MAX_KEY_GAP_BYTES: usize = 200;
const MIN_KEY_LINE_BYTES: usize = 40;

/// The most of an unterminated line that is held back while its end is awaited.
const MAX_PENDING_LINE_BYTES: usize = 4 << 10;

static ANCHOR_MATCHER: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let mut builder = AhoCorasick::builder();
    builder.ascii_case_insensitive(true).build(list_anchors()).expect("the anchors are constant")
});

/// Each pattern captures the secret as group 1, and a candidate as group 2 for its predicate.
type LineRule = (Regex, fn(&str) -> bool);

static LINE_RULES: LazyLock<[LineRule; 4]> = LazyLock::new(|| {
    let formats: Vec<_> = (TOKEN_FORMATS.iter())
        .map(|(prefix, infix)| format!("{}{infix}", regex::escape(prefix)))
        .collect();
    let token = format!(r"\b((?:{})([\w-]{{20,}}))", formats.join("|"));
    // A bare `key` is usually a map key or a test vector, so it needs a qualifier or upper case.
    let name = concat!(
        r"(?:(?i:token|secret|passw(?:or)?d|passphrase|[_.-]pass|_pwd|auth|secret_key_base",
        r"|(?:api|access|account|app|client|encryption|license|master|private|secret|signing)",
        r"[_.-]?key(?:-data)?)|[A-Z]_KEY)"
    );
    let operator =
        r#"\\?["']?\]?(?:: ?&?(?:str|String|string))?[ \t]*(?::=|=>|[:=])[ \t]*\\?["'`]?"#;
    let value = r"(([\w+/.~!@#$%^*-]{12,})=*)";
    let scheme = r"(?i:bearer|authorization[[:punct:] ]{1,4}(?:basic|token)) ";
    [
        (compile_pattern(&token), is_random),
        (compile_pattern(&format!("{name}{operator}{value}")), is_random),
        (compile_pattern(&format!("{scheme}{value}")), is_random),
        (compile_pattern(r"://[\w.%+-]*:(([\w.~%!$&*+=^@-]+))@[\w\[]"), is_literal_password),
    ]
});

static PRIVATE_KEY_HEADER: LazyLock<Regex> =
    LazyLock::new(|| compile_pattern("-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"));

/// Skips an escaped line break, whose letter is not part of the key.
static BASE64_RUN: LazyLock<Regex> =
    LazyLock::new(|| compile_pattern(r"(?:\\[nr])?([A-Za-z0-9+/=]{4,})"));

#[derive(Debug)]
pub(super) struct Detection {
    /// The text that identifies the secret. A stream must not be split inside it.
    pub context: Range<usize>,
    /// The text to redact. No range contains a line break.
    pub secrets: Vec<Range<usize>>,
}

pub(super) fn detect_secrets(text: &str) -> Vec<Detection> {
    let mut detections = Vec::new();
    let mut offset = 0;
    while let Some(anchor) = ANCHOR_MATCHER.find(Input::new(text).range(offset..)) {
        let start = text[..anchor.start()].rfind('\n').map_or(0, |index| index + 1);
        offset = text[start..].find('\n').map_or(text.len(), |index| start + index);
        let line = &text[start..offset];
        let to_absolute = |range: Range<usize>| start + range.start..start + range.end;
        for (pattern, is_secret) in LINE_RULES.iter() {
            for captures in pattern.captures_iter(line).filter(|captures| is_secret(&captures[2])) {
                let context = to_absolute(captures.get_match().range());
                let secret = captures.get(1).map(|secret| to_absolute(secret.range()));
                detections.push(Detection { context, secrets: Vec::from_iter(secret) });
            }
        }
        let headers = PRIVATE_KEY_HEADER.find_iter(line);
        detections
            .extend(headers.map(|header| scan_private_key(text, to_absolute(header.range()))));
    }
    detections
}

/// Returns at least the contexts that extend past `offset`, without scanning all of `text`.
pub(super) fn list_contexts_after(text: &str, offset: usize) -> Vec<Range<usize>> {
    let prefix = &text.as_bytes()[..offset];
    // Only the context of a private key has several lines.
    let end = memchr::memmem::find(prefix, PRIVATE_KEY_PREFIX.as_bytes()).unwrap_or(offset);
    let start = memchr::memrchr(b'\n', &prefix[..end]).map_or(0, |index| index + 1);
    let contexts = detect_secrets(&text[start..]).into_iter().map(|detection| detection.context);
    contexts.map(|context| start + context.start..start + context.end).collect()
}

/// Returns the offset from which the last line of streamed `text` may become a detection, or the
/// length of `text` if it cannot.
pub(super) fn find_pending_offset(text: &str) -> usize {
    let window_start = text.floor_char_boundary(text.len().saturating_sub(MAX_PENDING_LINE_BYTES));
    let start = window_start + text[window_start..].rfind('\n').map_or(0, |index| index + 1);
    let line = text[start..].to_ascii_lowercase();
    let ends_with_prefix = |anchor: &str| {
        let anchor = anchor.to_ascii_lowercase();
        (1..anchor.len()).any(|length| line.ends_with(&anchor[..length]))
    };
    let is_pending = ANCHOR_MATCHER.is_match(&line) || list_anchors().any(ends_with_prefix);
    if is_pending { start } else { text.len() }
}

/// Lists the strings of which a line must contain one to be worth matching against the patterns.
fn list_anchors() -> impl Iterator<Item = &'static str> {
    let prefixes = TOKEN_FORMATS.iter().map(|(prefix, _)| *prefix);
    prefixes.chain(KEYWORDS.iter().copied()).chain([PRIVATE_KEY_PREFIX])
}

fn compile_pattern(pattern: &str) -> Regex {
    Regex::new(&format!("(?-u){pattern}")).expect("the pattern is constant")
}

/// Finds the Base64 lines after `header`. Code that only mentions a header has none.
fn scan_private_key(text: &str, header: Range<usize>) -> Detection {
    let mut secrets = Vec::new();
    let mut end = header.end;
    loop {
        let window = &text[end..text.floor_char_boundary(end + MAX_KEY_GAP_BYTES)];
        let boundary = [PRIVATE_KEY_FOOTER, PRIVATE_KEY_PREFIX].map(|marker| window.find(marker));
        let gap_length = boundary.into_iter().flatten().min();
        let gap = &window[..gap_length.unwrap_or(window.len())];
        let mut runs = BASE64_RUN.captures_iter(gap).filter_map(|captures| captures.get(1));
        // Only the last line of a key is short.
        let has_ended = gap_length.is_some() && !secrets.is_empty();
        let Some(run) = runs.find(|run| has_ended || run.len() >= MIN_KEY_LINE_BYTES) else {
            // The context includes the footer, which identifies the last line. Without a footer,
            // it extends past `text` while more lines can follow.
            let length = gap_length.unwrap_or(MAX_KEY_GAP_BYTES) + PRIVATE_KEY_FOOTER.len();
            let context = header.start..end + length;
            return Detection { context, secrets };
        };
        let start = end + run.start();
        let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/=".contains(byte);
        end = start + text[start..].bytes().take_while(is_base64).count();
        secrets.push(start..end);
    }
}

/// Whether the `password` of a URL is neither a variable nor a placeholder such as `mypassword`.
fn is_literal_password(password: &str) -> bool {
    let lowercase = password.to_ascii_lowercase();
    let is_placeholder =
        KEYWORDS.iter().chain(&["pass"]).any(|keyword| lowercase.contains(keyword))
            && !password.contains(|character: char| character.is_ascii_digit());
    is_distinctive(password) && !is_placeholder && !password.starts_with(['$', '*'])
}

#[cfg(test)]
mod tests {
    use std::fs;

    use crate::workspace::secrets::Redactor;

    const VALUE: &str = "q7Zk2LmX9vB4nT6yR1wE8uHs";

    fn build_private_key(separator: &str) -> String {
        let line = VALUE.repeat(2);
        let label = "RSA PRIVATE KEY-----";
        [&format!("-----BEGIN {label}"), &line, &line, "Zm9vYg==", &format!("-----END {label}")]
            .join(separator)
    }

    #[test]
    fn secrets_are_detected_by_content() {
        let templates = [
            "API_TOKEN=§",
            "-STRIPE_KEY=§",
            r#"{"clientSecret": "§", "id": 7}"#,
            r#"const API_KEY: &str = "§";"#,
            "  password: § # production",
            "GET /v1?access_token=§&page=2",
            "Authorization: Bearer §",
            "Authorization: Basic §",
            "origin https://ann:§@example.invalid/app.git (fetch)",
        ];
        for template in templates {
            let expected = template.replace('§', "[secret]");
            assert_eq!(Redactor::default().redact(&template.replace('§', VALUE)), expected);
            assert_eq!(Redactor::default().redact(&expected), expected);
        }
        for prefix in ["ghp_", "sk-ant-api03-", "xoxb-", "eyJhbGciOiJub25l.eyJhIjoxfQ."] {
            assert_eq!(
                Redactor::default().redact(&format!("use {prefix}{VALUE}.")),
                "use [secret]."
            );
        }
    }

    #[test]
    fn private_key_is_redacted_line_by_line() {
        for separator in ["\n", "\r\n", r"\n", "\n-", "\" +\n    \""] {
            let key = build_private_key(separator);
            let expected =
                key.replace(&VALUE.repeat(2), "[secret]").replace("Zm9vYg==", "[secret]");
            let redacted = Redactor::default().redact(&key).replace(r"\[", r"\n[");
            assert_eq!(redacted, expected);
        }
    }

    #[test]
    fn ordinary_code_is_not_redacted() {
        let lines = [
            "let token = self.parse_next_token();",
            "private_key: Ed25519PrivateKeyBytes,",
            "password = os.environ.DATABASE_PASSWORD",
            "api_key = \"your-api-key-goes-here\"",
            "key = \"2b7e151628aed2a6abf7158809cf4f3c\"",
            "checksum = \"9f86d081884c7d659a2feaa0c55ad015\"",
            "postgres://app:${DB_PASSWORD}@db postgres://app:mypassword@db http://host:8080/a@b",
            "class=\"sk-circle-bounce-animation-delay\"",
            "if pem.starts_with(\"-----BEGIN PRIVATE KEY-----\") {\n    parse_pkcs8(pem)\n}",
        ];
        for line in lines {
            assert_eq!(Redactor::default().redact(line), line);
        }
    }

    #[test]
    fn streamed_redaction_is_independent_of_chunk_size() {
        let key = build_private_key("\n");
        let input = format!("a ghp_{VALUE}\nDB_PASSWORD = '{VALUE}'\n{key}\nhttp://a:{VALUE}@b\n");
        let redactor = Redactor::default();
        for chunk_size in [1, 2, 3, 7, 50] {
            let mut pending = String::new();
            let mut output = String::new();
            for chunk in input.as_bytes().chunks(chunk_size) {
                pending.push_str(str::from_utf8(chunk).unwrap());
                let remainder = pending.split_off(redactor.find_safe_prefix_length(&pending));
                output.push_str(&redactor.redact(&pending));
                pending = remainder;
            }
            assert_eq!(output, redactor.redact(&input), "chunk size {chunk_size}");
        }
    }

    #[test]
    #[ignore = "needs SURETY_CORPUS, a file that lists the paths of source files"]
    fn less_than_one_percent_of_source_files_have_redactions() {
        let paths = fs::read_to_string(std::env::var_os("SURETY_CORPUS").unwrap()).unwrap();
        let mut file_count = 0;
        let mut redacted_file_count = 0;
        for path in paths.lines() {
            let Ok(text) = fs::read_to_string(path) else { continue };
            let redacted = Redactor::default().redact(&text);
            file_count += 1;
            redacted_file_count += usize::from(redacted != text);
            for (line, _) in text.lines().zip(redacted.lines()).filter(|(old, new)| old != new) {
                println!("{path}: {:.160}", line.trim());
            }
        }
        println!("{redacted_file_count} of {file_count} files have a redaction");
        assert!(redacted_file_count * 100 < file_count);
    }
}
