//! Server errors, small context windows and `surety doctor`.

use crate::harness::*;

const NOTE_FILE: (&str, &str) = ("beds.md", "Sow the beans in April.\n");

fn build_edit_and_verify() -> [MockResponse; 2] {
    [
        call_propose_changes([build_edit("beds.md", "April", "May")]),
        call_verify_work([expect_present("beds.md", "May")]),
    ]
}

fn build_error_response(status: u16, message: &str) -> MockResponse {
    MockResponse::Http(status, json!({"error": {"message": message}}).to_string())
}

fn generate_filler_text(word_count: usize) -> String {
    "leaf mulch and loam\n".repeat(word_count / 4)
}

/// Makes the server reject requests above `max_tokens`, at four bytes per token, and respond to
/// summary requests with `build_summary`.
fn set_context_window(
    harness: &TestHarness,
    max_tokens: usize,
    build_summary: fn() -> MockResponse,
) {
    harness.model.set_interceptor(move |request| {
        let error_message = format!("This model's maximum context length is {max_tokens} tokens");
        if request.to_string().len() > max_tokens * 4 {
            Some(build_error_response(400, &error_message))
        } else {
            request.get("tools").is_none().then(build_summary)
        }
    });
}

fn get_last_request(harness: &TestHarness) -> String {
    harness.model.requests().pop().unwrap().to_string()
}

/// Builds `count` calls with long arguments, which pruning tool output cannot shrink.
fn build_long_searches(count: usize) -> impl Iterator<Item = MockResponse> {
    (0..count).map(|index| {
        call_tool("search", json!({"pattern": format!("{index} {}", "weed ".repeat(500))}))
    })
}

#[test]
fn tool_output_is_pruned_before_compaction() {
    let harness = TestHarness::new(&[NOTE_FILE]);
    set_context_window(&harness, 8000, || panic!("unexpected summary request"));
    (0..12).for_each(|index| {
        harness.write_file(
            &format!("{index}.txt"),
            format!("Plot {index}.\n{}", generate_filler_text(700)),
        )
    });
    let reads = (0..12).map(|index| call_read_file(&format!("{index}.txt")));
    harness
        .run_task(reads.chain(build_edit_and_verify()))
        .assert_status("verified")
        .assert_output_contains("Dropped old tool output");

    let last_request = get_last_request(&harness);
    assert!(
        last_request.contains(REQUEST)
            && last_request.contains("Plot 11.")
            && !last_request.contains("Plot 0.")
    );
    let oversized_requests =
        harness.model.requests().into_iter().filter(|request| request.to_string().len() > 32_000);
    assert_eq!(oversized_requests.count(), 1, "only one request may exceed the context window");
}

#[test]
fn compaction_summary_includes_work_state_and_persists_across_resume() {
    let harness = TestHarness::new(&[NOTE_FILE]);
    set_context_window(&harness, 6000, || reply_text("The beans are in beds.md."));
    let question = call_tool("ask_user", json!({"question": "Which month?"}));
    let responses = [
        call_set_work(&["done", "pending"]),
        call_verify_work([expect_absent("beds.md", "April")]),
        question,
    ];
    harness.run_task(responses).assert_status("pending");
    let responses = build_long_searches(12).chain([build_error_response(401, "Locked out")]);
    harness
        .run_with_args(&["--yes", "--resume", "last", "May"], responses)
        .assert_status("failed")
        .assert_output_contains("Compacting");
    let request_before = get_last_request(&harness);

    let [change, check] = build_edit_and_verify();
    harness
        .resume_task([change, call_set_work(&["done", "done"]), check])
        .assert_status("verified");
    let request_after = harness.model.requests()[0].to_string();
    for expected in
        [REQUEST, "Part 2", "Criterion C1", "Which month?", "The beans are in", "11 weed"]
    {
        assert!(
            request_before.contains(expected) && request_after.contains(expected),
            "{expected} in {request_after}"
        );
    }
}

#[test]
fn compaction_proceeds_when_summary_request_fails() {
    let harness = TestHarness::new(&[NOTE_FILE]);
    set_context_window(&harness, 6000, || build_error_response(400, "No summaries here"));
    harness
        .run_task(build_long_searches(12).chain(build_edit_and_verify()))
        .assert_status("verified")
        .assert_output_contains("No summaries here");
    assert!(get_last_request(&harness).contains(REQUEST));
}

#[test]
fn result_larger_than_context_window_can_be_read_with_offset() {
    let harness = TestHarness::new(&[("log.txt", &generate_filler_text(9000))]);
    set_context_window(&harness, 6000, || reply_text("Nothing yet."));
    harness
        .run_task([call_read_file("log.txt"), call_read_file("log.txt")])
        .assert_status("answered");
    let last_request = get_last_request(&harness);
    assert!(
        last_request.contains("Output dropped") && last_request.contains("Use offset for others")
    );
}

#[test]
fn context_window_smaller_than_first_request_is_reported() {
    let harness = TestHarness::new(&[NOTE_FILE]);
    set_context_window(&harness, 512, || panic!("unexpected summary request"));
    harness
        .run_task([])
        .assert_status("failed")
        .assert_output_contains("window of 512 tokens is too small")
        .assert_output_contains("Raise the server");
    assert_eq!(harness.model.requests().len(), 1);

    set_context_window(&harness, 32_000, || panic!("unexpected summary request"));
    harness.resume_task(build_edit_and_verify()).assert_status("verified");
}

#[test]
fn oversized_message_is_rejected_and_conversation_continues() {
    let harness = TestHarness::new(&[NOTE_FILE]);
    set_context_window(&harness, 6000, || reply_text("Nothing yet."));
    harness
        .run_with_args(&[&generate_filler_text(8000)], [])
        .assert_status("failed")
        .assert_output_contains("send a shorter message");
    harness
        .run_with_args(&["--yes", "--resume", "last", "Sow in May."], build_edit_and_verify())
        .assert_status("verified");
    assert!(get_last_request(&harness).contains("Sow in May."));
}

#[test]
fn profile_context_window_limits_request_size() {
    let harness = TestHarness::new(&[NOTE_FILE]);
    harness.write_user_config(&format!(
        "profiles.a = {{ base_url = '{}', window = 5000 }}",
        harness.model.url
    ));
    harness
        .model
        .set_interceptor(|request| request.get("tools").is_none().then(|| reply_text("Weeds.")));
    harness
        .run_task(build_long_searches(12).chain(build_edit_and_verify()))
        .assert_status("verified");
    assert!(harness.model.requests().iter().all(|request| request.to_string().len() < 22_000));
}

#[test]
fn image_is_sent_or_reported_as_omitted() {
    let harness = TestHarness::new(&[("bed.gif", "GIF89a")]);
    harness.run_task([call_read_file("bed.gif")]).assert_status("answered");
    assert!(harness.model.get_new_messages(1).contains("data:image/gif;base64,"));

    harness
        .run_with_args(
            &["What is in @bed.gif?"],
            [build_error_response(400, "image input is not supported")],
        )
        .assert_status("answered")
        .assert_output_contains("does not take images");
    assert!(
        harness.model.get_new_messages(0).contains("image_url")
            && harness.model.get_new_messages(1).contains("left out")
    );
}

#[test]
fn api_key_in_server_error_is_redacted() {
    let harness = TestHarness::new(&[NOTE_FILE]);
    let output = harness
        .run_task([build_error_response(401, &format!("Bad key {API_KEY}"))])
        .assert_output_contains("OPENAI_API_KEY");
    assert!(!format!("{output:?}").contains(API_KEY));
    assert_eq!(
        harness.run_shell(&format!("grep -rl {API_KEY} \"$HOME\" || echo nowhere")),
        "nowhere\n"
    );
    harness.resume_task(build_edit_and_verify()).assert_status("verified");
}

#[test]
fn doctor_reports_each_configuration_error() {
    let harness = TestHarness::new(&[]);
    let run_doctor = |response, arguments: &[&str]| {
        harness.model.set_responses([response]);
        harness.run_surety(&[&["doctor"], arguments].concat())
    };
    let call_get_time = || call_tool("get_time", json!({"city": "Lisbon"}));
    run_doctor(call_get_time(), &[])
        .assert_exit_code(0)
        .assert_output_contains("scripted made a tool call");
    run_doctor(reply_text("Noon."), &[])
        .assert_exit_code(0)
        .assert_output_contains("without calling the tool");
    run_doctor(build_error_response(404, "No such model: not found"), &["--model", "x"])
        .assert_exit_code(1)
        .assert_output_contains("from: scripted");
    let url_without_v1 = harness.model.url.trim_end_matches("/v1");
    run_doctor(call_get_time(), &["--base-url", url_without_v1])
        .assert_exit_code(1)
        .assert_output_contains("usually ends in /v1");

    harness.write_user_config("mode = 'auto'\n[profiles.a]\nmodle = 'x'\n");
    run_doctor(call_get_time(), &[])
        .assert_exit_code(1)
        .assert_output_contains("line 3: unknown field `modle`");
}
