//! The `path` and `glob` arguments that `list_files` and `search` share.

use super::ToolContext;
use super::read_target::ReadTarget;
use crate::session::{Resources, ToolError};
use crate::workspace::{Glob, RelPath};

pub(crate) struct FileScope {
    pub resources: Resources,
    pub start: RelPath,
    pub is_external: bool,
    /// The first line of a result, if its paths are not relative to the workspace.
    pub header: String,
    glob: Option<Glob>,
}

impl FileScope {
    /// An empty `path` or `glob` does not restrict the scope.
    pub(crate) async fn resolve(
        context: ToolContext<'_>,
        path: &str,
        glob: &str,
    ) -> Result<Self, ToolError> {
        // Models use "/" for the root of the workspace.
        let path = if path == "/" { "" } else { path };
        let target = ReadTarget::resolve(context, path).await?;
        let header = target.format_root_header();
        let ReadTarget { resources, path: start, is_external } = target;
        if !resources.workspace.to_absolute(&start).exists() {
            return Err(ToolError::Rejected(format!(
                "there is no {start}. Leave out `path` to look everywhere"
            )));
        }
        let glob = (!glob.is_empty()).then(|| Glob::new(glob));
        Ok(Self {
            resources,
            start,
            is_external,
            header,
            glob: glob.transpose().map_err(ToolError::rejected)?,
        })
    }

    /// The glob may be relative to the workspace root or to `start`. Outside the workspace, hidden
    /// entries below `start` are excluded, since they often hold credentials.
    pub(crate) fn includes_path(&self, path: &RelPath) -> bool {
        let is_hidden = |rest: &str| rest.split('/').any(|name| name.starts_with('.'));
        if self.is_external && path.strip_prefix(&self.start).is_some_and(is_hidden) {
            return false;
        }
        let Some(glob) = &self.glob else { return true };
        let strip_start = || RelPath::new(path.strip_prefix(&self.start)?).ok();
        glob.matches(path)
            || (!self.start.is_root() && strip_start().is_some_and(|rest| glob.matches(&rest)))
    }
}
