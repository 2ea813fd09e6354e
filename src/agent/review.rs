//! The profile of a review: read a diff, report findings, change nothing.

use super::AgentProfile;
use crate::conversation::Event;
use crate::session::{Session, SessionError};
use crate::tools::{self, ToolSet};

#[derive(Debug)]
pub(crate) struct ReviewProfile;

impl AgentProfile for ReviewProfile {
    fn build_system_prompt(&self, _: &Session) -> String {
        include_str!("../../assets/prompts/review.md").to_owned()
    }

    async fn list_tools(&self, _: &Session) -> Result<ToolSet<'_>, SessionError> {
        Ok(tools::list_review_tools())
    }

    async fn handle_stop(&self, _: &Session) -> Result<Option<Event>, SessionError> {
        Ok(None)
    }

    fn build_state_summary(&self, session: &Session) -> String {
        format!("The review is not finished.\n{}", session.state().work.build_state_summary())
    }
}
