//! The workspace, which is the directory that the user opened: its paths, files, ignore rules,
//! secrets and git history.

mod builtin_ignores;
pub(crate) mod editor_buffers;
mod file_lock;
pub(crate) mod file_stat;
mod file_type;
pub(crate) mod git;
pub(crate) mod git_directory;
mod glob;
mod hash;
mod ignore_patterns;
pub(crate) mod ignore_rules;
pub(crate) mod lines;
pub(crate) mod parallel;
mod path;
pub(crate) mod private_files;
mod root;
pub(crate) mod search;
pub(crate) mod secrets;
#[cfg(test)]
pub(crate) mod tests;
pub(crate) mod text;
pub(crate) mod traversal;
pub(crate) mod walk;
pub(crate) mod watch;

pub(crate) use file_lock::FileLock;
pub(crate) use glob::Glob;
pub use hash::Hash;
pub(crate) use path::PathError;
pub use path::RelPath;
pub use root::Workspace;
pub(crate) use root::{MAX_FILE_BYTES, ReadError, locate_project_directories, resolve_symlinks};
pub use secrets::Secrets;
