//! The thread-safe handles of a session, and the way to use them off the engine's thread.

use std::sync::Arc;

use crate::change::BlobStore;
use crate::task::run_blocking;
use crate::workspace::secrets::Redactor;
use crate::workspace::{Secrets, Workspace};

#[derive(Debug, Clone)]
pub(crate) struct Resources {
    pub workspace: Workspace,
    pub store: BlobStore,
    pub secrets: Arc<Secrets>,
}

impl Resources {
    /// Like [`run_blocking`], for a `task` that needs these resources.
    pub(crate) async fn run_blocking<T: Send + 'static>(
        &self,
        task: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> T {
        let resources = self.clone();
        run_blocking(move || task(&resources)).await
    }

    /// Returns the current redactor, without scanning the workspace on the engine's thread.
    pub(crate) async fn load_redactor(&self) -> Arc<Redactor> {
        match self.secrets.try_get_redactor() {
            Some(redactor) => redactor,
            None => self.run_blocking(|resources| resources.secrets.get_redactor()).await,
        }
    }

    /// Starts a scan for secret files, which runs while the user or the model writes.
    pub(crate) fn prefetch_secrets(&self) {
        let secrets = self.secrets.clone();
        secrets.mark_stale();
        tokio::task::spawn_blocking(move || secrets.refresh_if_stale());
    }
}
