//! Restores refs, reflogs and the stash.

use std::collections::HashSet;

use super::RepositoryPlan;
use crate::change::git::layout::{GitFile, join_path, strip_work_tree_prefix};
use crate::change::git::reflog::{format_entry, list_ids, merge_reflogs};
use crate::change::git::refs::{PACKED_REFS, RefValue, remove_packed_refs};
use crate::change::{FileChange, FileVersion, Result};
use crate::workspace::RelPath;
use crate::workspace::git::ObjectId;

const STASH_REF: &str = "refs/stash";

/// A ref whose current value is not its target.
struct RefUpdate<'a> {
    path: &'a RelPath,
    current: Option<RefValue>,
    target: Option<RefValue>,
}

impl RepositoryPlan<'_> {
    pub(super) fn plan_refs(&mut self) -> Result<()> {
        let packed_count = self.packed_refs.len();
        let stash_path = join_path(&self.directory, STASH_REF);
        let has_stash_log = self.changes.contains_key(&self.get_log_path(&stash_path));
        let mut updates = Vec::new();
        let mut kept_refs = Vec::new();
        // `HEAD` comes first, so that the branch that it will name is known for the other refs.
        let mut changes = self.select_changes(GitFile::Ref);
        changes.sort_by_key(|change| change.path.file_name() != "HEAD");
        for change in changes {
            let path = &change.path;
            let current = self.read_ref(path)?;
            let target = self.load_ref(path, change.after)?;
            if change.is_no_op() || current == target || (has_stash_log && *path == stash_path) {
                continue;
            }
            let is_movable = current == self.load_ref(path, change.before)?
                && (target.is_some() || !self.is_checked_out_later(path)?);
            if is_movable {
                self.write_ref(path, target.as_ref())?;
                updates.push(RefUpdate { path, current, target });
            } else {
                kept_refs.push(RefUpdate { path, current, target });
            }
        }
        let updated_paths: HashSet<&RelPath> = updates.iter().map(|update| update.path).collect();
        for kept_ref in &kept_refs {
            self.preserve_target(kept_ref, &updated_paths)?;
        }

        let kept_logs: HashSet<RelPath> =
            kept_refs.iter().map(|kept_ref| self.get_log_path(kept_ref.path)).collect();
        for change in self.select_changes(GitFile::Reflog) {
            if !kept_logs.contains(&change.path) {
                self.plan_reflog(change)?;
            }
        }
        if has_stash_log {
            self.plan_stash_ref(&stash_path)?;
        }
        if self.packed_refs.len() < packed_count {
            self.rewrite_packed_refs()?;
        }
        updates.iter().try_for_each(|update| self.log_update(update))
    }

    /// A loose file takes precedence over a packed ref.
    pub(super) fn read_ref(&self, path: &RelPath) -> Result<Option<RefValue>> {
        let loose_ref = self.planned.read_file(path)?.map(RefValue);
        Ok(loose_ref.or_else(|| self.packed_refs.get(path).cloned()))
    }

    pub(super) fn load_ref(
        &self,
        path: &RelPath,
        version: Option<FileVersion>,
    ) -> Result<Option<RefValue>> {
        Ok(self.planned.store.load_optional_version(path, version)?.map(RefValue))
    }

    /// Writes the ref as a loose file. `None` deletes it wherever it is stored.
    fn write_ref(&mut self, path: &RelPath, value: Option<&RefValue>) -> Result<()> {
        self.required_ids.extend(value.and_then(RefValue::parse_id));
        if value.is_none() {
            self.packed_refs.remove(path);
        }
        self.planned.write_file(path, value.map(|value| &value.0[..]))
    }

    fn rewrite_packed_refs(&mut self) -> Result<()> {
        let path = join_path(&self.directory, PACKED_REFS);
        let content = self.planned.read_file(&path)?.unwrap_or_default();
        let is_removed = |path: &RelPath| !self.packed_refs.contains_key(path);
        let content = remove_packed_refs(&self.directory, &content, is_removed);
        self.planned.write_file(&path, content.as_deref())
    }

    /// Whether `HEAD` names the branch at `path` only because of a later checkout.
    fn is_checked_out_later(&self, path: &RelPath) -> Result<bool> {
        let is_named_by = |head: Option<RefValue>| {
            head.and_then(|head| head.parse_target(&self.directory)).as_ref() == Some(path)
        };
        for change in self.select_heads() {
            if is_named_by(self.read_ref(&change.path)?)
                && !is_named_by(self.load_ref(&change.path, change.after)?)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The recorded `HEAD` of each work tree. One that did not change is recorded as a no-op.
    fn select_heads(&self) -> Vec<&FileChange> {
        let is_head = |change: &&FileChange| {
            change.path.strip_prefix(&self.directory).map(strip_work_tree_prefix) == Some("HEAD")
        };
        self.changes.values().copied().filter(is_head).collect()
    }

    /// Reports a ref that has moved since, and gives its target a new ref if it would have none.
    fn preserve_target(
        &mut self,
        kept: &RefUpdate,
        updated_paths: &HashSet<&RelPath>,
    ) -> Result<()> {
        let name = kept.path.strip_prefix(&self.directory).unwrap_or_default();
        let mut note = format!("Kept {name} in {}, as it changed later", self.directory);
        let is_reachable = |id: &ObjectId| {
            let refs = self.open_repository(&self.directory).list_refs_containing(id);
            // A stash entry is temporary.
            let is_stable = |name: &String| {
                name != STASH_REF && !updated_paths.contains(&join_path(&self.directory, name))
            };
            refs.unwrap_or_default().iter().any(is_stable)
        };
        if let Some(id) = kept.target.as_ref().and_then(RefValue::parse_id)
            && !is_reachable(&id)
        {
            // A branch can only name a commit, but a tag can name any object.
            let namespace = if name.starts_with("refs/tags/") { "tags" } else { "heads" };
            let new_name = format!("recovered-{}-{id:.8}", kept.path.file_name());
            let path = join_path(&self.directory, &format!("refs/{namespace}/{new_name}"));
            if self.read_ref(&path)?.is_none() {
                self.write_ref(&path, kept.target.as_ref())?;
            }
            note.push_str(&format!(". Its earlier commits are at {new_name}"));
        }
        self.notes.push(note);
        Ok(())
    }

    fn plan_reflog(&mut self, change: &FileChange) -> Result<()> {
        let path = &change.path;
        if self.planned.read_version(path)? == change.before {
            self.planned.set_version(path, change.after);
            return Ok(());
        }
        let (base, target) = change.load_contents(self.planned.store)?;
        let current = self.planned.read_file(path)?.unwrap_or_default();
        let merged = merge_reflogs(&base, &current, &target);
        self.planned.write_file(path, (!merged.is_empty()).then_some(&merged))
    }

    /// Points the stash ref at the newest entry of its planned reflog.
    fn plan_stash_ref(&mut self, path: &RelPath) -> Result<()> {
        let log = self.planned.read_file(&self.get_log_path(path))?.unwrap_or_default();
        self.required_ids.extend(list_ids(&log));
        let value = list_ids(&log).last().as_ref().map(RefValue::from_id);
        if self.read_ref(path)? == value { Ok(()) } else { self.write_ref(path, value.as_ref()) }
    }

    /// Appends `update` to the existing reflogs of its ref and of each `HEAD` that names the ref,
    /// so that the commit it moves away from stays reachable.
    fn log_update(&mut self, update: &RefUpdate) -> Result<()> {
        let parse_id = |value: &Option<RefValue>| value.as_ref()?.parse_id();
        let Some((old_id, new_id)) = parse_id(&update.current).zip(parse_id(&update.target)) else {
            return Ok(());
        };
        let mut log_paths = vec![self.get_log_path(update.path)];
        for FileChange { path, .. } in self.select_heads() {
            let branch = self.read_ref(path)?.and_then(|head| head.parse_target(&self.directory));
            if branch.as_ref() == Some(update.path) {
                log_paths.push(self.get_log_path(path));
            }
        }
        for path in log_paths {
            if let Some(mut log) = self.planned.read_file(&path)?
                && list_ids(&log).last().as_ref() != Some(&new_id)
            {
                log.extend(format_entry(&old_id, &new_id).as_bytes());
                self.planned.write_file(&path, Some(&log))?;
            }
        }
        Ok(())
    }

    fn get_log_path(&self, ref_path: &RelPath) -> RelPath {
        let name = ref_path.strip_prefix(&self.directory).unwrap_or_default();
        let local_name = strip_work_tree_prefix(name);
        let work_tree_prefix = name.strip_suffix(local_name).unwrap_or_default();
        join_path(&self.directory, &format!("{work_tree_prefix}logs/{local_name}"))
    }
}
