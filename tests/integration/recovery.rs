//! Undo of what a command destroys besides visible files, and the files that git sees.

use crate::harness::*;

const GIT: &str = "git -c user.name=T -c user.email=t@example.invalid";

/// Creates a repository with ignored files, a stash entry, a branch, a hard link and a private
/// directory.
fn create_project() -> TestHarness {
    let harness = TestHarness::new(&[
        (".gitignore", "*.db\n"),
        ("plan.md", "# Plan\n\nDue 3 May.\n"),
        ("private/dev.db", "rows\n"),
    ]);
    harness.run_shell(&format!(
        "git init -qb main --template= && git add -A && {GIT} commit -qm all && git branch topic \
         && echo draft >> plan.md && {GIT} stash -q && chmod 700 private && ln plan.md ../link"
    ));
    harness
}

impl TestHarness {
    /// Returns the modes and contents of the files, git's state and the outer hard link.
    fn dump_project(&self) -> String {
        self.run_shell(
            "find . -name .git -prune -o -exec stat -c '%n %a' {} + | sort; cat ../link plan.md
            cat private/* 2>&1; git for-each-ref; git stash list; git fsck --no-dangling
            find .git -name '.surety-*'",
        )
    }
}

const DESTRUCTIVE_COMMAND: &str =
    "rm -r private; git stash drop; git branch -D topic; echo late >> plan.md; mkdir new";

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build kills itself")]
fn kill_at_any_write_of_a_capture_loses_nothing() {
    let mut undo_count = 0;
    for write in 1.. {
        let harness = create_project();
        // The large file is stored in chunks.
        harness.run_shell("head -c 1200000 /dev/zero | tr '\\0' x >> private/dev.db");
        let before = harness.dump_project();
        harness.model.set_responses([call_run_command(DESTRUCTIVE_COMMAND)]);
        if !harness.run_until_killed_at_write(write, &["run", "--yes", REQUEST]) {
            break;
        }
        undo_count += usize::from(harness.run_surety(&["undo", "B1"]).exit_code == Some(0));
        assert!(harness.dump_project() == before, "write {write}");
    }
    assert!(undo_count > 10, "{undo_count}");
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build kills itself")]
fn kill_at_any_write_leaves_undo_of_hidden_changes_atomic() {
    let harness = create_project();
    let before = harness.dump_project();
    harness.run_task([call_run_command(DESTRUCTIVE_COMMAND)]);
    let after = harness.dump_project();
    let mut outcomes = [0, 0];
    for write in (1..).take_while(|&write| harness.run_until_killed_at_write(write, &["undo"])) {
        let was_undone = harness.run_surety(&["redo"]).exit_code == Some(0);
        assert_eq!(harness.dump_project(), after, "write {write}");
        outcomes[usize::from(was_undone)] += 1;
    }
    assert_eq!(harness.dump_project(), before);
    assert!(outcomes[0] > 20 && outcomes[1] > 2, "{outcomes:?}");
}

#[test]
fn commit_can_be_undone_but_is_not_a_change_of_the_work() {
    let harness = create_project();
    // The size must change: with a restored index, git misses a same-size edit that was made within
    // a second of `git add`.
    let output = harness.run_task([
        call_propose_changes([build_edit("plan.md", "3 May", "19 May")]),
        call_verify_work([expect_present("plan.md", "19 May")]),
        call_run_command(&format!("{GIT} commit -qam later")),
    ]);
    let batches = output.assert_status("verified").find_objects("batch");
    assert_eq!(batches.last().unwrap()["git"], json!(["M index", "M branch main"]));
    harness.run_surety(&["undo"]).assert_output_contains("B2 undone. Git: M index, M branch main");
    assert_eq!(harness.run_shell("git status --short"), " M plan.md\n");
}

#[test]
fn destroyed_history_is_not_verified_until_it_is_waived_or_undone() {
    let run_task = || {
        let harness = create_project();
        let output = harness.run_task([
            call_propose_changes([build_edit("plan.md", "3 May", "9 May")]),
            call_verify_work([expect_present("plan.md", "9 May")]),
            call_run_command("rm -rf .git/objects private/dev.db"),
        ]);
        output.assert_status("pending").assert_output_contains("B2 destroyed the history in .git");
        harness
    };
    let waive = |harness: &TestHarness, target| {
        harness.run_surety(&["run", "--resume", "last", "--yes", "--waive", target]).exit_code
    };
    let harness = run_task();
    assert_ne!(waive(&harness, "checks"), Some(0));
    assert_eq!(waive(&harness, "loss"), Some(0));

    let harness = run_task();
    harness.run_surety(&["undo"]).assert_exit_code(0);
    harness.run_surety(&["run", "--resume", "last"]).assert_exit_code(0);
    assert_eq!(harness.run_shell("git log --format=%s; cat private/dev.db"), "all\nrows\n");
}

#[test]
fn default_undo_skips_a_batch_in_which_a_check_rewrote_ignored_files() {
    let harness = create_project();
    let check = "echo run >> private/dev.db; date +%N > report.db; grep -q '9 May' plan.md";
    let edit = call_propose_changes([build_edit("plan.md", "3 May", "9 May")]);
    let criteria = [expect_command(check), expect_present("plan.md", "9 May")];
    harness.run_task([edit, call_verify_work(criteria)]).assert_status("verified");
    harness.run_surety(&["undo"]).assert_output_contains("undone: M plan.md");
    harness.run_surety(&["undo"]).assert_output_contains("Ignored: M private/dev.db");
}

#[test]
fn undo_lists_removed_files_and_names_the_blocking_batch() {
    let harness = create_project();
    harness.run_task([
        call_run_command("sed -i s/3/4/ plan.md; touch a.txt b.txt"),
        call_run_command("sed -i s/4/5/ plan.md"),
    ]);
    harness.run_surety(&["undo", "B1"]).assert_exit_code(1).assert_output_contains("Undo B2 first");
    harness
        .run_surety(&["undo", "B1", "--keep", "plan.md", "--keep", "./b.txt"])
        .assert_exit_code(0)
        .assert_output_contains("Removed: a.txt.");
    assert!(harness.has_file("b.txt") && harness.read_file("plan.md").contains("5 May"));
}

#[test]
fn home_directory_works_as_a_workspace() {
    let mut harness = TestHarness::new(&[]);
    harness.workspace = harness.home.clone();
    harness.write_file("notes.md", "Due 3 May.\n");
    let output = harness.run_task([
        call_run_command("sed -i s/3/9/ notes.md; echo ls > .bash_history"),
        call_read_file(".local/share/surety/folders"),
        call_verify_work([expect_absent("*", "3 May")]),
    ]);
    assert_eq!(
        output.assert_status("verified").find_objects("batch")[0]["files"],
        json!(["notes.md"])
    );
    assert!(harness.model.get_new_messages(2).contains("Surety's own data directory"));
    harness.run_surety(&["undo"]).assert_exit_code(0);
    assert_eq!(harness.read_file("notes.md"), "Due 3 May.\n");
}

#[test]
fn commit_markers_are_freed() {
    let harness = create_project();
    let output = harness
        .run_task(["a", "b", "c"].map(|path| call_propose_changes([build_write(path, "x")])));
    let count_markers = || {
        harness
            .run_shell("find \"$HOME\" -name '*.committed' -o -path '*/windows-1/*'")
            .lines()
            .count()
    };
    assert_eq!(count_markers(), 1);
    harness.run_surety(&["log", &output.get_conversation_id(), "--delete"]).assert_exit_code(0);
    assert_eq!(count_markers(), 0);
}

#[test]
#[cfg(target_os = "linux")]
fn git_in_a_subdirectory_commits_but_never_half_switches() {
    let mut harness = TestHarness::new(&[("web/a.txt", "one\n"), ("api/b.txt", "one\n")]);
    harness.commit_all();
    harness.run_shell(&format!(
        "git switch -qc next && echo two | tee web/a.txt api/b.txt && {GIT} commit -qam two && git switch -q -"
    ));
    harness.workspace.push("web");
    harness.run_task([
        call_run_command("git switch next"),
        call_run_command(&format!("echo three > a.txt && {GIT} commit -qam three")),
    ]);
    assert!(harness.model.get_new_messages(1).contains("only a part of its repository"));
    assert_eq!(harness.run_shell("git status --short; git log --format=%s"), "three\nall\n");
}

#[test]
fn check_since_passes_on_a_clean_tree() {
    let broken = "# Title\n\n### Skipped level\n";
    let harness = TestHarness::new(&[
        ("index.md", "[Guide](docs/guide.md)\n"),
        ("docs/guide.md", "# Guide\n"),
        ("source/library/a.md", broken),
    ]);
    // This is what Git LFS commits in place of the file.
    let pointer =
        "printf 'version https://git-lfs.github.com/spec/v1\\noid sha256:%s\\nsize %s\\n'";
    harness.write_file("../large.md", broken);
    harness.run_shell(&format!(
        "(cd source/library && git init -q && git add -A && {GIT} commit -qm all)
        {pointer} $(sha256sum < ../large.md | cut -c-64) $(wc -c < ../large.md) > large.md"
    ));
    harness.commit_all();
    harness.run_shell("git sparse-checkout set source && cp ../large.md .");
    harness.write_file("../home/.config/git/ignore", "*.local.md\n");
    harness.write_file("todo.local.md", broken);
    harness.run_surety(&["check", "--since", "HEAD"]).assert_exit_code(0);

    harness.write_file("source/library/a.md", format!("{broken}\n[Gone](gone.md)\n"));
    harness
        .run_surety(&["check", "--since", "HEAD"])
        .assert_exit_code(1)
        .assert_output_contains("gone.md");
}
