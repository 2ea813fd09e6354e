//! `/review`: audits a diff, and has the model read it. The current work is suspended meanwhile.

use std::time::Duration;

use super::audit::{AuditRequest, run_audit};
use crate::agent::{self, Agent, ReviewProfile};
use crate::conversation::Event;
use crate::session::{Resources, ToolError};
use crate::tools::format_report;
use crate::verify;

/// The user waits for the hunk probes before the model starts.
const MAX_PROBE_SECONDS: u32 = 10;

/// Reviews the changes since the merge base with `revision`, or else the uncommitted ones.
pub(super) async fn run_review(
    agent: &Agent<'_>,
    revision: Option<String>,
) -> Result<(), ToolError> {
    let session = agent.session;
    session.model.get_client()?;
    let since = revision.clone();
    let build_request = move |Resources { workspace, store, .. }: &Resources| {
        let request = AuditRequest::from_git(workspace, store, since.as_deref());
        let mut request = request.map_err(ToolError::rejected)?;
        verify::store_current_versions(workspace, store, &mut request.changes)
            .map_err(ToolError::rejected)?;
        Ok::<_, ToolError>(request)
    };
    let mut request = session.resources.run_blocking(build_request).await?;
    if request.changes.is_empty() {
        return Err(ToolError::Rejected(match revision {
            Some(revision) => format!("No file has changed since {revision}"),
            None => "No change is uncommitted. Name a revision, as in /review main".to_owned(),
        }));
    }
    let probe_seconds = session.config.probe_seconds.min(MAX_PROBE_SECONDS);
    request.probe_budget = Duration::from_secs(probe_seconds.into());
    let diff = agent::format_diff(session, request.changes.clone()).await;

    agent::cancel_pending_calls(session)?;
    let text = revision.map_or("/review".to_owned(), |revision| format!("/review {revision}"));
    session.recorder.record_event(Event::ReviewStarted(text.into()))?;
    run_audit(session, request).await?;
    let report = session.state().work.report.clone();
    let table = report.map(|report| format_report(agent::build_tool_context(session), &report));
    let table = table.unwrap_or_else(|| "No check applies.".to_owned());
    let table = session.resources.load_redactor().await.redact(&table).into_owned();
    let message = format!("Review this diff.\n{diff}\nThe audit:\n{table}");
    session.recorder.record_event(Event::system_message(message))?;
    Ok(agent.run_loop(&ReviewProfile).await?)
}
