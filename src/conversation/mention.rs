//! The syntax of `@path` mentions in text that the user typed.

use std::sync::LazyLock;

use regex::Regex;

/// A quoted path and what follows it, or a bare word in which a backslash can escape a space.
static MENTION: LazyLock<Regex> = LazyLock::new(|| {
    let quoted = r#""(?<double>(?:[^"\\]|\\.)+)"|'(?<single>[^']+)'"#;
    let rest = r"(?<rest>(?:\\ |[^\s，。、；：？！])*)";
    Regex::new(&format!(r"(?:^|[\s(\[，。、；：])@(?:{quoted})?{rest}"))
        .expect("the regex is valid")
});
static LINE_RANGE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?::|#L?)(?<first>[0-9]{1,9})(?:-L?(?<last>[0-9]{1,9}))?$")
        .expect("the regex is valid")
});
const TRAILING_PUNCTUATION: [char; 10] = [',', '.', ';', ':', '?', '!', ')', ']', '"', '\''];
const MAX_EXTENSION_LENGTH: usize = 4;

/// One-based and inclusive.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct LineRange {
    pub first: usize,
    pub last: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Mention {
    pub path: String,
    pub lines: Option<LineRange>,
}

impl Mention {
    /// Lists the mentions in `text` that are outside fenced code blocks.
    pub(crate) fn find_mentions(text: &str) -> Vec<Self> {
        let mut is_in_code = false;
        let prose_lines = text.lines().filter(|line| {
            is_in_code ^= line.trim_start().starts_with("```");
            !is_in_code && line.contains('@')
        });
        let matches = prose_lines.flat_map(|line| MENTION.captures_iter(line));
        matches.filter_map(|captures| Self::from_captures(&captures)).collect()
    }

    fn from_captures(captures: &regex::Captures) -> Option<Self> {
        let rest = captures["rest"].trim_end_matches(TRAILING_PUNCTUATION);
        let rest = rest.strip_suffix("'s").unwrap_or(rest);
        let range = LINE_RANGE.captures(rest);
        let path = match (captures.name("double"), captures.name("single")) {
            (Some(path), _) => path.as_str().replace("\\\"", "\"").replace("\\\\", "\\"),
            (_, Some(path)) => path.as_str().to_owned(),
            _ => LINE_RANGE.replace(rest, "").replace("\\ ", " "),
        };
        let lines = range.and_then(|range| {
            let first = range["first"].parse().ok()?;
            let last = range.name("last").map_or(Ok(first), |last| last.as_str().parse()).ok()?;
            Some(LineRange { first, last })
        });
        (!path.is_empty()).then_some(Self { path, lines })
    }

    /// Returns whether the mention is meant as a file even if none exists, unlike `@Override` or
    /// `@types/node`.
    pub(crate) fn has_file_syntax(&self) -> bool {
        let has_extension = self.path.rsplit_once('.').is_some_and(|(_, extension)| {
            (1..=MAX_EXTENSION_LENGTH).contains(&extension.len())
                && extension.bytes().all(|byte| byte.is_ascii_alphanumeric())
        });
        let has_prefix =
            ["/", "~/", "./", "../"].iter().any(|prefix| self.path.starts_with(prefix));
        has_extension || has_prefix || self.lines.is_some() || self.path.contains(' ')
    }
}

/// Formats `path` as a mention, quoted if it would otherwise parse as another path.
pub(crate) fn format_mention(path: &str) -> String {
    let bare = format!("@{path}");
    match Mention::find_mentions(&bare).first() {
        Some(mention) if mention.path == path => bare,
        _ => format!("@\"{}\"", path.replace('\\', "\\\\").replace('"', "\\\"")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn describe_mentions(text: &str) -> String {
        let describe = |Mention { path, lines }| match lines {
            Some(LineRange { first, last }) => format!("{path}[{first},{last}]"),
            None => path,
        };
        Mention::find_mentions(text).into_iter().map(describe).collect::<Vec<_>>().join("|")
    }

    #[test]
    fn mention_has_a_path_and_an_optional_line_range() {
        for (text, expected) in [
            ("See @a.md, and (@src/b.rs).", "a.md|src/b.rs"),
            ("@a.md:3-5 @a.md:7? @a.md#L2-L4", "a.md[3,5]|a.md[7,7]|a.md[2,4]"),
            (r#"@"seed list.md":2-3, @'a b.png' @c\ d.txt"#, "seed list.md[2,3]|a b.png|c d.txt"),
            ("@~/a.md @/etc/hosts @../b.md's title", "~/a.md|/etc/hosts|../b.md"),
            ("看 @計画.md，然后", "計画.md"),
            ("me@example.com, a lone @ and `@code`", ""),
            ("```\n@a.md\n```\n@b.md", "b.md"),
        ] {
            assert_eq!(describe_mentions(text), expected);
        }
    }

    #[test]
    fn formatted_mention_parses_to_the_same_path() {
        assert_eq!(format_mention("src/a.rs"), "@src/a.rs");
        for path in ["a b.md", "a:12", "what?", "'a'", r#"a "b" \c\"#, "9\u{202F}AM.png"] {
            assert_eq!(describe_mentions(&format!("See {}.", format_mention(path))), path);
        }
    }

    #[test]
    fn handles_and_decorators_have_no_file_syntax() {
        let mentions = Mention::find_mentions("@ana @types/node @pytest.fixture @a.md @./a @a:1");
        let results: Vec<_> = mentions.iter().map(Mention::has_file_syntax).collect();
        assert_eq!(results, [false, false, false, true, true, true]);
    }
}
