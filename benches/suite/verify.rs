//! Verification of a generated vault, Cargo's crate sources and pathological Markdown.
//!
//! Set `SURETY_BENCH_VAULTS` to a directory to keep the vaults there, so that other tools can be
//! timed on the same files.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use divan::Bencher;
use divan::counter::BytesCount;
use surety::internals::change::{BlobStore, Operation, plan_changes};
use surety::internals::markdown::{Dialect, scan_document};
use surety::internals::verify::{
    Criterion, VerificationInput, check_structure, evaluate_criterion,
};
use surety::internals::workspace::{RelPath, Secrets, Workspace};

const NOTE_COUNTS: [usize; 2] = [2_000, 20_000];
const DIRECTORY_COUNT: usize = 100;
const LINKED_NOTE: &str = "area-34/note-1234.md";
const WORDS: [&str; 12] = [
    "harbor", "tide", "the", "of", "rigging", "chart", "and", "north", "cargo", "was", "keel", "at",
];

/// Calls `bench` on a vault of `note_count` linked notes, 1% of which have a malformed table.
fn with_vault(note_count: usize, bench: impl FnOnce(&VerificationInput)) {
    let temp_directory = tempfile::tempdir().unwrap();
    let base =
        std::env::var_os("SURETY_BENCH_VAULTS").map_or(temp_directory.path().into(), PathBuf::from);
    let root = base.join(format!("vault-{note_count}"));
    fs::create_dir_all(root.join(".obsidian")).unwrap();
    let mut rng = fastrand::Rng::with_seed(1);
    for note_index in 0..note_count {
        let directory = root.join(format!("area-{}", note_index % DIRECTORY_COUNT));
        fs::create_dir_all(&directory).unwrap();
        fs::write(
            directory.join(format!("note-{note_index}.md")),
            generate_note(note_index, note_count, &mut rng),
        )
        .unwrap();
    }
    with_workspace(&root, bench);
}

fn generate_note(note_index: usize, note_count: usize, rng: &mut fastrand::Rng) -> String {
    let mut text = format!("---\ntags: [log]\n---\n\n# Note {note_index}\n");
    for part in 0..3 {
        let prose: Vec<&str> = (0..70).map(|_| WORDS[rng.usize(..WORDS.len())]).collect();
        let target_index = rng.usize(..note_count);
        let link = format!(
            "[this](../area-{}/note-{target_index}.md#part-{part})",
            target_index % DIRECTORY_COUNT
        );
        write!(text, "\n## Part {part}\n\n{}. See {link}.\n", prose.join(" ")).unwrap();
    }
    let sibling_index = (note_index + DIRECTORY_COUNT) % note_count;
    writeln!(text, "\n- [ ] Read [[note-{sibling_index}#Part 1]]\n\n```sh\nls\n```\n").unwrap();
    text.push_str("| Port | Depth |\n|---|---|\n| North | 4 |\n");
    if note_index % 100 == 99 {
        text.push_str("| South |\n");
    }
    text
}

fn with_workspace(root: &Path, bench: impl FnOnce(&VerificationInput)) {
    let workspace = Workspace::open(root).unwrap();
    bench(&VerificationInput::new(
        &workspace,
        &BlobStore::new(PathBuf::new()),
        &Secrets::new(&workspace),
    ));
}

fn find_crate_sources() -> PathBuf {
    let default = || std::env::home_dir().unwrap().join(".cargo");
    std::env::var_os("CARGO_HOME").map_or_else(default, PathBuf::from).join("registry/src")
}

fn bench_structure_check(bencher: Bencher, input: &VerificationInput, file: &str) {
    bencher.bench_local(|| check_structure(&[file.to_owned()], input, false).unwrap());
}

fn bench_absent_check(bencher: Bencher, input: &VerificationInput) {
    let criterion = Criterion::Absent { file: "*".into(), text: "lighthouse keeper".into() };
    bencher.bench_local(|| evaluate_criterion(&criterion, input));
}

#[divan::bench(args = NOTE_COUNTS, sample_count = 10)]
fn check_structure_of_vault(bencher: Bencher, note_count: usize) {
    with_vault(note_count, |input| bench_structure_check(bencher, input, "*"));
}

#[divan::bench(args = NOTE_COUNTS)]
fn check_structure_of_one_note(bencher: Bencher, note_count: usize) {
    with_vault(note_count, |input| bench_structure_check(bencher, input, "area-0/note-0.md"));
}

#[divan::bench(args = NOTE_COUNTS, sample_count = 10)]
fn check_absent_in_vault(bencher: Bencher, note_count: usize) {
    with_vault(note_count, |input| bench_absent_check(bencher, input));
}

/// Planning is the part of a batch that reads every note.
fn bench_planning(bencher: Bencher, note_count: usize, operation: Operation) {
    let store_directory = tempfile::tempdir().unwrap();
    let store = BlobStore::new(store_directory.path().to_owned());
    let operations = [operation];
    with_vault(note_count, |input| {
        bencher.bench_local(|| {
            plan_changes(input.workspace, &store, input.secrets, &operations, &|_| None).unwrap()
        });
    });
}

#[divan::bench(args = NOTE_COUNTS, sample_count = 10)]
fn plan_move_in_vault(bencher: Bencher, note_count: usize) {
    let operation = Operation::Move { path: LINKED_NOTE.into(), to: "archive/log.md".into() };
    bench_planning(bencher, note_count, operation);
}

#[divan::bench(args = NOTE_COUNTS, sample_count = 10)]
fn plan_heading_rename_in_vault(bencher: Bencher, note_count: usize) {
    let operation = Operation::RenameHeading {
        path: LINKED_NOTE.into(),
        old: "Part 1".into(),
        new: "Noon".into(),
    };
    bench_planning(bencher, note_count, operation);
}

#[divan::bench(sample_count = 10)]
fn check_structure_of_crate_sources(bencher: Bencher) {
    with_workspace(&find_crate_sources(), |input| bench_structure_check(bencher, input, "*"));
}

#[divan::bench(sample_count = 10)]
fn check_absent_in_crate_sources(bencher: Bencher) {
    with_workspace(&find_crate_sources(), |input| bench_absent_check(bencher, input));
}

/// Scans `fragment` repeated to `BYTES` bytes. Throughput should not depend on the size.
#[divan::bench(
    consts = [1_000_000, 10_000_000],
    args = ["> ", "- ", "[", "[[", "[a](", "*a ", "`a`` ", "$a ", "<a ", "|a", "$$\n", "[a]: b\n"],
    sample_count = 3,
)]
fn scan_repeated_syntax<const BYTES: usize>(bencher: Bencher, fragment: &str) {
    let text = fragment.repeat(BYTES / fragment.len()) + "a";
    let path = RelPath::new("note.md").unwrap();
    bencher
        .counter(BytesCount::of_str(&text))
        .bench_local(|| scan_document(&path, &text, Dialect::Obsidian));
}
