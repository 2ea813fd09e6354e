//! Syntax highlighting with the theme's styles.
//!
//! A grammar takes tens of milliseconds to compile, so the first code in each language is drawn
//! unhighlighted while a background thread compiles it. [`count_compiled_grammars`] increases when
//! that code should be laid out again.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use ratatui::style::Style;
use ratatui::text::Span;
use syntect::easy::ScopeRangeIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxReference, SyntaxSet};

use super::background_task::BackgroundTask;
use super::theme::{CONSTANT, DIM, FUNCTION, KEYWORD, PLAIN, STRING, TYPE};

/// Longer lines are not highlighted: they are usually data, and can take seconds to parse.
const MAX_LINE_BYTES: usize = 400;
/// Each new language name spawns a thread, and a reply can contain any number of names.
const MAX_LANGUAGES: usize = 64;
const MAX_SAMPLE_LINES: usize = 200;

static GRAMMARS: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_no_newlines);
/// Keyed by requested language. The value is `None` while compiling, or if no grammar matches.
static COMPILED_GRAMMARS: Mutex<BTreeMap<String, Option<&SyntaxReference>>> =
    Mutex::new(BTreeMap::new());
static COMPILED_GRAMMAR_COUNT: AtomicUsize = AtomicUsize::new(0);

/// Scope prefixes and their styles. The first matching prefix applies.
static SCOPE_STYLES: LazyLock<Vec<(Scope, Style)>> = LazyLock::new(|| {
    let styles = [
        ("comment", DIM),
        ("string", STRING),
        ("constant", CONSTANT),
        ("keyword.operator", PLAIN),
        ("keyword", KEYWORD),
        ("storage", KEYWORD),
        ("entity.name.function", FUNCTION),
        ("support.function", FUNCTION),
        ("variable.function", FUNCTION),
        ("entity.name", TYPE),
        ("support.type", TYPE),
        ("support.class", TYPE),
    ];
    styles.into_iter().filter_map(|(name, style)| Some((Scope::new(name).ok()?, style))).collect()
});

/// Returns the number of compiled grammars. Code laid out at a lower count may be unhighlighted.
pub(crate) fn count_compiled_grammars() -> usize {
    COMPILED_GRAMMAR_COUNT.load(Ordering::Relaxed)
}

/// Highlights the lines of one code block, which must be passed in order.
pub(crate) struct Highlighter {
    parser: Option<(ParseState, ScopeStack)>,
}

impl Highlighter {
    /// `language` is a name or a file extension. If its grammar is not compiled yet, the code
    /// that `get_sample` returns is parsed in the background to compile it.
    pub(crate) fn new(language: &str, get_sample: impl FnOnce() -> String) -> Self {
        let grammar =
            if language.is_empty() { None } else { request_grammar(language, get_sample) };
        Self::from_grammar(grammar)
    }

    fn from_grammar(grammar: Option<&SyntaxReference>) -> Self {
        let parser = grammar.map(|grammar| (ParseState::new(grammar), ScopeStack::new()));
        Self { parser }
    }

    pub(crate) fn highlight_line<'a>(&mut self, line: &'a str) -> Vec<Span<'a>> {
        let to_span = |(range, style)| Some(Span::styled(line.get::<Range<usize>>(range)?, style));
        let spans =
            self.parse_line(line).and_then(|ranges| ranges.into_iter().map(to_span).collect());
        spans.unwrap_or_else(|| vec![Span::raw(line)])
    }

    fn parse_line(&mut self, line: &str) -> Option<Vec<(Range<usize>, Style)>> {
        if line.len() > MAX_LINE_BYTES {
            return None;
        }
        let (parser, stack) = self.parser.as_mut()?;
        let operations = parser.parse_line(line, &GRAMMARS).ok()?;
        let mut ranges = Vec::new();
        for (range, operation) in ScopeRangeIterator::new(&operations, line) {
            stack.apply(operation).ok()?;
            if !range.is_empty() {
                ranges.push((range, get_scope_style(stack)));
            }
        }
        Some(ranges)
    }
}

fn get_scope_style(stack: &ScopeStack) -> Style {
    let find_style =
        |scope: &Scope| SCOPE_STYLES.iter().find(|(prefix, _)| prefix.is_prefix_of(*scope));
    stack.scopes.iter().rev().find_map(find_style).map_or(PLAIN, |(_, style)| *style)
}

/// Returns the grammar of `language` if it is compiled. The first request starts its compilation.
fn request_grammar(
    language: &str,
    get_sample: impl FnOnce() -> String,
) -> Option<&'static SyntaxReference> {
    if let Some(cached) = COMPILED_GRAMMARS.lock().get(language) {
        return *cached;
    }
    if COMPILED_GRAMMARS.lock().len() >= MAX_LANGUAGES {
        return None;
    }
    let language = language.to_owned();
    let sample = get_sample();
    COMPILED_GRAMMARS.lock().insert(language.clone(), None);
    BackgroundTask::start(move || {
        let Some(grammar) = GRAMMARS.find_syntax_by_token(&language) else { return };
        let mut highlighter = Highlighter::from_grammar(Some(grammar));
        sample.lines().take(MAX_SAMPLE_LINES).for_each(|line| drop(highlighter.parse_line(line)));
        COMPILED_GRAMMARS.lock().insert(language, Some(grammar));
        COMPILED_GRAMMAR_COUNT.fetch_add(1, Ordering::Relaxed);
    });
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn highlighting_carries_state_across_lines_and_preserves_text() {
        let mut highlighter = Highlighter::from_grammar(GRAMMARS.find_syntax_by_token("rs"));
        let spans = highlighter.highlight_line("let é = 1; /* open");
        assert_eq!(spans[0], Span::styled("let", KEYWORD));
        assert_eq!(
            spans.iter().map(|span| &*span.content).collect::<String>(),
            "let é = 1; /* open"
        );
        assert_eq!(highlighter.highlight_line("let"), [Span::styled("let", DIM)]);
    }
}
