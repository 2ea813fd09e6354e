use super::*;

fn with_test_report(
    mut outcome: CommandOutput,
    change: impl FnOnce(&mut TestReport),
) -> CommandOutput {
    change(outcome.tests.as_mut().unwrap());
    outcome
}

/// Verifies a work whose standing check gives `before` on the baseline and `now` elsewhere.
fn verify_standing_check(before: &CommandOutput, now: &CommandOutput) -> VerificationReport {
    let mut fixture = Fixture::with_suite("A = 1\n", &[]);
    fixture.edit_file("lib.py", "1", "2").verify_with(&[], |_, files| {
        if files["lib.py"].contains('1') { before.clone() } else { now.clone() }
    })
}

#[test]
fn standing_check_fails_on_regressions_and_asks_when_inconclusive() {
    let exit = create_exit_output;
    let tests = create_test_output;
    let aborted = || {
        with_test_report(
            CommandOutput { termination: Termination::Exited(2), ..tests(0, &[]) },
            |report| report.incomplete = true,
        )
    };
    let fail_fast =
        || with_test_report(tests(1, &["a"]), |report| report.stopped_at_failure = true);
    let timed_out = || CommandOutput { termination: Termination::TimedOut, ..exit(0) };
    for (before, now, expected, needs_user) in [
        (tests(2, &["a"]), tests(2, &["a"]), "PASSED 2 tests pass; 1 test still fails", false),
        (
            tests(2, &["a"]),
            tests(2, &["b"]),
            "FAILED 1 test fails now and did not before: b",
            false,
        ),
        (tests(2, &["a"]), tests(1, &["a", "a"]), "FAILED 1 test fails now", false),
        (tests(2, &["a"]), aborted(), "FAILED it ran all of its tests before", false),
        (tests(2, &[]), tests(0, &[]), "FAILED it runs no test", false),
        (exit(0), exit(3), "FAILED it passed before the work; now exit 3", false),
        (exit(0), timed_out(), "FAILED it passed before the work; now timed out", false),
        (timed_out(), timed_out(), "FAILED it does not finish", true),
        (exit(1), exit(1), "FAILED it fails before and after", true),
        (exit(127), exit(127), "FAILED it cannot start", true),
        (aborted(), aborted(), "FAILED it fails before and after", true),
        (fail_fast(), fail_fast(), "FAILED it stops at an old failure", true),
    ] {
        let report = verify_standing_check(&before, &now);
        assert_row(&report, CheckKind::Command, expected);
        assert_eq!(report.results().iter().any(CheckResult::needs_user), needs_user, "{expected}");
    }
}

#[test]
fn flaky_failure_is_named_and_does_not_fail_the_check() {
    let mut fixture = Fixture::with_suite("A = 1\n", &[]);
    let mut outputs = vec![create_test_output(1, &["passing_1"])];
    let report = fixture
        .edit_file("lib.py", "1", "2")
        .verify_with(&[], |_, _| outputs.pop().unwrap_or(create_test_output(2, &[])));
    assert_row(
        &report,
        CheckKind::Command,
        "PASSED 2 tests pass; flaky, and so not counted: passing_1",
    );
}

#[test]
fn command_result_is_stale_after_the_files_change() {
    let mut fixture = Fixture::with_files(&[]);
    let criterion = || create_command_criterion("try");
    assert_eq!(
        fixture.record_run("try", create_exit_output(0)).format_criterion_result(criterion()),
        "? PASSED"
    );
    assert!(
        fixture.write_file("a", "x").format_criterion_result(criterion()).starts_with("? STALE")
    );
}

#[test]
fn test_report_overrides_zero_exit_code() {
    let mut fixture = Fixture::with_files(&[]);
    fixture.record_run(
        "masked",
        CommandOutput { termination: Termination::Exited(0), ..create_test_output(1, &["a"]) },
    );
    fixture
        .record_run("empty", create_test_output(0, &[]))
        .record_run("quiet", with_test_report(create_test_output(0, &[]), |t| t.uncounted = true));
    assert_eq!(
        fixture.format_criterion_result(create_command_criterion("masked")),
        "? FAILED exit 0; failing: a"
    );
    assert!(
        fixture
            .format_criterion_result(create_command_criterion("empty"))
            .ends_with("FAILED it ran no test")
    );
    assert_eq!(
        fixture.format_criterion_result(create_command_criterion("quiet")),
        "? PASSED the tests pass"
    );
    assert!(
        validate_first_run(&create_test_output(0, &[])).is_err()
            && validate_first_run(&create_exit_output(127)).is_err()
    );
    assert!(
        validate_first_run(&create_test_output(0, &["a"])).is_ok()
            && validate_first_run(&create_exit_output(1)).is_ok()
    );
}

#[test]
fn agent_run_on_the_same_files_is_reused() {
    let mut fixture = Fixture::with_suite("A = 1\n", &["a A 1"]);
    fixture.change_type = Some(ChangeType::Refactor);
    fixture
        .edit_file("lib.py", "\n", "\n\n")
        .record_run("suite 2>&1 | tail -5", create_test_output(1, &[]));
    assert!(fixture.verify(&[]).is_passed());
    assert_eq!(fixture.list_run_trees(), [TreeKind::Workspace]);
}

#[test]
fn regression_in_a_command_that_is_no_check_fails() {
    for (baseline_source, is_passed) in [("A = 1\nB = 1\n", false), ("A = 1\nB = 0\n", true)] {
        let mut fixture = Fixture::with_suite(baseline_source, &["a A 1", "b B 1"]);
        fixture.standing_checks.clear();
        fixture.write_file("lib.py", "A = 1\nB = 2\n");
        fixture.record_run("suite", create_test_output(1, &["tests/test_lib.py::test_b"]));
        let report = fixture.verify(&[create_present_criterion("lib.py", "B = 2")]);
        assert_eq!(report.is_passed(), is_passed, "{report}");
    }
}

#[test]
fn known_failure_must_fail_on_the_baseline_and_not_be_requested() {
    let criteria =
        [Criterion::Command { command: "suite".into(), known_failures: vec!["test_b".into()] }];
    for (baseline_source, message, expected) in [
        ("A = 0\nB = 0\n", "Fix A.", "PASSED 1 test passes; 1 test still fails"),
        ("A = 0\nB = 1\n", "Fix A.", "FAILED listed as known, but not failing"),
        ("A = 0\nB = 0\n", "Fix test_b.", "FAILED the user named"),
    ] {
        let mut fixture = Fixture::with_suite(baseline_source, &["a A 1", "b B 1"]);
        fixture.standing_checks.clear();
        fixture.user_messages.push(message.into());
        let report = fixture.write_file("lib.py", "A = 1\nB = 0\n").verify(&criteria);
        assert_row(&report, CheckKind::Command, expected);
    }
}
