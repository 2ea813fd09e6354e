//! Presents one revision of the workspace to the reference resolver.

use std::sync::OnceLock;

use super::workspace_view::{Revision, WorkspaceView};
use crate::markdown::{FileTree, Resolver};
use crate::workspace::{RelPath, Secrets, text};

pub(crate) struct RevisionTree<'a> {
    view: &'a WorkspaceView<'a>,
    secrets: &'a Secrets,
    revision: Revision,
    baseline_files: OnceLock<Vec<RelPath>>,
}

/// A resolver for each revision.
pub(crate) struct Resolvers<'a> {
    pub baseline: Resolver<RevisionTree<'a>>,
    pub current: Resolver<RevisionTree<'a>>,
}

impl<'a> Resolvers<'a> {
    pub(crate) fn new(view: &'a WorkspaceView<'a>, secrets: &'a Secrets) -> Self {
        let create_resolver = |revision| {
            Resolver::new(RevisionTree { view, secrets, revision, baseline_files: OnceLock::new() })
        };
        Self {
            baseline: create_resolver(Revision::Baseline),
            current: create_resolver(Revision::Current),
        }
    }
}

impl FileTree for RevisionTree<'_> {
    fn exists(&self, path: &RelPath) -> bool {
        self.view.exists(path, self.revision)
    }

    fn exists_outside(&self, path: &str) -> bool {
        self.view.workspace.root().join(path).exists()
    }

    /// Whether a link to a secret file's heading resolves would disclose that heading.
    fn read_text(&self, path: &RelPath) -> Option<String> {
        let bytes = self.view.read_file(path, self.revision).ok()??;
        (!self.view.is_read_restricted(path, self.secrets))
            .then(|| text::decode(&bytes).text.into_owned())
    }

    fn list_files(&self) -> &[RelPath] {
        let files = self.view.linkable_files();
        match self.revision {
            Revision::Current => files,
            Revision::Baseline => self.baseline_files.get_or_init(|| {
                let unchanged = files.iter().filter(|path| !self.view.is_changed(path));
                unchanged.chain(self.view.list_baseline_paths()).cloned().collect()
            }),
        }
    }
}
