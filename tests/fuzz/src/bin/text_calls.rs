//! Parses `<think>` blocks and tool calls that a server left in the text of a reply.
#![no_main]

use libfuzzer_sys::fuzz_target;
use serde_json::json;
use surety::internals::model::{Reply, ReplyBuilder};
use surety_fuzz::{assert_linear_time, build_tool_specs, split_randomly};

fuzz_target!(|text: &str| {
    assert_linear_time(text, |text| build_reply(&split_randomly(text)));
    let reply = build_reply(&[text]);
    assert_eq!(
        reply,
        build_reply(&split_randomly(text)),
        "the reply depends on the delta boundaries"
    );
    if reply.calls.is_empty() && !text.contains("<think>") {
        assert_eq!(reply.text.trim(), text.trim());
    }
    assert_eq!(build_reply(&["For example: ", text]).calls, [], "a call in prose was parsed");

    let arguments = json!({"path": text});
    let mut encodings = vec![json!({"name": "read", "arguments": arguments}).to_string()];
    if !text.contains("</parameter>") {
        encodings.push(format!("<function=read><parameter=path>\n{text}\n</parameter></function>"));
    }
    for encoding in encodings {
        let calls = build_reply(&["<tool_call>", &encoding, "</tool_call>"]).calls;
        assert_eq!(
            Vec::from_iter(calls.into_iter().map(|call| call.arguments)),
            [arguments.to_string()]
        );
    }
});

/// Builds a reply from text `deltas`, and clears the randomly generated call IDs.
fn build_reply(deltas: &[&str]) -> Reply {
    let mut on_event = drop;
    let mut builder = ReplyBuilder::new(&mut on_event, usize::MAX);
    deltas.iter().for_each(|delta| builder.add_text(delta));
    let mut reply = builder.build(&build_tool_specs());
    reply.calls.iter_mut().for_each(|call| call.id.clear());
    reply
}
