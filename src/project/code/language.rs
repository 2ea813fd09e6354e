//! The programming language of a file.

use crate::project::names::split_extension;
use crate::workspace::RelPath;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Language {
    Python,
    Rust,
    Go,
    /// JavaScript or TypeScript.
    JavaScript,
    Java,
    CSharp,
    /// A language with `//` comments, of which only the tokens are read.
    OtherWithSlashComments,
    /// A language with `#` comments, of which only the tokens are read.
    OtherWithHashComments,
}

impl Language {
    pub(crate) fn from_path(path: &RelPath) -> Option<Self> {
        Some(match split_extension(path.file_name()).1 {
            "py" | "pyi" => Self::Python,
            "rs" => Self::Rust,
            "go" => Self::Go,
            "js" | "mjs" | "cjs" | "jsx" | "ts" | "mts" | "cts" | "tsx" => Self::JavaScript,
            "java" => Self::Java,
            "cs" => Self::CSharp,
            "c" | "h" | "cc" | "cpp" | "cxx" | "hpp" | "m" | "kt" | "scala" | "groovy"
            | "swift" | "dart" | "php" | "zig" | "fs" | "vue" | "svelte" => {
                Self::OtherWithSlashComments
            }
            "rb" | "ex" | "exs" | "pl" | "pm" | "sh" | "bash" | "zsh" | "bats" | "R" | "jl"
            | "cr" | "nim" | "lua" | "coffee" => Self::OtherWithHashComments,
            _ => return None,
        })
    }
}
