//! Captures command output: escape sequence filtering, redaction and test report parsing.
#![no_main]

use std::path::Path;
use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use surety::internals::shell::{
    OutputCapture, RecorderPaths, Termination, TestRecorder, TestReport,
};
use surety::internals::workspace::Secrets;
use surety_fuzz::{assert_linear_time, assert_no_control_characters, create_rng};

const SECRET: &str = "quince-paste";

static SECRETS: LazyLock<Secrets> = LazyLock::new(|| {
    let secrets = Secrets::default();
    secrets.add_value(SECRET);
    secrets
});

fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    assert_linear_time(&text, |text| capture_output(text.as_bytes(), 4096));
    let (output, report) = capture_output(bytes, usize::MAX);
    let (chunked_output, chunked_report) = capture_output(bytes, create_rng(bytes).usize(1..200));
    assert_eq!(report, chunked_report, "the report depends on the chunk size");
    assert_no_control_characters(&output);
    assert!(!output.contains(SECRET) && !chunked_output.contains(SECRET));
    if let Some(report) = &report {
        assert!(report.count_executed() >= report.passed);
        report.failed.iter().for_each(|name| assert_no_control_characters(name));
    }
    if !text.contains('\r') {
        let colored = format!("\x1b[1;32m{}", text.replace('\n', "\r\n\x1b[0m"));
        let (_, colored_report) = capture_output(colored.as_bytes(), usize::MAX);
        assert_eq!(report, colored_report, "the report depends on color or CRLF");
    }
});

fn capture_output(bytes: &[u8], chunk_size: usize) -> (String, Option<TestReport>) {
    // This log directory cannot be created, so long output writes no log file.
    let directory = Path::new("/dev/null/logs");
    let mut capture = OutputCapture::new(SECRETS.get_redactor(), directory);
    bytes.chunks(chunk_size).for_each(|chunk| capture.push(chunk));
    let paths = RecorderPaths {
        workspace_root: directory,
        output_root: directory,
        log_directory: directory,
        helper_program: None,
    };
    let recorder = TestRecorder::new("", &paths);
    let report =
        recorder.build_report(capture.finish(), Termination::Exited(0), &SECRETS.get_redactor());
    (capture.take_output(), report)
}
