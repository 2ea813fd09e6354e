//! Selects how the sandbox masks each secret file, so that git still works.

use std::collections::HashMap;
use std::sync::Arc;

use super::policy::{PathAccess, SandboxPolicy};
use crate::workspace::git::{Blob, Git};
use crate::workspace::ignore_rules::is_ignored;
use crate::workspace::secrets::Redactor;
use crate::workspace::{RelPath, Secrets, Workspace};

/// The masks for a set of secret files.
#[derive(Debug, Default)]
pub(crate) struct SecretMasks {
    /// A cache key: the redactor is rebuilt when a secret file is added, removed or modified.
    redactor: Arc<Redactor>,
    /// The secret files that `HEAD` has, each with whether it is unmodified.
    committed_files: HashMap<RelPath, bool>,
    masks: Vec<(RelPath, PathAccess)>,
}

impl SecretMasks {
    /// Adds rules to `policy` for the files that `secrets` found in its last scan.
    pub(crate) fn apply_to_policy(&mut self, policy: &mut SandboxPolicy, secrets: &Secrets) {
        let Some(workspace) = secrets.workspace() else { return };
        self.update_masks(workspace, &secrets.list_files(), &secrets.get_redactor());
        let built_in_rules = Secrets::default();
        for (file, access) in &self.masks {
            let path = workspace.to_absolute(file);
            policy.restrict_access(&path, *access);
            // Renaming an ancestor must not stop a `.suretyignore` pattern from matching the file.
            if !RelPath::new(file.file_name()).is_ok_and(|name| built_in_rules.is_secret(&name)) {
                policy.pin_parents(&path);
            }
        }
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = &RelPath> {
        self.masks.iter().map(|(file, _)| file)
    }

    fn update_masks(&mut self, workspace: &Workspace, files: &[RelPath], redactor: &Arc<Redactor>) {
        if !Arc::ptr_eq(&self.redactor, redactor) {
            self.redactor = redactor.clone();
            let git = if files.is_empty() { None } else { Git::discover(workspace) };
            let blobs = git.and_then(|git| git.find_files("HEAD", files).ok()).unwrap_or_default();
            let compare_content = |blob: Blob| {
                let content = workspace.read_file(&blob.path).ok().flatten();
                (blob.path, content.is_some_and(|content| blob.id.matches_content(&content)))
            };
            self.committed_files = blobs.into_iter().map(compare_content).collect();
        }
        let select_mask = |file: &RelPath| match self.committed_files.get(file) {
            // An unmodified committed file is readable through git anyway. Since the contents are
            // compared, a command cannot trigger this case without knowing the content.
            Some(true) => None,
            // Unless the file is ignored, git would commit the placeholder as its content.
            None if is_ignored(workspace, file) => Some(PathAccess::Placeholder),
            Some(false) | None => Some(PathAccess::Hide),
        };
        self.masks =
            files.iter().filter_map(|file| Some((file.clone(), select_mask(file)?))).collect();
    }
}
