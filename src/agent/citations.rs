//! Warns the user about the citations in a reply that do not hold.

use crate::conversation::NoticeLevel;
use crate::document::citation::Citation;
use crate::model::Reply;
use crate::session::{Session, SessionError};
use crate::verify;

/// Records a notice for each invalid citation in `reply`. A reply with tool calls is not checked,
/// because it can name a file that those calls create.
pub(super) async fn warn_about_citations(
    session: &Session,
    reply: &Reply,
) -> Result<(), SessionError> {
    let citations =
        if reply.calls.is_empty() { Citation::find_citations(&reply.text) } else { Vec::new() };
    if citations.is_empty() {
        return Ok(());
    }
    let results = session
        .verifier
        .evaluate_with(move |input| verify::check_citations(&citations, input))
        .await?;
    for (citation, result) in results {
        if let Err(error) = result {
            let text = format!("The citation {citation} does not hold: {error}");
            session.recorder.record_notice(NoticeLevel::Warning, text)?;
        }
    }
    Ok(())
}
