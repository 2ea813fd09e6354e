//! What varies between uses of the agent loop.

use crate::conversation::{ConversationState, Event};
use crate::session::{Session, SessionError};
use crate::tools::ToolSet;

/// A system prompt, a set of tools and an end condition.
pub(crate) trait AgentProfile {
    /// The workspace's instructions are appended to this.
    fn build_system_prompt(&self, session: &Session) -> String;

    async fn list_tools(&self, session: &Session) -> Result<ToolSet<'_>, SessionError>;

    /// Whether the loop ends now, without waiting for the model to stop.
    fn is_finished(&self, _state: &ConversationState) -> bool {
        false
    }

    /// Returns the next message for a model that has stopped, or `None` to end the loop.
    async fn handle_stop(&self, session: &Session) -> Result<Option<Event>, SessionError>;

    /// Summarizes, from the state alone, what the model must know after a compaction.
    fn build_state_summary(&self, session: &Session) -> String;
}
