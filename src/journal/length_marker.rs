//! The expected length of a journal. It is stored outside the database, because a truncated sled
//! database can open as empty without an error.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::workspace::private_files;

pub(crate) const MARKER_FILE_NAME: &str = "mark";

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct LengthMarker {
    pub entry_count: u64,
    /// The size of the database file in bytes.
    pub database_size: u64,
}

#[derive(Debug)]
pub(crate) struct LengthMarkerFile(File);

impl LengthMarkerFile {
    pub(crate) fn open(directory: &Path) -> io::Result<Self> {
        private_files::open_file(&directory.join(MARKER_FILE_NAME)).map(Self)
    }

    /// Returns a zero marker if the file is empty or truncated.
    pub(crate) fn read(&self) -> io::Result<LengthMarker> {
        let mut fields = [[0; 8]; 2];
        match self.0.read_exact_at(fields.as_flattened_mut(), 0) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Ok(LengthMarker::default()),
            result => {
                let [entry_count, database_size] = fields.map(u64::from_be_bytes);
                result.map(|()| LengthMarker { entry_count, database_size })
            }
        }
    }

    /// Overwrites the marker with a single 16-byte write, which a process kill cannot split.
    pub(crate) fn write(&self, marker: LengthMarker) -> io::Result<()> {
        let fields = [marker.entry_count, marker.database_size].map(u64::to_be_bytes);
        self.0.write_all_at(fields.as_flattened(), 0)
    }
}
