//! Converts the recorded changes of git directories into writes that preserve later work.
//!
//! In each change here, `before` is the expected current state and `after` is the target.

mod index;
mod ref_updates;

use std::collections::{BTreeMap, HashSet};

use super::layout::{GitFile, join_path};
use super::refs::{PACKED_REFS, RefValue, parse_packed_refs};
use crate::change::merge::IdenticalChangePolicy;
use crate::change::planned_workspace::PlannedWorkspace;
use crate::change::writer::Rebaser;
use crate::change::{ChangeCategory, Conflict, Error, FileChange, Inversion, Result, file_system};
use crate::workspace::git::{ObjectId, Repository};
use crate::workspace::{ReadError, RelPath};

/// Returns the writes that apply `changes`. `work_tree_changes` are written in the same transaction.
pub(crate) fn plan_git_changes(
    planned: &PlannedWorkspace,
    changes: Vec<FileChange>,
    work_tree_changes: &[FileChange],
) -> Result<Inversion> {
    let mut changes_by_directory: BTreeMap<RelPath, Vec<FileChange>> = BTreeMap::new();
    for change in changes {
        if let Some((directory, _)) = change.split_git_path() {
            changes_by_directory.entry(directory).or_default().push(change);
        }
    }
    let mut inversion = Inversion::default();
    for (directory, changes) in changes_by_directory {
        let (directories, files): (Vec<_>, Vec<_>) =
            changes.into_iter().partition(FileChange::is_directory);
        let category = ChangeCategory::Git { depth: directory.components().count() };
        let packed_refs = planned.read_file(&join_path(&directory, PACKED_REFS))?;
        let mut plan = RepositoryPlan {
            planned: planned.clone(),
            packed_refs: parse_packed_refs(&directory, &packed_refs.unwrap_or_default()),
            directory,
            changes: files.iter().map(|change| (&change.path, change)).collect(),
            required_ids: HashSet::new(),
            notes: &mut inversion.notes,
        };
        if plan.plan_writes(work_tree_changes)? {
            let writes = plan.planned.list_changes_since(planned)?.into_iter();
            inversion.changes.extend(writes.map(|write| FileChange { category, ..write }));
            inversion.changes.extend(directories);
        }
    }
    Ok(inversion)
}

/// The plan for one git directory.
struct RepositoryPlan<'a> {
    /// Includes the writes that this plan has made so far.
    planned: PlannedWorkspace<'a>,
    directory: RelPath,
    changes: BTreeMap<&'a RelPath, &'a FileChange>,
    /// The packed refs that the plan has not deleted.
    packed_refs: BTreeMap<RelPath, RefValue>,
    /// The objects that the planned refs and index entries refer to.
    required_ids: HashSet<ObjectId>,
    notes: &'a mut Vec<String>,
}

impl<'a> RepositoryPlan<'a> {
    /// Adds the writes to `planned`. Returns `false` if the git directory must be left as it is.
    fn plan_writes(&mut self, work_tree_changes: &[FileChange]) -> Result<bool> {
        let head_path = join_path(&self.directory, "HEAD");
        let head_change = self.changes.get(&head_path);
        if head_change.is_some_and(|change| change.removes_path()) {
            return self.plan_removal();
        }
        // An external git directory may have moved along with the workspace.
        let can_create = head_change.is_some_and(|change| change.creates_path())
            && (!self.directory.is_external()
                || self
                    .planned
                    .workspace
                    .to_absolute(&self.directory)
                    .parent()
                    .is_some_and(file_system::exists));
        if !can_create && self.planned.read_file(&head_path)?.is_none() {
            self.notes
                .push(format!("Not restored, as it is no longer a repository: {}", self.directory));
            return Ok(false);
        }
        self.plan_indexes(work_tree_changes)?;
        self.plan_refs()?;
        let mut restores_objects = false;
        for change in self.select_changes(GitFile::Object) {
            // A later commit may use any object, so none is removed.
            if change.after.is_some() && self.planned.read_version(&change.path)? == change.before {
                self.planned.set_version(&change.path, change.after);
                restores_objects = true;
            }
        }
        self.plan_other_files()?;
        let missing_ids =
            self.open_repository(&self.directory).list_missing_objects(&self.required_ids);
        if !restores_objects && missing_ids.is_ok_and(|ids| !ids.is_empty()) {
            return Err(Conflict::Pruned.into_error(&join_path(&self.directory, "objects")));
        }
        Ok(true)
    }

    fn plan_other_files(&mut self) -> Result<()> {
        for kind in [GitFile::Other, GitFile::Derived, GitFile::Reftable] {
            for change in self.select_changes(kind) {
                let path = &change.path;
                // The tables form one log, so the list of them cannot be merged as text.
                if kind == GitFile::Reftable
                    && ![change.before, change.after].contains(&self.planned.read_version(path)?)
                {
                    return Err(Conflict::NotText.into_error(path));
                }
                match Rebaser::new(&self.planned)
                    .rebase_change(change, IdenticalChangePolicy::Accept)
                {
                    Ok(rebased) => self.planned.set_version(path, rebased.after),
                    Err(Error::Conflict { .. }) if kind == GitFile::Derived => {}
                    Err(Error::Conflict { .. }) => {
                        self.notes.push(format!("Kept, as it changed later: {path}"));
                    }
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(())
    }

    /// Removes the whole repository, unless it has changed since.
    fn plan_removal(&mut self) -> Result<bool> {
        let paths = self.list_files()?;
        let mut is_unchanged = true;
        for path in paths.iter().chain(self.packed_refs.keys()) {
            is_unchanged = is_unchanged && self.is_unchanged(path)?;
        }
        if is_unchanged {
            paths.iter().for_each(|path| self.planned.set_version(path, None));
        } else {
            self.notes.push(format!("Kept, as it changed later: {}", self.directory));
        }
        Ok(is_unchanged)
    }

    /// Lists the files of the git directory, except those in the git directories of submodules.
    fn list_files(&self) -> Result<Vec<RelPath>> {
        let workspace = self.planned.workspace;
        let submodules = join_path(&self.directory, "modules");
        let mut files = Vec::new();
        let exists = file_system::is_directory(workspace, &self.directory);
        let mut stack = Vec::from_iter(exists.then(|| self.directory.clone()));
        while let Some(directory) = stack.pop() {
            let to_read_error = |error| ReadError::Io(directory.clone(), error);
            for entry in workspace.to_absolute(&directory).read_dir().map_err(to_read_error)? {
                let entry = entry.map_err(to_read_error)?;
                let path = directory.join_file_name(&entry.file_name());
                if !entry.file_type().map_err(to_read_error)?.is_dir() {
                    files.push(path);
                } else if path != submodules {
                    stack.push(path);
                }
            }
        }
        files.retain(|path| self.planned.find_file(path).is_none());
        let is_inside = |path: &&RelPath| {
            path.strip_prefix(&self.directory).is_some() && path.strip_prefix(&submodules).is_none()
        };
        files.extend(self.planned.list_written_files().filter(is_inside).cloned());
        Ok(files)
    }

    /// Whether the file or the packed ref at `path` is in its expected state.
    fn is_unchanged(&self, path: &RelPath) -> Result<bool> {
        let name = path.strip_prefix(&self.directory).unwrap_or_default();
        let expected = self.changes.get(path).and_then(|change| change.before);
        Ok(match GitFile::from_name(name) {
            GitFile::PackedRefs | GitFile::Derived => true,
            GitFile::Ref => self.read_ref(path)? == self.load_ref(path, expected)?,
            _ if self.planned.read_version(path)? == expected => true,
            GitFile::Index => self.has_index_entries(path, expected)?,
            _ => false,
        })
    }

    fn select_changes(&self, kind: GitFile) -> Vec<&'a FileChange> {
        let has_kind = |change: &&FileChange| {
            GitFile::from_name(change.path.strip_prefix(&self.directory).unwrap_or_default())
                == kind
        };
        self.changes.values().copied().filter(has_kind).collect()
    }

    fn open_repository(&self, git_directory: &RelPath) -> Repository {
        Repository::new(self.planned.workspace.to_absolute(git_directory))
    }
}
