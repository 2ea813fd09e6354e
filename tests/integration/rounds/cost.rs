//! What a small round costs in model requests, prompt cache misses and lines to review.
//!
//! `cargo test rounds::cost -- --nocapture` prints the figures.

use super::fixture::*;
use crate::harness::*;

const MAX_REQUESTS: usize = 10;
const MAX_REVIEWED_LINES: usize = 300;

/// Counts the lines that are added to `.surety/` since the last commit, in files that git does not
/// mark as generated.
fn count_reviewed_lines(harness: &TestHarness) -> usize {
    let diff = harness.run_shell(
        "git add -A && git diff --cached --numstat -- .surety ':(exclude,attr:linguist-generated)'",
    );
    diff.lines().map(|line| line.split('\t').next().unwrap().parse::<usize>().unwrap()).sum()
}

/// Counts the requests that are not the previous request with messages appended.
fn count_contexts(requests: &[Value]) -> usize {
    let is_continuation = |pair: &&[Value]| {
        let messages = pair[1]["messages"].as_array().unwrap();
        pair[0]["tools"] == pair[1]["tools"]
            && messages.starts_with(pair[0]["messages"].as_array().unwrap())
    };
    requests.len() - requests.windows(2).filter(is_continuation).count()
}

#[test]
fn small_round_is_within_its_request_and_review_limits() {
    let batched_responses = vec![
        call_read_file(SCRIPT_PATH),
        merge_calls(CUPS.build_specification_stage().into_iter().skip(1)),
        merge_calls(CUPS.build_solution_stage()),
        call_read_file(SCRIPT_PATH),
        merge_calls(CUPS.build_implementation_stage().into_iter().skip(1)),
        CUPS.submit_assessment("verified"),
    ];
    for responses in [CUPS.build_round_responses(), batched_responses] {
        let harness = create_round_fixture();
        harness.commit_all();
        let response_count = responses.len();
        run_round(&harness, responses).assert_status("verified");
        let requests = harness.model.requests();
        let line_count = count_reviewed_lines(&harness);
        println!("{} requests, {line_count} lines to review", requests.len());
        assert!(requests.len() == response_count && response_count <= MAX_REQUESTS);
        assert!((1..=MAX_REVIEWED_LINES).contains(&line_count));
        assert_eq!(count_contexts(&requests), 3, "planning, Implementation and Validation");
    }
}
