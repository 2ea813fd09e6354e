use serde_json::json;

use super::*;

#[test]
fn into_stale_invalidates_every_passed_or_failed_result() {
    let fixture = Fixture::with_files(&[("a", "x")]);
    let criteria = [create_present_criterion("a", "x"), create_absent_criterion("a", "x")];
    let report = fixture.evaluate_work(&criteria).into_stale();
    let statuses: Vec<_> = report.results().iter().map(CheckResult::status).collect();
    assert_eq!(statuses, [Verdict::Stale; 2]);
    assert!(report.results().iter().all(|result| result.locations().is_empty()));
    assert!(!report.is_passed() && !report.has_failures());
}

#[test]
fn format_1_result_and_verdict_deserialize() {
    let hash = Hash::from_content("x");
    let stored_result = json!({
        "kind": "exists", "label": "exists a", "result": "PASSED", "read": hash, "only": "a",
    });
    let result: CheckResult =
        crate::stored_json::decode(stored_result.to_string().as_bytes()).unwrap();
    let verdict: Verdict = serde_json::from_value(json!({ "PASSED": hash })).unwrap();
    assert_eq!([result.status(), verdict], [Verdict::Passed(hash); 2]);
}
