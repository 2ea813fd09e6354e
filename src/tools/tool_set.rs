//! The tools offered in one request, and the dispatch of a call to one of them.

use futures::FutureExt;
use futures::future::LocalBoxFuture;

use super::arguments::parse_arguments;
use super::schema::get_schema;
use super::{Tool, ToolContext, ToolOutput};
use crate::model::{ToolCall, ToolSpec};
use crate::session::ToolError;
use crate::text_format::{join_truncated, truncate_line};

/// The object-safe form of [`Tool`], which tools that are known only at run time also implement.
pub(super) trait ToolHandler {
    fn is_concurrent(&self) -> bool {
        false
    }

    fn handle_call<'a>(
        &'a self,
        context: ToolContext<'a>,
        spec: &'a ToolSpec,
        arguments: &'a str,
    ) -> LocalBoxFuture<'a, Result<ToolOutput, ToolError>>;
}

impl<T: Tool> ToolHandler for T {
    fn is_concurrent(&self) -> bool {
        T::IS_CONCURRENT
    }

    fn handle_call<'a>(
        &'a self,
        context: ToolContext<'a>,
        spec: &'a ToolSpec,
        arguments: &'a str,
    ) -> LocalBoxFuture<'a, Result<ToolOutput, ToolError>> {
        async move {
            match parse_arguments(arguments, &spec.parameters) {
                Ok(args) => self.call(context, args).await,
                Err(error) => self.reject_arguments(error.to_string()),
            }
        }
        .boxed_local()
    }
}

#[derive(Default)]
pub struct ToolSet<'a> {
    specs: Vec<ToolSpec>,
    /// In the order of `specs`.
    handlers: Vec<Box<dyn ToolHandler + 'a>>,
}

impl<'a> ToolSet<'a> {
    #[must_use]
    pub(crate) fn with_tool<T: Tool + 'a>(self, tool: T) -> Self {
        let spec = ToolSpec {
            name: T::NAME.into(),
            description: T::DESCRIPTION.into(),
            parameters: get_schema::<T::Args>(),
        };
        self.with_handler(spec, tool)
    }

    #[must_use]
    pub(crate) fn with_tools(mut self, other: Self) -> Self {
        self.specs.extend(other.specs);
        self.handlers.extend(other.handlers);
        self
    }

    #[must_use]
    pub(crate) fn without_tool(self, name: &str) -> Self {
        let tools = self.specs.into_iter().zip(self.handlers);
        let (specs, handlers) = tools.filter(|(spec, _)| spec.name != name).unzip();
        Self { specs, handlers }
    }

    pub(super) fn with_handler(mut self, spec: ToolSpec, handler: impl ToolHandler + 'a) -> Self {
        self.specs.push(spec);
        self.handlers.push(Box::new(handler));
        self
    }

    pub fn specs(&self) -> &[ToolSpec] {
        &self.specs
    }

    /// See [`Tool::IS_CONCURRENT`].
    pub(crate) fn is_concurrent(&self, call: &ToolCall) -> bool {
        let mut tools = self.specs.iter().zip(&self.handlers);
        tools.any(|(spec, handler)| spec.name == call.name && handler.is_concurrent())
    }

    pub(crate) async fn call_tool(
        &self,
        context: ToolContext<'_>,
        call: &ToolCall,
    ) -> Result<ToolOutput, ToolError> {
        let mut tools = self.specs.iter().zip(&self.handlers);
        let Some((spec, handler)) = tools.find(|(spec, _)| spec.name == call.name) else {
            return Err(ToolError::Rejected(format!(
                "there is no tool `{}` here. Use one of: {}",
                truncate_line(&call.name, 60),
                join_truncated(self.specs.iter().map(|spec| &spec.name), 30)
            )));
        };
        context.session.resources.secrets.reload_rules();
        handler.handle_call(context, spec, &call.arguments).await
    }
}
