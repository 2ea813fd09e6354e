//! Formatting and escaping of text for the user and the model.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt::Display;
use std::ops::Range;

/// The start of the Unicode block that has a visible symbol for each C0 control character.
const CONTROL_PICTURES_BASE: u32 = 0x2400;

/// Formats `count` with the singular or plural of `noun`: `1 file`, `2 files`.
pub(crate) fn format_count(count: usize, noun: &str) -> String {
    let suffix = match count {
        1 => "",
        _ if noun.ends_with("ch") => "es",
        _ => "s",
    };
    format!("{count} {noun}{suffix}")
}

/// Joins the first `max_items` of `items` with commas, and appends the count of the rest.
pub(crate) fn join_truncated(
    items: impl IntoIterator<Item = impl Display>,
    max_items: usize,
) -> String {
    let mut items = items.into_iter();
    let head: Vec<String> = items.by_ref().take(max_items).map(|item| item.to_string()).collect();
    match items.count() {
        0 => head.join(", "),
        omitted_count => format!("{} and {omitted_count} more", head.join(", ")),
    }
}

/// Truncates `text` to its first line and to `max_chars` characters. An ellipsis marks truncation.
pub(crate) fn truncate_line(text: &str, max_chars: usize) -> Cow<'_, str> {
    let text = text.trim();
    for (char_count, (offset, character)) in text.char_indices().enumerate() {
        if char_count == max_chars || matches!(character, '\n' | '\r') {
            return format!("{}…", &text[..offset]).into();
        }
    }
    text.into()
}

/// Replaces each control, invisible or bidirectional formatting character in `text` with a visible
/// symbol, so that a terminal cannot interpret it. Line feeds and tabs are preserved.
pub(crate) fn escape_control_characters(text: &str) -> Cow<'_, str> {
    if !text.contains(is_non_printing) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        let code_point = u32::from(character);
        match char::from_u32(CONTROL_PICTURES_BASE + code_point) {
            _ if !is_non_printing(character) => escaped.push(character),
            Some(picture) if character < ' ' => escaped.push(picture),
            _ => escaped.push_str(&format!("<U+{code_point:04X}>")),
        }
    }
    escaped.into()
}

/// Escapes `text` as a single line of Markdown that renders literally.
pub(crate) fn escape_markdown(text: &str) -> String {
    escape_markup(&escape_control_characters(text.trim()))
}

fn escape_markup(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len() + 8);
    let leading_digit_count = text.bytes().take_while(u8::is_ascii_digit).count();
    for (offset, character) in text.char_indices() {
        let is_markup = match character {
            '\\' | '`' | '*' | '[' | ']' | '<' | '>' | '|' | '&' | '~' | '$' | '#' => true,
            '_' => {
                !text[..offset].ends_with(char::is_alphanumeric)
                    || !text[offset + 1..].starts_with(char::is_alphanumeric)
            }
            '-' | '+' | '=' => offset == 0,
            '.' | ')' => offset > 0 && offset == leading_digit_count,
            _ => false,
        };
        match character {
            '\n' => escaped.push_str("<br>"),
            _ if is_markup => escaped.extend(['\\', character]),
            _ => escaped.push(character),
        }
    }
    escaped
}

/// Like [`escape_markdown`], but each code span that is within one line stays a code span.
pub(crate) fn escape_markdown_except_code(text: &str) -> String {
    // `escape_control_characters` replaces this character, so it cannot occur in the text.
    const PLACEHOLDER: char = '\u{FFFE}';
    let text = escape_control_characters(text);
    let mut prose = String::new();
    let mut spans = Vec::new();
    let mut position = 0;
    let all_runs = list_backtick_runs(&text);
    let mut runs = all_runs.iter();
    while let Some(opening) = runs.next() {
        let mut remaining_runs = runs.clone();
        if let Some(closing) = remaining_runs.find(|run| run.len() == opening.len())
            && !text[opening.end..closing.start].contains('\n')
        {
            prose.push_str(&text[position..opening.start]);
            prose.push(PLACEHOLDER);
            spans.push(&text[opening.start..closing.end]);
            position = closing.end;
            runs = remaining_runs;
        }
    }
    prose.push_str(&text[position..]);
    let escaped = escape_markup(prose.trim());
    let parts = escaped.split(PLACEHOLDER).zip(spans.into_iter().chain([""]));
    parts.flat_map(|(prose, span)| [prose, span]).collect()
}

/// Wraps `text` in a Markdown code span, whatever backticks it contains.
pub(crate) fn format_code_span(text: &str) -> String {
    let longest_run = list_backtick_runs(text).into_iter().map(|run| run.len()).max();
    match longest_run.map(|length| "`".repeat(length + 1)) {
        Some(delimiter) => format!("{delimiter} {text} {delimiter}"),
        None => format!("`{text}`"),
    }
}

/// Formats `text` as a code block whose fence is longer than any run of backticks in `text`.
pub(crate) fn format_code_block(language: &str, text: &str) -> String {
    let longest_run = list_backtick_runs(text).into_iter().map(|run| run.len()).fold(2, usize::max);
    let fence = "`".repeat(longest_run + 1);
    format!("{fence}{language}\n{}\n{fence}\n", escape_control_characters(text.trim_end()))
}

fn list_backtick_runs(text: &str) -> Vec<Range<usize>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    for (offset, _) in text.match_indices('`') {
        match runs.last_mut() {
            Some(run) if run.end == offset => run.end += 1,
            _ => runs.push(offset..offset + 1),
        }
    }
    runs
}

/// Excludes joiners and basic variation selectors, which emoji and many scripts require.
fn is_non_printing(character: char) -> bool {
    (character.is_control() && character != '\n' && character != '\t')
        || matches!(
            character,
            '\u{AD}' | '\u{61C}' | '\u{180E}' | '\u{200B}' | '\u{200E}' | '\u{200F}'
        )
        || matches!(character, '\u{2028}'..='\u{202E}' | '\u{2060}'..='\u{206F}' | '\u{FEFF}')
        || matches!(character, '\u{3164}' | '\u{FFF9}'..='\u{FFFB}' | '\u{FFFE}' | '\u{FFFF}')
        || matches!(character, '\u{E0000}'..='\u{E01EF}')
}

/// Lists the non-ASCII spaces and zero-width characters of `text` by code point, if it has any.
pub(crate) fn name_invisible_characters(text: &str) -> Option<String> {
    let is_invisible = |character: &char| {
        (character.is_whitespace() && !character.is_ascii())
            || matches!(character, '\u{AD}' | '\u{200B}'..='\u{200F}' | '\u{2060}')
    };
    let characters: BTreeSet<_> = text.chars().filter(is_invisible).collect();
    let names: Vec<_> =
        characters.into_iter().map(|character| format!("U+{:04X}", u32::from(character))).collect();
    (!names.is_empty()).then(|| format!("the invisible {}", names.join(", ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_and_bidi_characters_are_escaped() {
        assert_eq!(escape_control_characters("a\x1b[2Jb\u{202E}c\r\nd\re"), "a␛[2Jb<U+202E>c\nd␍e");
        assert_eq!(escape_control_characters("庭 👨‍👩‍👧\tx\n"), "庭 👨‍👩‍👧\tx\n");
    }

    #[test]
    fn code_spans_are_kept_and_other_markup_is_escaped() {
        for (text, expected) in [
            ("`a_*` is *not* ``b ` c``", r"`a_*` is \*not\* ``b ` c``"),
            ("a ` b", r"a \` b"),
            ("`a\n<b>`", r"\`a<br>\<b\>\`"),
        ] {
            assert_eq!(escape_markdown_except_code(text), expected);
        }
        assert_eq!(format_code_span("echo `date`"), "`` echo `date` ``");
    }

    #[test]
    fn long_text_and_lists_are_truncated() {
        assert_eq!(truncate_line("庭の計画", 2), "庭の…");
        assert_eq!(truncate_line("one\ntwo", 20), "one…");
        assert_eq!(join_truncated(1..=5, 2), "1, 2 and 3 more");
        assert_eq!(format_count(2, "batch"), "2 batches");
    }
}
