//! Fitting the tools and the output limit of a request to the server and its context window.

use std::borrow::Cow;

use serde_json::value::RawValue;

use super::capabilities::Capabilities;
use super::context_window::ContextWindow;
use super::protocol::get_protocol;
use super::tool_schema::simplify_schema;
use super::{ModelRequest, ToolSpec, tokens};
use crate::config::{Api, Endpoint};
use crate::text_format::{format_count, join_truncated};

const MAX_LISTED_TOOLS: usize = 3;

/// What is known about the requests that a server accepts.
#[derive(Clone)]
pub(super) struct RequestLimits {
    pub capabilities: Capabilities,
    pub context_window: ContextWindow,
}

impl RequestLimits {
    pub(super) fn encode_request(
        &self,
        request: ModelRequest,
        endpoint: &Endpoint,
    ) -> serde_json::Result<Box<RawValue>> {
        let mut tools = Cow::from(self.select_tools(request.tools));
        if !self.capabilities.supports_json_schema {
            for tool in tools.to_mut().iter_mut().filter(|tool| tool.is_mcp_tool()) {
                tool.parameters = simplify_schema(&tool.parameters).into();
            }
        }
        let max_output_tokens = self.compute_max_output_tokens(request);
        let capabilities = Capabilities { max_output_tokens, ..self.capabilities.clone() };
        let request = ModelRequest { tools: &tools, ..request };
        get_protocol(capabilities.api).encode_request(request, &capabilities, endpoint)
    }

    /// Estimates the tokens of the parts of `request` that are sent, without calibration.
    pub(super) fn estimate_raw_tokens(&self, request: ModelRequest) -> u64 {
        let request = ModelRequest { tools: self.select_tools(request.tools), ..request };
        tokens::estimate_request(request, self.capabilities.supports_images)
    }

    pub(super) fn estimate_tokens(&self, request: ModelRequest) -> u64 {
        self.context_window.calibration.adjust_estimate(self.estimate_raw_tokens(request))
    }

    /// Describes each difference between `request` and what is sent that the user would notice.
    pub(super) fn list_warnings(&self, request: ModelRequest) -> Vec<String> {
        let Capabilities { api, selected_effort, effort, rejected_images, .. } = &self.capabilities;
        let mut warnings = Vec::new();
        if let Some(selected_effort) = selected_effort
            && Some(selected_effort) != effort.as_ref()
        {
            let replacement = effort.map_or("its default".into(), |effort| effort.to_string());
            warnings.push(format!(
                "The model does not accept the effort {selected_effort}, so it uses {replacement}"
            ));
        }
        if !rejected_images.is_empty() {
            let subject = format_count(rejected_images.len(), "image");
            warnings.push(format!("Omitted {subject} that the server rejected"));
        }
        if *api != Api::Messages && self.capabilities.max_output_tokens.is_some() {
            warnings
                .push("The account's balance is low, so it limits the length of replies".into());
        }
        let omitted_tools = &request.tools[self.select_tools(request.tools).len()..];
        if !omitted_tools.is_empty() {
            let names = omitted_tools.iter().map(|tool| &tool.name);
            warnings.push(format!(
                "There are more tools than the server allows or the context window fits, so the \
                 model is not offered {}. Select tools with `tools` in [mcp.NAME]",
                join_truncated(names, MAX_LISTED_TOOLS)
            ));
        }
        warnings
    }

    /// Drops MCP tools from the end of `tools` until the rest is within the server's tool limit and
    /// takes at most half of the context window.
    fn select_tools<'a>(&self, tools: &'a [ToolSpec]) -> &'a [ToolSpec] {
        let built_in_count =
            tools.iter().rposition(|tool| !tool.is_mcp_tool()).map_or(0, |index| index + 1);
        let mut tool_count = self.capabilities.max_tools.unwrap_or(usize::MAX).min(tools.len());
        if tool_count > built_in_count
            && let Some(window_size) = self.context_window.size()
        {
            // The estimate is not calibrated, because a changing tool list would break the cache.
            let mut token_count = 0;
            let fits_window = |tool: &&ToolSpec| {
                token_count += tokens::estimate_tool(tool);
                token_count <= window_size / 2
            };
            tool_count = tools[..tool_count].iter().take_while(fits_window).count();
        }
        &tools[..tool_count.max(built_in_count)]
    }

    /// Some servers reject a request whose input and output limit together exceed the window.
    fn compute_max_output_tokens(&self, request: ModelRequest) -> Option<u64> {
        let limit = self.capabilities.max_output_tokens?;
        let Some(window_size) = self.context_window.server_size() else { return Some(limit) };
        let input_tokens = self.estimate_tokens(request);
        let free_tokens = window_size.saturating_sub(input_tokens + input_tokens / 10);
        Some(limit.min(free_tokens.max(window_size.div_ceil(10))))
    }
}
