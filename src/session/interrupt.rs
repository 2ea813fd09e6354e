//! An interrupt that takes effect before the engine reaches it in its command queue.

use tokio::sync::watch;

/// Counts the interrupts that were sent and are not handled yet. Clones share the count.
#[derive(Debug, Clone, Default)]
pub(crate) struct InterruptSignal(watch::Sender<usize>);

impl InterruptSignal {
    pub(crate) fn raise(&self) {
        self.0.send_modify(|count| *count += 1);
    }

    pub(crate) fn acknowledge(&self) {
        self.0.send_modify(|count| *count = count.saturating_sub(1));
    }

    /// Runs `future` until it completes. Drops it and returns `None` if the signal is raised.
    pub(crate) async fn run_until_raised<T>(&self, future: impl Future<Output = T>) -> Option<T> {
        let mut receiver = self.0.subscribe();
        tokio::select! {
            biased;
            _ = receiver.wait_for(|&count| count > 0) => None,
            output = future => Some(output),
        }
    }
}
