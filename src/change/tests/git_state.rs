//! Undo of what commands do to git's own state.

use super::tracker::{create_large_fixture, wait_for_timestamp_tick};
use super::*;

/// Prints the refs, the stash, the index and the status, and fails if an object is missing.
const DESCRIBE_REPOSITORY: &str = "git fsck --no-dangling 2>&1 >/dev/null; git for-each-ref
    git stash list --format='%H %gs'; git ls-files -sv; git status --short --branch";

/// Has two commits on `main`, a packed branch, a loose one, a tag, two stash entries, a staged and
/// an unstaged edit.
fn create_repository(init_options: &str) -> Fixture {
    let fixture = Fixture::with_files(&[("a", generate_rows(9)), ("b", generate_rows(9))]);
    fixture.run_shell(&format!(
        "git init -qb main --template= {init_options}; git add .; git commit -qm one
        git checkout -qb packed; echo packed > c; git add c; git commit -qm packed
        git tag -am tag v1; git checkout -q main; git pack-refs --all; git branch loose packed
        echo two >> a; git commit -qam two
        for name in old new; do echo $name >> b; git stash -qm $name; done
        echo staged >> b; git add b; echo unstaged >> b"
    ));
    fixture
}

impl Fixture {
    /// Undoes `diff`, and returns the notes for the user.
    fn undo_with_notes(&self, diff: &SnapshotDiff) -> String {
        let batch = self.record_diff(diff);
        let inversion =
            self.lock_writer().invert_batch(&self.history.borrow(), BatchId(batch), &[]);
        self.invert_batch(batch).unwrap();
        inversion.unwrap().notes.join("\n")
    }

    fn commit_later_file(&self) {
        self.run_shell("echo later > later; git add later; git commit -qm later -- later");
    }
}

#[test]
fn undo_and_redo_restore_the_state_of_the_repository() {
    for (init_options, script) in [
        ("", "git reset -q --hard HEAD~"),
        ("", "git reset -q"),
        ("", "git stash drop -q stash@{1}"),
        ("", "git stash clear"),
        ("", "git stash -q"),
        ("", "git branch -qD packed loose; git tag -d v1"),
        ("", "git commit -qam three; git branch topic; git pack-refs --all"),
        ("", "git checkout -qf packed"),
        ("", "git update-index --skip-worktree a"),
        (
            "",
            "git branch -qD packed loose; git tag -d v1; git reflog expire --expire=now HEAD; git gc -q --prune=now",
        ),
        ("", "rm -rf .git; git init -qb other; git add a; git commit -qm fresh"),
        ("--object-format=sha256", "git reset -q --hard HEAD~; git branch -qD packed"),
    ] {
        let fixture = create_repository(init_options);
        let before = (fixture.run_shell(DESCRIBE_REPOSITORY), fixture.read_tree());
        let diff = fixture.diff_script(script);
        let after = (fixture.run_shell(DESCRIBE_REPOSITORY), fixture.read_tree());
        assert_eq!(fixture.undo_with_notes(&diff), "", "{script}");
        assert_eq!(
            (fixture.run_shell(DESCRIBE_REPOSITORY), fixture.read_tree()),
            before,
            "{script}"
        );
        fixture.invert_batch(1).unwrap();
        assert_eq!(
            (fixture.run_shell(DESCRIBE_REPOSITORY), fixture.read_tree()),
            after,
            "{script}"
        );
    }
}

#[test]
fn several_commands_are_undone_and_redone_in_one_transaction() {
    for scripts in [
        &["git commit -qam three", "echo more >> a; git commit -qam four"][..],
        &[
            "git stash -q",
            "git checkout -qb topic packed",
            "git branch -qD main",
            "git stash clear",
        ],
    ] {
        create_repository("").assert_sequence_round_trips(scripts, DESCRIBE_REPOSITORY);
    }
}

#[test]
fn committed_files_are_restored_after_the_repository_is_deleted() {
    for (init_options, damage) in [
        ("", "rm -rf .git"),
        ("", "rm -rf .git/*"),
        ("", "chmod -R u+w .git; find .git/objects -type f | xargs truncate -s 0"),
        ("--object-format=sha256", "rm -rf .git"),
    ] {
        let fixture = create_large_fixture();
        fixture.run_shell(&format!("git init -q {init_options}; git add .; git commit -qm a"));
        let before = (fixture.run_shell(DESCRIBE_REPOSITORY), fixture.read_tree());
        wait_for_timestamp_tick();
        let diff = fixture.diff_script(&format!("{damage}; rm -r d1; mv d0/f0 z; echo more >> z"));
        assert_eq!(diff.destroyed_repositories, [parse_path(".git")], "{damage}");
        assert_eq!(diff.unrestorable, []);
        fixture.undo_diff(diff).unwrap();
        assert_eq!((fixture.run_shell(DESCRIBE_REPOSITORY), fixture.read_tree()), before);
    }
}

#[test]
fn large_pack_is_linked_instead_of_copied() {
    let fixture = Fixture::with_files(&[("a", "")]);
    fixture.run_shell(
        "git init -q; head -c 17000000 /dev/zero > big
        git -c core.compression=0 -c core.bigFileThreshold=1m add .; git commit -qm a; rm big",
    );
    let diff = fixture.diff_script("test $(stat -c %h .git/objects/pack/*.pack) = 2; rm -rf .git");
    fixture.undo_diff(diff).unwrap();
    fixture.run_shell("git fsck");
}

#[test]
fn reading_and_fetching_make_no_batch() {
    let fixture = create_repository("");
    let script = "touch a; git status; git diff; git fetch -q . packed:refs/remotes/origin/packed";
    assert_eq!(fixture.diff_script(script).hidden_changes, []);
}

#[test]
fn changes_are_summarized_by_meaning() {
    let fixture = create_repository("");
    let summarize = |script| summarize_git_changes(&fixture.diff_script(script).hidden_changes);
    assert_eq!(summarize("git commit -qm three"), ["M branch main"]);
    assert_eq!(
        summarize("git tag -d v1; git stash drop; git add b"),
        ["M index", "M stash", "D tag v1"]
    );
    assert_eq!(summarize("git init -q inner"), ["A repository inner/.git"]);
}

#[test]
fn undo_of_a_reset_keeps_later_commits_and_names_the_earlier_ones() {
    let fixture = create_repository("");
    let old_commit = fixture.run_shell("git rev-parse HEAD");
    let diff = fixture.diff_script("git reset -q --hard HEAD~");
    fixture.commit_later_file();
    let branch = format!("recovered-main-{old_commit:.8}");
    assert!(fixture.undo_with_notes(&diff).ends_with(&branch));
    assert_eq!(fixture.run_shell("git log --format=%s"), "later\none\n");
    assert_eq!(fixture.run_shell(&format!("git rev-parse {branch}")), old_commit);
    assert_eq!(
        fixture.run_shell("git status --short; git show :b | tail -1"),
        "M  a\nMM b\nstaged\n"
    );
}

#[test]
fn undo_keeps_later_stash_entries_branches_and_staged_files() {
    let fixture = create_repository("");
    let diff = fixture.diff_script("git stash drop -q; git branch -qD packed; git reset -q");
    fixture.run_shell(
        "git stash -qm later; git branch later; echo x > d; git add d; git pack-refs --all",
    );
    assert_eq!(fixture.undo_with_notes(&diff), "");
    let stash = fixture.run_shell("git stash list --format=%gs; git log -1 --format=%s stash");
    assert_eq!(stash, "On main: later\nOn main: new\nOn main: old\nOn main: later\n");
    assert_eq!(
        fixture.run_shell("git branch --format='%(refname:short)'"),
        "later\nloose\nmain\npacked\n"
    );
    assert_eq!(fixture.run_shell("git diff --cached --name-only"), "b\nd\n");
}

#[test]
fn undo_of_a_commit_below_a_later_one_changes_nothing() {
    let fixture = create_repository("");
    let diff = fixture.diff_script("git commit -qam three");
    fixture.commit_later_file();
    let before = fixture.run_shell(DESCRIBE_REPOSITORY);
    assert_eq!(fixture.undo_with_notes(&diff), "Kept refs/heads/main in .git, as it changed later");
    assert_eq!(fixture.run_shell(DESCRIBE_REPOSITORY), before);
}

#[test]
fn undone_commit_stays_in_the_reflog() {
    let fixture = create_repository("");
    fixture.undo_diff(fixture.diff_script("git commit -qam three")).unwrap();
    assert_eq!(fixture.run_shell("git log -g -2 --format=%s"), "two\nthree\n");
}

#[test]
fn branch_that_was_checked_out_later_is_not_deleted() {
    let fixture = create_repository("");
    let diff = fixture.diff_script("git branch topic");
    fixture.run_shell("git switch -q topic");
    assert!(fixture.undo_with_notes(&diff).starts_with("Kept refs/heads/topic"));
    fixture.run_shell("git rev-parse --verify HEAD");
}

#[test]
fn ref_is_not_restored_until_its_pruned_objects_are() {
    let fixture = create_repository("");
    fixture.record_diff(&fixture.diff_script("git branch -qD packed loose; git tag -d v1"));
    fixture.record_diff(
        &fixture.diff_script("git reflog expire --expire=now HEAD; git gc -q --prune=now"),
    );
    let Err(Error::Conflict { path, conflict: Conflict::Pruned }) = fixture.invert_batch(1) else {
        panic!("a dangling ref was written")
    };
    assert_eq!(find_blocking_batch(&fixture.history.borrow(), BatchId(1), &path), Some(BatchId(2)));
    fixture.invert_batch(2).and_then(|_| fixture.invert_batch(1)).unwrap();
    assert_eq!(fixture.run_shell("git fsck --no-dangling; git show packed:c"), "packed\n");
}

#[test]
fn created_repository_is_removed_only_if_unchanged() {
    let fixture = create_repository("");
    let diff = fixture.diff_script("git clone -q . copy");
    fixture.run_shell("touch copy/a; git -C copy status");
    fixture.undo_diff(diff).unwrap();
    assert!(!fixture.resolve_path("copy").exists());
    fixture.invert_batch(1).unwrap();
    fixture.run_shell("cd copy; git fsck; git commit -qm later --allow-empty");
    fixture.invert_batch(1).unwrap();
    assert_eq!(fixture.run_shell("git -C copy log -1 --format=%s"), "later\n");
}

#[test]
fn submodule_history_is_restored() {
    let fixture = create_repository("");
    fixture.run_shell("git -c protocol.file.allow=always submodule -q add \"$PWD\" libs/config");
    let describe = || fixture.run_shell(&format!("cd libs/config; {DESCRIBE_REPOSITORY}"));
    let before = describe();
    for script in ["git -C libs/config reset -q --hard HEAD~", "rm -rf libs .git/modules"] {
        fixture.undo_diff(fixture.diff_script(script)).unwrap();
        assert_eq!(describe(), before, "{script}");
    }
}

#[test]
fn git_directory_outside_the_workspace_is_restored() {
    for setup in ["mkdir inner", "git worktree add -q inner"] {
        let mut fixture = create_repository("");
        fixture.run_shell(setup);
        fixture.workspace = Workspace::open(&fixture.resolve_path("inner")).unwrap();
        let before = fixture.run_shell(DESCRIBE_REPOSITORY);
        for script in [
            "git branch -qD packed; git stash drop -q; git commit -qm x --allow-empty",
            "rm -rf ../.git/*",
        ] {
            fixture.undo_diff(fixture.diff_script(script)).unwrap();
            assert_eq!(fixture.run_shell(DESCRIBE_REPOSITORY), before, "{setup}: {script}");
        }
    }
}

#[test]
fn work_in_another_work_tree_is_not_attributed_to_the_command() {
    let fixture = create_repository("");
    fixture.run_shell("git worktree add -q ../first");
    let script =
        "git worktree add -q ../second; cd ../first; echo x > x; git add x; git commit -qm x";
    assert_eq!(fixture.diff_script(script).hidden_changes, []);
}

#[test]
fn enclosing_repository_is_not_mistaken_for_a_created_one() {
    let fixture = create_repository("");
    fixture.run_shell("git init -q ..");
    fixture.undo_diff(fixture.diff_script("rm -rf .git")).unwrap();
    assert!(fixture.temporary_directory.path().join(".git/HEAD").exists());
}

#[test]
fn undo_runs_no_configured_program() {
    let fixture = create_repository("");
    fixture.run_shell(
        "echo '* filter=x' > .gitattributes; mkdir .git/hooks
        printf '#!/bin/sh\\ntouch %s/../ran' \"$PWD\" > .git/hooks/post-index-change",
    );
    let diff = fixture.diff_script("git reset -q");
    fixture.run_shell(
        "git add .gitattributes; chmod +x .git/hooks/*
        for key in core.fsmonitor filter.x.clean; do git config $key \"touch $PWD/../ran\"; done",
    );
    assert!(format_changes(&fixture.undo_diff(diff).unwrap()).contains(&"M .git/index".to_owned()));
    assert!(!fixture.temporary_directory.path().join("ran").exists());
}
