//! `surety rewind`, as a whole process. That includes a start and a replay that the TUI has done
//! before the user chooses a message.

use std::fs;
use std::process::Command;
use std::sync::Arc;

use divan::Bencher;
use surety::internals::change::{Operation, Writer, plan_changes};
use surety::internals::config::AppDirectories;
use surety::internals::conversation::{Event, PendingWrite, StopReason, WriteIntent};
use surety::internals::id::BatchId;
use surety::internals::storage::ConversationStore;
use surety::internals::workspace::{Secrets, Workspace};
use tempfile::TempDir;

use crate::conversation::build_tool_exchange;

const MESSAGE_COUNT: usize = 100;
const FILE_COUNT: usize = 20;
const LINES_PER_FILE: usize = 300;
const TOOL_CALLS_PER_MESSAGE: usize = 3;

/// Returns a home directory with a workspace and a conversation, in which each message led to one
/// batch. The user has since edited every file, so every batch needs a merge.
fn create_conversation() -> TempDir {
    let home = tempfile::tempdir().unwrap();
    let root = home.path().join("workspace");
    fs::create_dir(&root).unwrap();
    let format_name = |index: usize| format!("part_{}.txt", index % FILE_COUNT);
    let text: String = (0..LINES_PER_FILE).map(|line| format!("let value = {line};\n")).collect();
    (0..FILE_COUNT).for_each(|index| fs::write(root.join(format_name(index)), &text).unwrap());

    let data =
        if cfg!(target_os = "macos") { "Library/Application Support" } else { ".local/share" };
    let directory = home.path().join(data).join("surety");
    let directories = AppDirectories { data: directory.clone(), config: directory };
    let workspace = Workspace::open(&root).unwrap();
    let store = ConversationStore::new(&directories, &workspace);
    let blob_store = store.blob_store();
    let secrets = Secrets::new(&workspace);
    let writer = Writer::lock(&workspace, &blob_store).unwrap();
    let mut log = store.create_conversation();
    for index in 0..MESSAGE_COUNT {
        let edit = Operation::Edit {
            path: format_name(index),
            old: format!("value = {index};"),
            new: format!("total = {index};"),
            all: false,
        };
        let plan = plan_changes(&workspace, &blob_store, &secrets, &[edit], &|_| None).unwrap();
        let write = PendingWrite {
            transaction_tag: format!("t{index}"),
            intent: WriteIntent::Apply(BatchId(index + 1)),
            changes: Arc::from(plan.changes.as_slice()),
        };
        writer.commit_changes(&write.transaction_tag, &write.changes).unwrap();
        let text = format!("Rename value {index}").into();
        let mut events = vec![
            Event::WorkStarted,
            Event::UserMessage { text, images: Vec::new() },
            Event::Started,
        ];
        events.extend((0..TOOL_CALLS_PER_MESSAGE).flat_map(build_tool_exchange));
        events.extend([
            Event::BatchProposed { summary: "Rename it".into(), plan },
            Event::WriteStarted(write),
            Event::WriteCommitted,
            Event::Stopped(StopReason::Finished),
        ]);
        events.into_iter().for_each(|event| log.record(&[event]).unwrap());
    }
    for path in (0..FILE_COUNT).map(|index| root.join(format_name(index))) {
        fs::write(&path, fs::read_to_string(&path).unwrap() + "the user's line\n").unwrap();
    }
    home
}

#[divan::bench(args = [1, MESSAGE_COUNT], sample_count = 10, sample_size = 1)]
fn rewind_messages(bencher: Bencher, message_count: usize) {
    bencher.with_inputs(create_conversation).bench_local_refs(|home| {
        let output = Command::new(env!("CARGO_BIN_EXE_surety"))
            .args(["rewind", &message_count.to_string()])
            .current_dir(home.path().join("workspace"))
            .env_clear()
            .env("HOME", home.path())
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
    });
}
