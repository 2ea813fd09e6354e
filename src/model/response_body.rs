//! Reading a response body with bounded memory.

use std::io;
use std::ops::Range;
use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt, stream};
use reqwest::{Body, Response};
use tokio::runtime::Handle;
use tokio::task::coop::consume_budget;
use tokio::time::{sleep, timeout};

use super::error::find_root_cause;

const BOM: &[u8] = "\u{FEFF}".as_bytes();
/// The size limit for a non-streaming body, and for one line of a stream.
const MAX_BUFFERED_BYTES: usize = 8 << 20;
/// The size limit for a stream. An event is about 100 times the size of the token that it carries.
const MAX_STREAM_BYTES: usize = 128 << 20;
/// How long to wait for the end of a body after its last event, so that the connection is reused.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(100);

/// Waking up costs more than decoding an event, so a fast stream is read in batches. The interval
/// is shorter than a frame of the TUI, and also bounds the delay that it adds to a reply.
const BATCH_INTERVAL: Duration = Duration::from_millis(30);
/// A shorter wait for a chunk means that it was buffered, and a longer one that the stream is slow.
const FAST_STREAM_WAIT: Range<Duration> = Duration::from_millis(1)..Duration::from_millis(10);
/// A shorter stream is not batched, because the delay would be a large share of its time.
const MIN_BATCHED_STREAM_AGE: Duration = Duration::from_secs(1);

/// Reads the body of `response`, stopping once it has [`MAX_BUFFERED_BYTES`].
pub(crate) async fn read_body(mut response: Response) -> reqwest::Result<Vec<u8>> {
    let mut body = Vec::new();
    while body.len() < MAX_BUFFERED_BYTES
        && let Some(chunk) = response.chunk().await?
    {
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// Returns the body of `response` with one line per chunk, yielding to the scheduler between lines.
///
/// Otherwise async-openai rescans a partial line for every chunk, and queues events without bound
/// while the consuming task is not scheduled.
pub(crate) fn split_into_lines(response: Response) -> Body {
    let reader = LineReader {
        response: Some(response),
        partial_line: Vec::new(),
        total_bytes: 0,
        started_at: Instant::now(),
        is_batch_complete: false,
    };
    let line_batches = stream::try_unfold(reader, |mut reader| async move {
        io::Result::Ok(reader.read_lines().await?.map(|lines| (lines, reader)))
    });
    let yield_between_lines = |lines| {
        stream::iter(lines).then(|line: Vec<u8>| async move {
            consume_budget().await;
            io::Result::Ok(line)
        })
    };
    Body::wrap_stream(line_batches.map_ok(yield_between_lines).try_flatten())
}

struct LineReader {
    /// `None` only during `drop`.
    response: Option<Response>,
    partial_line: Vec<u8>,
    total_bytes: usize,
    started_at: Instant,
    /// Whether the last chunk was the latest one of a fast stream.
    is_batch_complete: bool,
}

impl LineReader {
    /// Returns the lines that the next chunk completes, or `None` at the end of the body.
    async fn read_lines(&mut self) -> io::Result<Option<Vec<Vec<u8>>>> {
        let Some(response) = &mut self.response else { return Ok(None) };
        if self.is_batch_complete {
            sleep(BATCH_INTERVAL).await;
        }
        let requested_at = Instant::now();
        let chunk = response.chunk().await;
        self.is_batch_complete = FAST_STREAM_WAIT.contains(&requested_at.elapsed())
            && requested_at - self.started_at > MIN_BATCHED_STREAM_AGE;
        let chunk = chunk.map_err(|error| io::Error::other(find_root_cause(&error).to_string()))?;
        let Some(chunk) = chunk else { return Ok(None) };
        let mut lines = Vec::new();
        for segment in chunk.split_inclusive(|&byte| byte == b'\n') {
            self.partial_line.extend_from_slice(segment);
            if segment.ends_with(b"\n") {
                // The event stream parser panics on a byte order mark.
                let line = self.partial_line.strip_prefix(BOM).unwrap_or(&self.partial_line);
                lines.push(line.to_vec());
                self.partial_line.clear();
            }
        }
        self.total_bytes += chunk.len();
        check_size("the response body", self.total_bytes, MAX_STREAM_BYTES)?;
        check_size("a line of the response body", self.partial_line.len(), MAX_BUFFERED_BYTES)?;
        Ok(Some(lines))
    }
}

/// A decoder stops at the last event, but a connection is reused only if its body is fully read.
impl Drop for LineReader {
    fn drop(&mut self) {
        if let Some(response) = self.response.take()
            && let Ok(runtime) = Handle::try_current()
        {
            runtime.spawn(async { timeout(DRAIN_TIMEOUT, read_body(response)).await.is_ok() });
        }
    }
}

fn check_size(label: &str, byte_count: usize, max_bytes: usize) -> io::Result<()> {
    if byte_count > max_bytes {
        return Err(io::Error::other(format!("{label} exceeds the limit of {max_bytes} bytes")));
    }
    Ok(())
}
