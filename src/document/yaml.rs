//! Validates YAML and visits its scalar values with their source ranges.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;

use regex::{Captures, regex};
use serde_saphyr::granit_parser::{Event, Parser};

use crate::text_format::truncate_line;
use crate::workspace::lines::find_line_offset;

/// A scalar that is not a mapping key.
#[derive(Debug)]
pub(crate) struct Scalar<'a> {
    /// The keys of the enclosing mappings, outermost first.
    pub keys: Vec<&'a str>,
    pub value: &'a str,
    /// The byte range of the scalar, including its quotes.
    pub range: Range<usize>,
}

#[derive(Debug)]
pub(crate) struct YamlError {
    pub offset: usize,
    pub reason: String,
}

/// An open mapping or sequence.
#[derive(Default)]
struct Collection<'a> {
    is_mapping: bool,
    /// The key of the value that is being parsed. `None` while a key is expected.
    current_key: Option<Cow<'a, str>>,
    /// Each key so far, with whether it was quoted where quotes change its type.
    seen_keys: HashSet<(Cow<'a, str>, bool)>,
}

/// Calls `visit` for each value before the first error in `text`.
///
/// A Helm, Jinja or ERB template is valid if it parses with its placeholders masked.
pub(crate) fn visit_values(text: &str, mut visit: impl FnMut(&Scalar)) -> Result<(), YamlError> {
    let Err(error) = parse_events(text, &mut visit) else { return Ok(()) };
    // Which lines a template with control flow produces is known only after rendering.
    let control_flow =
        regex!(r"(?m)^[ \t]*(?:\{\{-?\s*(?:if|range|with|define|#if|#each)\s|\{%|<%[^=])");
    let placeholder = regex!(r"(?m)(^[ \t]*)?(?:\{\{.*?\}\}|<%=.*?%>)([ \t]*\r?$)?");
    let mask_placeholder = |captures: &Captures| {
        let is_whole_line = captures.get(1).is_some() && captures.get(2).is_some();
        let source = &captures[0];
        let indent = &source[..source.len() - source.trim_start().len()];
        // The offset keeps masked keys distinct.
        let name = format!("{indent}x{}", captures.get_match().start());
        if is_whole_line { String::new() } else { name }
    };
    match placeholder.replace_all(text, mask_placeholder) {
        _ if control_flow.is_match(text) => Ok(()),
        Cow::Borrowed(_) => Err(error),
        Cow::Owned(masked) => parse_events(&masked, &mut |_| {}).map_err(|error| {
            let line_number = masked[..error.offset].matches('\n').count() + 1;
            YamlError { offset: find_line_offset(text, line_number), ..error }
        }),
    }
}

fn parse_events(text: &str, visit: &mut dyn FnMut(&Scalar)) -> Result<(), YamlError> {
    let create_error =
        |line_number, reason| YamlError { offset: find_line_offset(text, line_number), reason };
    let mut stack: Vec<Collection> = Vec::new();
    for item in Parser::new_from_str(text) {
        let (event, span) =
            item.map_err(|error| create_error(error.marker().line(), error.info()))?;
        let range = span.byte_range().unwrap_or_default();
        // A key that is a collection or an alias is recorded as an empty string.
        let mut key = Cow::Borrowed("");
        match event {
            Event::MappingStart { .. } | Event::SequenceStart { .. } => {
                let is_mapping = matches!(event, Event::MappingStart { .. });
                stack.push(Collection { is_mapping, ..Collection::default() });
                continue;
            }
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => drop(stack.pop()),
            Event::Alias { .. } => {}
            Event::Scalar { value, .. } => match stack.last_mut() {
                Some(Collection { is_mapping: true, current_key: None, seen_keys }) => {
                    let is_quoted = text.get(range).is_some_and(|key| key.starts_with(['"', '\'']));
                    let is_retyped = is_quoted && is_non_string_literal(&value);
                    // The merge key `<<` is commonly repeated.
                    if value != "<<" && !seen_keys.insert((value.clone(), is_retyped)) {
                        let reason = format!("duplicate key `{}`", truncate_line(&value, 60));
                        return Err(create_error(span.start.line(), reason));
                    }
                    key = value;
                }
                _ => {
                    let keys = stack.iter().filter_map(|parent| parent.current_key.as_deref());
                    visit(&Scalar { keys: keys.collect(), value: &value, range });
                }
            },
            _ => continue,
        }
        if let Some(Collection { is_mapping: true, current_key, .. }) = stack.last_mut() {
            *current_key = current_key.is_none().then_some(key);
        }
    }
    Ok(())
}

/// Whether `value` is a number, a boolean or null when it is not quoted.
fn is_non_string_literal(value: &str) -> bool {
    value.parse::<f64>().is_ok() || matches!(value, "true" | "false" | "null" | "~")
}
