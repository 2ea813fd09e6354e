//! Preparing a tree in a repository of 20,000 files.

use std::sync::Arc;

use divan::Bencher;
use surety::internals::shell::{FileOverride, OverrideContent, Shell, ShellSettings};
use surety::internals::workspace::{RelPath, Secrets};

use crate::change::twenty_thousand_files::create_project;

/// The target for an overlay is twice `twenty_thousand_files::baseline_git_status`.
#[divan::bench(sample_count = 15, sample_size = 1, args = ["overlay", "copy"])]
fn prepare_tree(bencher: Bencher, kind: &str) {
    let fixture = create_project(true);
    let data_directory = tempfile::tempdir().unwrap();
    let workspace = &fixture.workspace;
    let settings = ShellSettings {
        log_directory: data_directory.path().join("logs"),
        tree_directory: data_directory.path().join("trees"),
        ..ShellSettings::default()
    };
    // No overlay can be mounted if the helper process fails.
    let helper = if kind == "copy" { "false" } else { env!("CARGO_BIN_EXE_surety") };
    let shell =
        Shell::new(workspace, Arc::new(Secrets::new(workspace)), settings).with_helper(helper);
    let overrides = Vec::from_iter((0..10).map(|index| FileOverride {
        path: RelPath::new(&format!("d{index}/e0/{index}.md")).unwrap(),
        content: Some(OverrideContent::File { bytes: b"baseline".into(), is_executable: false }),
    }));
    let is_copy = shell.prepare_tree(&overrides).unwrap().is_copy();
    assert_eq!(is_copy, kind == "copy" || !cfg!(target_os = "linux"));
    bencher.bench_local(|| shell.prepare_tree(&overrides).unwrap());
}
