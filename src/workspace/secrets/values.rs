//! Heuristics that extract the values to redact from secret files and environment variables.

use super::rules::has_built_in_secret_name;
use crate::workspace::{RelPath, Workspace, text};

/// The limit on the total size of the files whose every line is redacted, smallest file first.
const MAX_VERBATIM_BYTES: u64 = 256 << 10;

// Shorter strings would match ordinary text by chance.
const MIN_VALUE_BYTES: usize = 6;
const MIN_RANDOM_VALUE_BYTES: usize = 12;
const MIN_PLAIN_LINE_BYTES: usize = 16;

const SECRET_NAME_SUFFIXES: &[&str] = &[
    "key",
    "token",
    "secret",
    "password",
    "passwd",
    "pass",
    "passphrase",
    "credential",
    "credentials",
    "auth",
    "salt",
    "dsn",
    "_pwd",
];

/// Dummy values that are also common words, and are therefore never redacted.
const PLACEHOLDERS: &[&str] =
    &["password", "secret", "changeme", "example", "postgres", "default", "true", "false"];

/// Whether a variable or config key called `name` conventionally contains a secret.
pub(crate) fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    SECRET_NAME_SUFFIXES.iter().any(|suffix| name.ends_with(suffix)) || name.contains("secret_key")
}

/// Returns the password of a `url` of the form `scheme://user:password@host`.
pub(crate) fn extract_url_password(url: &str) -> Option<&str> {
    let (user_info, _) = url.split_once("://")?.1.rsplit_once('@')?;
    Some(user_info.split_once(':')?.1)
}

/// Whether `value` can be redacted without also matching ordinary text.
pub(super) fn is_distinctive(value: &str) -> bool {
    value.len() >= MIN_VALUE_BYTES && !is_placeholder(value)
}

fn is_placeholder(value: &str) -> bool {
    PLACEHOLDERS.iter().any(|placeholder| placeholder.eq_ignore_ascii_case(value))
}

/// Whether `value` looks generated, unlike an identifier, a path or a phrase.
pub(super) fn is_random(value: &str) -> bool {
    let count_digits = |text: &str| text.bytes().filter(u8::is_ascii_digit).count();
    let is_digit_heavy =
        |word: &str| word.len() >= 16 && (6..word.len() - 1).contains(&count_digits(word));
    // Random Base62 or hexadecimal text changes class at about 45% of its characters, and an
    // identifier once per word. The start of a capitalized word counts once.
    let changes_class = |pair: &&[u8]| {
        pair.iter().all(u8::is_ascii_alphanumeric)
            && (pair[0].is_ascii_digit() != pair[1].is_ascii_digit()
                || (pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase()))
    };
    let change_count = value.as_bytes().windows(2).filter(changes_class).count();
    let min_length = if count_digits(value) > 0 { MIN_RANDOM_VALUE_BYTES } else { 24 };
    (value.len() >= min_length && change_count * 4 > value.len())
        || value.split(|character: char| !character.is_ascii_alphanumeric()).any(is_digit_heavy)
}

/// Returns the content of `path`, unless it is unreadable or binary.
pub(super) fn read_text_file(workspace: &Workspace, path: &RelPath) -> Option<String> {
    decode_text(&workspace.read_file(path).ok()??)
}

/// Returns `None` if `content` is binary.
pub(super) fn decode_text(content: &[u8]) -> Option<String> {
    (!text::is_binary(content)).then(|| text::decode(content).text.into_owned())
}

/// Returns the strings to redact for the secret files at `paths`. A file that only `.suretyignore`
/// makes secret can be prose or data, so its lines are included even if they look harmless.
pub(super) fn extract_file_values<'a>(
    workspace: &Workspace,
    paths: impl Iterator<Item = &'a RelPath>,
) -> Vec<String> {
    let get_size = |path| Some(workspace.to_absolute(path).metadata().ok()?.len());
    let mut files: Vec<_> = paths.filter_map(|path| Some((get_size(path)?, path))).collect();
    files.sort_unstable();
    let mut values = Vec::new();
    let mut verbatim_bytes = 0;
    for (size, path) in files {
        let is_verbatim = !has_built_in_secret_name(path);
        if is_verbatim {
            verbatim_bytes += size;
        }
        if (!is_verbatim || verbatim_bytes <= MAX_VERBATIM_BYTES)
            && let Some(text) = read_text_file(workspace, path)
        {
            values.extend(extract_text_values(&text, is_verbatim).map(str::to_owned));
        }
    }
    values
}

/// Yields the strings to redact for the `text` of one secret file.
pub(super) fn extract_text_values(text: &str, is_verbatim: bool) -> impl Iterator<Item = &str> {
    text.split(['\r', '\n']).flat_map(move |line| extract_line_values(line, is_verbatim))
}

/// Returns each secret value in `line`, as a program might print it, and the whole `line`, as
/// `cat` prints it. Unless `is_verbatim`, a comment or setting without a secret yields nothing.
fn extract_line_values(line: &str, is_verbatim: bool) -> Vec<&str> {
    let line = line.trim();
    let line = line.strip_prefix("export ").unwrap_or(line);
    let mut values = Vec::new();
    // One line of JSON can contain multiple key-value pairs.
    for pair in line.split(",\"").flat_map(|pair| pair.split(", \"")) {
        let Some((name, value)) = pair.split_once(['=', ':']) else { continue };
        let value = trim_delimiters(value.split(" #").next().unwrap_or(value));
        let password = extract_url_password(value).filter(|password| !is_placeholder(password));
        if is_secret_name(trim_delimiters(name)) || password.is_some() || has_random_token(value) {
            values.push(value);
            values.extend(password);
        }
    }
    values.retain(|value| !value.is_empty() && !is_placeholder(value));
    let has_value =
        line.split_once(['=', ':']).is_some_and(|(_, value)| !trim_delimiters(value).is_empty());
    let is_long_text = line.len() >= MIN_PLAIN_LINE_BYTES && line.contains(char::is_alphanumeric);
    let is_opaque = is_verbatim || !is_config_syntax(line);
    if !values.is_empty() || has_random_token(line) || (is_opaque && (has_value || is_long_text)) {
        values.push(line);
    }
    values.retain(|value| is_distinctive(value));
    values
}

/// Whether `line` is a comment, a section header, a PEM boundary or an assignment to a name.
fn is_config_syntax(line: &str) -> bool {
    let is_name = |name: &str| {
        let is_name_character =
            |character: char| character.is_alphanumeric() || "_.-".contains(character);
        trim_delimiters(name).chars().all(is_name_character)
    };
    let starts_with_name =
        |operator| line.split_once(operator).is_some_and(|(name, _)| is_name(name));
    ["#", "[", "-----"].iter().any(|prefix| line.starts_with(prefix))
        || ["=", ": ", "\":"].into_iter().any(starts_with_name)
}

fn trim_delimiters(text: &str) -> &str {
    text.trim_matches([' ', '\t', '"', '\'', ',', ';', '{', '}', '['])
}

/// Whether `text` has a token that is random, or a long word with both letters and digits.
fn has_random_token(text: &str) -> bool {
    let is_mixed_word = |word: &str| {
        word.len() >= MIN_RANDOM_VALUE_BYTES
            && word.contains(|character: char| character.is_ascii_digit())
            && word.contains(char::is_alphabetic)
    };
    text.split(['/', ':', '.', ' ', '='])
        .any(|token| is_random(token) || token.split(['-', '_']).any(is_mixed_word))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workspace::secrets::Redactor;

    #[test]
    fn redacts_secret_values_but_not_common_words() {
        let cases = [
            ("export API_TOKEN='plum tart' # mine", "sent plum tart", "sent [secret]"),
            ("STAGE=development", "a development build", "a development build"),
            ("STAGE=development", ".env:1:STAGE=development", ".env:1:STAGE=development"),
            ("# Database settings", "# Database settings", "# Database settings"),
            ("IMAGE=python3-slim-bookworm", "python3-slim-bookworm", "python3-slim-bookworm"),
            ("DB_PASS=1234", "DB_PASS=1234", "[secret]"),
            ("db:5432:app:ann:fig", "db:5432:app:ann:fig", "[secret]"),
            ("DB_PASS=quince", "mysql -pquince", "mysql -[secret]"),
            ("DB=postgres://app:quince@db/app", "bad login quince", "bad login [secret]"),
            ("SITE=http://localhost:3000", "at http://localhost:3000", "at http://localhost:3000"),
            (r#"{"user":"app","token":"damson-jam"}"#, "app damson-jam", "app [secret]"),
            ("SEED=f3a9c1d07be24455", "f3a9c1d07be24455!", "[secret]!"),
            ("DB_PASSWORD=postgres", "postgres is up", "postgres is up"),
            ("A_KEY=abcdefgh\nB_KEY=efghijkl", "<abcdefghijkl>", "<[secret]>"),
            ("{\n  \"settings\": {\n}", "{ \"settings\": { }", "{ \"settings\": { }"),
        ];
        for (file_content, input, expected) in cases {
            let values = extract_text_values(file_content, false);
            let redactor = Redactor::new(values.map(str::to_owned), String::new());
            assert_eq!(redactor.redact(input), expected, "{file_content}");
        }
    }
}
