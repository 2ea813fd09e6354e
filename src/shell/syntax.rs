//! Splits shell command lines into tokens and simple commands.

use std::ops::Range;

use brush_parser::{Token, TokenizerOptions, uncached_tokenize_str};

/// The tokenizer recurses into each substitution, so this limit bounds its stack depth.
const MAX_SUBSTITUTIONS: usize = 64;

/// Words that begin or continue a compound command, or that change how later words are parsed.
const RESERVED_WORDS: &[&str] = &[
    "!", "{", "}", "[[", "if", "then", "elif", "else", "fi", "for", "while", "until", "do", "done",
    "case", "esac", "select", "function", "coproc", "time",
];

/// Returns `None` if `command` is malformed, has a here-document or exceeds [`MAX_SUBSTITUTIONS`].
pub(crate) fn tokenize_command(command: &str) -> Option<Vec<Token>> {
    // `bash -c` disables extended globbing by default.
    let options = TokenizerOptions { enable_extended_globbing: false, ..Default::default() };
    let tokenize = |text: &str| uncached_tokenize_str(text, &options).ok();
    let logical_lines = command.replace("\\\n", "");
    let substitution_count: usize =
        ["$(", "${", "$["].iter().map(|opener| logical_lines.matches(opener).count()).sum();
    // The tokenizer panics or loops forever on some here-documents, so it must never receive one.
    // Tokenizing with `<>` instead of each `<` shows whether all of them are quoted.
    let has_only_quoted_redirections = || {
        let is_redirection =
            |token: &Token| matches!(token, Token::Operator(operator, _) if operator.contains('<'));
        tokenize(&command.replace('<', "<>"))
            .is_some_and(|tokens| !tokens.iter().any(is_redirection))
    };
    let may_have_here_document =
        logical_lines.contains("<<") && (substitution_count > 0 || !has_only_quoted_redirections());
    if may_have_here_document || substitution_count > MAX_SUBSTITUTIONS {
        return None;
    }
    tokenize(command)
}

/// A program and its arguments, with quotes removed.
#[derive(Default)]
pub(crate) struct SimpleCommand {
    pub words: Vec<String>,
    /// Whether a glob or brace expansion may produce words that are not in `words`.
    pub has_expansion: bool,
    /// Whether its stdin is piped from the preceding command.
    pub is_piped: bool,
}

impl SimpleCommand {
    /// Returns the word at `index`, or an empty string if `index` is out of range.
    pub(crate) fn get_word(&self, index: usize) -> &str {
        self.words.get(index).map_or("", String::as_str)
    }

    /// Whether it is `cd` with one argument. Without one, `cd` changes to the home directory.
    pub(crate) fn is_directory_change(&self) -> bool {
        self.get_word(0) == "cd" && self.words.len() == 2
    }
}

/// Parses `command` strictly, for permission decisions. Returns `None` unless it consists only of
/// simple commands with literal words that redirect to nothing but stdout, stderr or `/dev/null`.
pub(crate) fn parse_simple_commands(command: &str) -> Option<Vec<SimpleCommand>> {
    let tokens = tokenize_command(command)?;
    let mut tokens = tokens.iter().peekable();
    let mut commands = Vec::new();
    let mut current = SimpleCommand::default();
    while let Some(token) = tokens.next() {
        match token {
            Token::Operator(operator, _) => match operator.as_str() {
                "&&" | "||" | "|" | ";" | "\n" => {
                    let next =
                        SimpleCommand { is_piped: operator == "|", ..SimpleCommand::default() };
                    commands.push(std::mem::replace(&mut current, next));
                }
                ">&" if matches!(tokens.next()?.to_str(), "1" | "2") => {}
                ">" | "&>" | "<" if tokens.next()?.to_str() == "/dev/null" => {}
                _ => return None,
            },
            Token::Word(word, span) => {
                let is_adjacent_redirection = |next: &&Token| {
                    next.to_str().starts_with('>')
                        && next.location().start.byte_offset == span.end.byte_offset
                };
                let is_file_descriptor = matches!(word.as_str(), "1" | "2")
                    && tokens.peek().is_some_and(is_adjacent_redirection);
                if is_file_descriptor {
                    continue;
                }
                if current.words.is_empty() && RESERVED_WORDS.contains(&word.as_str()) {
                    return None;
                }
                current.has_expansion |= detect_expansion(word)?;
                current.words.push(unquote_word(word)?);
            }
        }
    }
    commands.push(current);
    commands.retain(|simple| !simple.words.is_empty());
    (!commands.is_empty()).then_some(commands)
}

/// Splits `script` into the unquoted words of each command, including command substitutions.
///
/// This is a best-effort split for finding the files that `script` mentions, and is unfit for
/// permission decisions. Redirection targets count as words, and unparsable lines are skipped.
pub(crate) fn split_commands(script: &str) -> Vec<Vec<String>> {
    let token_lists = match tokenize_command(script) {
        Some(tokens) => vec![tokens],
        None => script.lines().filter_map(tokenize_command).collect(),
    };
    let is_control_operator = |token: &Token| matches!(token, Token::Operator(operator, _) if !operator.contains(['<', '>']));
    let mut commands = Vec::new();
    for tokens in token_lists.iter().flat_map(|tokens| tokens.split(is_control_operator)) {
        let mut words = Vec::new();
        for token in tokens {
            match token {
                Token::Word(word, _) if word.contains("$(") => {
                    commands.push(std::mem::take(&mut words));
                    commands.extend(word.split(['(', ')']).skip(1).flat_map(split_commands));
                }
                Token::Word(word, _) => words.extend(unquote_word(word)),
                Token::Operator(..) => {}
            }
        }
        commands.push(words);
    }
    commands.retain(|words| !words.is_empty());
    commands
}

/// Returns the unresolved paths that `command` writes to through a redirection or `tee`.
pub(crate) fn list_output_files(command: &str) -> Vec<String> {
    let tokens = tokenize_command(command).unwrap_or_default();
    let words: Vec<&str> = tokens.iter().map(Token::to_str).filter(|word| *word != "-a").collect();
    words
        .array_windows()
        .filter(|[previous, _]| matches!(*previous, ">" | ">>" | "&>" | "&>>" | "tee"))
        .filter_map(|[_, path]| unquote_word(path))
        .collect()
}

/// A byte range of a command line, and the text that replaces it.
pub(crate) type Edit = (Range<usize>, String);

/// Applies `edits`, which must not overlap, to `command`. Insertions at one offset keep their order.
pub(crate) fn replace_spans(command: &str, mut edits: Vec<Edit>) -> String {
    edits.sort_by_key(|(span, _)| (span.start, span.end));
    let mut edited = command.to_owned();
    for (span, text) in edits.into_iter().rev() {
        edited.replace_range(span, &text);
    }
    edited
}

/// Removes the quotes and escapes from `word`. Returns `None` unless the result is a single word.
pub(crate) fn unquote_word(word: &str) -> Option<String> {
    let [unquoted] = shlex::split(word)?.try_into().ok()?;
    Some(unquoted)
}

/// Returns whether `word` has an unquoted glob or brace, or `None` if it has a substitution.
fn detect_expansion(word: &str) -> Option<bool> {
    let mut open_quote = None;
    let mut has_expansion = false;
    let mut characters = word.chars();
    while let Some(character) = characters.next() {
        match (open_quote, character) {
            (Some(quote), _) if character == quote => open_quote = None,
            (Some('\''), _) => {}
            (_, '\\') => drop(characters.next()),
            (_, '$' | '`') => return None,
            (None, '\'' | '"') => open_quote = Some(character),
            (None, '*' | '?' | '[' | '{') => has_expansion = true,
            _ => {}
        }
    }
    Some(has_expansion)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn split_commands_splits_only_at_unquoted_control_operators() {
        let cases: &[(&str, &[&[&str]])] = &[
            ("sh check.sh 'a|b;c' && make", &[&["sh", "check.sh", "a|b;c"], &["make"]]),
            ("(cd web; node t.js >out.xml)", &[&["cd", "web"], &["node", "t.js", "out.xml"]]),
            ("# don't; rm x\nsh \\\n  check.sh $DIR", &[&["sh", "check.sh", "$DIR"]]),
            ("test \"$(./count.sh a)\"", &[&["test"], &["./count.sh", "a"]]),
            ("$(PYTHON) check.py", &[&["PYTHON"], &["check.py"]]),
            ("cat <<E\nit's\nE\n./check.sh", &[&["E"], &["./check.sh"]]),
        ];
        for (script, expected) in cases {
            assert_eq!(split_commands(script), *expected, "{script}");
        }
    }
}
