//! Runs the user's external editor.

use std::ffi::OsString;
use std::io;
use std::path::Path;

use tokio::process::Command;
use tokio::task::spawn_blocking;

/// Keeps the name of the temporary file within the file system's limit.
const MAX_SUFFIX_BYTES: usize = 100;
const COMMAND_NOT_FOUND_STATUS: i32 = 127;

/// Opens `content` in the editor as a private temporary file, and returns the edited content. The
/// file's name ends in `file_name`, so that the editor can detect its language.
pub(crate) async fn edit_content(file_name: &str, content: Vec<u8>) -> io::Result<Vec<u8>> {
    let suffix_start =
        file_name.ceil_char_boundary(file_name.len().saturating_sub(MAX_SUFFIX_BYTES));
    let suffix = format!("-{}", &file_name[suffix_start..]);
    let create_file = move || {
        let file = tempfile::Builder::new().prefix("surety-").suffix(&suffix).tempfile()?;
        std::fs::write(&file, content).map(|()| file.into_temp_path())
    };
    let path = spawn_blocking(create_file).await??;
    edit_file(&path, None).await?;
    spawn_blocking(move || std::fs::read(path)).await?
}

/// Opens `path` at `line` in `$VISUAL`, `$EDITOR` or `vi`, and waits for the editor to exit.
pub(crate) async fn edit_file(path: &Path, line: Option<usize>) -> io::Result<()> {
    let editor = ["VISUAL", "EDITOR"]
        .into_iter()
        .filter_map(|name| std::env::var(name).ok())
        .find(|editor| !editor.trim().is_empty())
        .unwrap_or_else(|| "vi".to_owned());
    // As in git, the variable holds shell code. `path` is a positional parameter, so the shell
    // never interprets it.
    let status = Command::new("sh")
        .args(["-c", &format!("{editor} \"$@\""), "sh"])
        .args(build_editor_arguments(&editor, path, line))
        .kill_on_drop(true)
        .status()
        .await?;
    let message = match status.code() {
        Some(0) => return Ok(()),
        Some(COMMAND_NOT_FOUND_STATUS) => {
            format!("the editor `{editor}` was not found. Set EDITOR")
        }
        _ => format!("the editor `{editor}` failed ({status}), so its result was ignored"),
    };
    Err(io::Error::other(message))
}

fn build_editor_arguments(editor: &str, path: &Path, line: Option<usize>) -> Vec<OsString> {
    let Some(line) = line else { return vec![path.into()] };
    let mut location = path.as_os_str().to_owned();
    location.push(format!(":{line}"));
    let program = editor.split_whitespace().next().and_then(|program| program.rsplit('/').next());
    match program.unwrap_or_default() {
        "code" | "codium" | "cursor" => vec!["--goto".into(), location],
        "subl" | "zed" | "hx" => vec![location],
        _ => vec![format!("+{line}").into(), path.into()],
    }
}
