//! Opening a long conversation and building its next request.

use divan::Bencher;
use serde_json::json;
use surety::internals::config::{Api, AppDirectories, Endpoint, Preset, Profile};
use surety::internals::conversation::{Event, StopReason, ToolResult};
use surety::internals::model::{ModelClient, ModelRequest, Reply, ToolCall};
use surety::internals::storage::{ConversationLog, ConversationSelector, ConversationStore};
use surety::internals::tools::list_task_tools;
use surety::internals::workspace::Workspace;
use tempfile::TempDir;

/// A turn is a reply with one call and a result of about 1 KB. Every tenth follows a user message.
const TURN_COUNTS: &[usize] = &[200, 2_000];

struct ConversationFixture {
    store: ConversationStore,
    _home: TempDir,
}

impl ConversationFixture {
    fn new(turn_count: usize) -> Self {
        let home = tempfile::tempdir().unwrap();
        let directories =
            AppDirectories { data: home.path().join("data"), config: home.path().join("config") };
        let store = ConversationStore::new(&directories, &Workspace::open(home.path()).unwrap());
        let mut log = store.create_conversation();
        log.record(&[Event::Started]).unwrap();
        for event in (0..turn_count)
            .flat_map(build_turn_events)
            .chain([Event::Stopped(StopReason::Finished)])
        {
            log.record(&[event]).unwrap();
        }
        Self { store, _home: home }
    }

    fn open(&self) -> ConversationLog {
        self.store
            .open_conversation(self.store.find_conversation(&ConversationSelector::Last).unwrap())
            .unwrap()
    }
}

fn build_turn_events(turn_index: usize) -> impl Iterator<Item = Event> {
    let text = format!("Now look at src/part_{turn_index}.rs").into();
    let user_message = Event::UserMessage { text, images: Vec::new() };
    let exchange = build_tool_exchange(turn_index);
    turn_index.is_multiple_of(10).then_some(user_message).into_iter().chain(exchange)
}

pub(crate) fn build_tool_exchange(turn_index: usize) -> [Event; 2] {
    let path = format!("src/part_{turn_index}.rs");
    let call = ToolCall {
        id: format!("call_{turn_index}"),
        name: "read_file".into(),
        arguments: json!({ "path": path }).to_string(),
        ..ToolCall::default()
    };
    let text = format!("The cause may be in `{path}`, so I will read that next.");
    let reply = Reply { text, calls: vec![call], ..Reply::default() };
    let result = ToolResult {
        text: format!("    let name = format!(\"part {{}}\", {turn_index});\n").repeat(24).into(),
        activity: Some(format!("Read {path}")),
        ..ToolResult::default()
    };
    [Event::ReplyCompleted { reply: reply.into(), usage: None }, Event::ToolResult(result)]
}

#[divan::bench(args = TURN_COUNTS, sample_count = 20, sample_size = 1)]
fn open_conversation(bencher: Bencher, turn_count: usize) {
    let fixture = ConversationFixture::new(turn_count);
    bencher.bench_local(|| fixture.open());
}

#[divan::bench(args = TURN_COUNTS)]
fn build_chat_request(bencher: Bencher, turn_count: usize) {
    bench_request_building(bencher, turn_count, Api::Chat);
}

#[divan::bench(args = TURN_COUNTS)]
fn build_responses_request(bencher: Bencher, turn_count: usize) {
    bench_request_building(bencher, turn_count, Api::Responses);
}

#[divan::bench(args = TURN_COUNTS)]
fn build_messages_request(bencher: Bencher, turn_count: usize) {
    bench_request_building(bencher, turn_count, Api::Messages);
}

/// Times token estimation and encoding of the whole history, with no compaction.
fn bench_request_building(bencher: Bencher, turn_count: usize, api: Api) {
    let fixture = ConversationFixture::new(turn_count);
    let log = fixture.open();
    let profile = Profile { preset: Some(Preset::Vllm), api: Some(api), ..Profile::default() };
    let model = ModelClient::new(Endpoint::from_profile(&profile).unwrap());
    let tools = list_task_tools();
    bencher.bench_local(|| {
        let messages = log.state().context.history.messages().to_vec();
        let request = ModelRequest { system_prompt: "", messages: &messages, tools: tools.specs() };
        (model.estimate_tokens(request), model.encode_request(request).unwrap())
    });
}
