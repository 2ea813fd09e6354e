use super::*;

fn plan_two_hunks() -> (Fixture, Vec<FileChange>) {
    let fixture = Fixture::with_files(&[
        ("a.md", format!("# Beds\n{}", generate_rows(20))),
        ("b", generate_rows(1)),
    ]);
    let operations = [
        build_edit("a.md", "row 2.", "row two."),
        build_edit("a.md", "row 20.\n", "end"),
        build_delete("b"),
    ];
    let changes = fixture.plan_operations(&operations).unwrap().changes;
    (fixture, changes)
}

#[test]
fn diff_has_headings_line_numbers_and_highlights() {
    let (fixture, changes) = plan_two_hunks();
    let Diff::Text(hunks) = compute_diff(&fixture.store, &changes[0]).unwrap() else {
        panic!("binary")
    };
    assert_eq!((hunks.len(), hunks[1].heading.as_str()), (2, "Beds"));
    let DiffLine { kind, line_number, text, highlights } = &hunks[0].lines[3];
    assert_eq!(
        (*kind, *line_number, &text[highlights[0].clone()]),
        (DiffLineKind::Added, 3, "two")
    );
    assert_eq!((changes[0].lines_added, changes[0].lines_removed), (2, 2));
}

#[test]
fn git_apply_accepts_the_unified_diff() {
    let (fixture, changes) = plan_two_hunks();
    let patch: String =
        changes.iter().map(|change| format_unified_diff(&fixture.store, change).unwrap()).collect();
    fs::write(fixture.temporary_directory.path().join("patch"), patch).unwrap();
    fixture.run_shell("git apply ../patch");
    assert_eq!(fixture.lock_writer().rebase_changes(&changes).unwrap(), []);
}

#[test]
fn selected_hunks_merge_into_a_file_edited_during_review() {
    let (fixture, changes) = plan_two_hunks();
    let build_amendment = |path, selection| Amendment { path: parse_path(path), selection };
    let amendments = [
        build_amendment("a.md", HunkSelection::Hunks(vec![1])),
        build_amendment("b", HunkSelection::Nothing),
    ];
    fixture.edit_externally("a.md", "row 19.", "mine");
    let applied = fixture
        .commit_changes(&apply_amendments(&fixture.store, &changes, &amendments).unwrap())
        .unwrap();
    assert_eq!(fixture.read_text("a.md"), format!("# Beds\n{}mine\nend", generate_rows(18)));
    assert_eq!((format_changes(&applied), applied[0].lines_added), (vec!["M a.md".to_owned()], 1));
}

#[test]
fn user_edited_content_replaces_the_proposal() {
    let (fixture, changes) = plan_two_hunks();
    let selection = HunkSelection::Edited(fixture.store.put_blob(b"kept after all").unwrap());
    let amended = apply_amendments(
        &fixture.store,
        &changes[1..],
        &[Amendment { path: parse_path("b"), selection }],
    );
    fixture.commit_changes(&amended.unwrap()).unwrap();
    assert_eq!(fixture.read_text("b"), "kept after all");
}

#[test]
fn composition_follows_renames_and_omits_no_ops() {
    let fixture = Fixture::with_files(&[("a", "one\n"), ("b", "two\n"), ("c", "three\n")]);
    fixture.apply_operations(&[
        build_edit("a", "one", "1"),
        build_write("new", "x\n"),
        build_write("transient", "x"),
    ]);
    fixture.apply_operations(&[
        build_move("a", "m"),
        build_edit("b", "two", "2"),
        build_edit("new", "x", "y"),
    ]);
    fixture.apply_operations(&[
        build_move("m", "z"),
        build_edit("b", "2", "two"),
        build_delete("transient"),
        build_move("c", "k"),
    ]);
    fixture.apply_operations(&[build_delete("k")]);
    let changes = fixture.compose_history();
    assert_eq!(format_changes(&changes), ["D c", "A new", "R a -> z"]);
    let line_counts: Vec<_> =
        changes.iter().map(|change| (change.lines_added, change.lines_removed)).collect();
    assert_eq!(line_counts, [(0, 1), (1, 0), (1, 1)]);
}
