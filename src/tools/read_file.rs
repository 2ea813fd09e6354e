//! The `read_file` tool.

use std::borrow::Cow;
use std::fmt::Write;
use std::sync::LazyLock;

use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::read_only::ReadOnlyTool;
use super::read_target::ReadTarget;
use super::{Tool, ToolContext, ToolOutput};
use crate::conversation::mention::LineRange;
use crate::conversation::{DecisionRequest, Event, FilePart};
use crate::model::Image;
use crate::session::{Resources, ToolError};
use crate::text_format::{format_count, name_invisible_characters};
use crate::workspace::{Hash, RelPath, Secrets, Workspace, text};

pub(crate) struct ReadFile;

inventory::submit!(ReadOnlyTool {
    name: ReadFile::NAME,
    add_to_set: |set| set.with_tool(ReadFile)
});

#[derive(Default, Deserialize, JsonSchema)]
pub(crate) struct ReadFileArgs {
    path: String,
    /// First line, from 1
    #[serde(default)]
    offset: usize,
    /// Number of lines
    #[serde(default)]
    limit: usize,
    /// Bytes to skip in the first line
    #[serde(default)]
    column: usize,
}

impl ReadFileArgs {
    /// Selects lines for [`read_content`], which takes the path separately.
    pub(super) fn for_lines(offset: usize, limit: usize) -> Self {
        Self { offset, limit, ..Self::default() }
    }
}

impl Tool for ReadFile {
    const NAME: &str = "read_file";
    const DESCRIPTION: &str = "Read a text file, as number<tab>line, or an image.";
    const IS_CONCURRENT: bool = true;
    type Args = ReadFileArgs;

    async fn call(
        &self,
        context: ToolContext<'_>,
        args: Self::Args,
    ) -> Result<ToolOutput, ToolError> {
        let target = ReadTarget::resolve(context, &args.path).await?;
        let secret_path = target.find_secret_path(&args.path);
        let ReadTarget { resources, path, is_external } = target;
        let Resources { workspace, secrets, .. } = &resources;
        let activity = format!("Read {}", workspace.to_absolute(&path).display());
        if let Some(secret) = &secret_path {
            if !workspace.to_absolute(&path).exists() {
                return Err(build_not_found_error(workspace, &path));
            }
            context.require_approval(DecisionRequest::Secret(secret.clone())).await?;
            secrets.reveal_file(secret);
        }
        let max_bytes = context.max_result_bytes;
        let session_secrets = context.session.resources.secrets.clone();
        let task = move |resources: &Resources| {
            read_file(&resources.workspace, &session_secrets, path, &args, max_bytes)
        };
        let output = resources.run_blocking(task).await?;
        // Read states and instruction directories are relative to the workspace.
        Ok(if is_external {
            ToolOutput::from(output.result).with_activity(activity)
        } else {
            output
        })
    }
}

fn build_not_found_error(workspace: &Workspace, path: &RelPath) -> ToolError {
    let get_visible_text =
        |name: &str| name.replace(|character: char| !character.is_alphanumeric(), "");
    let entries = std::fs::read_dir(workspace.to_absolute(&path.parent())).into_iter().flatten();
    let mut names = entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    if let Some(name) =
        names.find(|name| get_visible_text(name) == get_visible_text(path.file_name()))
        && let Some(characters) = name_invisible_characters(&name)
    {
        return ToolError::Rejected(format!("there is no file {path}. `{name}` has {characters}"));
    }
    ToolError::Rejected(format!("there is no file {path}. Find it with list_files or search"))
}

fn read_file(
    workspace: &Workspace,
    secrets: &Secrets,
    path: RelPath,
    args: &ReadFileArgs,
    max_bytes: usize,
) -> Result<ToolOutput, ToolError> {
    let (content, read_event) = read_content(workspace, secrets, &path, args, max_bytes)?;
    let output = match content {
        FileContent::Text(Excerpt { text, .. }) | FileContent::Unsupported(text) => {
            ToolOutput::from_text(text)
        }
        FileContent::Image(image) => {
            let mut output = ToolOutput::from_text(format!("{path} is an image."));
            output.result.images.push(image);
            output
        }
    };
    let suffix = if workspace.list_unsaved_paths().contains(&path) { " (unsaved)" } else { "" };
    let output = output.with_activity(format!("Read {path}{suffix}")).with_directory(path.parent());
    Ok(output.with_events([read_event]))
}

pub(super) enum FileContent {
    /// Redacted text.
    Text(Excerpt),
    Image(Image),
    /// Holds the reason why the model cannot be sent the content.
    Unsupported(String),
}

/// Returns the content of `path` as the model may see it, and the event that records the read.
pub(super) fn read_content(
    workspace: &Workspace,
    secrets: &Secrets,
    path: &RelPath,
    args: &ReadFileArgs,
    max_bytes: usize,
) -> Result<(FileContent, Event), ToolError> {
    workspace.refresh_unsaved_buffers([path.clone()]);
    let bytes = workspace.read_buffer_or_file(path).map_err(ToolError::rejected)?;
    let bytes = bytes.ok_or_else(|| build_not_found_error(workspace, path))?;
    let mut part = None;
    let content = if let Some(image) = Image::from_bytes(&bytes) {
        FileContent::Image(image)
    } else if Image::detect_media_type(&bytes).is_some() {
        FileContent::Unsupported(format!(
            "{path} is an image of {} KiB. The limit is {} KiB.",
            bytes.len() >> 10,
            Image::MAX_BYTES >> 10
        ))
    } else if bytes.starts_with(b"%PDF-") {
        FileContent::Unsupported(format!(
            "{path} is a PDF. Get its text with `pdftotext -layout FILE -`."
        ))
    } else if text::is_binary(&bytes) {
        let size = format_count(bytes.len(), "byte");
        FileContent::Unsupported(format!("{path} is a binary file of {size}."))
    } else {
        let decoded = text::decode(&bytes);
        let text = omit_notebook_data(path, &decoded.text);
        // An excerpt can start or end inside a secret, so the whole file is redacted first.
        secrets.refresh_if_stale();
        let mut excerpt = Excerpt::new(&secrets.redact(&text), args, max_bytes);
        part = Some(excerpt.part).filter(|part| !part.is_whole_file());
        if decoded.is_lossy {
            excerpt.text.push_str(
                "[The encoding is not UTF-8. Use iconv to see the bytes shown as \u{FFFD}.]",
            );
        }
        FileContent::Text(excerpt)
    };
    Ok((content, Event::FileRead { path: path.clone(), hash: Hash::from_content(bytes), part }))
}

/// Replaces the base64 outputs of a notebook. The rest stays JSON, so that an edit can quote it.
fn omit_notebook_data<'a>(path: &RelPath, text: &'a str) -> Cow<'a, str> {
    static BASE64_STRING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""(?:[A-Za-z0-9+/]{60,}(?:\\n)?){4,}[A-Za-z0-9+/=]*(?:\\n)?""#)
            .expect("the regex is valid")
    });
    if path.has_extension(&["ipynb"]) {
        BASE64_STRING.replace_all(text, "\"[base64 omitted]\"")
    } else {
        text.into()
    }
}

pub(super) struct Excerpt {
    pub text: String,
    pub part: FilePart,
    /// `last` is less than `first` if the excerpt has no line.
    pub lines: LineRange,
    /// The number of lines in the file.
    pub line_count: usize,
}

impl Excerpt {
    fn new(content: &str, args: &ReadFileArgs, max_bytes: usize) -> Self {
        let skipped_count = args.offset.saturating_sub(1);
        let max_lines = if args.limit == 0 { usize::MAX } else { args.limit };
        let line_start: usize =
            content.split_inclusive('\n').take(skipped_count).map(str::len).sum();
        let first_line = content[line_start..].lines().next().unwrap_or_default();
        let column = first_line.floor_char_boundary(args.column);
        let start = line_start + column;
        let lines = content[start..].split_inclusive('\n');
        let mut part = FilePart { start, end: start, file_length: content.len() };
        let mut text = String::new();
        let mut last_line = skipped_count;
        for raw_line in lines.take(max_lines) {
            let line = raw_line.lines().next().unwrap_or_default();
            if text.len() + line.len() <= max_bytes {
                let _ = writeln!(text, "{}\t{line}", last_line + 1);
                part.end += raw_line.len();
                last_line += 1;
                continue;
            }
            if text.is_empty() {
                let prefix = &line[..line.floor_char_boundary(max_bytes)];
                let _ = writeln!(
                    text,
                    "{0}\t{prefix}\n[The line continues at offset {0}, column {1}.]",
                    last_line + 1,
                    column + prefix.len()
                );
                part.end += prefix.len();
                last_line += 1;
            }
            break;
        }
        let line_count = content.lines().count();
        if line_count == 0 {
            text.push_str("[The file is empty.]");
        } else if skipped_count >= line_count {
            let _ = write!(text, "[The file has only {}.]", format_count(line_count, "line"));
        } else if skipped_count > 0 || last_line < line_count {
            let first_line = skipped_count + 1;
            let _ = write!(
                text,
                "[Lines {first_line} to {last_line} of {line_count}. Use offset for others.]"
            );
        }
        Self {
            text,
            part,
            lines: LineRange { first: skipped_count + 1, last: last_line },
            line_count,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn excerpt_reports_omitted_lines_and_its_byte_range() {
        let cases = [
            ("a\r\nb", 0, 0, 99, "1\ta\n2\tb\n", 0..4),
            ("a\nb\nc\n", 2, 1, 99, "2\tb\n[Lines 2 to 2 of 3. Use offset for others.]", 2..4),
            ("aa\nbb\n", 0, 0, 4, "1\taa\n[Lines 1 to 1 of 2. Use offset for others.]", 0..3),
            ("ééé", 0, 0, 3, "1\té\n[The line continues at offset 1, column 2.]\n", 0..2),
            ("a\n", 5, 0, 99, "[The file has only 1 line.]", 2..2),
        ];
        for (content, offset, limit, max_bytes, expected_text, expected_range) in cases {
            let args = ReadFileArgs { path: String::new(), offset, limit, column: 0 };
            let Excerpt { text, part, .. } = Excerpt::new(content, &args, max_bytes);
            assert_eq!((text.as_str(), part.start..part.end), (expected_text, expected_range));
        }
    }
}
