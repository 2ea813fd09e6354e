//! Fault injection, so that tests can interrupt Surety at each of its writes.
//!
//! A debug build sends itself SIGKILL at the fault point whose 1-based number is in
//! `SURETY_KILL_AT_WRITE`. In a release build every fault point is a no-op.

use std::io;

/// Marks a point between two writes at which a crash or an I/O error must be recoverable.
pub(crate) fn check_fault_point() -> io::Result<()> {
    #[cfg(debug_assertions)]
    kill_at_configured_write()?;
    #[cfg(test)]
    injected::fail_at_configured_write()?;
    Ok(())
}

#[cfg(debug_assertions)]
fn kill_at_configured_write() -> io::Result<()> {
    use std::sync::LazyLock;
    use std::sync::atomic::{AtomicUsize, Ordering};

    use rustix::process::{Signal, getpid, kill_process};

    static KILL_AT_WRITE: LazyLock<Option<usize>> =
        LazyLock::new(|| std::env::var("SURETY_KILL_AT_WRITE").ok()?.parse().ok());
    static NEXT_WRITE_NUMBER: AtomicUsize = AtomicUsize::new(1);

    if *KILL_AT_WRITE == Some(NEXT_WRITE_NUMBER.fetch_add(1, Ordering::Relaxed)) {
        kill_process(getpid(), Signal::KILL)?;
    }
    Ok(())
}

#[cfg(test)]
pub(crate) mod injected {
    use std::cell::{Cell, RefCell};
    use std::io;
    use std::ops::Range;

    thread_local! {
        static FAILING_WRITES: RefCell<Range<usize>> = RefCell::default();
        static NEXT_WRITE_INDEX: Cell<usize> = const { Cell::new(0) };
    }

    /// Runs `action`, failing with `ENOSPC` each write of this thread whose 0-based index is in
    /// `write_indexes`. A range that ends at `usize::MAX` simulates a crash.
    pub(crate) fn run_with_full_disk<T>(
        write_indexes: Range<usize>,
        action: impl FnOnce() -> T,
    ) -> T {
        NEXT_WRITE_INDEX.set(0);
        FAILING_WRITES.set(write_indexes);
        let result = action();
        FAILING_WRITES.take();
        result
    }

    pub(super) fn fail_at_configured_write() -> io::Result<()> {
        let index = NEXT_WRITE_INDEX.replace(NEXT_WRITE_INDEX.get() + 1);
        let should_fail = FAILING_WRITES.with_borrow(|indexes| indexes.contains(&index));
        if should_fail { Err(rustix::io::Errno::NOSPC.into()) } else { Ok(()) }
    }
}
