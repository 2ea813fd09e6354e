//! Ends a round early, and restores the requirements from before it.

use super::record_files::prepare_commit;
use super::runner::require_write_mode;
use super::store::{self, StoreError};
use crate::agent::cancel_pending_calls;
use crate::conversation::{Event, NoticeLevel};
use crate::round::{self, RoundOutcome, build_abandonment_record};
use crate::session::{InternalWrite, Resources, Session, SessionError};

const NOT_REVERTED_WARNING: &str = "The round's Records are missing or damaged here, so its \
    changes to the requirements were not reverted";

/// Ends the active round. Its Records and its file changes are kept.
pub(crate) async fn abandon_round(session: &Session) -> Result<(), SessionError> {
    let Some(round) = session.state().active_round().cloned() else {
        return Err(SessionError::fatal("No round is open"));
    };
    cancel_pending_calls(session)?;
    let ended = round::Event::Ended { outcome: RoundOutcome::Abandoned, summary: None };
    let mut events = vec![ended.into(), Event::system_message("The user abandoned the round.")];
    if round.records.is_empty() {
        return session.recorder.record_events(events);
    }
    let records = round.records.clone();
    let check_records =
        move |resources: &Resources| store::check_round_records(&resources.workspace, &records);
    if session.resources.run_blocking(check_records).await.is_err() {
        events.push(Event::notice(NoticeLevel::Warning, NOT_REVERTED_WARNING));
        return session.recorder.record_events(events);
    }
    require_write_mode(session)?;
    let render_files = move |Resources { workspace, .. }: &Resources| -> Result<_, StoreError> {
        let mut project = store::load_project(workspace)?;
        let record = build_abandonment_record(&round, &project);
        let (files, _) = prepare_commit(workspace, &mut project, &record)?;
        Ok((files, record.name))
    };
    let prepare_write = async move || -> Result<_, SessionError> {
        let (files, name) = session.resources.run_blocking(render_files).await?;
        let notice =
            format!("The earlier requirements are in force again. Recorded {}", name.path());
        events.push(round::Event::Notice(notice).into());
        Ok(Some(InternalWrite { files, events }))
    };
    session.writer.write_internal_files(prepare_write).await
}
