//! Assertions and input generators shared by the fuzz targets.

pub mod json;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use cpu_time::ThreadTime;
use fastrand::Rng;
use surety::internals::model::ToolSpec;

/// One input in this many is timed, because timing costs as much as several hundred executions.
const TIMING_SAMPLE_INTERVAL: u32 = 1000;
const LARGE_INPUT_BYTES: usize = 128 << 10;
const SIZE_RATIO: u32 = 8;
const MAX_TIME_RATIO: u32 = 3 * SIZE_RATIO;
/// The ratio of shorter durations is dominated by noise.
const MIN_SIGNIFICANT_DURATION: Duration = Duration::from_millis(150);

/// Creates a random number generator seeded from `input`, so that a failure is reproducible.
pub fn create_rng(input: &(impl Hash + ?Sized)) -> Rng {
    let mut hasher = DefaultHasher::new();
    input.hash(&mut hasher);
    Rng::with_seed(hasher.finish())
}

/// Splits `text` at random character boundaries, to simulate the deltas of a stream.
pub fn split_randomly(text: &str) -> Vec<&str> {
    let mut rng = create_rng(text);
    let mut remaining = text;
    let mut chunks = Vec::new();
    while !remaining.is_empty() {
        let (chunk, suffix) = remaining.split_at(remaining.ceil_char_boundary(rng.usize(1..12)));
        chunks.push(chunk);
        remaining = suffix;
    }
    chunks
}

/// Returns `text` without a random substring, to simulate the other revision of an edited file.
pub fn remove_random_range(text: &str) -> String {
    let mut rng = create_rng(text);
    let start = text.floor_char_boundary(rng.usize(..=text.len()));
    let end = text.ceil_char_boundary(start + rng.usize(..40));
    [&text[..start], &text[end..]].concat()
}

/// For a sample of inputs, repeats a fragment of `text` and asserts that the CPU time of `parse`
/// grows linearly. The fuzzer's own inputs are too short to expose superlinear time.
pub fn assert_linear_time<T>(text: &str, parse: impl Fn(&str) -> T) {
    let mut rng = create_rng(text);
    if text.is_empty() || rng.u32(..TIMING_SAMPLE_INTERVAL) > 0 {
        return;
    }
    let mut start = text.floor_char_boundary(rng.usize(..text.len()));
    let mut end = text.ceil_char_boundary(start + rng.usize(1..8));
    if rng.bool() {
        start = text[..start].rfind('\n').map_or(0, |index| index + 1);
        end = text[end..].find('\n').map_or(text.len(), |index| end + index + 1);
    }
    let fragment = &text[start..end];
    let measure_time = |byte_count: usize| {
        let repeated = fragment.repeat(byte_count.div_ceil(fragment.len()));
        let input = [&text[..start], &repeated, &text[end..]].concat();
        let start_time = ThreadTime::now();
        std::hint::black_box(parse(&input));
        start_time.elapsed()
    };
    let small_time = measure_time(LARGE_INPUT_BYTES / SIZE_RATIO as usize);
    let large_time = measure_time(LARGE_INPUT_BYTES);
    assert!(
        large_time < MIN_SIGNIFICANT_DURATION || large_time < small_time * MAX_TIME_RATIO,
        "{SIZE_RATIO} times as many {fragment:?} take {large_time:?}, up from {small_time:?}"
    );
}

/// Asserts that `text` contains no ASCII control character except line feed and tab.
#[track_caller]
pub fn assert_no_control_characters(text: &str) {
    let is_forbidden = |byte: u8| byte.is_ascii_control() && byte != b'\t';
    let line = text.split('\n').find(|line| line.bytes().any(is_forbidden));
    assert_eq!(line, None, "a line contains a control character");
}

/// Builds the tool list against which replies are parsed.
pub fn build_tool_specs() -> [ToolSpec; 1] {
    let properties = serde_json::json!({"path": {"type": "string"}, "limit": {"type": "integer"}});
    let parameters = serde_json::json!({"properties": properties});
    [ToolSpec { name: "read".into(), description: "Reads.".into(), parameters: parameters.into() }]
}
