//! Detects the project's checks on one revision of the workspace.

use std::collections::BTreeSet;

use super::VerificationInput;
use super::workspace_view::{Revision, WorkspaceView};
use crate::change::{BlobStore, FileChange};
use crate::config::WorkspaceConfig;
use crate::project::ProjectFiles;
use crate::project::checks::{detect_checks, detect_site_checks};
use crate::shell::{NormalizedCommand, is_in_search_path};
use crate::workspace::{RelPath, Secrets, Workspace};

pub(super) struct RevisionFiles<'a> {
    pub view: &'a WorkspaceView<'a>,
    pub revision: Revision,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum CheckSource {
    Configured,
    Detected,
}

/// Lists the checks of `workspace` as it is now: the configured ones, or else the detected ones.
pub(crate) fn list_project_checks(
    workspace: &Workspace,
    store: &BlobStore,
    secrets: &Secrets,
) -> (Vec<String>, CheckSource) {
    match WorkspaceConfig::load(workspace).ok().and_then(|config| config.checks) {
        Some(checks) => (checks, CheckSource::Configured),
        None => {
            let input = VerificationInput::new(workspace, store, secrets);
            (detect_project_checks(&input), CheckSource::Detected)
        }
    }
}

/// The test commands of the packages that the work touched, or of the root if it has no changes,
/// and the build commands of the sites that it touched.
///
/// They are detected on the baseline, so that the work cannot turn one off. The current files
/// count only if the baseline has none, as in a project that the work created.
pub(crate) fn detect_project_checks(input: &VerificationInput) -> Vec<String> {
    let view = input.create_view();
    let paths: Vec<RelPath> = input.changes.iter().flat_map(FileChange::paths).cloned().collect();
    let detect = |revision| detect_checks(&RevisionFiles { view: &view, revision }, &paths);
    let mut commands = detect(Revision::Baseline);
    if commands.is_empty() && !paths.is_empty() {
        commands = detect(Revision::Current);
    }
    let baseline = RevisionFiles { view: &view, revision: Revision::Baseline };
    commands.extend(detect_site_checks(&baseline, &paths, is_in_search_path));
    // A package that the work deleted has nothing left to test.
    let root = input.workspace.root();
    commands.retain(|command| NormalizedCommand::parse(command, root).get_directory(root).is_dir());
    commands
}

impl ProjectFiles for RevisionFiles<'_> {
    fn read_file(&self, path: &RelPath) -> Option<Vec<u8>> {
        self.view.read_file(path, self.revision).ok()?
    }

    fn exists(&self, path: &RelPath) -> bool {
        self.view.exists(path, self.revision)
    }

    fn list_directory(&self, directory: &RelPath) -> Vec<String> {
        let entries = std::fs::read_dir(self.view.workspace.to_absolute(directory));
        let names = entries.into_iter().flatten().flatten().map(|entry| entry.file_name());
        let mut paths: BTreeSet<RelPath> =
            names.map(|name| directory.join_file_name(&name)).collect();
        let removed_paths = self.view.list_removed_paths().into_iter();
        paths.extend(removed_paths.filter(|path| path.parent() == *directory).cloned());
        // Without changes, every revision has the entries on disk.
        paths
            .iter()
            .filter(|path| self.view.changes.is_empty() || self.exists(path))
            .map(|path| path.file_name().to_owned())
            .collect()
    }
}
