//! Alternates between requesting a reply and executing its tool calls.

use std::cell::Cell;
use std::collections::VecDeque;

use futures::future::join_all;

use super::attachments::attach_mentioned_files;
use super::context::{build_tool_context, compact_history, format_usage_report, request_reply};
use super::instructions::load_directory_instructions;
use super::loop_detection::LoopDetector;
use super::{AgentProfile, WorkspaceContext, flush_message_queue};
use crate::conversation::{Event, NoticeLevel, ToolResult};
use crate::model::{ModelRequest, ToolCall};
use crate::session::{Session, SessionError, StopDetail, ToolError, Update};
use crate::text_format::truncate_line;
use crate::tools::{ToolContext, ToolOutput, ToolSet};

const MAX_CONCURRENT_CALLS: usize = 8;
const TRUNCATED_CALL_MESSAGE: &str = "The token limit cut this call off, so it was not carried \
    out. Send it again in smaller batches.";

/// The agent for one turn. `max_requests` limits all of its loops together.
pub(crate) struct Agent<'a> {
    pub session: &'a Session,
    context: &'a WorkspaceContext,
    request_count: Cell<u32>,
}

impl<'a> Agent<'a> {
    pub(crate) fn new(session: &'a Session, context: &'a WorkspaceContext) -> Self {
        Self { session, context, request_count: Cell::new(0) }
    }

    /// Continues from the end of the history, so starting and resuming are the same operation.
    pub(crate) async fn run_loop(&self, profile: &impl AgentProfile) -> Result<(), SessionError> {
        let session = self.session;
        let mut loop_detector = LoopDetector::default();
        let mut concurrent_results = VecDeque::new();
        while !profile.is_finished(&session.state()) {
            let tools = profile.list_tools(session).await?;
            let next_call = session.state().context.history.next_call().cloned();
            if let Some(call) = next_call {
                if concurrent_results.is_empty() {
                    concurrent_results = execute_concurrent_calls(session, &tools).await;
                }
                let ToolOutput { mut result, events, directory } =
                    execute_tool_call(session, &tools, &call, concurrent_results.pop_front())
                        .await?;
                let redactor = session.resources.load_redactor().await;
                result.text = redactor.redact(&result.text).into();
                result.activity = result.activity.map(|text| redactor.redact(&text).into_owned());
                let warning = loop_detector.record_call(&call, &result, &session.state());
                let mut entry = vec![Event::ToolResult(result)];
                entry.extend(events);
                entry.extend(load_directory_instructions(session, &directory));
                entry.extend(warning.map(Event::system_message));
                session.recorder.record_events(entry)?;
                continue;
            }
            if session.state().context.history.has_stopped() {
                let Some(mut message) = profile.handle_stop(session).await? else { break };
                if let Event::ReminderSent(reminder) = &mut message {
                    *reminder = session.resources.load_redactor().await.redact(reminder).into();
                }
                session.recorder.record_event(message)?;
                // The stop may have changed the mode, and with it the tools.
                continue;
            }
            loop_detector.check_progress()?;
            self.count_request()?;
            flush_message_queue(session)?;
            attach_mentioned_files(session).await?;
            let base_prompt = profile.build_system_prompt(session);
            let system_prompt = self.context.complete_system_prompt(session, base_prompt).await?;
            request_reply(session, profile, &system_prompt, tools.specs()).await?;
        }
        Ok(())
    }

    /// Compacts all but the latest messages, at the user's request.
    pub(crate) async fn compact_history(
        &self,
        profile: &impl AgentProfile,
    ) -> Result<(), SessionError> {
        compact_history(self.session, profile).await
    }

    /// Tells the user what the next request contains.
    pub(crate) async fn report_context(
        &self,
        profile: &impl AgentProfile,
    ) -> Result<(), SessionError> {
        let session = self.session;
        let model = session.model.get_client()?;
        let tools = profile.list_tools(session).await?;
        let sections = self.context.get_or_load(session).await?;
        let system_prompt = &profile.build_system_prompt(session);
        let messages = &session.state().context.history.messages().to_vec();
        let request = ModelRequest { system_prompt, messages, tools: tools.specs() };
        let report = format_usage_report(&model, request, sections);
        session.recorder.record_notice(NoticeLevel::Info, report)
    }

    fn count_request(&self) -> Result<(), SessionError> {
        let max_requests = self.session.config.max_requests;
        if self.request_count.get() >= max_requests {
            self.session.recorder.publish_update(Update::Stopping(StopDetail::RequestLimit));
            return Err(SessionError::NoProgress(format!(
                "Stopped after {max_requests} requests (`max_requests`). Resume to go on"
            )));
        }
        self.request_count.update(|count| count + 1);
        Ok(())
    }
}

/// Executes the leading pending calls that can run concurrently, if there are several.
async fn execute_concurrent_calls(
    session: &Session,
    tools: &ToolSet<'_>,
) -> VecDeque<Result<ToolOutput, ToolError>> {
    let calls: Vec<_> = (session.state().context.history.list_complete_calls())
        .take_while(|call| tools.is_concurrent(call))
        .take(MAX_CONCURRENT_CALLS)
        .cloned()
        .collect();
    if calls.len() < 2 {
        return VecDeque::new();
    }
    let context = ToolContext { can_prompt: false, ..build_tool_context(session) };
    join_all(calls.iter().map(|call| tools.call_tool(context, call))).await.into()
}

/// Uses `concurrent_result` if there is one, unless the call stopped for an approval.
/// A rejection becomes a tool result, so that the model can correct the call.
async fn execute_tool_call(
    session: &Session,
    tools: &ToolSet<'_>,
    call: &ToolCall,
    concurrent_result: Option<Result<ToolOutput, ToolError>>,
) -> Result<ToolOutput, SessionError> {
    tracing::debug!(tool = call.name, "tool call");
    let result = if session.state().context.history.is_next_call_truncated() {
        Err(ToolError::rejected(TRUNCATED_CALL_MESSAGE))
    } else if let Some(result) = concurrent_result
        && !matches!(result, Err(ToolError::Session(SessionError::AwaitingInput)))
    {
        result
    } else {
        tools.call_tool(build_tool_context(session), call).await
    };
    match result {
        Ok(output) => Ok(output),
        Err(ToolError::Session(error)) => Err(error),
        Err(ToolError::Rejected(reason)) => {
            tracing::debug!(tool = call.name, reason, "tool call rejected");
            let name = truncate_line(&call.name, 40);
            Ok(ToolOutput::from(ToolResult {
                text: format!("Refused: {reason}").into(),
                activity: Some(format!("Refused {name}: {}", truncate_line(&reason, 120))),
                is_rejected: true,
                images: Vec::new(),
            }))
        }
    }
}
