use super::*;

#[test]
fn undo_and_redo_follow_later_renames_and_user_edits() {
    let fixture = Fixture::with_files(&[("a", generate_rows(3))]);
    fixture.apply_operations(&[build_edit("a", "row 2", "bed 2")]);
    fixture.apply_operations(&[build_move("a", "d/b"), build_write("a2", "bed 2")]);
    fixture.apply_operations(&[build_write("a", "bed 2."), build_edit("d/b", "row 1", "top")]);
    fixture.edit_externally("d/b", "2.", "2. Mine.");
    fixture.invert_batch(1).unwrap();
    assert_eq!(
        [fixture.read_text("d/b"), fixture.read_text("a")],
        ["top.\nrow 2. Mine.\nrow 3.\n", "bed 2."]
    );
    fixture.invert_batch(1).unwrap();
    assert_eq!(fixture.read_text("d/b"), "top.\nbed 2. Mine.\nrow 3.\n");
}

#[test]
fn conflicting_undo_writes_nothing() {
    let cases = [
        (build_edit("a", "one", "two"), "echo mine > a", "conflicting later edit"),
        (build_edit("a", "one", "two"), "rm a", "deleted or moved"),
        (build_edit("a", "one", "two"), "mv a real; ln -s real a", "not text"),
        (build_write("new", "x\n"), "echo mine >> new", "would lose that edit"),
        (build_delete("a"), "echo mine > a", "already exists"),
        (build_delete("a"), "mkdir a; echo mine > a/b", "already exists"),
        (build_move("a", "b"), "echo mine > a", "already exists"),
        (build_delete("d/c"), "rmdir d; ln -s .. d", "d already exists"),
    ];
    for (operation, script, expected) in cases {
        let fixture = Fixture::with_files(&[("a", "one\n"), ("d/c", "")]);
        fixture.apply_operations(&[build_write("0", "fine"), operation]);
        fixture.run_shell(script);
        let before = fixture.read_tree();
        let error = fixture.invert_batch(1).unwrap_err();
        assert!(is_conflict(&error) && error.to_string().contains(expected), "{script}: {error}");
        assert_eq!(fixture.read_tree(), before);
    }
}

#[test]
fn chained_renames_must_be_undone_in_reverse_order() {
    let fixture = Fixture::with_files(&[("a", "x")]);
    fixture.apply_operations(&[build_move("a", "b")]);
    fixture.apply_operations(&[build_move("b", "c")]);
    assert!(fixture.invert_batch(1).unwrap_err().to_string().contains("moved to c"));
    fixture.invert_batch(2).unwrap();
    fixture.invert_batch(1).unwrap();
    assert_eq!(fixture.read_text("a"), "x");
}

#[test]
fn undo_skips_changes_that_the_user_reverted() {
    let fixture = Fixture::with_files(&[("a", "one"), ("b", "two")]);
    fixture.apply_operations(&[
        build_edit("a", "one", "1"),
        build_move("b", "c"),
        build_write("new", "x"),
    ]);
    fixture.run_shell("printf one > a; mv c b; rm new");
    assert_eq!(fixture.invert_batch(1).unwrap(), []);
}

#[test]
fn undo_conflicts_when_a_later_batch_reverted_the_change() {
    let fixture = Fixture::with_files(&[("a", generate_rows(3))]);
    fixture.apply_operations(&[build_edit("a", "row 2.\n", "row 2.\nextra\n")]);
    fixture.apply_operations(&[build_edit("a", "extra\n", ""), build_edit("a", "row 1", "top")]);
    assert!(fixture.invert_batch(1).unwrap_err().to_string().contains("later batch"));
}

#[test]
fn undo_restores_adjacent_deleted_lines_in_order() {
    for deleted in [["row 2.\n", "row 3.\n"], ["row 3.\n", "row 2.\n"]] {
        let fixture = Fixture::with_files(&[("a", generate_rows(5))]);
        fixture.apply_operations(&[build_edit("a", deleted[0], "")]);
        fixture.apply_operations(&[build_move("a", "b")]);
        fixture.apply_operations(&[build_edit("b", deleted[1], "")]);
        fixture.edit_externally("b", "row 5.", "mine");
        fixture.invert_batch(1).and_then(|_| fixture.invert_batch(3)).unwrap();
        assert_eq!(fixture.read_text("b"), generate_rows(4) + "mine\n");
    }
}

#[test]
fn undo_removes_only_empty_directories_that_the_batch_created() {
    let fixture = Fixture::with_files(&[("inbox/last", "x")]);
    fixture.run_shell("mkdir empty");
    fixture.apply_operations(&[
        build_delete("inbox/last"),
        build_write("empty/a/b/c", ""),
        build_write("new/d", ""),
    ]);
    assert!(fixture.resolve_path("inbox").is_dir());
    fixture.write_file("new/mine", "");
    fixture.invert_batch(1).unwrap();
    let remaining_paths: Vec<_> = fixture.read_tree().into_keys().collect();
    assert_eq!(
        remaining_paths,
        ["empty", "inbox", "inbox/last", "new", "new/mine"].map(parse_path)
    );
}

#[test]
fn missing_or_corrupt_blob_aborts_undo_and_reports_the_path() {
    let corruptions: [fn(PathBuf); 2] =
        [|blob| fs::remove_file(blob).unwrap(), |blob| fs::write(blob, "onf").unwrap()];
    for corrupt_blob in corruptions {
        let fixture = Fixture::with_files(&[("a", "one"), ("b", "two")]);
        fixture.apply_operations(&[build_edit("a", "one", "1"), build_edit("b", "two", "2")]);
        corrupt_blob(fixture.store.get_blob_path(Hash::from_content("two")));
        let before = fixture.read_tree();
        let error = fixture.invert_batch(1).unwrap_err().to_string();
        assert!(error.contains("version of b is missing or corrupt"), "{error}");
        assert_eq!(fixture.read_tree(), before);
    }
}

#[test]
fn conflict_message_omits_secret_file_content() {
    let fixture = Fixture::with_files(&[("a", "one")]);
    fixture.apply_operations(&[build_edit("a", "one", "two")]);
    fixture.write_file("a", "private");
    let error = fixture.invert_batch(1).unwrap_err();
    assert!(error.format_without_secrets(|_| false).contains("private"));
    assert!(!error.format_without_secrets(|_| true).contains("private"));
}
