//! What a software project's files mean: which are its tests, and which commands run them.
//!
//! Nothing here does I/O. Files are read through [`ProjectFiles`].

pub(crate) mod checks;
mod code;
mod code_changes;
mod file_role;
mod files;
pub(crate) mod makefile;
mod names;
mod shell_words;
pub(crate) mod test_side;

pub(crate) use code_changes::CodeTokens;
pub use files::ProjectFiles;
