//! Lists the names that source code defines.

use std::collections::HashSet;

use crate::project::code::{Code, Language, TokenKind};

const FUNCTION_KEYWORDS: &[&str] = &["def", "defp", "fn", "func", "function", "fun", "sub"];
const TYPE_KEYWORDS: &[&str] =
    &["class", "struct", "enum", "trait", "interface", "type", "record", "union", "object"];
const MODULE_KEYWORDS: &[&str] = &["mod", "module", "defmodule", "namespace", "package"];
const VALUE_KEYWORDS: &[&str] = &["const", "static", "let", "var", "val"];
/// The words after which a name is used and not defined.
const USE_KEYWORDS: &[&str] = &[
    "new",
    "return",
    "throws",
    "throw",
    "extends",
    "implements",
    "await",
    "else",
    "in",
    "of",
    "if",
    "case",
    "dyn",
    "impl",
    "mut",
    "as",
];

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum DefinitionKind {
    Function,
    Type,
    Module,
    /// A constant, global variable, field, attribute or variant.
    Value,
    /// A Python parameter, which a caller may name.
    Parameter,
    /// A component of a path. The string is the rest of that path.
    PathComponent(String),
}

/// What the innermost bracket around a token delimits.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Scope {
    /// A file, a module or an `impl` block.
    Items,
    /// The body of a type, or a Go `const` or `var` group.
    Members,
    Parameters,
    Other,
}

/// Returns the token index and the kind of each definition in `code`. A function or a type counts
/// each time that it is defined, and any other name counts once.
pub(super) fn list_definitions(code: &Code) -> Vec<(usize, DefinitionKind)> {
    let mut definitions = Vec::new();
    let mut seen = HashSet::new();
    let mut scopes = Vec::new();
    // The scope that the next `{` opens.
    let mut next_block = Scope::Other;
    // The column of the outermost enclosing Python `def`.
    let mut function_column = None;
    for (index, token) in code.tokens.iter().enumerate() {
        let previous = code.get_previous_text(index);
        if let Some(column) = token.indentation
            && scopes.is_empty()
        {
            function_column = function_column.filter(|&outer| outer < column);
            if matches!(token.text, "def" | "async") && code.language == Language::Python {
                function_column.get_or_insert(column);
            }
        }
        let outermost = if function_column.is_some() { Scope::Other } else { Scope::Items };
        match token.text {
            "{" => scopes.push(std::mem::replace(&mut next_block, Scope::Other)),
            "(" if matches!(previous, "const" | "var") => scopes.push(Scope::Members),
            "(" if index > 0 && code.get_previous_text(index - 1) == "def" => {
                scopes.push(Scope::Parameters);
            }
            _ if token.is_opener() => scopes.push(Scope::Other),
            _ if token.is_closer() => drop(scopes.pop()),
            ";" | "fn" | "func" | "function" => next_block = Scope::Other,
            _ if token.kind != TokenKind::Identifier => {}
            text => {
                if previous != "." && code.language != Language::Python {
                    match text {
                        "mod" | "impl" | "namespace" => next_block = Scope::Items,
                        "type" if code.language != Language::JavaScript => {}
                        _ if TYPE_KEYWORDS.contains(&text) => next_block = Scope::Members,
                        _ => {}
                    }
                }
                let scope = scopes.last().copied().unwrap_or(outermost);
                if let Some(kind) = classify_identifier(code, index, scope)
                    && (matches!(kind, DefinitionKind::Function | DefinitionKind::Type)
                        || seen.insert((text, kind.clone())))
                {
                    definitions.push((index, kind));
                }
            }
        }
    }
    definitions
}

/// Returns what the identifier at `index` defines, if anything.
fn classify_identifier(code: &Code, index: usize, scope: Scope) -> Option<DefinitionKind> {
    let previous = code.get_previous_text(index);
    let next = code.get_text(index + 1);
    let owner = code.get_previous_text(index.saturating_sub(1));
    let starts_line = code.tokens[index].starts_line();
    let is_python = code.language == Language::Python;
    let follows_type = !USE_KEYWORDS.contains(&previous)
        && (matches!(previous, "{" | "}" | "," | ";" | "]" | ")" | ">" | "?" | "#")
            || code.has_kind(index.saturating_sub(1), TokenKind::Identifier));
    let is_member = scope == Scope::Members
        && match code.language {
            Language::Go => starts_line,
            _ => {
                follows_type && matches!(next, ":" | "=" | ";" | "," | "}" | "(" | "{" | "?" | "<")
            }
        };
    Some(match previous {
        "." if matches!(owner, "self" | "this" | "exports" | "prototype") => (next == "="
            || (is_python && next == ":" && code.tokens[index - 2].starts_line()))
        .then_some(DefinitionKind::Value)?,
        "!" if owner == "macro_rules" => DefinitionKind::Function,
        ")" if code.language == Language::Go && scope == Scope::Items && next == "(" => {
            DefinitionKind::Function
        }
        _ if is_python && !matches!(previous, "def" | "class") => match scope {
            Scope::Parameters if matches!(previous, "(" | ",") => DefinitionKind::Parameter,
            Scope::Items if starts_line && matches!(next, "=" | ":") => DefinitionKind::Value,
            _ => return None,
        },
        _ if FUNCTION_KEYWORDS.contains(&previous) => DefinitionKind::Function,
        _ if TYPE_KEYWORDS.contains(&previous) => DefinitionKind::Type,
        _ if MODULE_KEYWORDS.contains(&previous) => DefinitionKind::Module,
        _ if scope == Scope::Items && VALUE_KEYWORDS.contains(&previous) => DefinitionKind::Value,
        _ if next == "(" && (is_member || (follows_type && has_body(code, index + 1))) => {
            DefinitionKind::Function
        }
        _ if is_member => DefinitionKind::Value,
        _ => return None,
    })
}

/// Whether the group at `opener` is the parameter list of a function that has no keyword, as in C
/// or in a JavaScript object.
fn has_body(code: &Code, opener: usize) -> bool {
    !matches!(code.language, Language::Rust | Language::Go)
        && code.get_text(code.skip_group(opener)) == "{"
}
