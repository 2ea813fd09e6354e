//! Runs blocking operations on threads other than the event loop's.

use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use tokio::sync::{Notify, oneshot};

use crate::task::create_runtime;

static TASK_FINISHED: Notify = Notify::const_new();

/// Resolves once any task has finished since the previous call resolved.
pub(crate) async fn wait_for_any_task() {
    TASK_FINISHED.notified().await;
}

/// A handle to an operation that runs on its own thread.
pub(crate) struct BackgroundTask<T> {
    result_receiver: Receiver<T>,
    started_at: Instant,
    /// Dropping this sender cancels a task from [`Self::start_async`].
    _cancel_sender: Option<oneshot::Sender<()>>,
}

impl<T: Send + 'static> BackgroundTask<T> {
    /// Starts `operation`, which runs to completion even if the handle is dropped.
    pub(crate) fn start(operation: impl FnOnce() -> T + Send + 'static) -> Self {
        Self::spawn_thread(|| Some(operation()))
    }

    /// Starts the future that `create_future` returns. Dropping the handle cancels it.
    pub(crate) fn start_async<F: Future<Output = T>>(
        create_future: impl FnOnce() -> F + Send + 'static,
    ) -> Self {
        let (cancel_sender, cancel_receiver) = oneshot::channel();
        let task = Self::spawn_thread(|| {
            create_runtime().ok()?.block_on(async {
                tokio::select! {
                    result = create_future() => Some(result),
                    _ = cancel_receiver => None,
                }
            })
        });
        Self { _cancel_sender: Some(cancel_sender), ..task }
    }

    fn spawn_thread(operation: impl FnOnce() -> Option<T> + Send + 'static) -> Self {
        let (result_sender, result_receiver) = mpsc::channel();
        std::thread::spawn(move || {
            if let Some(result) = operation() {
                let _ = result_sender.send(result);
                TASK_FINISHED.notify_one();
            }
        });
        Self { result_receiver, started_at: Instant::now(), _cancel_sender: None }
    }

    pub(crate) fn elapsed(&self) -> Duration {
        self.started_at.elapsed()
    }

    /// Blocks until the task finishes. Returns `None` if it panicked.
    pub(crate) fn join(self) -> Option<T> {
        self.result_receiver.recv().ok()
    }
}

/// If the task in `slot` has finished, empties `slot` and returns the task's result.
pub(crate) fn take_result<T>(slot: &mut Option<BackgroundTask<T>>) -> Option<T> {
    let result = slot.as_ref()?.result_receiver.try_recv().ok()?;
    *slot = None;
    Some(result)
}
