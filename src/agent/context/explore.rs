//! The `explore` tool: a read-only sub-agent whose messages never enter the main history.

use futures::future::join_all;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::conversation::{Event, NoticeLevel};
use crate::model::{Message, ModelRequest, StreamEvent, ToolCall};
use crate::session::{SessionError, ToolError, Update};
use crate::text_format::{format_count, truncate_line};
use crate::tools::{ReadOnlyTool, Tool, ToolContext, ToolOutput, ToolSet, list_read_only_tools};

const SYSTEM_PROMPT: &str = include_str!("../../../assets/prompts/explore.md");
const FINAL_REQUEST_MESSAGE: &str = "Make no more calls. Answer now from what you have read.";
const MAX_REQUESTS: usize = 20;

struct Explore;

inventory::submit!(ReadOnlyTool { name: Explore::NAME, add_to_set: |set| set.with_tool(Explore) });

#[derive(Deserialize, JsonSchema)]
struct ExploreArgs {
    question: String,
}

impl Tool for Explore {
    const NAME: &str = "explore";
    const DESCRIPTION: &str = "Have a read-only sub-agent answer a question that takes many reads.";
    const IS_CONCURRENT: bool = true;
    type Args = ExploreArgs;

    async fn call(
        &self,
        context: ToolContext<'_>,
        args: Self::Args,
    ) -> Result<ToolOutput, ToolError> {
        let recorder = &context.session.recorder;
        let model = context.session.model.get_client()?;
        let subject = truncate_line(&args.question, 60).into_owned();
        recorder.record_notice(NoticeLevel::Info, format!("Exploring \"{subject}\""))?;
        let tools = list_read_only_tools().without_tool(Self::NAME);
        let preamble =
            ModelRequest { system_prompt: SYSTEM_PROMPT, messages: &[], tools: tools.specs() };
        let token_limit = model.context_window().map_or(u64::MAX, |size| size / 2);
        let mut messages = vec![Message::User { text: args.question.into(), images: Vec::new() }];
        let mut call_count = 0;
        let mut token_count = 0_u64;
        for request_count in 1..=MAX_REQUESTS {
            let tokens = model.estimate_tokens(ModelRequest { messages: &messages, ..preamble });
            let is_final =
                request_count == MAX_REQUESTS || (request_count > 1 && tokens > token_limit);
            if is_final {
                let text = FINAL_REQUEST_MESSAGE.into();
                messages.push(Message::User { text, images: Vec::new() });
            }
            let request = ModelRequest { messages: &messages, ..preamble };
            let progress =
                format!("Exploring \"{subject}\" · {}", format_count(call_count, "call"));
            recorder.publish_update(Update::SubAgentProgress(progress.clone()));
            let mut publish_progress = |event| {
                recorder.publish_update(match event {
                    StreamEvent::Retrying { reason, attempt, delay } => {
                        Update::Retrying { reason, attempt, delay }
                    }
                    _ => Update::SubAgentProgress(progress.clone()),
                });
            };
            let result = model.request_reply(request, &mut publish_progress).await;
            let (reply, usage) = result.map_err(ToolError::rejected)?;
            recorder.record_event(Event::SubAgentReplied { usage })?;
            let used = usage.unwrap_or_default();
            token_count =
                token_count.saturating_add(used.input_tokens).saturating_add(used.output_tokens);
            if reply.calls.is_empty() && !reply.text.trim().is_empty() {
                let mut activity =
                    format!("Explored \"{subject}\" · {}", format_count(call_count, "call"));
                if token_count > 0 {
                    activity += &format!(" · {token_count} tokens");
                }
                let answer = context.truncate_middle(&reply.text);
                return Ok(ToolOutput::from_text(answer).with_activity(activity));
            } else if is_final || reply.calls.is_empty() {
                break;
            }
            call_count += reply.calls.len();
            let calls = reply.calls.iter().map(|call| execute_call(context, &tools, call));
            let results = join_all(calls).await;
            messages.push(Message::Assistant(reply.into()));
            messages.extend(results.into_iter().collect::<Result<Vec<_>, _>>()?);
        }
        Err(ToolError::rejected("the sub-agent gave no answer. Ask a narrower question"))
    }
}

/// Discards the call's events: the main agent has not read what the sub-agent reads.
async fn execute_call(
    context: ToolContext<'_>,
    tools: &ToolSet<'_>,
    call: &ToolCall,
) -> Result<Message, SessionError> {
    let result = tools.call_tool(ToolContext { can_prompt: false, ..context }, call).await;
    let output = match result {
        Ok(output) => output,
        Err(ToolError::Rejected(reason)) => ToolOutput::from_text(format!("Refused: {reason}")),
        Err(ToolError::Session(SessionError::AwaitingInput)) => ToolOutput::from_text(
            "Refused: this needs the user's approval. Name it in your answer.",
        ),
        Err(ToolError::Session(error)) => return Err(error),
    };
    let text = context.session.resources.load_redactor().await.redact(&output.result.text).into();
    Ok(Message::Tool { call_id: call.id.clone(), text, images: output.result.images })
}
