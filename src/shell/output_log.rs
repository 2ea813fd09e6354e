//! Log files for command output that is too long to return untruncated.

use std::fmt;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::workspace::private_files;

const FILE_PREFIX: &str = "output-";

const MAX_LOG_BYTES: usize = 8 << 20;

pub(super) const MAX_LOGS: usize = 16;

pub(crate) struct OutputLog {
    path: PathBuf,
    file: File,
    remaining_bytes: usize,
}

impl OutputLog {
    /// Creates a log in `directory` that starts with `initial_text`, and deletes the oldest logs
    /// so that at most [`MAX_LOGS`] exist.
    pub(crate) fn create(directory: &Path, initial_text: &str) -> io::Result<Self> {
        private_files::create_dir(directory)?;
        let mut existing_logs: Vec<_> = (directory.read_dir()?.flatten())
            .filter(|entry| {
                entry.file_name().as_encoded_bytes().starts_with(FILE_PREFIX.as_bytes())
            })
            .filter_map(|entry| Some((entry.metadata().ok()?.modified().ok()?, entry.path())))
            .collect();
        existing_logs.sort_unstable();
        for (_, path) in existing_logs.iter().rev().skip(MAX_LOGS - 1) {
            std::fs::remove_file(path).ok();
        }
        let mut builder = tempfile::Builder::new();
        let (file, path) =
            builder.prefix(FILE_PREFIX).suffix(".log").tempfile_in(directory)?.keep()?;
        let mut log = Self { path, file, remaining_bytes: MAX_LOG_BYTES };
        log.write(initial_text)?;
        Ok(log)
    }

    /// Appends `text`. Discards whatever exceeds [`MAX_LOG_BYTES`].
    pub(crate) fn write(&mut self, text: &str) -> io::Result<()> {
        let byte_count = text.len().min(self.remaining_bytes);
        self.remaining_bytes -= byte_count;
        self.file.write_all(&text.as_bytes()[..byte_count])
    }
}

/// Formats the notice that gives the model the path of the log.
impl fmt::Display for OutputLog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.path.display();
        match self.remaining_bytes {
            0 => write!(f, "[The first {} MiB are in {path}]", MAX_LOG_BYTES >> 20),
            _ => write!(f, "[The whole output is in {path}]"),
        }
    }
}
