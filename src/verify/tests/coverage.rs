use super::*;

#[track_caller]
fn assert_coverage(fixture: &Fixture, criteria: &[Criterion], expected: &str) {
    let results = fixture.format_automatic_results(CheckKind::Coverage, criteria);
    assert!(results.concat().starts_with(expected), "{results:?}");
}

#[test]
fn coverage_requires_a_fail_to_pass_criterion() {
    let mut fixture = Fixture::with_files(&[("a.md", "pier 4")]);
    fixture.edit_file("a.md", "4", "9");
    assert_coverage(
        &fixture,
        &[create_present_criterion("a.md", "pier")],
        "FAILED no criterion failed before",
    );
    assert_coverage(&fixture, &[create_present_criterion("a.md", "9")], "PASSED");
    assert_eq!(
        fixture.evaluate_work(&[create_present_criterion("a.md", "9")]).basis(),
        Some(Basis::Text)
    );
}

#[test]
fn a_glob_covers_only_the_files_in_which_its_outcome_changed() {
    let mut fixture =
        Fixture::with_files(&[("a.md", "pier 4"), ("b.md", "pier 4"), ("c.md", "dock")]);
    fixture
        .edit_file("a.md", "4", "9")
        .rename_file("b.md", "in/b.md")
        .edit_file("in/b.md", "4", "9");
    assert_coverage(&fixture, &[create_absent_criterion("*", "pier 4")], "PASSED");
    assert_coverage(&fixture, &[create_present_criterion("*.md", "pier 9")], "PASSED");
    fixture.edit_file("c.md", "dock", "quay").write_file("d.md", "new");
    assert_coverage(
        &fixture,
        &[create_absent_criterion("*", "pier 4")],
        "FAILED no criterion covers c.md, d.md:",
    );
}

#[test]
fn removal_checks_cover_a_file_but_are_not_fail_to_pass() {
    let mut fixture = Fixture::with_files(&[("a.md", "pier"), ("b.md", "dock")]);
    fixture.delete_file("a.md").rename_file("b.md", "c.md");
    assert_coverage(&fixture, &[], "FAILED no criterion failed before");
    assert_coverage(&fixture, &[create_absent_criterion("a.md", "pier")], "PASSED");
}

#[test]
fn lockfile_is_covered_when_its_manifest_changed() {
    let mut fixture = Fixture::with_files(&[]);
    fixture.write_file("Cargo.lock", "").write_file("a.rs", "x");
    assert_coverage(
        &fixture,
        &[create_present_criterion("a.rs", "x")],
        "FAILED no criterion covers Cargo.lock",
    );
    fixture.write_file("core/Cargo.toml", "a = 1");
    assert_coverage(
        &fixture,
        &[create_present_criterion("a.rs", "x"), create_present_criterion("core/Cargo.toml", "a")],
        "PASSED",
    );
}

#[test]
fn waived_criterion_provides_no_coverage() {
    let mut fixture = Fixture::with_files(&[]);
    fixture.write_file("a.md", "x");
    let id = CriterionId(1);
    let waiver_reason = Some("obsolete".to_owned());
    let criteria = [RegisteredCriterion {
        id,
        criterion: create_present_criterion("a.md", "x"),
        is_from_user: false,
        waiver_reason,
    }];
    let report = evaluate_work(&VerificationInput { criteria: &criteria, ..fixture.to_input() });
    assert!(
        report.has_failures()
            && report.results().iter().any(|result| result.status() == Verdict::Waived)
    );
}

#[test]
fn exists_covers_a_modification_only_in_a_binary_file() {
    for (name, new, expected) in [("a.png", "\0new", "PASSED"), ("a.txt", "new", "FAILED")] {
        let mut fixture = Fixture::with_files(&[(name, "old")]);
        assert_coverage(
            fixture.write_file(name, new),
            &[Criterion::Exists { file: name.into() }],
            expected,
        );
    }
}

/// A work that changes `LIMIT` from 1 to 2. The existing test does not read it.
fn create_fix_fixture(change_type: ChangeType) -> Fixture {
    let mut fixture = Fixture::with_suite("LIMIT = 1\nSIZE = 1\n", &["size SIZE 1"]);
    fixture.change_type = Some(change_type);
    fixture.edit_file("lib.py", "LIMIT = 1", "LIMIT = 2");
    fixture
}

#[test]
fn fix_requires_a_test_that_fails_on_the_old_code() {
    let text = [create_present_criterion("lib.py", "LIMIT = 2")];
    for (tests, basis) in [
        (&["size SIZE 1"][..], None),
        (&["size SIZE 1", "vacuous SIZE 1"], None),
        (&["size SIZE 1", "limit LIMIT 2"], Some(Basis::Fixed)),
    ] {
        let mut fixture = create_fix_fixture(ChangeType::Fix);
        assert_eq!(fixture.write_tests(tests).verify(&text).basis(), basis, "{tests:?}");
    }
}

#[test]
fn test_that_cannot_load_on_the_old_code_gives_tested_basis() {
    let mut fixture = create_fix_fixture(ChangeType::Feature);
    fixture
        .edit_file("lib.py", "SIZE", "DEPTH = 3\nSIZE")
        .write_tests(&["size SIZE 1", "depth DEPTH 3"]);
    assert_eq!(fixture.verify(&[]).basis(), Some(Basis::Tested));
}

#[test]
fn refactor_requires_only_tests_that_pass() {
    let mut fixture = create_fix_fixture(ChangeType::Refactor);
    assert_eq!(fixture.verify(&[]).basis(), Some(Basis::Tested));
    assert_eq!(fixture.list_run_trees(), [TreeKind::Workspace]);
    fixture.standing_checks.clear();
    assert_eq!(fixture.verify(&[]).basis(), None);
}

#[test]
fn tests_do_not_cover_prose() {
    let mut fixture = create_fix_fixture(ChangeType::Refactor);
    let report = fixture.write_file("guide.md", "limit").verify(&[]);
    assert_row(&report, CheckKind::Coverage, "FAILED no criterion covers guide.md");
}

#[test]
fn read_only_command_does_not_show_a_fix() {
    for command in ["grep 'LIMIT = 2' lib.py", "grep 'LIMIT = 2' lib.py ; test $? -eq 0"] {
        let report =
            create_fix_fixture(ChangeType::Fix).verify(&[create_command_criterion(command)]);
        assert_row(&report, CheckKind::Coverage, "FAILED no test or command fails on the old code");
    }
}

#[test]
fn failure_that_does_not_repeat_on_the_old_code_does_not_show_a_fix() {
    let mut fixture = create_fix_fixture(ChangeType::Fix);
    let mut outputs = [
        create_test_output(2, &[]),
        create_test_output(1, &["passing_1"]),
        create_test_output(2, &[]),
    ]
    .into_iter();
    let report = fixture.verify_with(&[], |_, _| outputs.next().unwrap());
    assert_eq!((report.basis(), outputs.len()), (None, 0));
}
