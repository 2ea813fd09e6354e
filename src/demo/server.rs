//! A minimal Chat Completions server on loopback that streams scripted replies.

use std::io::{self, BufRead, BufReader, IsTerminal, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

const END_OF_SCRIPT_TEXT: &str = "That is the end of the replay. Try `/undo`, or edit one of \
    the files and watch the table. `surety demo --round` replays a round. For real work, quit and \
    run `surety` in your own directory.";

/// Slows the stream to a readable rate when stdout is a terminal.
const DELAY_PER_WORD: Duration = Duration::from_millis(30);

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct ScriptedReply {
    text: String,
    calls: Vec<ScriptedCall>,
}

#[derive(Debug, Deserialize)]
struct ScriptedCall {
    name: String,
    arguments: Value,
}

/// Starts a thread that responds to each request with the next of `replies`. Returns the base URL.
pub(crate) fn spawn_server(replies: Vec<ScriptedReply>) -> io::Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let url = format!("http://{}/v1", listener.local_addr()?);
    std::thread::spawn(move || {
        let mut replies = replies.into_iter().enumerate().peekable();
        let final_reply =
            (usize::MAX, ScriptedReply { text: END_OF_SCRIPT_TEXT.to_owned(), calls: Vec::new() });
        for mut stream in listener.incoming().flatten() {
            let (reply_index, reply) = replies.peek().unwrap_or(&final_reply);
            // An interrupted reply is sent again for the next request.
            if handle_request(&mut stream, *reply_index, reply).unwrap_or(false) {
                replies.next();
            }
        }
    });
    Ok(url)
}

/// Streams `reply` and returns `true` for a Chat Completions request. Any other request gets a 404.
fn handle_request(
    stream: &mut TcpStream,
    reply_index: usize,
    reply: &ScriptedReply,
) -> io::Result<bool> {
    let mut request = BufReader::new(&*stream);
    let header_lines: Vec<String> = request
        .by_ref()
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let content_length = header_lines.iter().find_map(|line| {
        line.to_ascii_lowercase().strip_prefix("content-length:")?.trim().parse().ok()
    });
    io::copy(&mut request.take(content_length.unwrap_or(0)), &mut io::sink())?;
    if !header_lines.first().is_some_and(|line| line.contains("/chat/completions")) {
        return stream.write_all(b"HTTP/1.0 404 Not Found\r\n\r\n").map(|()| false);
    }
    stream.set_nodelay(true)?;
    stream.write_all(b"HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")?;
    let mut send_chunk = |delta: Value, finish_reason: Option<&str>| {
        let chunk =
            json!({"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]});
        stream.write_all(format!("data: {chunk}\n\n").as_bytes())
    };
    for word in reply.text.split_inclusive(' ') {
        send_chunk(json!({"content": word}), None)?;
        if io::stdout().is_terminal() {
            std::thread::sleep(DELAY_PER_WORD);
        }
    }
    for (index, ScriptedCall { name, arguments }) in reply.calls.iter().enumerate() {
        let function = json!({"name": name, "arguments": arguments.to_string()});
        let id = format!("call_{reply_index}_{index}");
        send_chunk(
            json!({"tool_calls": [{"index": index, "id": id, "function": function}]}),
            None,
        )?;
    }
    send_chunk(json!({}), Some("stop")).map(|()| true)
}
