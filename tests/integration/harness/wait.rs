//! Polling for a condition.

use std::time::{Duration, Instant};

/// Long enough that only a failing test reaches it.
const TIMEOUT: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// Polls `predicate` until it returns true. Panics with `description` after [`TIMEOUT`].
#[track_caller]
pub(crate) fn wait_until(description: &str, mut predicate: impl FnMut() -> bool) {
    let start_time = Instant::now();
    while !predicate() {
        assert!(start_time.elapsed() < TIMEOUT, "timed out waiting until {description}");
        std::thread::sleep(POLL_INTERVAL);
    }
}
