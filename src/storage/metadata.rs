//! The metadata of a conversation. It is stored outside the journal so that listing is fast.

use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::StorageError;
use crate::change::BlobStore;
use crate::id::ConversationId;
use crate::journal::{Journal, JournalError};
use crate::stored_json;
use crate::work::WorkStatus;
use crate::workspace::private_files;

/// The format version of every file in a conversation directory, including the journal's events.
const FORMAT_VERSION: u32 = 1;

const METADATA_FILE_NAME: &str = "about.json";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ConversationMetadata {
    pub id: ConversationId,
    pub workspace_root: PathBuf,
    pub title: String,
    /// The status at the last stop.
    pub status: WorkStatus,
    /// The number of batches that were applied, including those undone later.
    pub applied_batch_count: usize,
    /// The number of the round that the conversation has not finished.
    pub open_round: Option<u32>,
    pub updated_at: Timestamp,
    pub(super) file_state: MetadataFileState,
    pub(super) directory: PathBuf,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum MetadataFileState {
    Valid,
    /// The file is missing or corrupt. Opening the conversation rebuilds it from the journal.
    Damaged,
    /// The file has a newer format version or an unknown shape, and must not be overwritten.
    NewerFormat,
}

#[derive(Serialize, Deserialize)]
struct MetadataFile {
    #[serde(rename = "format")]
    format_version: u32,
    #[serde(default, rename = "folder")]
    workspace_root: String,
    #[serde(default)]
    title: String,
    status: Option<WorkStatus>,
    #[serde(default, rename = "batches")]
    applied_batch_count: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    open_round: Option<u32>,
}

/// The field that a metadata file has in every format version.
#[derive(Deserialize)]
struct MetadataHeader {
    #[serde(rename = "format")]
    format_version: u32,
}

impl MetadataFileState {
    fn from_json(json: &[u8]) -> Self {
        let Ok(MetadataHeader { format_version }) = serde_json::from_slice(json) else {
            return Self::Damaged;
        };
        if format_version > FORMAT_VERSION || stored_json::decode::<MetadataFile>(json).is_err() {
            Self::NewerFormat
        } else {
            Self::Valid
        }
    }
}

impl ConversationMetadata {
    pub(super) fn new(directory: PathBuf, id: ConversationId, workspace_root: &Path) -> Self {
        Self {
            id,
            workspace_root: workspace_root.to_owned(),
            title: String::new(),
            status: WorkStatus::Pending,
            applied_batch_count: 0,
            open_round: None,
            updated_at: Timestamp::now(),
            file_state: MetadataFileState::Valid,
            directory,
        }
    }

    /// Returns `None` if `directory` has no journal. Fields that cannot be read have defaults.
    pub(super) fn read(directory: &Path) -> Option<Self> {
        let id = directory.file_name()?.to_str()?.parse().ok()?;
        let mut metadata = Self::new(directory.to_owned(), id, Path::new(""));
        metadata.updated_at = Journal::get_modified_time(directory).ok()?.try_into().ok()?;
        let json = fs::read(directory.join(METADATA_FILE_NAME)).unwrap_or_default();
        metadata.file_state = MetadataFileState::from_json(&json);
        if let Ok(file) = serde_json::from_slice::<MetadataFile>(&json) {
            metadata.workspace_root = file.workspace_root.into();
            metadata.title = file.title;
            metadata.status = file.status.unwrap_or(WorkStatus::Pending);
            metadata.applied_batch_count = file.applied_batch_count;
            metadata.open_round = file.open_round;
        }
        Some(metadata)
    }

    /// Overwrites the file in place, because ext4 waits for the disk when a rename replaces a file.
    pub(super) fn write(&self) -> io::Result<()> {
        let mut json = serde_json::to_vec(&MetadataFile {
            format_version: FORMAT_VERSION,
            workspace_root: self.workspace_root.to_string_lossy().into_owned(),
            title: self.title.clone(),
            status: Some(self.status),
            applied_batch_count: self.applied_batch_count,
            open_round: self.open_round,
        })?;
        let file = private_files::open_file(&self.directory.join(METADATA_FILE_NAME))?;
        // Trailing spaces cover a longer previous version, so that one write replaces it.
        json.resize(json.len().max(file.metadata()?.len() as usize), b' ');
        file.write_all_at(&json, 0)
    }

    /// Whether the conversation has applied a batch, or its batch count is unknown.
    ///
    /// `surety undo` must not skip such a conversation, or it would revert an older one.
    pub(crate) fn may_have_applied_batches(&self) -> bool {
        self.applied_batch_count > 0 || self.file_state != MetadataFileState::Valid
    }

    /// Whether the conversation has more than an unsent draft.
    pub(crate) fn has_content(&self) -> bool {
        !self.title.is_empty() || self.may_have_applied_batches()
    }

    /// Returns the store that contains the file contents of the conversation's batches.
    pub fn blob_store(&self) -> BlobStore {
        BlobStore::new(self.workspace_data_directory())
    }

    pub(super) fn workspace_data_directory(&self) -> PathBuf {
        self.directory.ancestors().nth(2).unwrap_or(&self.directory).to_owned()
    }

    /// Fails if a newer release wrote the conversation.
    pub(super) fn check_format(&self) -> Result<(), StorageError> {
        match self.file_state {
            MetadataFileState::NewerFormat => Err(StorageError::NewerFormat(self.id.clone())),
            MetadataFileState::Valid | MetadataFileState::Damaged => Ok(()),
        }
    }

    pub(super) fn wrap_error(&self, error: impl Into<JournalError>) -> StorageError {
        StorageError::Journal(self.id.clone(), error.into())
    }
}
