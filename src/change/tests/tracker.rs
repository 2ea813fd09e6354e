use std::collections::BTreeSet;
use std::time::Duration;

use super::*;
use crate::workspace::git::Git;

impl Fixture {
    pub(super) fn create_tracker(&self) -> Tracker {
        Tracker::new(&self.workspace, &self.store)
    }

    /// Runs `script`, and diffs its changes with a new tracker, as after a process restart.
    pub(super) fn diff_script(&self, script: &str) -> SnapshotDiff {
        let snapshot = self.create_tracker().take_snapshot().unwrap();
        self.run_shell(script);
        self.create_tracker().diff_since(snapshot).unwrap()
    }

    /// Adds `diff` to the history as the next batch, and returns its number.
    pub(super) fn record_diff(&self, diff: &SnapshotDiff) -> usize {
        let batch = self.count_batches() + 1;
        self.history
            .borrow_mut()
            .push((BatchId(batch), diff.list_all_changes().cloned().collect()));
        batch
    }

    pub(super) fn undo_diff(&self, diff: SnapshotDiff) -> Result<Vec<FileChange>> {
        self.invert_batch(self.record_diff(&diff))
    }

    pub(super) fn measure_stored_bytes(&self) -> u64 {
        let blobs =
            self.store.get_blob_path(Hash::from_content("")).parent().unwrap().read_dir().unwrap();
        blobs.map(|entry| entry.unwrap().metadata().unwrap().len()).sum()
    }
}

/// Sleeps until the file system's coarse timestamp clock has advanced.
pub(super) fn wait_for_timestamp_tick() {
    std::thread::sleep(Duration::from_millis(40));
}

pub(super) fn create_large_fixture() -> Fixture {
    let fixture = Fixture::with_files(&[("keep", "")]);
    (0..40).for_each(|index| {
        fixture.write_file(
            &format!("d{}/f{index}", index % 4),
            format!("{index}\n{}", generate_rows(1000)),
        )
    });
    fixture
}

#[test]
fn edit_after_prefetch_is_not_attributed_to_the_command() {
    let fixture = create_large_fixture();
    let mut tracker = fixture.create_tracker();
    tracker.prefetch_snapshot();
    wait_for_timestamp_tick();
    fixture.write_file("d0/f0", "user edit");
    let snapshot = tracker.take_snapshot().unwrap();
    fixture.run_shell("echo x >> d1/f1");
    let diff = tracker.diff_since(snapshot).unwrap();
    assert_eq!(Vec::from_iter(diff.changes.iter().map(ToString::to_string)), ["M d1/f1"]);
}

#[test]
fn every_kind_of_command_change_is_reversible() {
    let fixture = create_large_fixture();
    fixture.run_shell("ln -s keep link; printf '\\0\\377' > \"$(printf 'caf\\351 x')\"");
    let before = fixture.read_tree();
    wait_for_timestamp_tick();
    let diff = fixture.diff_script(
        "echo x >> d0/f0; chmod +x keep; ln -sf d0 link; rm caf*; mv d0/f4 moved; echo y >> moved
         rm -r d1; ln -s d2 d1; rm d3/f3; mkdir -p d3/f3/deep; echo z > d3/f3/deep/new",
    );
    assert!(format_changes(&diff.changes).contains(&"R d0/f4 -> moved".to_owned()));
    assert_eq!(diff.unrestorable, []);
    let after = fixture.read_tree();
    fixture.undo_diff(diff).unwrap();
    assert_eq!(fixture.read_tree(), before);
    fixture.invert_batch(1).unwrap();
    assert_eq!(fixture.read_tree(), after);
}

#[test]
fn ignore_rule_change_reports_no_creation_or_deletion() {
    let fixture =
        Fixture::with_files(&[(".gitignore", "private\n"), ("private/a", "x"), ("b", "y")]);
    wait_for_timestamp_tick();
    let diff = fixture.diff_script("echo b > .gitignore");
    assert_eq!(format_changes(&diff.changes), ["M .gitignore"]);
    assert_eq!(diff.hidden_changes, []);
    assert_eq!(diff.unrestorable, []);
}

#[test]
fn oversized_file_is_reported_as_unrestorable() {
    let fixture = Fixture::with_files(&[("small", "x")]);
    fs::File::create(fixture.resolve_path("video")).unwrap().set_len(257 << 20).unwrap();
    let diff = fixture.diff_script("mv video film; rm small");
    assert_eq!(format_changes(&diff.changes), ["D small"]);
    assert_eq!(diff.unrestorable, [parse_path("film"), parse_path("video")]);
    assert_eq!(diff.lost, []);
    assert_eq!(fixture.diff_script("rm film").lost, [parse_path("film")]);
}

#[test]
fn fingerprint_depends_on_content_not_timestamps() {
    let fixture = Fixture::with_files(&[("a", "one"), ("out", "")]);
    wait_for_timestamp_tick();
    let mut tracker = fixture.create_tracker();
    let outputs = BTreeSet::from([parse_path("out")]);
    let snapshot = tracker.take_snapshot().unwrap();
    let original_fingerprint = tracker.compute_fingerprint(&outputs).unwrap();
    fixture.run_shell("cp -p a ../then; printf two > a; touch -r ../then a");
    assert_ne!(tracker.compute_fingerprint(&outputs).unwrap(), original_fingerprint);
    assert_eq!(tracker.list_changed_paths(snapshot).unwrap(), [parse_path("a")]);
    fixture.run_shell("printf one > a; echo log > out");
    assert_eq!(tracker.compute_fingerprint(&outputs).unwrap(), original_fingerprint);
}

#[test]
fn snapshot_reuses_git_objects_and_runs_no_configured_command() {
    let fixture = create_large_fixture();
    fixture.run_shell(
        "git init -q; echo '* filter=x diff=x' > .gitattributes; git add .; git commit -qm a
        for key in core.fsmonitor core.pager filter.x.clean filter.x.smudge diff.x.textconv; do
            git config $key 'touch ../ran'
        done
        echo uncommitted >> d0/f0",
    );
    let before = fixture.read_tree();
    let index = fs::read(fixture.resolve_path(".git/index")).unwrap();
    let snapshot = fixture.create_tracker().take_snapshot().unwrap();
    // The files have 350 KB, and git's compressed objects a quarter of that.
    assert!(fixture.measure_stored_bytes() < 200_000, "{}", fixture.measure_stored_bytes());
    fixture.run_shell("rm -r d0 d1");
    fixture.undo_diff(fixture.create_tracker().diff_since(snapshot).unwrap()).unwrap();
    assert_eq!(
        (fixture.read_tree(), fs::read(fixture.resolve_path(".git/index")).unwrap()),
        (before, index)
    );
    assert!(!fixture.temporary_directory.path().join("ran").exists());
}

#[test]
fn reading_a_partial_clone_does_not_fetch() {
    let fixture = Fixture::with_files(&[("a", "one")]);
    fixture.run_shell(
        "git init -q; git add .; git commit -qm a
        rm -f .git/objects/$(git rev-parse HEAD:a | sed 's|..|&/|')
        git config remote.origin.url 'ext::touch ../ran'; git config protocol.ext.allow always
        git config remote.origin.promisor true",
    );
    let git = Git::discover(&fixture.workspace).unwrap();
    let files = git.list_files("HEAD").unwrap();
    assert!(files[0].id.matches_content(b"one") && !files[0].id.matches_content(b"two"));
    assert!(git.spawn_blob_reader().unwrap().read_blob(&files[0].id).is_err());
    assert!(!fixture.temporary_directory.path().join("ran").exists());
}

#[test]
fn fingerprint_matches_the_one_that_format_1_stored() {
    let fixture = Fixture::with_files(&[(".gitignore", "*.db\n"), ("a/b", "one"), ("dev.db", "")]);
    fixture.run_shell("git init -q; mkdir empty");
    let mut bytes = Vec::new();
    for (path, content) in [(".gitignore", "*.db\n"), ("a/b", "one")] {
        let mode = 0o100_000u32.to_le_bytes();
        bytes.extend(
            [path.as_bytes(), b"\0", &mode, Hash::from_content(content).as_bytes()].concat(),
        );
    }
    let mut tracker = fixture.create_tracker();
    let snapshot = tracker.take_snapshot().unwrap();
    let expected = Hash::from_content(bytes);
    assert_eq!(tracker.compute_fingerprint_at(snapshot, &BTreeSet::new()).unwrap(), expected);
    assert_eq!(tracker.compute_fingerprint(&BTreeSet::new()).unwrap(), expected);
}

#[test]
fn only_checkout_of_an_existing_branch_sets_switched_branch() {
    let fixture = Fixture::with_files(&[("a", "one")]);
    fixture.run_shell(
        "git init -qb first; git add .; git commit -qm a
        git checkout -qb second; echo two > a; git commit -qam b",
    );
    assert!(fixture.diff_script("git checkout -q first").switched_branch);
    assert!(!fixture.diff_script("git checkout -qb third; echo three > a").switched_branch);
    assert!(!fixture.diff_script("git checkout -qf first").switched_branch);
}

#[test]
fn garbage_collection_retains_only_reachable_snapshot_blobs() {
    let fixture = create_large_fixture();
    let before = fixture.read_tree();
    let snapshot = fixture.create_tracker().take_snapshot().unwrap();
    let unreachable = fixture.store.put_blob(b"unreachable").unwrap();
    fixture
        .store
        .retain_reachable(&GarbageRoots { blobs: [snapshot].into(), ..Default::default() })
        .unwrap();
    assert!(fixture.store.get_blob(unreachable).is_err());
    fixture.run_shell("rm -r d2");
    fixture.undo_diff(fixture.create_tracker().diff_since(snapshot).unwrap()).unwrap();
    assert_eq!(fixture.read_tree(), before);
    fixture.store.retain_reachable(&GarbageRoots::default()).unwrap();
    assert_eq!(fixture.measure_stored_bytes(), 0);
}

#[test]
fn snapshot_stores_content_again_after_its_copy_is_deleted() {
    for is_repository in [false, true] {
        let fixture = create_large_fixture();
        fixture.run_shell(if is_repository {
            "git init -q; git add .; git commit -qm a"
        } else {
            ":"
        });
        let before = fixture.read_tree();
        let mut tracker = fixture.create_tracker();
        wait_for_timestamp_tick();
        tracker.take_snapshot().unwrap();
        fixture.run_shell("rm -rf .git; git init -q");
        fixture.store.retain_reachable(&GarbageRoots::default()).unwrap();
        let snapshot = tracker.take_snapshot().unwrap();
        fixture.run_shell("rm -r d2");
        fixture.undo_diff(tracker.diff_since(snapshot).unwrap()).unwrap();
        assert_eq!(fixture.read_tree(), before);
    }
}
