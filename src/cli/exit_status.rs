//! The exit statuses of the process.

use std::process::ExitCode;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ExitStatus {
    Success = 0,
    Failed = 1,
    /// The subcommand returned an error, such as for an invalid argument or configuration.
    UsageError = 2,
    NotVerified = 3,
    /// The reader of stdout closed the pipe. A shell reports this value for `SIGPIPE`.
    BrokenPipe = 141,
}

impl ExitStatus {
    /// The status with which a hook sends another agent back to work.
    pub(crate) const HOOK_BLOCK: Self = Self::UsageError;

    pub(crate) fn from_success(is_success: bool) -> Self {
        if is_success { Self::Success } else { Self::Failed }
    }
}

impl From<ExitStatus> for ExitCode {
    fn from(status: ExitStatus) -> Self {
        Self::from(status as u8)
    }
}
