//! Translates Unix signals into requests for the event loop.

use std::io;

use rustix::process::{self, Signal as SignalNumber};
use tokio::signal::unix::{Signal, SignalKind, signal};

/// The action that a received signal requests.
pub(crate) enum SignalRequest {
    Quit,
    /// `SIGINT` or `SIGQUIT`. The keyboard sends them only while the external editor runs.
    Interrupt,
    Suspend,
}

/// The streams of the signals that the TUI handles.
pub(crate) struct SignalListener {
    terminate: Signal,
    hangup: Signal,
    interrupt: Signal,
    quit: Signal,
    suspend: Signal,
}

impl SignalListener {
    pub(crate) fn register_handlers() -> io::Result<Self> {
        Ok(Self {
            terminate: signal(SignalKind::terminate())?,
            hangup: signal(SignalKind::hangup())?,
            interrupt: signal(SignalKind::interrupt())?,
            quit: signal(SignalKind::quit())?,
            suspend: signal(SignalKind::from_raw(SignalNumber::TSTP.as_raw()))?,
        })
    }

    pub(crate) async fn receive_request(&mut self) -> SignalRequest {
        tokio::select! {
            _ = self.terminate.recv() => SignalRequest::Quit,
            _ = self.hangup.recv() => SignalRequest::Quit,
            _ = self.interrupt.recv() => SignalRequest::Interrupt,
            _ = self.quit.recv() => SignalRequest::Interrupt,
            _ = self.suspend.recv() => SignalRequest::Suspend,
        }
    }
}

/// Returns whether a shell with job control can continue the process after it stops. Such a shell
/// puts each job in a process group other than the session leader's.
pub(crate) fn can_suspend() -> bool {
    process::getsid(None).is_ok_and(|session| session != process::getpgrp())
}

/// Stops the process group if [`can_suspend`] allows it, and returns after `SIGCONT`.
pub(crate) fn suspend_process_group() -> io::Result<()> {
    if can_suspend() {
        Ok(process::kill_current_process_group(SignalNumber::STOP)?)
    } else {
        Ok(())
    }
}
