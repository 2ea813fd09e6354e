//! Background jobs.

use std::sync::{Arc, Weak};
use std::time::Duration;
use std::{fmt, io};

use parking_lot::Mutex;
use tokio::sync::{oneshot, watch};

use super::capture::OutputCapture;
use super::process::{Process, ProcessEvent};
use super::request::MAX_JOBS;
use super::sandbox::CommandMonitor;
use super::sandbox::platform::PortForwardGuard;
use super::{ShellError, Termination};
use crate::id::JobId;
use crate::task::run_blocking;

/// How long starting a job waits for its first output or its exit.
const FIRST_OUTPUT_TIMEOUT: Duration = Duration::from_millis(500);

/// All jobs that were started, in [`JobId`] order.
#[derive(Default)]
pub(crate) struct JobTable(Mutex<Vec<Job>>);

struct Job {
    capture: Arc<Mutex<OutputCapture>>,
    /// Does not keep the job's substitutes after it has ended.
    monitor: Weak<Mutex<CommandMonitor>>,
    /// `None` while the job runs. Receivers are also notified of new output.
    result: watch::Receiver<Option<io::Result<Termination>>>,
    /// Dropping this stops the job.
    cancel_sender: Option<oneshot::Sender<()>>,
}

impl JobTable {
    pub(crate) fn count_running_jobs(&self) -> usize {
        self.0.lock().iter().filter(|job| job.result.borrow().is_none()).count()
    }

    pub(crate) fn is_running(&self, id: JobId) -> bool {
        self.with_job(id, |job| job.result.borrow().is_none()).unwrap_or(false)
    }

    pub(crate) fn check_capacity(&self) -> Result<(), ShellError> {
        if self.count_running_jobs() < MAX_JOBS { Ok(()) } else { Err(ShellError::TooManyJobs) }
    }

    /// Monitors `process` in a task that holds `port_forward` until the process exits.
    pub(crate) async fn add_job(
        &self,
        process: Process,
        capture: OutputCapture,
        monitor: CommandMonitor,
        timeout: Option<Duration>,
        port_forward: Option<PortForwardGuard>,
    ) -> JobId {
        let capture = Arc::new(Mutex::new(capture));
        let monitor = Arc::new(Mutex::new(monitor));
        let (result_sender, mut result_receiver) = watch::channel(None);
        let (cancel_sender, cancel_receiver) = oneshot::channel();
        let job = Job {
            capture: capture.clone(),
            monitor: Arc::downgrade(&monitor),
            result: result_receiver.clone(),
            cancel_sender: Some(cancel_sender),
        };
        tokio::spawn(async move {
            let cancellation = async { cancel_receiver.await.unwrap_or_default() };
            let result = process
                .wait_for_exit(timeout, cancellation, |event| match event {
                    ProcessEvent::Output(bytes) => {
                        let mut monitor = monitor.lock();
                        monitor.scanner.push(bytes);
                        let mut capture = capture.lock();
                        capture.push(bytes);
                        if bytes.ends_with(b"\n") {
                            capture.push(monitor.take_hints(false).as_bytes());
                        }
                    }
                    ProcessEvent::Flush => result_sender.send_modify(|_| ()),
                })
                .await;
            drop(port_forward);
            let has_failed = !matches!(result, Ok(Termination::Exited(0) | Termination::Stopped));
            let (notices, _) = run_blocking(move || monitor.lock().finish(has_failed)).await;
            capture.lock().push(notices.as_bytes());
            capture.lock().finish();
            result_sender.send_replace(Some(result));
        });
        let id = {
            let mut jobs = self.0.lock();
            jobs.push(job);
            JobId::from_index(jobs.len() - 1)
        };
        tokio::time::timeout(FIRST_OUTPUT_TIMEOUT, result_receiver.changed()).await.ok();
        id
    }

    pub(crate) fn take_output(&self, id: JobId) -> Result<String, ShellError> {
        let monitor = self.with_job(id, |job| job.monitor.upgrade())?;
        let port_hint = monitor.map_or_default(|monitor| monitor.lock().take_port_hint());
        self.with_job(id, |job| {
            let status = match &*job.result.borrow() {
                None => "is running".to_owned(),
                Some(Ok(termination)) => format!("has ended: {termination}"),
                Some(Err(error)) => format!("could not be started: {error}"),
            };
            match port_hint + &job.capture.lock().take_output() {
                output if output.is_empty() => format!("{id} {status}. It printed nothing new."),
                output => format!("{id} {status}. It printed:\n{output}"),
            }
        })
    }

    pub(crate) async fn wait_for_job(&self, id: JobId) -> Result<(), ShellError> {
        let mut result = self.with_job(id, |job| job.result.clone())?;
        result.wait_for(Option::is_some).await.ok();
        Ok(())
    }

    pub(crate) async fn stop_job(&self, id: JobId) -> Result<String, ShellError> {
        self.with_job(id, |job| job.cancel_sender = None)?;
        self.wait_for_job(id).await?;
        self.take_output(id)
    }

    fn with_job<T>(&self, id: JobId, action: impl FnOnce(&mut Job) -> T) -> Result<T, ShellError> {
        let mut jobs = self.0.lock();
        jobs.get_mut(id.0.wrapping_sub(1)).map(action).ok_or(ShellError::NoSuchJob(id))
    }
}

impl fmt::Debug for JobTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JobTable").field("running_count", &self.count_running_jobs()).finish()
    }
}
