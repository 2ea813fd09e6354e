//! The operations on the set of stored conversations.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::{fs, io};

use super::StorageError;
use super::conversation_log::{self, ConversationLog, USAGE_LOCK_FILE};
use super::hook_state::retain_recent_baselines;
use super::metadata::{ConversationMetadata, MetadataFileState};
use crate::change::{BlobStore, GarbageRoots, Writer};
use crate::config::AppDirectories;
use crate::conversation::{ConversationState, Event, NoticeLevel, PendingWrite};
use crate::id::{ConversationId, ParseIdError};
use crate::journal::{self, JournalError, Truncation};
use crate::workspace::{FileLock, Workspace, private_files};

const CONVERSATIONS_DIRECTORY: &str = "conversations";

/// A command-line argument that selects a conversation: `last` or an ID.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ConversationSelector {
    Last,
    Id(ConversationId),
}

impl FromStr for ConversationSelector {
    type Err = ParseIdError;

    fn from_str(text: &str) -> Result<Self, ParseIdError> {
        if text == "last" { Ok(Self::Last) } else { text.parse().map(Self::Id) }
    }
}

/// Accesses stored conversations on behalf of one workspace. Constructing it performs no I/O.
#[derive(Debug, Clone)]
pub struct ConversationStore {
    workspace: Workspace,
    /// The data directory of `workspace`.
    data_directory: PathBuf,
}

impl ConversationStore {
    pub fn new(app_directories: &AppDirectories, workspace: &Workspace) -> Self {
        Self {
            workspace: workspace.clone(),
            data_directory: app_directories.get_workspace_data_directory(workspace),
        }
    }

    pub fn blob_store(&self) -> BlobStore {
        BlobStore::new(self.data_directory.clone())
    }

    /// Returns the conversations of this workspace, most recently updated first.
    pub(crate) fn list_conversations(&self) -> Vec<ConversationMetadata> {
        list_metadata([self.data_directory.clone()])
    }

    /// Returns the conversations of every workspace, most recently updated first.
    pub(crate) fn list_all_conversations(&self) -> Vec<ConversationMetadata> {
        list_metadata(self.data_directory.parent().into_iter().flat_map(list_directory))
    }

    /// Resolves `selector`. `Last` searches this workspace, and `Id` searches every workspace.
    pub fn find_conversation(
        &self,
        selector: &ConversationSelector,
    ) -> Result<ConversationMetadata, StorageError> {
        let ConversationSelector::Id(id) = selector else {
            let latest = self.list_conversations().into_iter().next();
            return latest.ok_or(StorageError::NoConversation);
        };
        ConversationMetadata::read(&self.get_conversation_directory(id))
            .or_else(|| self.list_all_conversations().into_iter().find(|other| other.id == *id))
            .ok_or_else(|| StorageError::NotFound(id.clone()))
    }

    /// Creates a conversation. Nothing is written to disk before its first event or draft.
    pub fn create_conversation(&self) -> ConversationLog {
        let id = ConversationId::random();
        let directory = self.get_conversation_directory(&id);
        ConversationLog::new(ConversationMetadata::new(directory, id, self.workspace.root()))
    }

    /// Opens and locks a conversation.
    ///
    /// If its workspace no longer exists, as after a rename, it is moved to this workspace.
    pub fn open_conversation(
        &self,
        mut metadata: ConversationMetadata,
    ) -> Result<ConversationLog, StorageError> {
        if metadata.directory == self.get_conversation_directory(&metadata.id) {
            metadata.workspace_root = self.workspace.root().to_owned();
            let mut log = ConversationLog::open(metadata)?;
            // The outcome of a rewind decides which transcript a front end starts with.
            if log.state().pending_write.as_ref().is_some_and(PendingWrite::is_rewind) {
                record_write_outcome(
                    &mut log,
                    &Writer::lock(&self.workspace, &self.blob_store())?,
                )?;
            }
            return Ok(log);
        }
        // The conversations in a data directory share a workspace, so any valid metadata has it.
        if metadata.file_state == MetadataFileState::Damaged
            && let Some(sibling) = list_metadata([metadata.workspace_data_directory()])
                .into_iter()
                .find(|sibling| sibling.file_state == MetadataFileState::Valid)
        {
            metadata.workspace_root = sibling.workspace_root;
        }
        if metadata.workspace_root.exists() {
            let ConversationMetadata { id, workspace_root, .. } = metadata;
            return Err(StorageError::OtherWorkspace { id, workspace_root });
        }
        self.reattach_conversation(metadata)
    }

    /// Reads the state of a conversation, even if another process has it open.
    pub(crate) fn read_state(
        &self,
        metadata: &ConversationMetadata,
    ) -> Result<ConversationState, StorageError> {
        conversation_log::read_state(metadata)
    }

    /// Copies conversation `id`, even if it is open, and returns the ID of the copy.
    pub(crate) fn fork_conversation(
        &self,
        id: ConversationId,
    ) -> Result<ConversationId, StorageError> {
        let notice = format!("Forked from conversation {id}, which /resume lists");
        let metadata = self.find_conversation(&ConversationSelector::Id(id))?;
        let mut events = conversation_log::read_events(&metadata)?;
        events.push(Event::notice(NoticeLevel::Info, notice));
        let mut log = self.create_conversation();
        // One entry is atomic, so a kill cannot leave a partial copy.
        log.record(&events)?;
        log.sync()?;
        Ok(log.id().clone())
    }

    /// Deletes a conversation, and the blobs that no other conversation references.
    pub(crate) fn delete_conversation(
        &self,
        metadata: &ConversationMetadata,
    ) -> Result<(), StorageError> {
        let _lock = journal::acquire_lock(&metadata.directory)
            .map_err(|error| metadata.wrap_error(error))?;
        let mut released = GarbageRoots::default();
        if let Ok(state) = conversation_log::read_state(metadata) {
            state.add_garbage_roots(&mut released);
        }
        fs::remove_dir_all(&metadata.directory).map_err(|error| metadata.wrap_error(error))?;
        collect_garbage(&metadata.workspace_data_directory(), Some(&released))
    }

    /// Deletes a closed conversation of this workspace, and leaves its blobs to a later collection.
    pub(crate) fn discard_conversation(&self, id: &ConversationId) -> io::Result<()> {
        match fs::remove_dir_all(self.get_conversation_directory(id)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            result => result,
        }
    }

    /// Frees the outdated snapshots of this workspace, if `blob_store` has grown enough and none of
    /// its conversations is open.
    pub(crate) fn collect_garbage_if_due(&self, blob_store: &BlobStore) {
        if blob_store.record_growth()
            && let Err(error) = collect_garbage(&self.data_directory, None)
        {
            tracing::debug!(%error, "garbage collection failed");
        }
    }

    /// Moves a conversation and its blobs to the data directory of this workspace, and opens it.
    fn reattach_conversation(
        &self,
        mut metadata: ConversationMetadata,
    ) -> Result<ConversationLog, StorageError> {
        let old_data_directory = metadata.workspace_data_directory();
        let old_store = metadata.blob_store();
        let mut old_log = ConversationLog::open(metadata.clone())?;
        // Only the old data directory records whether an interrupted transaction committed.
        let writer = Writer::lock(&self.workspace, &old_store)?;
        record_write_outcome(&mut old_log, &writer)?;
        let mut roots = GarbageRoots::default();
        old_log.state().add_garbage_roots(&mut roots);
        self.blob_store().import_blobs(&old_store, &roots)?;
        let mut truncation = old_log.truncation.take();
        drop(old_log);

        let directory = self.get_conversation_directory(&metadata.id);
        private_files::create_dir(&directory)
            .and_then(|()| fs::rename(&metadata.directory, &directory))
            .map_err(|error| metadata.wrap_error(error))?;
        if let Some(Truncation { backup_directory, .. }) = &mut truncation {
            *backup_directory = directory.join(backup_directory.file_name().unwrap_or_default());
        }
        metadata.directory = directory;
        metadata.workspace_root = self.workspace.root().to_owned();
        metadata.write().map_err(|error| metadata.wrap_error(error))?;
        collect_garbage(&old_data_directory, Some(&roots))?;

        let mut log = ConversationLog::open(metadata)?;
        log.truncation = truncation;
        Ok(log)
    }

    fn get_conversation_directory(&self, id: &ConversationId) -> PathBuf {
        self.data_directory.join(CONVERSATIONS_DIRECTORY).join(id.as_str())
    }
}

/// Journals the outcome of the write that a crash interrupted, if there is one.
fn record_write_outcome(log: &mut ConversationLog, writer: &Writer) -> Result<(), StorageError> {
    let Some(write) = log.state().pending_write.clone() else { return Ok(()) };
    log.record(&write.build_outcome_events(writer.is_committed(&write.transaction_tag)))
}

/// Deletes the data in `data_directory` that no conversation refers to. `released` is the data of
/// a conversation that has just left it. Without one, the latest snapshot is kept too.
fn collect_garbage(
    data_directory: &Path,
    released: Option<&GarbageRoots>,
) -> Result<(), StorageError> {
    // An open conversation may have stored blobs that its journal does not reference yet.
    let exclusive_lock =
        FileLock::try_acquire(&data_directory.join(USAGE_LOCK_FILE)).ok().flatten();
    if exclusive_lock.is_none() && released.is_none() {
        return Ok(());
    }
    let mut roots = GarbageRoots::default();
    roots.blobs.extend(retain_recent_baselines(data_directory));
    for metadata in list_metadata([data_directory.to_owned()]) {
        match conversation_log::read_state(&metadata) {
            Ok(state) => state.add_garbage_roots(&mut roots),
            Err(StorageError::Journal(_, JournalError::Damaged(_))) if released.is_some() => {}
            // This conversation may reference any blob, so collection waits for a later deletion.
            Err(_) => return Ok(()),
        }
    }
    let store = BlobStore::new(data_directory.to_owned());
    match released {
        Some(released) if exclusive_lock.is_none() => {
            store.release_unreachable(released, &roots)?
        }
        Some(_) => store.retain_reachable(&roots)?,
        None => {
            roots.blobs.extend(store.find_latest_snapshot());
            store.retain_reachable(&roots)?;
        }
    }
    Ok(())
}

fn list_metadata(data_directories: impl IntoIterator<Item = PathBuf>) -> Vec<ConversationMetadata> {
    let mut conversations: Vec<_> = data_directories
        .into_iter()
        .flat_map(|data_directory| list_directory(&data_directory.join(CONVERSATIONS_DIRECTORY)))
        .filter_map(|directory| ConversationMetadata::read(&directory))
        .collect();
    conversations.sort_by_key(|metadata| Reverse(metadata.updated_at));
    conversations
}

fn list_directory(directory: &Path) -> Vec<PathBuf> {
    fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}
