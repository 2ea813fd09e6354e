//! Finds the visible files that need no copy, because the snapshot's repository has their content.

use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

use super::snapshot::Snapshot;
use crate::change::git::is_object_path;
use crate::workspace::git::{Git, ObjectId, Repository};
use crate::workspace::ignore_rules::Visibility;
use crate::workspace::{RelPath, Workspace};

/// The default value has no blobs.
#[derive(Default)]
pub(crate) struct CommittedBlobs {
    /// `None` unless the snapshot has a copy of every object file.
    source: Option<(Git, Repository)>,
    /// Whether an object of the previous snapshot may be gone.
    may_lack_objects: bool,
    /// The object ID of each file at `HEAD`, loaded on first use.
    ids: OnceLock<HashMap<RelPath, ObjectId>>,
}

impl CommittedBlobs {
    /// `snapshot` must already have the entries of its git directories.
    pub(crate) fn new(workspace: &Workspace, previous: &Snapshot, snapshot: &Snapshot) -> Self {
        let Some((git, paths)) = Git::discover(workspace).zip(snapshot.repository.as_ref()) else {
            return Self::default();
        };
        let directory = &paths.common_directory;
        let is_complete =
            snapshot.get_entry(directory).is_some_and(|entry| !entry.is_unavailable())
                && !snapshot.entries[snapshot.find_descendants(directory)]
                    .iter()
                    .any(|entry| entry.is_unavailable());
        let mut replaced_entries = previous.list_differences(snapshot).filter_map(|(old, _)| old);
        let may_lack_objects = previous.repository != snapshot.repository
            || replaced_entries
                .any(|entry| entry.visibility == Visibility::Git && is_object_path(&entry.path));
        let repository = Repository::new(workspace.to_absolute(directory));
        Self {
            source: is_complete.then_some((git, repository)),
            // A first snapshot refers to no object yet, and the check costs as much as the listing.
            may_lack_objects: may_lack_objects && !previous.entries.is_empty(),
            ids: OnceLock::new(),
        }
    }

    /// Whether an earlier snapshot's reference from `path` to the object `id` is still valid.
    pub(crate) fn is_valid(&self, path: &RelPath, id: &ObjectId) -> bool {
        self.source.is_some() && (!self.may_lack_objects || self.load_ids().get(path) == Some(id))
    }

    /// Returns the object at `path` if it has `content`. Finds none before [`Self::load_ids`].
    pub(crate) fn find_object(&self, path: &RelPath, content: &[u8]) -> Option<ObjectId> {
        self.ids.get()?.get(path).filter(|id| id.matches_content(content)).cloned()
    }

    pub(crate) fn load_ids(&self) -> &HashMap<RelPath, ObjectId> {
        self.ids.get_or_init(|| self.query_ids().unwrap_or_default())
    }

    fn query_ids(&self) -> Option<HashMap<RelPath, ObjectId>> {
        let (git, repository) = self.source.as_ref()?;
        let mut blobs = git.list_files("HEAD").ok()?;
        if self.may_lack_objects {
            let missing_ids = repository.list_missing_objects(blobs.iter().map(|blob| &blob.id));
            let missing_ids = HashSet::<ObjectId>::from_iter(missing_ids.ok()?);
            blobs.retain(|blob| !missing_ids.contains(&blob.id));
        }
        Some(blobs.into_iter().map(|blob| (blob.path, blob.id)).collect())
    }
}
