//! Maps slices in parallel when they are long enough to benefit.

use std::convert::Infallible;
use std::num::NonZero;
use std::panic::resume_unwind;
use std::thread;

use rayon::prelude::*;

/// Below this item count, the cost of waking worker threads exceeds the gain.
const MIN_PARALLEL_ITEMS: usize = 8;

/// The fewest items that are worth starting a thread for.
const MIN_ITEMS_PER_THREAD: usize = 128;

pub(crate) fn should_parallelize<T>(items: &[T]) -> bool {
    items.len() >= MIN_PARALLEL_ITEMS
}

/// Applies `transform` to each of `items`, preserving their order.
pub(crate) fn map<T: Sync, U: Send>(
    items: &[T],
    transform: impl Fn(&T) -> U + Sync + Send,
) -> Vec<U> {
    let Ok(results) = try_map(items, |item| Ok::<_, Infallible>(transform(item)));
    results
}

/// Like [`map`], but stops when `transform` returns an error.
pub(crate) fn try_map<T: Sync, U: Send, E: Send>(
    items: &[T],
    transform: impl Fn(&T) -> Result<U, E> + Sync + Send,
) -> Result<Vec<U>, E> {
    if should_parallelize(items) {
        items.par_iter().map(transform).collect()
    } else {
        items.iter().map(transform).collect()
    }
}

/// Like [`map`], for a caller that holds a lock for which the tasks of the global pool may wait.
pub(crate) fn map_on_new_threads<T: Sync, U: Send>(
    items: &[T],
    transform: impl Fn(&T) -> U + Sync,
) -> Vec<U> {
    let map_chunk = |chunk: &[T]| Vec::from_iter(chunk.iter().map(&transform));
    if items.len() <= MIN_ITEMS_PER_THREAD {
        return map_chunk(items);
    }
    let core_count = thread::available_parallelism().map_or(1, NonZero::get);
    let chunks = items.chunks(items.len().div_ceil(core_count).max(MIN_ITEMS_PER_THREAD));
    thread::scope(|scope| {
        let threads = Vec::from_iter(chunks.map(|chunk| scope.spawn(move || map_chunk(chunk))));
        let results = threads.into_iter().map(|thread| thread.join());
        results.flat_map(|result| result.unwrap_or_else(|panic| resume_unwind(panic))).collect()
    })
}
