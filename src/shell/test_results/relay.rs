//! The helper process that parses a program's output before a pipe or a redirection receives it.

use std::fs::File;
use std::io::{self, BufWriter, PipeReader, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::console::TestOutputScanner;
use super::invocation::Invocation;
use super::report_directory::{RELAY_FILE_SUFFIX, REPORT_DIRECTORY_VARIABLE};
use crate::shell::helper::{HelperRole, to_shell_status};
use crate::shell::text_decoder::TextDecoder;

/// The shell function that runs its arguments through the relay.
pub(crate) const RELAY_FUNCTION: &str = "surety_relay";

const CANNOT_EXECUTE_STATUS: u8 = 126;
const READ_BUFFER_BYTES: usize = 64 << 10;
/// A pipe buffers at most 1 MiB, so more output after exit comes from a background process.
const MAX_DRAIN_READS: usize = 16;
const MAX_STDERR_BYTES: usize = 32 << 20;
/// How often the program's exit is checked while a background process holds its output open.
const EXIT_POLL_INTERVAL: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };

/// Returns the definition of [`RELAY_FUNCTION`], on one line. It runs a function, a builtin or an
/// unknown name directly, since only the calling shell can.
pub(crate) fn define_relay_function(helper_path: &Path) -> Option<String> {
    let helper = shlex::try_quote(helper_path.to_str()?).ok()?;
    let role = HelperRole::RelayOutput;
    Some(format!(
        "{RELAY_FUNCTION}() {{ if [ -x {helper} ] && [ -f \"$(command -v -- \"$1\")\" ]; \
         then {helper} {} \"$0\" \"$@\"; else \"$@\"; fi; }}; ",
        role.as_ref()
    ))
}

/// One pipe from the program, and the descriptor that the program would have written to.
struct Channel {
    /// `None` after EOF, or after the consumer has closed `destination`.
    source: Option<PipeReader>,
    destination: File,
    decoder: TextDecoder,
}

impl Channel {
    fn new(source: PipeReader, destination: BorrowedFd) -> io::Result<Self> {
        let destination = destination.try_clone_to_owned()?.into();
        Ok(Self { source: Some(source), destination, decoder: TextDecoder::default() })
    }
}

struct Relay {
    /// stdout, and then stderr unless both have the same destination.
    channels: Vec<Channel>,
    scanner: TestOutputScanner,
    /// Two pipes do not preserve the order of writes, so stderr is scanned after stdout.
    stderr_text: String,
    is_supported_runner: bool,
    buffer: Vec<u8>,
}

/// Runs the program in this process's arguments, which follow the role and the name of the shell.
/// Copies its output unchanged, and writes the test runs in it to the report directory.
/// Returns its exit status.
pub(crate) fn run_relay() -> u8 {
    relay_output().unwrap_or_else(|error| {
        writeln!(io::stderr(), "surety: cannot relay the output of the command: {error}").ok();
        CANNOT_EXECUTE_STATUS
    })
}

fn relay_output() -> io::Result<u8> {
    let mut arguments = std::env::args_os().skip(2);
    let shell = arguments.next().ok_or(io::ErrorKind::InvalidInput)?;
    let arguments: Vec<_> = arguments.collect();
    let words = arguments.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    // The shell reports a signal, and executes a script that has no `#!` line.
    let mut command = Command::new(&shell);
    command.args(["-c", "\"$@\"; exit"]).arg(&shell).args(arguments);
    // The file is created first, so that an empty one shows that this process was killed.
    let result_file = create_result_file();
    let (mut child, channels) = spawn_with_pipes(command)?;
    let mut relay = Relay {
        channels,
        scanner: TestOutputScanner::default(),
        stderr_text: String::new(),
        is_supported_runner: Invocation { words, ..Invocation::default() }.find_runner().is_some(),
        buffer: vec![0; READ_BUFFER_BYTES],
    };
    relay.copy_until_exit(&mut child)?;
    let status = child.wait()?;
    relay.scanner.begin_stderr();
    relay.scanner.push(&relay.stderr_text);
    let mut runs = relay.scanner.finish();
    runs.iter_mut().for_each(|run| run.directory = std::env::current_dir().ok());
    if let Some(file) = result_file {
        // After an error the file is invalid, which makes the report incomplete.
        serde_json::to_writer(BufWriter::new(file), &runs).ok();
    }
    Ok(to_shell_status(status))
}

fn create_result_file() -> Option<File> {
    let directory = std::env::var_os(REPORT_DIRECTORY_VARIABLE)?;
    let file = tempfile::Builder::new().suffix(RELAY_FILE_SUFFIX).tempfile_in(directory).ok()?;
    Some(file.keep().ok()?.0)
}

fn spawn_with_pipes(mut command: Command) -> io::Result<(Child, Vec<Channel>)> {
    let stdout = io::stdout();
    let stderr = io::stderr();
    let identify =
        |descriptor| rustix::fs::fstat(descriptor).map(|stat| (stat.st_dev, stat.st_ino));
    let (reader, writer) = io::pipe()?;
    let mut channels = vec![Channel::new(reader, stdout.as_fd())?];
    if identify(stdout.as_fd()) == identify(stderr.as_fd()) {
        command.stderr(writer.try_clone()?);
    } else {
        let (reader, writer) = io::pipe()?;
        channels.push(Channel::new(reader, stderr.as_fd())?);
        command.stderr(writer);
    }
    Ok((command.stdout(writer).spawn()?, channels))
}

impl Relay {
    fn copy_until_exit(&mut self, child: &mut Child) -> io::Result<()> {
        while self.channels.iter().any(|channel| channel.source.is_some()) {
            if child.try_wait()?.is_some() {
                break;
            }
            self.copy_available(&EXIT_POLL_INTERVAL)?;
        }
        // The last iteration reads EOF.
        for _ in 0..=MAX_DRAIN_READS {
            self.copy_available(&Timespec::default())?;
        }
        // A background process that still has a pipe must not block the command, or get SIGPIPE.
        for Channel { source, destination, .. } in self.channels.drain(..) {
            if let Some(source) = source {
                Command::new("cat")
                    .stdin(source)
                    .stdout(destination)
                    .stderr(Stdio::null())
                    .spawn()
                    .ok();
            }
        }
        Ok(())
    }

    /// Waits up to `timeout` for output, and copies one chunk from each channel that has some.
    fn copy_available(&mut self, timeout: &Timespec) -> io::Result<()> {
        let (indices, mut descriptors): (Vec<usize>, Vec<PollFd>) =
            (self.channels.iter().enumerate())
                .filter_map(|(index, channel)| {
                    Some((index, PollFd::new(channel.source.as_ref()?, PollFlags::IN)))
                })
                .unzip();
        rustix::io::retry_on_intr(|| poll(&mut descriptors, Some(timeout)))?;
        let ready_indices: Vec<usize> = (indices.into_iter().zip(descriptors))
            .filter_map(|(index, descriptor)| (!descriptor.revents().is_empty()).then_some(index))
            .collect();
        ready_indices.into_iter().try_for_each(|index| self.copy_chunk(index))
    }

    fn copy_chunk(&mut self, index: usize) -> io::Result<()> {
        let channel = &mut self.channels[index];
        let Some(source) = &mut channel.source else { return Ok(()) };
        let byte_count = source.read(&mut self.buffer)?;
        let bytes = &self.buffer[..byte_count];
        if index == 0 {
            let mut text = String::new();
            channel.decoder.append_decoded(&mut text, bytes, bytes.is_empty());
            self.scanner.push(&text);
        } else if self.stderr_text.len() < MAX_STDERR_BYTES {
            channel.decoder.append_decoded(&mut self.stderr_text, bytes, bytes.is_empty());
        }
        // After `| head` exits, tests run to their end. Any other program gets its SIGPIPE.
        let is_test_run = self.is_supported_runner || self.scanner.has_detected_run();
        if bytes.is_empty() || channel.destination.write_all(bytes).is_err() && !is_test_run {
            channel.source = None;
        }
        Ok(())
    }
}
