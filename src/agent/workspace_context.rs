//! The end of the system prompt: the environment, the instructions and the skills.

use std::cell::OnceCell;
use std::time::Instant;

use jiff::tz::TimeZone;

use super::environment::Environment;
use super::instructions::{PromptSection, load_root_instructions};
use crate::session::{Session, SessionError};
use crate::tools::list_task_tools;

/// It is loaded once per session, so that requests only append.
#[derive(Default)]
pub(crate) struct WorkspaceContext {
    environment: Environment,
    sections: OnceCell<Vec<PromptSection>>,
}

impl WorkspaceContext {
    /// Does the slow parts of the first request concurrently. `is_urgent` is set if the message has
    /// been sent, and unset if the user is still writing it.
    pub(crate) async fn prepare_first_request(&self, session: &Session, is_urgent: bool) {
        // Both results are cached for the process.
        tokio::task::spawn_blocking(|| drop(list_task_tools()));
        tokio::task::spawn_blocking(TimeZone::system);
        if !is_urgent {
            // The scan at the start of the turn then reads only the directories that have changed.
            session.resources.prefetch_secrets();
        }
        let prepare_transport = async {
            if let Ok(model) = session.model.get_client() {
                model.prepare_transport().await;
            }
        };
        tokio::join!(
            self.environment.load_git_status(&session.resources.workspace, is_urgent),
            self.environment.load_project_checks(&session.resources),
            prepare_transport
        );
    }

    pub(super) async fn get_or_load(
        &self,
        session: &Session,
    ) -> Result<&[PromptSection], SessionError> {
        if let Some(sections) = self.sections.get() {
            return Ok(sections);
        }
        let start_instant = Instant::now();
        let text = self.environment.get_description(session).await?;
        let microseconds = start_instant.elapsed().as_secs_f64() * 1e6;
        tracing::debug!(microseconds, "environment described");
        let mut sections = vec![PromptSection { label: "Environment".to_owned(), text }];
        sections.extend(load_root_instructions(session).await?);
        Ok(self.sections.get_or_init(|| sections))
    }

    /// Returns `base_prompt` followed by the sections, and brings the history up to date with them.
    pub(super) async fn complete_system_prompt(
        &self,
        session: &Session,
        mut base_prompt: String,
    ) -> Result<String, SessionError> {
        let sections = self.get_or_load(session).await?;
        base_prompt.extend(sections.iter().map(|section| section.text.as_str()));
        self.environment.announce_mode_change(session)?;
        Ok(base_prompt)
    }
}
