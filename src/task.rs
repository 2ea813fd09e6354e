//! Creates runtimes, moves blocking work off the engine's thread, and awaits spawned tasks.

use std::{io, panic};

use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinError;

/// Creates a runtime that runs its tasks on the thread that drives it.
pub(crate) fn create_runtime() -> io::Result<Runtime> {
    Builder::new_current_thread().enable_all().build()
}

/// Runs `task` on a worker thread, and propagates its panic.
///
/// If the returned future is dropped, `task` still completes and its output is discarded.
pub(crate) async fn run_blocking<T: Send + 'static>(
    task: impl FnOnce() -> T + Send + 'static,
) -> T {
    join_task(tokio::task::spawn_blocking(task)).await
}

/// Awaits a task that is never aborted, and propagates its panic.
pub(crate) async fn join_task<T>(task: impl Future<Output = Result<T, JoinError>>) -> T {
    task.await.unwrap_or_else(|error| panic::resume_unwind(error.into_panic()))
}
