//! The reasons for rejecting a criterion.

use crate::workspace::{PathError, RelPath};

/// A criterion that can never fail, can never pass, or would disclose a secret.
#[derive(Debug, thiserror::Error)]
pub enum InvalidCriterion {
    #[error("`{0}` is empty: give the exact {0}")]
    EmptyField(&'static str),
    #[error(transparent)]
    Path(#[from] PathError),
    #[error("{0}: correct the glob in `file`, or name one file")]
    Glob(#[from] globset::Error),
    #[error(
        "{0} does not exist now or before the work: check the path, or use * for the whole \
         workspace"
    )]
    FileNotFound(String),
    #[error(
        "{0} matches no file (ignored files are excluded): check the glob, or use * for the whole \
         workspace"
    )]
    NoMatch(String),
    #[error("the command was not found ({0}): give a command that is installed")]
    CommandNotFound(String),
    #[error("the command selects no test, so it cannot fail: check its filter or its path")]
    NoTests,
    #[error(
        "{0} may hold secrets. Read it first, which requires the user's approval, or use kind \
         `exists`"
    )]
    SecretFile(RelPath),
    #[error("{0} does not exist now or before the work. Did you mean {1}, which the work changed?")]
    LikelyTypo(RelPath, RelPath),
}
