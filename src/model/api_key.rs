//! Loading an endpoint's API key from an environment variable or a command.

use std::process::Stdio;
use std::time::Duration;

use tokio::process::Command;

use super::ModelError;
use crate::config::KeySource;
use crate::text_format::{escape_control_characters, truncate_line};

/// Long enough for the user to unlock a password manager.
const KEY_COMMAND_TIMEOUT: Duration = Duration::from_mins(2);
const MAX_STDERR_CHARS: usize = 200;

pub(crate) async fn read_api_key(source: &KeySource) -> Result<String, ModelError> {
    let (text, label) = match source {
        KeySource::Variable(name) => (std::env::var(name).unwrap_or_default(), name.as_str()),
        KeySource::Command(command) => {
            (run_key_command(command).await?, "the output of `key_command`")
        }
    };
    // Only the first line is the key: `pass` prints metadata on the following lines.
    let key = text.trim().lines().next().unwrap_or_default().trim();
    if key.is_empty() {
        Err(ModelError::ApiKey(format!("{label} is empty or not set")))
    } else if !key.bytes().all(|byte| byte == b' ' || byte.is_ascii_graphic()) {
        Err(ModelError::ApiKey(format!(
            "{label} contains a character that is not printable ASCII. Copy the key again"
        )))
    } else {
        Ok(key.to_owned())
    }
}

/// Runs `command` with `sh` and returns its stdout.
async fn run_key_command(command: &str) -> Result<String, ModelError> {
    let build_error = |detail: String| ModelError::ApiKey(format!("`key_command` {detail}"));
    let mut shell = Command::new("sh");
    // The workspace is untrusted, so relative paths in `command` must not resolve inside it.
    shell.current_dir(std::env::home_dir().unwrap_or_else(|| "/".into()));
    shell.args(["-c", command]).stdin(Stdio::null()).kill_on_drop(true);
    let output = tokio::time::timeout(KEY_COMMAND_TIMEOUT, shell.output())
        .await
        .map_err(|_| build_error(format!("timed out after {} s", KEY_COMMAND_TIMEOUT.as_secs())))?
        .map_err(|error| build_error(format!("could not be started: {error}")))?;
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        let stderr = truncate_line(&stderr, MAX_STDERR_CHARS);
        let stderr = escape_control_characters(&stderr);
        return Err(build_error(format!("failed ({}): {stderr}", output.status)));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
