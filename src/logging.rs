//! Appends Surety's `tracing` events to the file that `SURETY_LOG` names, with secrets redacted.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::OnceLock;

use parking_lot::Mutex;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

pub(crate) const LOG_VARIABLE: &str = "SURETY_LOG";

type Redactor = Box<dyn Fn(&str) -> String + Send>;

static LOG_FILE: OnceLock<LogFile> = OnceLock::new();

struct LogFile {
    file: File,
    redactors: Mutex<Vec<Redactor>>,
}

/// Starts logging to `path`. Only the first call has an effect.
pub(crate) fn start_logging(path: &Path) -> io::Result<()> {
    let file = File::options().create(true).append(true).mode(0o600).open(path)?;
    let log_file = LOG_FILE.get_or_init(|| LogFile { file, redactors: Mutex::default() });
    // Dependencies are excluded, because they may log request headers.
    let targets = Targets::new().with_target(env!("CARGO_CRATE_NAME"), LevelFilter::TRACE);
    let layer = tracing_subscriber::fmt::layer().with_writer(move || log_file);
    let _ = tracing_subscriber::registry().with(layer).with(targets).try_init();
    Ok(())
}

/// Passes every later log entry through `redact`, if logging is on.
pub(crate) fn register_redactor(redact: impl Fn(&str) -> String + Send + 'static) {
    if let Some(log_file) = LOG_FILE.get() {
        log_file.redactors.lock().push(Box::new(redact));
    }
}

/// The formatter writes each entry in one call, so a secret is never split between two.
impl Write for &LogFile {
    fn write(&mut self, entry: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(entry).into_owned();
        let redacted = self.redactors.lock().iter().fold(text, |text, redact| redact(&text));
        (&self.file).write_all(redacted.as_bytes())?;
        Ok(entry.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
