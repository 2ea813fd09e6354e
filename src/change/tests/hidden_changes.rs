//! Undo of what commands do to ignored files, directories and hard links, and concurrent writes.

use std::os::unix::fs::MetadataExt;

use super::*;
use crate::fault_injection::injected::run_with_full_disk;

const LIST_MODES: &str = "find . -exec stat -c '%n %a' {} + | sort";

fn create_project() -> Fixture {
    Fixture::with_files(&[
        (".gitignore", "*.db\n*.log\n*.pyc\n.env\nuploads\ndist\nout\n"),
        ("package.json", "{}"),
        ("dev.db", "\0rows"),
        ("app.log", "started\n"),
        (".env", "TOKEN=1\n"),
        ("uploads/2026/a.jpg", "\0photo"),
        (".surety/records/1.json", "{}"),
        ("build/script.sh", "not ignored by any pattern"),
    ])
}

#[test]
fn ignored_files_and_directories_are_restored_but_are_not_visible_changes() {
    let fixture = create_project();
    fixture.run_shell(
        "mkdir -p empty/inner locked; touch locked/a.db; chmod 700 uploads; chmod 555 locked",
    );
    let before = (fixture.read_tree(), fixture.run_shell(LIST_MODES));
    let diff = fixture.diff_script(
        "chmod 755 locked; rm -r uploads empty locked .surety build .env app.log
        echo new > dev.db; mkdir out; touch out/a; chmod 750 .",
    );
    assert_eq!(diff.changes, []);
    let after = (fixture.read_tree(), fixture.run_shell(LIST_MODES));
    fixture.undo_diff(diff).unwrap();
    assert_eq!((fixture.read_tree(), fixture.run_shell(LIST_MODES)), before);
    fixture.invert_batch(1).unwrap();
    fixture.run_shell("rmdir .surety");
    assert_eq!((fixture.read_tree(), fixture.run_shell(LIST_MODES)), after);
}

#[test]
fn caches_appended_logs_and_new_ignored_files_make_no_batch() {
    let fixture = create_project();
    fixture.run_shell(
        "mkdir node_modules dist out; touch node_modules/a dist/a a.pyc out/CACHEDIR.TAG",
    );
    let script = "rm -r node_modules dist out a.pyc; echo more >> app.log; mkdir new; touch new.db";
    assert!(fixture.diff_script(script).is_empty());
    assert_eq!(
        format_changes(&fixture.diff_script("seq 99 > app.log").hidden_changes),
        ["M app.log"]
    );
}

#[test]
fn file_in_a_former_cache_is_not_a_creation() {
    let fixture = create_project();
    fixture.write_file("dist/a.js", "built");
    fixture.undo_diff(fixture.diff_script("rm package.json .gitignore")).unwrap();
    assert_eq!(fixture.read_text("dist/a.js"), "built");
}

#[test]
fn ignored_output_that_changed_later_does_not_block_the_undo() {
    let fixture = create_project();
    let diff = fixture.diff_script("rm package.json; echo one > new.db; touch other.db");
    fixture.write_file("new.db", "two");
    assert_eq!(format_changes(&fixture.undo_diff(diff).unwrap()), ["A package.json", "D other.db"]);
}

#[test]
fn kept_path_is_left_as_it_is() {
    let fixture = create_project();
    fixture.record_diff(&fixture.diff_script("rm -r uploads package.json; echo new > dev.db"));
    let invert = |kept_paths: &[&str]| {
        let kept_paths: Vec<_> = kept_paths.iter().copied().map(parse_path).collect();
        fixture.lock_writer().invert_batch(&fixture.history.borrow(), BatchId(1), &kept_paths)
    };
    assert_eq!(
        format_changes(&invert(&["uploads", "dev.db"]).unwrap().changes),
        ["A package.json"]
    );
    assert!(matches!(invert(&["upload"]), Err(Error::UnknownPath(_))));
}

#[test]
fn read_only_file_that_a_command_changed_is_restored() {
    let fixture = Fixture::with_files(&[("a", "one\n")]);
    fixture.run_shell("chmod 444 a");
    let before = fixture.read_tree();
    fixture.undo_diff(fixture.diff_script("sed -i s/one/two/ a")).unwrap();
    assert_eq!(fixture.read_tree(), before);
}

#[test]
fn hard_links_are_as_before_after_an_undo() {
    for script in
        ["echo x >> a", "sed -i s/one/two/ a", "rm b", "rm a b", "ln -f a c", "ln -f ../d c"]
    {
        let fixture = Fixture::with_files(&[("a", "one\n"), ("c", "other\n")]);
        fixture.run_shell("ln a b; echo outside > ../d");
        let before = fixture.read_tree();
        fixture.undo_diff(fixture.diff_script(script)).unwrap();
        assert_eq!(fixture.read_tree(), before, "{script}");
        let [a, b, c] =
            ["a", "b", "c"].map(|path| fixture.resolve_path(path).metadata().unwrap().ino());
        assert!(a == b && a != c, "{script}");
        assert_eq!(fixture.run_shell("cat ../d"), "outside\n", "{script}");
    }
}

#[test]
fn edit_through_a_hard_link_is_atomic_across_crashes() {
    let old = generate_rows(5);
    let new = old.replace("row 2.\n", "");
    let mut rollback_count = 0;
    for write_index in 0.. {
        let fixture = Fixture::with_files(&[("a", &old)]);
        fixture.run_shell("ln a ../link");
        let changes = fixture.plan_operations(&[build_edit("a", "row 2.\n", "")]).unwrap().changes;
        let _ = run_with_full_disk(write_index..usize::MAX, || {
            fixture.lock_writer().commit_changes("t", &changes)
        });
        let is_committed = fixture.lock_writer().is_committed("t");
        let expected = if is_committed { &new } else { &old };
        assert_eq!(
            fixture.run_shell("cat a ../link"),
            expected.repeat(2),
            "at write {write_index}"
        );
        if is_committed {
            break;
        }
        rollback_count += 1;
    }
    assert!(rollback_count > 8, "{rollback_count}");
}

#[test]
fn batch_of_another_conversation_is_not_attributed_to_the_command() {
    let first_edit = "sed -i s/1/one/ a";
    let second_edit = "sed -i s/3/three/ a";
    for (first, second) in
        [(":", ":"), (first_edit, ":"), (":", second_edit), (first_edit, second_edit)]
    {
        let fixture =
            Fixture::with_files(&[("a", generate_rows(3)), ("b", "b".into()), ("c", "c".into())]);
        let mut tracker = fixture.create_tracker();
        let snapshot = tracker.open_window().unwrap();
        fixture.run_shell(first);
        fixture.apply_operations(&[build_edit("a", "row 2", "bed 2"), build_move("b", "d/b")]);
        fixture.history.take();
        fixture.run_shell(&format!("{second}; rm c"));
        let diff = tracker.diff_since(snapshot).unwrap();
        assert_eq!(diff.hidden_changes, []);
        fixture.record_diff(&diff);
        let changes =
            fixture.lock_writer().invert_batch(&fixture.history.borrow(), BatchId(1), &[]);
        fixture.lock_writer().commit_changes("undo", &changes.unwrap().changes).unwrap();
        assert_eq!(
            fixture.run_shell("cat a d/b c"),
            "row 1.\nbed 2.\nrow 3.\nbc",
            "{first}; {second}"
        );
    }
}

#[test]
fn command_of_another_conversation_is_not_attributed_to_a_longer_one() {
    let fixture = Fixture::with_files(&[("a", "a"), ("b", "b")]);
    let mut outer = fixture.create_tracker();
    let mut inner = fixture.create_tracker();
    let outer_snapshot = outer.open_window().unwrap();
    fixture.run_shell("rm a");
    let inner_snapshot = inner.open_window().unwrap();
    fixture.run_shell("rm b");
    let inner_diff = inner.diff_since(inner_snapshot).unwrap();
    inner.close_window(inner_snapshot, &inner_diff);
    assert_eq!(format_changes(&outer.diff_since(outer_snapshot).unwrap().changes), ["D a"]);
}
