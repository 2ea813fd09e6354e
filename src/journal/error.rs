use std::io;
use std::path::PathBuf;

/// Each message is displayed after the ID of the conversation that owns the journal.
#[derive(Debug, thiserror::Error)]
pub enum JournalError {
    #[error("it is open in another Surety process. Use it there, or close that process")]
    Locked,
    #[error(
        "the journal is damaged, and no entry can be read. The damaged files are in {}. The \
         workspace is unchanged; start a new conversation", .0.display()
    )]
    Damaged(PathBuf),
    #[error(
        "journal entry {index} was written by a newer Surety: {reason}. The journal is \
         unchanged; upgrade to open it"
    )]
    UnknownShape { index: usize, reason: String },
    #[error("cannot read or write the journal: {0}. Check the free disk space and permissions")]
    Io(#[from] io::Error),
}
