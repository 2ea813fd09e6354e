use super::*;

/// A work that changes `A` from 1 to 2, and then replaces the tests with `tests`.
fn create_fixture(tests: &[&str]) -> Fixture {
    let mut fixture = Fixture::with_suite("A = 1\nB = 1\n", &["a A 1", "b B 1"]);
    fixture.edit_file("lib.py", "A = 1", "A = 2").write_tests(tests);
    fixture
}

fn list_changed_test_names(report: &VerificationReport) -> Vec<&str> {
    let tests = report.results().iter().flat_map(CheckResult::changed_tests);
    tests.map(|test| test.name.as_str()).collect()
}

#[test]
fn old_test_that_would_fail_needs_the_user() {
    let criteria = [create_present_criterion("lib.py", "A = 2")];
    for tests in [&["a A 2", "b B 1"][..], &["b B 1"], &["renamed A 2", "b B 1", "extra B 1"]] {
        let report = create_fixture(tests).verify(&criteria);
        assert!(report.is_awaiting_user(), "{tests:?}: {report}");
        assert_eq!(list_changed_test_names(&report), ["tests/test_lib.py::test_a"]);
    }
}

#[test]
fn removing_or_renaming_a_test_that_still_passes_is_accepted() {
    for tests in [&["b B 1"][..], &["renamed A 1", "b B 1"]] {
        let mut fixture = Fixture::with_suite("A = 1\nB = 1\n", &["a A 1", "b B 1"]);
        let report =
            fixture.edit_file("lib.py", "B = 1", "C = 1\nB = 1").write_tests(tests).verify(&[]);
        assert_row(&report, CheckKind::Tests, "PASSED");
    }
}

#[test]
fn criterion_on_the_text_of_a_test_is_not_an_old_test() {
    let mut fixture = Fixture::with_suite("A = 1\n", &["a A 1"]);
    let criteria = [create_command_criterion("grep 'renamed' tests/test_lib.py")];
    assert_row(
        &fixture.write_tests(&["renamed A 1"]).verify(&criteria),
        CheckKind::Tests,
        "PASSED",
    );
}

#[test]
fn waiver_covers_only_the_tests_that_the_user_saw() {
    let mut fixture = create_fixture(&["a A 2", "b B 1"]);
    let report = fixture.verify(&[]);
    fixture.waivers.extend(
        report
            .results()
            .iter()
            .filter(|result| result.needs_user())
            .filter_map(Waiver::from_result),
    );
    assert!(fixture.verify(&[]).is_passed());
    fixture.edit_file("lib.py", "B = 1", "B = 2").write_tests(&["a A 2", "b B 2"]);
    assert!(fixture.verify(&[]).is_awaiting_user());
    fixture.waivers.push(Waiver::for_all_subjects(WaiverTarget::Tests));
    assert!(fixture.verify(&[]).is_passed());
}

#[test]
fn waiver_does_not_cover_a_regression() {
    let mut fixture = create_fixture(&["a A 1", "b B 1"]);
    fixture
        .waivers
        .extend([WaiverTarget::Tests, WaiverTarget::Checks].map(Waiver::for_all_subjects));
    assert_row(&fixture.verify(&[]), CheckKind::Command, "FAILED 1 test fails now");
}
