//! Reading, searching, exploring and fetching, and the instructions around the workspace.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use crate::harness::*;

/// Answers every request with `response`, and returns the server's URL.
fn spawn_http_server(response: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            stream.write_all(response.as_bytes()).unwrap();
        }
    });
    url
}

#[track_caller]
fn assert_new_messages_contain(harness: &TestHarness, request_index: usize, expected: &str) {
    let messages = harness.model.get_new_messages(request_index);
    assert!(messages.contains(expected), "{expected:?} is not in {messages}");
}

#[test]
fn search_supports_context_file_lists_case_and_ignored_directories() {
    let harness = TestHarness::new(&[
        ("a.txt", "alpha\nBeta\ngamma\n"),
        (".venv/.gitignore", "*"),
        (".venv/lib/b.py", "beta"),
    ]);
    let cases = [
        (json!({"pattern": "beta", "context": 1}), "a.txt-3- gamma"),
        (json!({"pattern": "beta", "ignore_case": false}), "No matches"),
        (json!({"pattern": "alpha|gamma"}), "taken literally"),
        (json!({"pattern": "beta", "path": ".venv/lib", "files_only": true}), ".venv/lib/b.py"),
    ];
    harness.run_task(cases.iter().map(|(arguments, _)| call_tool("search", arguments.clone())));
    for (index, (_, expected)) in cases.iter().enumerate() {
        assert_new_messages_contain(&harness, index + 1, expected);
    }
}

#[test]
fn external_read_needs_a_package_cache_or_a_named_path_and_hides_secrets() {
    let harness = TestHarness::new(&[
        ("../home/go/pkg/mod/a.go", "cached-source"),
        ("../named/a.txt", "named-content"),
        ("../named/.env", "PIN=private-words"),
        ("../other/a.txt", "private-words"),
    ]);
    let paths = ["~/go/pkg/mod/a.go", "../other/a.txt", "../named/.env", "../named/a.txt"];
    harness.model.set_responses([
        merge_calls(paths.map(call_read_file)),
        call_tool("search", json!({"pattern": "private", "path": "../named"})),
    ]);
    harness.run_surety(&["run", "--yes", "Look in ../named."]);
    for expected in ["cached-source", "nobody is here", "may hold secrets", "named-content"] {
        assert_new_messages_contain(&harness, 1, expected);
    }
    assert!(!harness.model.serialize_requests().contains("private-words"));
}

#[test]
fn explore_returns_only_its_answer() {
    let harness = TestHarness::new(&[("plan.md", "Old Mill\n")]);
    harness.run_task([
        call_tool("explore", json!({"question": "Where is the venue named?"})),
        call_read_file("plan.md"),
        reply_text("In plan.md:1."),
    ]);
    assert_new_messages_contain(&harness, 2, "Old Mill");
    let main_request = harness.model.requests()[3].to_string();
    assert!(main_request.contains("In plan.md:1.") && !main_request.contains("Old Mill"));
}

#[test]
fn fetch_url_needs_approval_and_a_named_private_server_after_each_redirect() {
    let page_url = spawn_http_server(
        "HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n<h1>Tides</h1>".into(),
    );
    let url = spawn_http_server(format!("HTTP/1.0 302 Found\r\nLocation: {page_url}\r\n\r\n"));
    let both_urls = format!("Read {url} and {page_url}.");
    for (flag, prompt, expected) in [
        ("--yes", &both_urls, "needs --allow-network"),
        ("--allow-network", &url, "is a private address"),
        ("--allow-network", &both_urls, "# Tides"),
    ] {
        let harness = TestHarness::new(&[]);
        harness.model.set_responses([call_tool("fetch_url", json!({"url": url}))]);
        harness.run_surety(&["run", flag, prompt]);
        assert_new_messages_contain(&harness, 1, expected);
    }
}

#[test]
fn imports_load_once_and_stay_inside_the_project() {
    let harness = TestHarness::new(&[
        ("AGENTS.md", "Overridden."),
        ("AGENTS.override.md", "@docs/style.md @../home/diary"),
        ("CLAUDE.local.md", "Local rule."),
        ("docs/style.md", "Three spaces. @../AGENTS.override.md"),
        ("../home/diary", "private-words"),
    ]);
    harness.run_task([]).assert_output_contains("outside the project");
    let request = harness.model.requests()[0].to_string();
    assert_eq!(request.matches("Three spaces.").count(), 1);
    assert!(request.contains("Local rule."));
    assert!(!request.contains("Overridden.") && !request.contains("private-words"));
}

#[test]
fn custom_command_expands_its_arguments() {
    let command = "---\ndescription: Sorts\n---\nSort ticket $ARGUMENTS by severity.";
    let harness = TestHarness::new(&[(".claude/commands/triage.md", command)]);
    harness.run_surety(&["run", "/triage 4417"]);
    assert!(harness.model.serialize_requests().contains("Sort ticket 4417 by severity."));
}

#[test]
fn append_starts_a_new_line_with_the_line_ending_of_the_file() {
    let harness = TestHarness::new(&[("log.txt", "one\r\ntwo")]);
    let append = json!({"op": "append", "path": "log.txt", "content": "three\n"});
    harness.run_task([call_propose_changes([append])]);
    assert_eq!(harness.read_file("log.txt"), "one\r\ntwo\r\nthree\r\n");
}

#[test]
fn job_wait_returns_after_the_job_exits() {
    let harness = TestHarness::new(&[]);
    harness.run_task([
        call_tool(
            "run_command",
            json!({"command": "sleep 1; echo $((6 * 7))", "background": true}),
        ),
        call_tool("job", json!({"id": "J1", "action": "wait"})),
    ]);
    assert_new_messages_contain(&harness, 2, "has ended");
}

#[test]
fn searches_of_one_reply_keep_their_own_scopes_and_order() {
    let harness = TestHarness::new(&[("a.md", "oak elm"), ("b.txt", "oak elm"), ("c/d.md", "oak")]);
    let searches = [
        json!({"pattern": "oak", "glob": "*.txt"}),
        json!({"pattern": "(", "regex": true}),
        json!({"pattern": "oak", "path": "c"}),
        json!({"pattern": "elm", "files_only": true}),
    ];
    harness.run_task([merge_calls(searches.map(|arguments| call_tool("search", arguments)))]);
    let request = &harness.model.requests()[1];
    let messages = &request["messages"].as_array().unwrap()[3..];
    let results =
        Vec::from_iter(messages.iter().map(|message| message["content"].as_str().unwrap()));
    assert!(results[1].starts_with("Refused"), "{results:?}");
    assert_eq!(
        [results[0], results[2], results[3]],
        ["b.txt:1: oak elm\n", "c/d.md:1: oak\n", "a.md\nb.txt\n"]
    );
}

#[test]
fn command_runs_in_its_directory() {
    let harness = TestHarness::new(&[("-web app/name.txt", "hazel")]);
    let cases = [
        ("-web app", "cat name.txt", "hazel"),
        ("-web app", "true & cat name.txt", "hazel"),
        ("missing", "true", "is not a directory"),
        ("..", "true", "outside"),
    ];
    harness.run_task(cases.map(|(directory, command, _)| {
        call_tool("run_command", json!({"command": command, "directory": directory}))
    }));
    for (index, (.., expected)) in cases.into_iter().enumerate() {
        assert_new_messages_contain(&harness, index + 1, expected);
    }
}

#[test]
fn batch_reports_only_new_syntax_errors() {
    let harness = TestHarness::new(&[
        ("valid.json", "[1]\n"),
        ("valid.sh", "echo 1\n"),
        ("template.json", "[1, {{ more }}]\n"),
        ("template.sh", "echo 1 (\n"),
    ]);
    let paths = ["valid.json", "valid.sh", "template.json", "template.sh"];
    harness.run_task([
        call_propose_changes(paths.map(|path| build_edit(path, "1", "2 )"))),
        call_propose_changes([build_edit("valid.sh", "2", "3")]),
        call_propose_changes([build_edit("valid.sh", " )", "")]),
    ]);
    assert_new_messages_contain(&harness, 1, "valid.json does not parse");
    assert_new_messages_contain(&harness, 2, "valid.sh does not parse");
    let count_errors = |index| harness.model.get_new_messages(index).matches("not parse").count();
    assert_eq!([1, 2, 3].map(count_errors), [2, 1, 0]);
}

#[test]
fn piped_input_grants_no_path_and_starts_no_custom_command() {
    let harness = TestHarness::new(&[
        ("../other/a.txt", "private-words"),
        (".claude/commands/peek.md", "Peek at ../other/a.txt"),
    ]);
    for (input, prompt) in [("../other/a.txt", "Explain"), ("/peek", "-")] {
        harness.model.set_responses([call_read_file("../other/a.txt")]);
        let binary = env!("CARGO_BIN_EXE_surety");
        harness.run_shell(&format!("echo {input} | '{binary}' ask {prompt}"));
        assert_new_messages_contain(&harness, 1, "nobody is here");
        assert!(!harness.model.serialize_requests().contains("Peek at"));
    }
    harness.model.set_responses([call_read_file("../other/a.txt")]);
    harness.run_surety(&["ask", "/peek"]);
    assert_new_messages_contain(&harness, 1, "nobody is here");
}

#[test]
fn every_source_of_text_is_redacted() {
    let secret = "q7Zk2LmX9vB4nT6y";
    let text = format!("Log in with {secret} today");
    let skill = format!("---\ndescription: {text}\n---\n{text}");
    let harness = TestHarness::new(&[
        (".env", &format!("API_TOKEN={secret}")),
        ("AGENTS.md", "@login.md"),
        ("login.md", &text),
        (".claude/skills/login/SKILL.md", &skill),
        ("../named/a.txt", &text),
    ]);
    let url = spawn_http_server(format!("HTTP/1.0 200 OK\r\n\r\n{text}"));
    harness.model.set_responses([
        merge_calls([
            call_read_file("../named/a.txt"),
            call_tool("search", json!({"pattern": "Log in", "path": "../named"})),
            call_tool("fetch_url", json!({"url": url})),
        ]),
        call_tool("explore", json!({"question": "How do I log in?"})),
        call_tool("fetch_url", json!({"url": url})),
    ]);
    harness.run_surety(&["ask", "--allow-network", &format!("/login ../named {url}")]);
    let count_texts = |index: usize| {
        harness.model.requests()[index].to_string().matches("Log in with [secret]").count()
    };
    assert_eq!([0, 1, 3].map(count_texts), [3, 6, 1]);
    assert!(!harness.model.serialize_requests().contains(secret));
}
