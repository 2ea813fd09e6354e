//! Verifies changes that were made outside Surety.

use std::time::Duration;

use crate::change::{BlobStore, FileChange};
use crate::config::{ConfigError, WorkspaceConfig};
use crate::conversation::Event;
use crate::session::{RerunPolicy, Session, ToolError};
use crate::verify::{self, Criterion, GitChangesError};
use crate::workspace::Workspace;
use crate::workspace::git::{Git, GitError};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AuditRequest {
    /// The changes since the baseline, whose old contents are in the workspace's blob store.
    pub changes: Vec<FileChange>,
    pub checks: Vec<String>,
    /// Whether the project's detected checks run in addition to `checks`.
    pub detects_checks: bool,
    pub criteria: Vec<Criterion>,
    pub probe_budget: Duration,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum AuditRequestError {
    #[error(transparent)]
    Changes(#[from] GitChangesError),
    #[error(transparent)]
    Git(#[from] GitError),
    #[error(transparent)]
    Config(#[from] ConfigError),
}

impl AuditRequest {
    /// Builds a request for the changes since the merge base with `since`, or else since `HEAD`.
    /// It has no criteria and no probes. Blocks.
    pub(crate) fn from_git(
        workspace: &Workspace,
        store: &BlobStore,
        since: Option<&str>,
    ) -> Result<Self, AuditRequestError> {
        let git = Git::discover(workspace).ok_or(GitChangesError::NoRepository)?;
        git.require_no_merge()?;
        let revision = match since {
            Some(revision) => git.find_merge_base(revision)?,
            None => "HEAD".to_owned(),
        };
        let changes = verify::list_changes_since(workspace, store, &revision, |_| true)?;
        let baseline_config = git.read_file(&revision, &WorkspaceConfig::get_path())?;
        let baseline_checks = WorkspaceConfig::parse(&baseline_config.unwrap_or_default())?.checks;
        let detects_checks = baseline_checks.is_none();
        let checks = match baseline_checks {
            Some(checks) => checks,
            // A config that the baseline lacks can add checks, but cannot turn the detected ones off.
            None => WorkspaceConfig::load(workspace)?.checks.unwrap_or_default(),
        };
        Ok(Self {
            changes,
            checks,
            detects_checks,
            criteria: Vec::new(),
            probe_budget: Duration::ZERO,
        })
    }
}

/// Makes the changes of `request` the current work of `session`, and verifies it.
pub(super) async fn run_audit(session: &Session, request: AuditRequest) -> Result<(), ToolError> {
    let AuditRequest { changes, checks, detects_checks, criteria, probe_budget } = request;
    session.verifier.record_baseline(Event::AuditStarted(changes), checks, detects_checks)?;
    let criteria = session.verifier.validate_criteria(criteria, verify::validate_criterion).await?;
    session.recorder.record_event(Event::CriteriaAdded { criteria, by_user: true })?;
    session.verifier.run_verification(RerunPolicy::Stale).await?;
    Ok(session.verifier.probe_hunks(probe_budget).await?)
}
