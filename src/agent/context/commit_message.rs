//! Asks the model for a commit message, in a request that stays out of the history.

use crate::conversation::Event;
use crate::model::{Message, ModelRequest};
use crate::session::{Session, ToolError, Update};

const SYSTEM_PROMPT: &str = include_str!("../../../assets/prompts/commit.md");

/// `description` has the diff, and anything else that the message should reflect.
pub(crate) async fn request_commit_message(
    session: &Session,
    description: &str,
) -> Result<String, ToolError> {
    let recorder = &session.recorder;
    let model = session.model.get_client()?;
    let messages = [Message::User { text: description.into(), images: Vec::new() }];
    let request = ModelRequest { system_prompt: SYSTEM_PROMPT, messages: &messages, tools: &[] };
    let mut publish_progress =
        |_| recorder.publish_update(Update::SubAgentProgress("Writing the message".to_owned()));
    let result = model.request_reply(request, &mut publish_progress).await;
    let (reply, usage) = result.map_err(ToolError::rejected)?;
    recorder.record_event(Event::SubAgentReplied { usage })?;
    match strip_code_fence(reply.text.trim()).trim() {
        "" => Err(ToolError::rejected("The model wrote no message. Give one: /commit MESSAGE")),
        message => Ok(message.to_owned()),
    }
}

fn strip_code_fence(text: &str) -> &str {
    let fenced = text.strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    fenced.and_then(|fenced| fenced.split_once('\n')).map_or(text, |(_, content)| content)
}
