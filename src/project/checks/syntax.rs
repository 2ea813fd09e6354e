//! Commands that parse one source file with its language's own parser.

use super::command_line::quote_path;
use crate::project::file_role::{FileRole, classify_path, is_fixture};
use crate::project::names::split_extension;
use crate::workspace::RelPath;

/// `-I -S` keeps the workspace's modules from being imported at startup.
const PYTHON_COMMAND: &str = r#"python3 -I -S -c 'import sys; compile(open(sys.argv[1], "rb").read(), sys.argv[1], "exec")'"#;
/// Node.js parses all of TypeScript, and only then rejects what it cannot strip, such as an `enum`.
const TYPESCRIPT_COMMAND: &str = concat!(
    r#"node --no-warnings -e 'const strip = require("node:module").stripTypeScriptTypes; "#,
    r#"if (!strip) process.exit(127); "#,
    r#"try { strip(fs.readFileSync(process.argv[1], "utf8"), { sourceUrl: process.argv[1] }) } "#,
    r#"catch (error) { if (error.code != "ERR_UNSUPPORTED_TYPESCRIPT_SYNTAX") throw error }'"#,
);
/// rustfmt also fails on valid code that it cannot format, so the compiler's parser is used.
const RUST_PARSER: &str = "RUSTUP_AUTO_INSTALL=0 RUSTC_BOOTSTRAP=1 rustc -Zparse-crate-root-only";

/// A command that writes nothing and executes none of the file. It exits with 0 if the file parses,
/// and with 127 if the parser is not installed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct SyntaxCheck {
    pub path: RelPath,
    /// A shell line to run at the workspace root.
    pub command: String,
}

/// Returns a check for each of `paths` whose language has a parser. The files must exist.
pub(crate) fn list_syntax_checks(paths: &[RelPath]) -> Vec<SyntaxCheck> {
    let to_check =
        |path: &RelPath| Some(SyntaxCheck { path: path.clone(), command: build_command(path)? });
    // A fixture may be invalid on purpose.
    let is_test_data = |path: &RelPath| is_fixture(path) && classify_path(path) == FileRole::Test;
    paths.iter().filter(|path| !is_test_data(path)).filter_map(to_check).collect()
}

fn build_command(path: &RelPath) -> Option<String> {
    let file = quote_path(path.as_str());
    Some(match split_extension(path.file_name()).1 {
        "py" | "pyi" => format!("{PYTHON_COMMAND} {file}"),
        "js" | "mjs" | "cjs" => format!("node --check {file}"),
        "ts" | "mts" | "cts" => format!("{TYPESCRIPT_COMMAND} {file}"),
        "go" => format!("gofmt -e {file} >/dev/null"),
        // The first command finds out whether the compiler has the flag. An older edition has fewer
        // keywords.
        "rs" => format!(
            "{RUST_PARSER} - </dev/null || exit 127; \
             {RUST_PARSER} --edition 2015 - <{file} 2>/dev/null || {RUST_PARSER} --edition 2024 - <{file}"
        ),
        "sh" | "bash" => format!("bash -O extglob -n {file}"),
        "zsh" => format!("zsh -f -n {file}"),
        "rb" => format!("ruby -c {file}"),
        "php" => format!("php -n -l {file}"),
        "lua" => format!("luac -p {file}"),
        _ => return None,
    })
}
