//! Converts a command's raw output to sanitized text, in bounded memory.

use std::io;
use std::mem::take;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::HeadTailBuffer;
use super::output_log::OutputLog;
use super::test_results::TestOutputScanner;
use super::text_decoder::TextDecoder;
use crate::workspace::secrets::Redactor;

/// A streaming pipeline that decodes UTF-8, strips escape sequences, redacts secrets and parses
/// test results.
pub struct OutputCapture {
    decoder: TextDecoder,
    redactor: Arc<Redactor>,
    /// A suffix of the output that may be the start of a secret value.
    pending_text: String,
    scanner: TestOutputScanner,
    model_output: HeadTailBuffer,
    live_output: HeadTailBuffer,
    log_directory: PathBuf,
    /// Created when `model_output` overflows.
    log: Option<io::Result<OutputLog>>,
}

impl OutputCapture {
    pub fn new(redactor: Arc<Redactor>, log_directory: &Path) -> Self {
        Self {
            decoder: TextDecoder::default(),
            redactor,
            pending_text: String::new(),
            scanner: TestOutputScanner::default(),
            model_output: HeadTailBuffer::default(),
            live_output: HeadTailBuffer::default(),
            log_directory: log_directory.to_owned(),
            log: None,
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.process_bytes(bytes, false);
    }

    /// Ends the stream, and returns the scanner that has parsed it for test results.
    pub fn finish(&mut self) -> TestOutputScanner {
        self.process_bytes(&[], true);
        take(&mut self.scanner)
    }

    /// Returns the output since the previous call, for live display.
    pub(crate) fn take_live_output(&mut self) -> String {
        take(&mut self.live_output).to_string()
    }

    /// Returns the output since the previous call, for the model. If it is truncated, its first
    /// line has the path of the log file.
    pub fn take_output(&mut self) -> String {
        let mut output = take(&mut self.model_output).to_string();
        if let Some(Ok(log)) = self.log.take() {
            output.insert_str(0, &format!("{log}\n"));
        }
        output
    }

    fn process_bytes(&mut self, bytes: &[u8], is_last: bool) {
        let mut text = take(&mut self.pending_text);
        self.decoder.append_decoded(&mut text, bytes, is_last);
        if !is_last {
            self.pending_text = text.split_off(self.redactor.find_safe_prefix_length(&text));
        }
        let text = self.redactor.redact(&text);

        if self.log.is_none() && !self.model_output.has_capacity_for(&text) {
            self.log = Some(OutputLog::create(&self.log_directory, &self.model_output.to_string()));
        }
        // The log is optional: after an error the command continues, and no log path is reported.
        if let Some(Ok(log)) = &mut self.log
            && let Err(error) = log.write(&text)
        {
            self.log = Some(Err(error));
        }
        self.scanner.push(&text);
        self.model_output.push(&text);
        self.live_output.push(&text);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shell::output_log::MAX_LOGS;
    use crate::workspace::Secrets;

    fn assert_output_for_every_chunk_size(secrets: &Secrets, input: &str, expected: &str) {
        for chunk_size in 1..input.len() {
            let mut capture = OutputCapture::new(secrets.get_redactor(), Path::new(""));
            input.as_bytes().chunks(chunk_size).for_each(|chunk| capture.push(chunk));
            capture.finish();
            assert_eq!(capture.take_output(), expected, "chunk size {chunk_size}");
        }
    }

    #[test]
    fn sanitized_output_is_independent_of_chunk_size() {
        let secrets = Secrets::default();
        secrets.add_value("medlar-jelly");
        secrets.add_value("jelly-roll");
        let input = "\x1b[31m庭\x1b[0m medlar-\x1b[1mjelly-roll\r\n1%\r2%\n\x1b]0;open\nmedlar";
        assert_output_for_every_chunk_size(&secrets, input, "庭 [secret]\n1%\n2%\n\nmedlar");
    }

    #[test]
    fn encoded_secret_is_redacted_in_any_chunks() {
        let secrets = Secrets::default();
        secrets.add_value("medlar/jelly");
        let input =
            "?p=medlar%2Fjelly\n00: 6d65 646c 6172 2f6a  medlar/j\n08: 656c 6c79  elly\nend";
        assert_output_for_every_chunk_size(
            &secrets,
            input,
            "?p=[secret]\n00: [secret]\n[secret]\nend",
        );
    }

    #[test]
    fn long_output_is_written_to_rotated_log_files() {
        let log_directory = tempfile::tempdir().unwrap();
        let input: String = (0..9000).map(|number| format!("{number}\n")).collect();
        for _ in 0..MAX_LOGS + 2 {
            let mut capture = OutputCapture::new(Arc::default(), log_directory.path());
            input.as_bytes().chunks(5000).for_each(|chunk| capture.push(chunk));
            let output = capture.take_output();
            let log_path = output.split_once("is in ").unwrap().1.split_once(']').unwrap().0;
            assert_eq!(std::fs::read_to_string(log_path).unwrap(), input);
        }
        assert_eq!(log_directory.path().read_dir().unwrap().count(), MAX_LOGS);
    }
}
