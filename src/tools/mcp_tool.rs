//! The tools of MCP servers. Their arguments are passed on without conversion.

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use serde_json::value::RawValue;

use super::arguments::parse_json;
use super::result_text::{OUTCOME_UNKNOWN_MESSAGE, format_captured_batches};
use super::tool_set::ToolHandler;
use super::{ToolContext, ToolOutput, ToolSet};
use crate::conversation::{DecisionRequest, ToolResult};
use crate::mcp::McpOutput;
use crate::model::ToolSpec;
use crate::session::{Session, SessionError, ToolError};

struct McpTool;

pub(crate) async fn list_mcp_tools<'a>(session: &Session) -> Result<ToolSet<'a>, SessionError> {
    let specs = session.mcp.list_tools().await?.into_iter();
    Ok(specs.fold(ToolSet::default(), |tools, spec| tools.with_handler(spec, McpTool)))
}

impl ToolHandler for McpTool {
    fn handle_call<'a>(
        &'a self,
        context: ToolContext<'a>,
        spec: &'a ToolSpec,
        arguments: &'a str,
    ) -> LocalBoxFuture<'a, Result<ToolOutput, ToolError>> {
        async move {
            let arguments: &RawValue = parse_json(arguments).map_err(ToolError::rejected)?;
            let output = call_server(context, &spec.name, arguments.get()).await?;
            Ok(output.with_activity(format!("Called {}", spec.name)))
        }
        .boxed_local()
    }
}

async fn call_server(
    context: ToolContext<'_>,
    name: &str,
    arguments: &str,
) -> Result<ToolOutput, ToolError> {
    let session = context.session;
    if session.state().context.history.effect().is_some() {
        return Ok(ToolOutput::from_text(OUTCOME_UNKNOWN_MESSAGE));
    }
    let request = DecisionRequest::Tool { name: name.to_owned(), arguments: arguments.to_owned() };
    session.approvals.require_approval(request).await?;
    session.verifier.prepare_for_changes()?;
    let first_batch = session.state().batches.len();
    let McpOutput { text, images } = session.mcp.call_tool(name, arguments).await?;
    let text =
        context.truncate_middle(&text) + &format_captured_batches(&session.state(), first_batch);
    Ok(ToolResult { text: text.into(), images, ..ToolResult::default() }.into())
}
