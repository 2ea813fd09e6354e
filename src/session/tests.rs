//! A session for unit tests.

use std::path::Path;

use super::{InterruptSignal, PermissionPolicy, Session, SessionOptions};
use crate::config::{AppDirectories, Mode, UserConfig};
use crate::storage::ConversationStore;
use crate::workspace::Workspace;

impl Session {
    /// A session on an empty workspace under `directory`, with no model and no front end.
    pub(crate) fn create_for_test(directory: &Path) -> Self {
        let root = directory.join("workspace");
        std::fs::create_dir(&root).unwrap();
        let options = SessionOptions {
            workspace: Workspace::open(&root).unwrap(),
            directories: AppDirectories {
                config: directory.join("config"),
                data: directory.join("data"),
            },
            config: UserConfig::default(),
            endpoint: None,
            policy: PermissionPolicy::interactive(Mode::Auto),
        };
        let store = ConversationStore::new(&options.directories, &options.workspace);
        let (updates, _) = tokio::sync::mpsc::unbounded_channel();
        Self::new(options, store.create_conversation(), updates, InterruptSignal::default())
    }
}
