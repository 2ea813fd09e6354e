//! Builds the user message from the prompt argument and piped stdin.

use std::io::{self, IsTerminal, Read};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{FileType, fstat};

use super::console::print_progress;
use crate::conversation::user_message::format_input_block;
use crate::session::SessionOptions;
use crate::workspace::text;

const MAX_STDIN_BYTES: u64 = 16 << 20;
/// How long stdin may stay open without data before a hint is printed or a socket is ignored.
const IDLE_TIMEOUT: Duration = Duration::from_secs(2);

/// At least one of the fields is present.
pub(crate) struct UserInput {
    prompt: Option<String>,
    piped_text: Option<String>,
}

impl UserInput {
    /// Returns `None` if both `prompt` and the piped input are absent or blank. `is_optional`
    /// states whether the command can run with neither.
    pub(crate) fn read_stdin(prompt: Option<String>, is_optional: bool) -> Result<Option<Self>> {
        let is_stdin_required = prompt.as_ref().map_or(!is_optional, |prompt| prompt == "-");
        let prompt = prompt.filter(|prompt| prompt != "-" && !prompt.trim().is_empty());
        let piped_text = read_piped_stdin(is_stdin_required)?;
        Ok((prompt.is_some() || piped_text.is_some()).then_some(Self { prompt, piped_text }))
    }

    /// Appends the redacted piped input to the prompt, which is sent as the user typed it.
    pub(crate) fn into_message(self, options: &SessionOptions) -> String {
        let redact_text = |text: String| options.create_secrets().redact(&text).into_owned();
        match (self.prompt, self.piped_text.map(redact_text)) {
            (Some(prompt), Some(input)) => prompt + &format_input_block(&input),
            // A leading space keeps piped text from being expanded as a custom command.
            (None, Some(input)) if input.starts_with('/') => format!(" {input}"),
            (prompt, input) => prompt.or(input).unwrap_or_default(),
        }
    }
}

fn read_piped_stdin(is_required: bool) -> Result<Option<String>> {
    let stdin = io::stdin();
    if stdin.is_terminal() {
        return Ok(None);
    }
    if poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&IDLE_TIMEOUT.try_into()?)) == Ok(0) {
        // Node.js gives a child process a socket, which stays open even if nothing is sent.
        // A shell creates a pipe only for a producer, which may be slow.
        let is_socket = FileType::from_raw_mode(fstat(&stdin)?.st_mode) == FileType::Socket;
        if is_socket && !is_required {
            print_progress(format_args!(
                "Ignoring stdin, a socket that sent nothing in {} s. To wait for it, \
                 run `cat | surety`",
                IDLE_TIMEOUT.as_secs()
            ));
            return Ok(None);
        }
        print_progress("Waiting for piped input. If there is none, add </dev/null");
    }
    let mut bytes = Vec::new();
    stdin.take(MAX_STDIN_BYTES + 1).read_to_end(&mut bytes).context("cannot read stdin")?;
    ensure!(
        bytes.len() as u64 <= MAX_STDIN_BYTES,
        "the piped input exceeds the limit of {} MiB. Name a file to search instead",
        MAX_STDIN_BYTES >> 20
    );
    ensure!(!text::is_binary(&bytes), "the piped input is not text");
    let input = text::decode(&bytes).text;
    Ok((!input.trim().is_empty()).then(|| input.trim_end().to_owned()))
}
