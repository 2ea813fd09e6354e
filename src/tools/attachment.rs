//! Reads a file that the user mentioned, under the rules of `read_file`.

use super::read_file::{Excerpt, FileContent, ReadFileArgs, read_content};
use super::read_target::{ReadTarget, canonicalize_input};
use crate::conversation::Event;
use crate::conversation::mention::{LineRange, Mention};
use crate::model::Image;
use crate::session::{Resources, Session, ToolError};
use crate::workspace::{RelPath, Workspace};

/// The content of one mention.
pub(crate) struct Attachment {
    pub content: AttachedContent,
    /// The path, and the line range unless it covers the file.
    pub label: String,
    /// Records the read, unless the file is outside the workspace.
    pub read_event: Option<Event>,
    /// The directory whose instruction files apply.
    pub directory: RelPath,
}

pub(crate) enum AttachedContent {
    Text(String),
    Image(Image),
}

/// Returns whether `mention` names an existing path, or is meant to.
pub(crate) fn is_file_mention(workspace: &Workspace, mention: &Mention) -> bool {
    mention.has_file_syntax() || canonicalize_input(workspace, &mention.path).is_some()
}

/// Reads at most `max_bytes` of text. A rejection holds the reason, for the user. A path outside
/// the workspace needs no approval, because the user named it.
pub(crate) async fn read_attachment(
    session: &Session,
    mention: &Mention,
    max_bytes: usize,
) -> Result<Attachment, ToolError> {
    let input = &mention.path;
    if canonicalize_input(&session.resources.workspace, input).is_none() {
        return Err(ToolError::Rejected(format!("there is no file {input}")));
    }
    let args = match mention.lines {
        Some(LineRange { first, last }) if first == 0 || last < first => {
            return Err(ToolError::Rejected(format!(
                "{input}:{first}-{last} is not a line range. Write it as in {input}:1-20"
            )));
        }
        Some(LineRange { first, last }) => ReadFileArgs::for_lines(first, last - first + 1),
        None => ReadFileArgs::default(),
    };
    let target = ReadTarget::locate(session, input)?;
    if target.find_secret_path(input).is_some() {
        return Err(ToolError::Rejected(format!(
            "{input} may hold secrets. The agent can ask to read it"
        )));
    }
    let ReadTarget { resources, path, is_external } = target;
    if resources.workspace.to_absolute(&path).is_dir() {
        return Err(ToolError::Rejected(format!("{input} is a directory. The agent can list it")));
    }
    let directory = if is_external { RelPath::default() } else { path.parent() };
    let secrets = session.resources.secrets.clone();
    let read = move |Resources { workspace, .. }: &Resources| {
        read_content(workspace, &secrets, &path, &args, max_bytes)
    };
    let (content, read_event) = resources.run_blocking(read).await?;
    let (content, label) = match content {
        FileContent::Image(image) => (AttachedContent::Image(image), input.clone()),
        FileContent::Unsupported(reason) => return Err(ToolError::Rejected(reason)),
        FileContent::Text(excerpt) => {
            let label = format_label(input, &excerpt)?;
            (AttachedContent::Text(excerpt.text), label)
        }
    };
    Ok(Attachment { content, label, read_event: (!is_external).then_some(read_event), directory })
}

/// Fails if `excerpt` starts after the last line.
fn format_label(input: &str, excerpt: &Excerpt) -> Result<String, ToolError> {
    let Excerpt { part, lines: LineRange { first, last }, line_count, .. } = excerpt;
    if part.is_whole_file() {
        Ok(input.to_owned())
    } else if last < first {
        Err(ToolError::Rejected(format!("{input} ends at line {line_count}")))
    } else if first == last {
        Ok(format!("{input} (line {first} of {line_count})"))
    } else {
        Ok(format!("{input} (lines {first}–{last} of {line_count})"))
    }
}
