//! The async runtime and the output functions that the subcommands share.
//!
//! Every print function escapes control characters.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};

use crate::task::create_runtime;
use crate::text_format::escape_control_characters;

/// Runs `future` to completion on a new single-threaded runtime.
pub(crate) fn block_on<T>(future: impl Future<Output = Result<T>>) -> Result<T> {
    create_runtime().context("cannot start the async runtime")?.block_on(future)
}

/// Prints `line` to stdout.
pub(crate) fn print_line(line: impl Display) -> io::Result<()> {
    io::stdout().write_all(escape_control_characters(&format!("{line}\n")).as_bytes())
}

/// Prints `line` to stderr. Write errors are ignored, so a closed stderr does not stop the work.
pub(crate) fn print_progress(line: impl Display) {
    let _ = io::stderr().write_all(escape_control_characters(&format!("{line}\n")).as_bytes());
}

/// Prints `message` to stderr, prefixed with the program name.
pub(crate) fn print_error(message: impl Display) {
    print_progress(format_args!("surety: {message}"));
}

/// Joins `error` and its sources with colons, omitting each source that the message already quotes.
pub(crate) fn format_error_chain(error: &anyhow::Error) -> String {
    let sources = error.chain().skip(1).map(ToString::to_string);
    sources.fold(error.to_string(), |message, source| {
        if message.contains(&source) { message } else { format!("{message}: {source}") }
    })
}

pub(crate) fn write_report(path: &Path, text: &str) -> Result<()> {
    std::fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, thiserror::Error)]
    #[error("cannot read the file: {0}. Check its permissions")]
    struct QuotingError(#[from] io::Error);

    #[test]
    fn error_chain_includes_each_source_once() {
        let error = anyhow::Error::new(QuotingError(io::Error::other("access denied")));
        assert_eq!(
            format_error_chain(&error.context("cannot start")),
            "cannot start: cannot read the file: access denied. Check its permissions"
        );
    }
}
