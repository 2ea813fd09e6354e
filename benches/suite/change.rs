//! Applying and undoing batches, and change tracking. Each group starts with its baseline.

use std::cell::Cell;
use std::fs;
use std::io::Write;

use divan::Bencher;
use surety::internals::change::{
    BlobStore, FileChange, Operation, Tracker, Writer, plan_changes, plan_writes,
};
use surety::internals::id::{BatchId, generate_random_tag};
use surety::internals::workspace::{RelPath, Secrets, Workspace};
use tempfile::TempDir;

pub(crate) struct WorkspaceFixture {
    pub workspace: Workspace,
    store: BlobStore,
    temp_directory: TempDir,
}

impl WorkspaceFixture {
    fn with_files(files: impl Iterator<Item = (String, String)>) -> Self {
        let temp_directory = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = temp_directory.path().join("workspace").join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        let workspace = Workspace::open(&temp_directory.path().join("workspace")).unwrap();
        // Flush the fixture files, so that the first timed sync does not include them.
        rustix::fs::sync();
        Self {
            workspace,
            store: BlobStore::new(temp_directory.path().join("data")),
            temp_directory,
        }
    }

    fn commit_changes(&self, prepare: impl FnOnce(&Writer) -> Vec<FileChange>) -> Vec<FileChange> {
        let writer = Writer::lock(&self.workspace, &self.store).unwrap();
        let changes = prepare(&writer);
        writer.commit_changes(&generate_random_tag(16), &changes).unwrap();
        changes
    }

    fn apply_operations(&self, operations: &[Operation]) -> Vec<FileChange> {
        let secrets = Secrets::default();
        let plan = plan_changes(&self.workspace, &self.store, &secrets, operations, &|_| None);
        self.commit_changes(|writer| writer.rebase_changes(&plan.unwrap().changes).unwrap())
    }
}

fn generate_note(file_index: usize, byte_count: usize) -> String {
    let format_line = |line_index| {
        format!(
            "Entry {line_index} of note {file_index}: the quick survey found nothing unusual.\n"
        )
    };
    let mut text: String = (0..byte_count / 50).map(format_line).collect();
    text.truncate(byte_count);
    text
}

fn build_edit(path: String, old: &str, new: &str) -> Operation {
    Operation::Edit { path, old: old.into(), new: new.into(), all: false }
}

#[divan::bench_group(sample_count = 15, sample_size = 1)]
mod twenty_large_files {
    use super::*;

    fn generate_files() -> impl Iterator<Item = (String, String)> {
        (0..20).map(|file| (format!("{file}.md"), generate_note(file, 480_000)))
    }

    fn build_edits() -> Vec<Operation> {
        generate_files().map(|(name, _)| build_edit(name, "Entry 4000 ", "Item 4000 ")).collect()
    }

    #[divan::bench]
    fn baseline_write_and_sync(bencher: Bencher) {
        let contents: Vec<_> = generate_files().collect();
        bencher.with_inputs(|| WorkspaceFixture::with_files(generate_files())).bench_local_refs(
            |fixture| {
                for (name, text) in &contents {
                    let mut file = fs::File::create(fixture.workspace.root().join(name)).unwrap();
                    file.write_all(text.as_bytes()).unwrap();
                    file.sync_all().unwrap();
                }
            },
        );
    }

    #[divan::bench]
    fn propose_and_apply(bencher: Bencher) {
        let edits = build_edits();
        bencher
            .with_inputs(|| WorkspaceFixture::with_files(generate_files()))
            .bench_local_refs(|fixture| fixture.apply_operations(&edits));
    }

    #[divan::bench]
    fn propose_and_apply_on_every_line(bencher: Bencher) {
        let operations = [Operation::ReplaceAll {
            path: "".into(),
            old: "quick".into(),
            new: "slow".into(),
            glob: "".into(),
        }];
        bencher
            .with_inputs(|| WorkspaceFixture::with_files(generate_files()))
            .bench_local_refs(|fixture| fixture.apply_operations(&operations));
    }

    #[divan::bench(args = [false, true])]
    fn undo_after_user_edits(bencher: Bencher, has_user_edits: bool) {
        let apply_batch = || {
            let fixture = WorkspaceFixture::with_files(generate_files());
            let history = [(BatchId(1), fixture.apply_operations(&build_edits()).into())];
            if has_user_edits {
                for (name, _) in generate_files() {
                    let path = fixture.workspace.root().join(name);
                    fs::write(&path, fs::read_to_string(&path).unwrap() + "\nUser edit.\n")
                        .unwrap();
                }
            }
            rustix::fs::sync();
            (fixture, history)
        };
        bencher.with_inputs(apply_batch).bench_local_refs(|(fixture, history)| {
            fixture.commit_changes(|writer| {
                writer.invert_batch(history, BatchId(1), &[]).unwrap().changes
            })
        });
    }
}

#[divan::bench(sample_count = 30, sample_size = 1)]
fn apply_one_small_edit(bencher: Bencher) {
    let edits = [build_edit("a.md".into(), "Entry 9 ", "Item 9 ")];
    let create_fixture =
        || WorkspaceFixture::with_files([("a.md".into(), generate_note(0, 2000))].into_iter());
    bencher
        .with_inputs(create_fixture)
        .bench_local_refs(|fixture| fixture.apply_operations(&edits));
}

#[divan::bench_group(sample_count = 15, sample_size = 1)]
pub(crate) mod twenty_thousand_files {
    use super::*;

    fn run_git(fixture: &WorkspaceFixture, arguments: &str) {
        let mut git = std::process::Command::new("git");
        git.args([
            "-c",
            "user.name=bench",
            "-c",
            "user.email=bench@example.invalid",
            "-c",
            "gc.auto=0",
        ]);
        let output = git.args(arguments.split(' ')).current_dir(fixture.workspace.root()).output();
        assert!(output.unwrap().status.success());
    }

    pub(crate) fn create_project(in_git: bool) -> WorkspaceFixture {
        let generate_file = |index| {
            (format!("d{}/e{}/{index}.md", index % 20, index / 20 % 20), generate_note(index, 1000))
        };
        let fixture = WorkspaceFixture::with_files((0..20_000).map(generate_file));
        if in_git {
            // Git rehashes every file whose mtime is not older than the index.
            std::thread::sleep(std::time::Duration::from_secs(1));
            ["init -q", "add .", "commit -qm start"]
                .iter()
                .for_each(|step| run_git(&fixture, step));
            rustix::fs::sync();
        }
        fixture
    }

    /// Simulates a command by writing content unique to `iteration` to one file.
    fn modify_file(fixture: &WorkspaceFixture, iteration: &Cell<usize>) {
        let text = generate_note(iteration.replace(iteration.get() + 1), 900);
        fs::write(fixture.workspace.root().join("d0/e0/0.md"), text).unwrap();
    }

    /// What is in the workspace besides its 20,000 visible files.
    #[derive(Debug, Clone, Copy)]
    enum Surroundings {
        /// One loose git object for each file.
        LooseObjects,
        PackedObjects,
        /// A `node_modules` of 1 GB in 50,000 files, and a `.git` of 1 GB.
        Gigabytes,
    }

    const SURROUNDINGS: [Surroundings; 3] =
        [Surroundings::LooseObjects, Surroundings::PackedObjects, Surroundings::Gigabytes];

    fn create_repository(surroundings: Surroundings) -> WorkspaceFixture {
        let fixture = create_project(true);
        let root = fixture.workspace.root();
        if matches!(surroundings, Surroundings::Gigabytes) {
            let mut bytes = vec![0; 1 << 30];
            fastrand::Rng::with_seed(1).fill(&mut bytes);
            fs::write(root.join(".git/info/exclude"), "node_modules\n").unwrap();
            for (index, content) in bytes.chunks(bytes.len() / 50_000).enumerate() {
                let directory = root.join(format!("node_modules/{}", index / 10));
                fs::create_dir_all(&directory).unwrap();
                fs::write(directory.join(format!("{index}.js")), content).unwrap();
            }
            fs::write(root.join("large"), bytes).unwrap();
            [
                "-c core.compression=0 add large",
                "commit -qm add",
                "rm -q large",
                "commit -qm remove",
            ]
            .iter()
            .for_each(|step| run_git(&fixture, step));
        }
        if !matches!(surroundings, Surroundings::LooseObjects) {
            run_git(&fixture, "repack -qd");
        }
        rustix::fs::sync();
        fixture
    }

    #[divan::bench(args = SURROUNDINGS)]
    fn baseline_git_status(bencher: Bencher, surroundings: Surroundings) {
        let fixture = create_repository(surroundings);
        let iteration = Cell::new(0);
        let run_git_status = |()| run_git(&fixture, "status --porcelain");
        bencher
            .with_inputs(|| modify_file(&fixture, &iteration))
            .bench_local_values(run_git_status);
    }

    /// Times both workspace scans: before and after the command.
    #[divan::bench(args = SURROUNDINGS)]
    fn track_command_changes(bencher: Bencher, surroundings: Surroundings) {
        let fixture = create_repository(surroundings);
        let iteration = Cell::new(0);
        let mut tracker = Tracker::new(&fixture.workspace, &fixture.store);
        tracker.take_snapshot().unwrap();
        bencher.bench_local(|| {
            let snapshot = tracker.open_window().unwrap();
            modify_file(&fixture, &iteration);
            let diff = tracker.diff_since(snapshot).unwrap();
            tracker.close_window(snapshot, &diff);
            assert_eq!(diff.changes.len(), 1);
        });
    }

    #[divan::bench]
    fn take_snapshot_with_warm_store(bencher: Bencher) {
        let fixture = create_project(true);
        let take_snapshot =
            || Tracker::new(&fixture.workspace, &fixture.store).take_snapshot().unwrap();
        take_snapshot();
        bencher.bench_local(take_snapshot);
    }

    #[divan::bench(args = [true, false], sample_count = 5)]
    fn take_snapshot_with_empty_store(bencher: Bencher, in_git: bool) {
        let fixture = create_project(in_git);
        let create_store =
            || BlobStore::new(fixture.temp_directory.path().join(generate_random_tag(8)));
        let take_snapshot =
            |store: BlobStore| Tracker::new(&fixture.workspace, &store).take_snapshot().unwrap();
        bencher.with_inputs(create_store).bench_local_values(take_snapshot);
    }
}

#[divan::bench(args = [10_000, 100_000], sample_count = 3)]
fn rewrite_shuffled_lines(bencher: Bencher, line_count: usize) {
    let generate_lines = |seed| {
        let mut rng = fastrand::Rng::with_seed(seed);
        (0..line_count).map(|_| format!("{}\n", rng.usize(..line_count / 10))).collect::<String>()
    };
    let fixture = WorkspaceFixture::with_files([("a".into(), generate_lines(1))].into_iter());
    let files = [(RelPath::new("a").unwrap(), generate_lines(2).into_bytes())];
    bencher.bench_local(|| plan_writes(&fixture.workspace, &fixture.store, &files).unwrap());
}
