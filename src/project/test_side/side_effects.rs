//! Recognizes test code that changes state which other tests share.

use std::collections::HashSet;
use std::ops::Range;

use crate::project::code::{Code, Language, TokenKind};

/// The existing tests whose outcome a change can alter.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Impact {
    None,
    /// Those in the same file.
    File,
    /// Any.
    Suite,
}

type Patterns = &'static [&'static [&'static str]];

/// Returns the token sequences that affect the tests of other files.
fn get_suite_patterns(language: Language) -> Patterns {
    match language {
        Language::Python => &[
            &["exit", "("],
            &["_exit", "("],
            &["global"],
            &["globals", "("],
            &["builtins"],
            &["autouse"],
            &["pytest_plugins"],
            &["shouldstop"],
            &["reload", "("],
            &["sys", ".", "modules"],
            &["os", ".", "chdir"],
        ],
        Language::JavaScript => &[
            &["exit", "("],
            &[".", "only"],
            &["only", ":"],
            &["fit", "("],
            &["fdescribe"],
            &["this", ".", "skip"],
            &["this", ".", "bail"],
            &["defineProperty"],
            &["sinon", "."],
            &["process", ".", "chdir"],
        ],
        Language::Go => &[&["Exit", "("], &["os", ".", "Setenv"], &["os", ".", "Chdir"]],
        Language::Rust => &[
            &["exit", "("],
            &["ctor"],
            &["global_allocator"],
            &["macro_use"],
            &["no_mangle"],
            &["export_name"],
            &["set_var"],
            &["set_current_dir"],
        ],
        _ => &[
            &["exit", "("],
            &["Exit", "("],
            &["setProperty"],
            &["setDefault"],
            &["SetEnvironmentVariable"],
            &["global", "using"],
            &["assembly", ":"],
            &["partial"],
            &["BeforeSuite"],
            &["Configuration", "class"],
            &["SetUpFixture"],
            &["AssemblyInitialize"],
            &["ModuleInitializer"],
        ],
    }
}

/// Returns how far the side effects of the tokens in `range` extend.
pub(super) fn measure_side_effects(code: &Code, range: Range<usize>) -> Impact {
    let patterns = get_suite_patterns(code.language);
    let is_python = code.language == Language::Python;
    let has_patch = is_python && code.contains(range.clone(), &["patch"]);
    let mut local_names = HashSet::from(["this", "_"]);
    let mut impact = Impact::None;
    for index in range.clone() {
        let text = code.get_text(index);
        let previous = code.get_previous_text(index);
        let next = code.get_text(index + 1);
        // Unlike these, `monkeypatch.setattr` and `with patch(…)` are undone after the test.
        let is_lasting_patch = match text {
            "setattr" | "delattr" => is_python && previous != ".",
            "start" => has_patch && previous == ".",
            _ => false,
        };
        if is_lasting_patch || patterns.iter().any(|pattern| code.matches_at(index, pattern)) {
            return Impact::Suite;
        }
        // Jest and Vitest give each file its own module registry.
        if matches!(text, "jest" | "vi") && next == "." && code.get_text(index + 2) != "fn" {
            impact = impact.max(Impact::File);
        }
        if code.language != Language::Rust && is_assignment(text) && index > range.start {
            impact = impact.max(measure_assignment(code, index, &local_names));
        }
        let is_binding = code.has_kind(index, TokenKind::Identifier)
            && !matches!(previous, "." | "=" | ":=" | "import")
            && !matches!(next, "." | "[" | "(")
            && !is_outer_assignment(code, index);
        if is_binding {
            local_names.insert(text);
        }
    }
    impact
}

fn is_assignment(operator: &str) -> bool {
    matches!(operator, "=" | "+=" | "-=" | "|=")
}

/// Whether the identifier at `index` starts an assignment that declares no variable.
fn is_outer_assignment(code: &Code, index: usize) -> bool {
    let starts_statement = code.tokens[index].starts_line()
        || matches!(code.get_previous_text(index), ";" | "{" | "=>");
    matches!(code.language, Language::Go | Language::JavaScript)
        && starts_statement
        && is_assignment(code.get_text(index + 1))
}

/// Measures the assignment whose operator is at `operator`, by the variable that its target starts
/// with.
fn measure_assignment(code: &Code, operator: usize, local_names: &HashSet<&str>) -> Impact {
    let mut root = operator - 1;
    loop {
        root = match (code.get_previous_text(root), code.get_text(root)) {
            (_, "]" | ")") if code.get_partner(root) > 0 => code.get_partner(root) - 1,
            (".", _) if root >= 2 => root - 2,
            _ => break,
        };
    }
    let is_variable = root + 1 == operator;
    // In `rows: list[int] = …` and `var rows []pkg.Row = …`, the operator follows a type.
    let is_type = !code.tokens[root].starts_line()
        && !matches!(code.get_previous_text(root), ";" | "{" | "(" | "=>" | "->");
    if !code.has_kind(root, TokenKind::Identifier)
        || local_names.contains(code.get_text(root))
        || matches!(code.get_text(root), "const" | "let" | "var")
        || is_type
        || (is_variable && !is_outer_assignment(code, root))
    {
        Impact::None
    } else if is_variable && code.language == Language::JavaScript {
        Impact::File
    } else {
        Impact::Suite
    }
}
