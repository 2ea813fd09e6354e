//! Command startup latency and output capture throughput.

use std::sync::Arc;

use divan::Bencher;
use divan::counter::BytesCount;
use surety::internals::shell::{CommandRequest, Shell, ShellSettings, is_allowed};
use surety::internals::workspace::{Secrets, Workspace};

const GIGABYTE: usize = 1_000_000_000;

fn bench_command(bencher: Bencher, sandbox: bool, command: &str) {
    let root = tempfile::tempdir().unwrap();
    let log_directory = tempfile::tempdir().unwrap();
    std::fs::write(root.path().join(".env"), "TOKEN=something-to-redact\n").unwrap();
    let workspace = Workspace::open(root.path()).unwrap();
    let settings = ShellSettings {
        sandbox,
        log_directory: log_directory.path().to_owned(),
        ..ShellSettings::default()
    };
    let shell = Shell::new(&workspace, Arc::new(Secrets::new(&workspace)), settings);
    let shell = shell.with_helper(env!("CARGO_BIN_EXE_surety"));
    assert_eq!(shell.get_sandbox_error(), None);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let request = CommandRequest::new(command);
    bencher.bench_local(|| {
        assert!(
            runtime.block_on(shell.run_command(&request, None, &mut |_| ())).unwrap().is_success()
        );
    });
}

#[divan::bench(args = [false, true])]
fn run_empty_command_with_sandbox(bencher: Bencher, sandbox: bool) {
    bench_command(bencher, sandbox, ":");
}

/// The baseline for [`run_empty_command_with_sandbox`].
#[divan::bench]
fn run_empty_command_in_bash() -> bool {
    std::process::Command::new("bash").args(["-c", ":"]).status().unwrap().success()
}

#[divan::bench(sample_count = 3, args = [
    "yes 'a line of a build log, of the length that such lines usually have'",
    "yes $'\\e[32mok\\e[0m a line of a build log, in color'",
    "tr '\\0' x </dev/zero",
])]
fn capture_gigabyte_of_output(bencher: Bencher, source: &str) {
    let before = read_peak_memory_kib();
    bench_command(
        bencher.counter(BytesCount::new(GIGABYTE)),
        true,
        &format!("{source} | head -c {GIGABYTE}"),
    );
    let growth_kib = read_peak_memory_kib().zip(before).map(|(after, before)| after - before);
    assert!(growth_kib.is_none_or(|kib| kib < 20 << 10), "memory grew by {growth_kib:?} KiB");
}

/// Returns `None` on platforms without `/proc`.
fn read_peak_memory_kib() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()
}

#[divan::bench]
fn match_allow_rules(bencher: Bencher) {
    let rules = ["git status", "cargo test", "tail"].map(String::from);
    bencher.bench(|| is_allowed(&rules, "git status -s && cargo test --lib 2>&1 | tail -20"));
}
