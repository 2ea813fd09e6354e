//! A mock ACP client for `surety acp`.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{ChildStdout, Stdio};

use serde_json::{Value, json};

use super::process::ChildGuard;
use super::responses::PARTIAL_REPLY;
use super::test_harness::TestHarness;

pub(crate) struct MockEditor {
    pub agent: ChildGuard,
    stdout_lines: Lines<BufReader<ChildStdout>>,
    pub session_id: Value,
    /// The option IDs to select in successive permission requests.
    pub option_ids: Vec<&'static str>,
    /// If set, the content returned by `fs/read_text_file` instead of the file on disk.
    pub unsaved_buffer: Option<&'static str>,
    /// Every notification and request from the agent.
    pub received_messages: Vec<Value>,
}

impl MockEditor {
    /// Spawns `surety acp` and sends `initialize`.
    pub(crate) fn start(harness: &TestHarness) -> Self {
        let mut command = harness.build_command(&["acp"]);
        command.current_dir(&harness.home).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut agent = ChildGuard(command.spawn().unwrap());
        let stdout_lines = BufReader::new(agent.0.stdout.take().unwrap()).lines();
        let mut editor = Self {
            agent,
            stdout_lines,
            session_id: Value::Null,
            option_ids: Vec::new(),
            unsaved_buffer: None,
            received_messages: Vec::new(),
        };
        let capabilities = json!({"fs": {"readTextFile": true}});
        editor.send_request(
            "initialize",
            json!({"protocolVersion": 1, "clientCapabilities": capabilities}),
        );
        editor
    }

    /// Like [`Self::start`], and creates a session in the workspace.
    pub(crate) fn open(harness: &TestHarness) -> Self {
        let mut editor = Self::start(harness);
        let response =
            editor.send_request("session/new", json!({"cwd": harness.workspace, "mcpServers": []}));
        editor.session_id = response["result"]["sessionId"].clone();
        editor
    }

    pub(crate) fn write_line(&mut self, line: impl std::fmt::Display) {
        writeln!(self.agent.0.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    /// Sends a request and returns its response. Meanwhile, responds to the agent's requests, and
    /// cancels the prompt if the model hangs.
    pub(crate) fn send_request(&mut self, method: &str, params: Value) -> Value {
        self.write_line(json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}));
        loop {
            let message: Value =
                serde_json::from_str(&self.stdout_lines.next().unwrap().unwrap()).unwrap();
            if message["id"] == 1 && message["method"].is_null() {
                return message;
            }
            let result = match message["method"].as_str().unwrap_or_default() {
                "session/request_permission" => Some(
                    json!({"outcome": {"outcome": "selected", "optionId": self.option_ids.remove(0)}}),
                ),
                "fs/read_text_file" => {
                    // A request that was sent between two prompts may name a file deleted since.
                    let disk_content =
                        std::fs::read_to_string(message["params"]["path"].as_str().unwrap());
                    let disk_content = disk_content.unwrap_or_default();
                    Some(json!({"content": self.unsaved_buffer.unwrap_or(&disk_content)}))
                }
                _ => None,
            };
            if let Some(result) = result {
                self.write_line(json!({"jsonrpc": "2.0", "id": message["id"], "result": result}));
            } else if message.to_string().contains(PARTIAL_REPLY) {
                let params = json!({"sessionId": self.session_id});
                self.write_line(
                    json!({"jsonrpc": "2.0", "method": "session/cancel", "params": params}),
                );
            }
            self.received_messages.push(message);
        }
    }

    /// Sends `text` as a prompt. Returns the stop reason and the work status, separated by a space.
    pub(crate) fn send_prompt(&mut self, text: &str) -> String {
        let params =
            json!({"sessionId": self.session_id, "prompt": [{"type": "text", "text": text}]});
        let result = &self.send_request("session/prompt", params)["result"];
        format!("{} {}", result["stopReason"], result["_meta"]["surety"]["status"]).replace('"', "")
    }

    /// Returns the title of each permission request so far.
    pub(crate) fn list_approvals(&self) -> Vec<&str> {
        let messages = self.received_messages.iter();
        let requests = messages.filter(|message| message["method"] == "session/request_permission");
        requests.map(|request| request["params"]["toolCall"]["title"].as_str().unwrap()).collect()
    }

    #[track_caller]
    pub(crate) fn assert_received(&self, substrings: &[&str]) {
        let contains_all = |message: &Value| {
            substrings.iter().all(|substring| message.to_string().contains(substring))
        };
        assert!(
            self.received_messages.iter().any(contains_all),
            "no message contains {substrings:?}: {:#?}",
            self.received_messages
        );
    }
}
