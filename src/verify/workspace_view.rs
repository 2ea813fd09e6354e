//! Read access to the baseline and current revisions of the workspace.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::OnceLock;
use std::time::SystemTime;

use crate::change::{BlobStore, FileChange, FileVersion};
use crate::config::WorkspaceConfig;
use crate::document::RuleSettings;
use crate::workspace::ignore_rules::{IgnoreSource, affects_ignore_rules};
use crate::workspace::walk::{self, FileList, Walker};
use crate::workspace::{Hash, RelPath, Secrets, Workspace};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Revision {
    /// The current workspace with the work's changes reverted.
    Baseline,
    Current,
}

/// A file's bytes, `None` if the file does not exist, or the message of the read error.
pub(crate) type ReadResult = Result<Option<Vec<u8>>, String>;

/// A view of the workspace for one verification. Directory walks are lazy and cached.
pub(crate) struct WorkspaceView<'a> {
    pub workspace: &'a Workspace,
    pub changes: &'a [FileChange],
    store: &'a BlobStore,
    started_at: Option<SystemTime>,
    /// The baseline version at each path that `changes` affect, or `None` if there was no file.
    baseline_versions: BTreeMap<&'a str, Option<FileVersion>>,
    /// The changes that are not deletions, keyed by destination path.
    changes_by_path: HashMap<&'a RelPath, &'a FileChange>,
    /// The revision of the workspace config that has `rule_settings`.
    config_revision: Revision,
    rule_settings: OnceLock<RuleSettings>,
    visible_files: OnceLock<FileList>,
    linkable_files: OnceLock<Vec<RelPath>>,
}

impl<'a> WorkspaceView<'a> {
    pub(crate) fn new(
        workspace: &'a Workspace,
        store: &'a BlobStore,
        changes: &'a [FileChange],
        started_at: Option<SystemTime>,
        config_revision: Revision,
    ) -> Self {
        let mut baseline_versions: BTreeMap<_, _> =
            changes.iter().map(|change| (change.path.as_str(), None)).collect();
        for change in changes.iter().filter(|change| change.before.is_some()) {
            baseline_versions.insert(change.old_path().as_str(), change.before);
        }
        let changes_by_path = changes
            .iter()
            .filter(|change| change.after.is_some())
            .map(|change| (&change.path, change))
            .collect();
        Self {
            workspace,
            changes,
            store,
            started_at,
            baseline_versions,
            changes_by_path,
            config_revision,
            rule_settings: OnceLock::new(),
            visible_files: OnceLock::new(),
            linkable_files: OnceLock::new(),
        }
    }

    /// Whether `path` is the source or the destination of a change.
    pub(crate) fn is_changed(&self, path: &RelPath) -> bool {
        self.baseline_versions.contains_key(path.as_str())
    }

    /// Returns the change that created, modified or moved the file now at `path`.
    pub(crate) fn find_change_by_path(&self, path: &RelPath) -> Option<&'a FileChange> {
        self.changes_by_path.get(path).copied()
    }

    /// Returns the baseline path of the file now at `path`, or `None` if the work created it.
    pub(crate) fn get_baseline_path<'p>(&'p self, path: &'p RelPath) -> Option<&'p RelPath> {
        match self.find_change_by_path(path) {
            Some(change) => change.before.is_some().then(|| change.old_path()),
            None => Some(path),
        }
    }

    /// Whether `path` is a secret file that the work did not create. The agent may not query its
    /// content, because the results would disclose it.
    pub(crate) fn is_read_restricted(&self, path: &RelPath, secrets: &Secrets) -> bool {
        secrets.is_secret(path) && self.get_baseline_path(path).is_some()
    }

    pub(crate) fn read_file(&self, path: &RelPath, revision: Revision) -> ReadResult {
        match (revision, self.baseline_versions.get(path.as_str())) {
            (Revision::Baseline, Some(None)) => Ok(None),
            (Revision::Baseline, Some(version)) => {
                self.store.load_version(path, *version).map(Some).map_err(|error| error.to_string())
            }
            _ => self.workspace.read_buffer_or_file(path).map_err(|error| error.to_string()),
        }
    }

    /// Whether a file or directory exists at `path` in `revision`.
    pub(crate) fn exists(&self, path: &RelPath, revision: Revision) -> bool {
        let is_listed =
            || self.visible_files.get().is_some_and(|list| list.files.binary_search(path).is_ok());
        let exists_now = || is_listed() || self.workspace.to_absolute(path).exists();
        if revision == Revision::Current || path.is_root() {
            return exists_now();
        }
        if let Some(version) = self.baseline_versions.get(path.as_str()) {
            return version.is_some();
        }
        let prefix = format!("{path}/");
        let mut changed_descendants = self
            .baseline_versions
            .range(prefix.as_str()..)
            .take_while(|(changed_path, _)| changed_path.starts_with(&prefix))
            .peekable();
        if changed_descendants.peek().is_none() {
            return exists_now();
        }
        changed_descendants.any(|(_, version)| version.is_some())
            || walk::list_files(self.workspace, path).iter().any(|file| !self.is_changed(file))
    }

    /// The cached result of [`Self::list_files`] for the workspace root.
    pub(crate) fn visible_files(&self) -> &FileList {
        self.visible_files.get_or_init(|| self.list_files(&RelPath::default()))
    }

    /// Lists the files under `directory` that are visible in either revision or that the work
    /// wrote.
    pub(crate) fn list_files(&self, directory: &RelPath) -> FileList {
        let mut list = Walker::new(self.workspace, directory, IgnoreSource::Current).list_files();
        let sorted_count = list.files.len();
        self.add_newly_ignored_files(directory, &mut list);
        // Symlinks are resolved: a file that was replaced by one still has readable content.
        let is_regular_file = |path: &RelPath| {
            self.workspace
                .resolve_path(path.as_str())
                .is_ok_and(|resolved| self.workspace.to_absolute(&resolved).is_file())
        };
        for &path in self.changes_by_path.keys() {
            if path.strip_prefix(directory).is_some()
                && list.files[..sorted_count].binary_search(path).is_err()
                && is_regular_file(path)
            {
                list.files.push(path.clone());
            }
        }
        if list.files.len() > sorted_count {
            list.files.sort();
            list.files.dedup();
        }
        list
    }

    /// Appends to `list` the files that it lacks only because the work changed the ignore rules.
    fn add_newly_ignored_files(&self, directory: &RelPath, list: &mut FileList) {
        let Some(started_at) = self.started_at else { return };
        let baseline_rule_files: HashMap<_, _> = self
            .changes
            .iter()
            .flat_map(|change| [change.old_path(), &change.path])
            .filter(|path| affects_ignore_rules(path))
            .map(|path| (path.clone(), self.read_file(path, Revision::Baseline).ok().flatten()))
            .collect();
        if baseline_rule_files.is_empty() {
            return;
        }
        // Build output that the work created and ignored was never visible. A file that was saved
        // by atomic replacement also has a recent birth time, but its parent directory does not.
        let is_recent = |path: &RelPath| {
            let metadata = self.workspace.to_absolute(path).symlink_metadata();
            metadata.and_then(|metadata| metadata.created()).is_ok_and(|time| time > started_at)
        };
        let ignore_source = IgnoreSource::Baseline(&baseline_rule_files);
        let mut baseline_list = Walker::new(self.workspace, directory, ignore_source).list_files();
        baseline_list.files.retain(|path| {
            list.files.binary_search(path).is_err()
                && !(is_recent(path) && is_recent(&path.parent()))
        });
        baseline_list.errors.retain(|error| !list.errors.contains(error));
        list.files.append(&mut baseline_list.files);
        list.errors.append(&mut baseline_list.errors);
    }

    /// Every rule applies if the workspace config is invalid, which the caller reports at startup.
    pub(crate) fn rule_settings(&self) -> &RuleSettings {
        self.rule_settings.get_or_init(|| {
            let content = self.read_file(&WorkspaceConfig::get_path(), self.config_revision);
            let config = WorkspaceConfig::parse(&content.ok().flatten().unwrap_or_default());
            config.unwrap_or_default().structure
        })
    }

    /// Lists the baseline paths of the files that the work modified, moved or deleted.
    pub(crate) fn list_baseline_paths(&self) -> impl Iterator<Item = &'a RelPath> + use<'a> {
        self.changes.iter().filter(|change| change.before.is_some()).map(FileChange::old_path)
    }

    /// Lists the baseline paths of deleted or moved files at which the work wrote no other file.
    pub(crate) fn list_removed_paths(&self) -> Vec<&'a RelPath> {
        let mut seen = HashSet::new();
        self.list_baseline_paths()
            .filter(|path| self.find_change_by_path(path).is_none() && seen.insert(*path))
            .collect()
    }

    /// The files that a link can reach by name. Obsidian reads no ignore file.
    ///
    /// The first call must not be on a pool thread: its walk could steal a job that blocks on the
    /// same walk, and deadlock.
    pub(crate) fn linkable_files(&self) -> &[RelPath] {
        self.linkable_files.get_or_init(|| {
            let root = RelPath::default();
            let list = Walker::new(self.workspace, &root, IgnoreSource::BuiltIn).list_files();
            [list.files, list.symlinks].into_iter().flatten().collect()
        })
    }
}

/// Computes one hash from the paths and content hashes of `files`.
pub(crate) fn combine_file_hashes<'a>(
    files: impl IntoIterator<Item = (&'a RelPath, Hash)>,
) -> Hash {
    let mut bytes = Vec::new();
    for (path, hash) in files {
        bytes.extend([path.as_str().as_bytes(), &[0], hash.as_bytes()].into_iter().flatten());
    }
    Hash::from_content(bytes)
}
