//! Records what commands change in the workspace as batches, and fingerprints its content.
//!
//! A tracking window is opened and closed only by the methods here, so callers cannot leave one
//! open or write into one.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Recorder, Resources, SessionError, WriteLock};
use crate::change::{self, ChangeCategory, FileChange, FileVersion, SnapshotDiff, Tracker};
use crate::conversation::{
    CommandInitiator, ConversationState, Event, NoticeLevel, TrackingWindow,
};
use crate::shell::{FileOverride, OverrideContent, Shell, list_output_files};
use crate::text_format::join_truncated;
use crate::workspace::file_stat::SYMLINK_MODE;
use crate::workspace::{Hash, RelPath, Workspace};

pub(crate) struct ChangeTracker {
    recorder: Rc<Recorder>,
    resources: Resources,
    write_lock: Rc<WriteLock>,
    shell: Arc<Shell>,
    tracker: Arc<Mutex<Tracker>>,
    /// Held during a command and during a write, so that neither sees the other's changes.
    window_lock: tokio::sync::Mutex<()>,
    /// The last fingerprint, with [`Recorder::wait_count`] at the time of its scan.
    cached_fingerprint: Cell<Option<(u64, Hash)>>,
    /// The directories that the user was last told are too large to track.
    reported_trees: RefCell<Vec<RelPath>>,
}

impl ChangeTracker {
    pub(super) fn new(
        recorder: Rc<Recorder>,
        resources: Resources,
        write_lock: Rc<WriteLock>,
        shell: Arc<Shell>,
    ) -> Self {
        let tracker = Tracker::new(&resources.workspace, &resources.store);
        Self {
            recorder,
            resources,
            write_lock,
            shell,
            tracker: Arc::new(tracker.into()),
            window_lock: Default::default(),
            cached_fingerprint: Cell::new(None),
            reported_trees: RefCell::default(),
        }
    }

    /// Runs `effect`, and records the files that changed meanwhile as a batch attributed to
    /// `source`. `effect` receives the fingerprint of the workspace that it starts on.
    pub(super) async fn track_changes<T>(
        &self,
        source: &str,
        initiator: CommandInitiator,
        effect: impl AsyncFnOnce(Hash) -> Result<T, SessionError>,
    ) -> Result<T, SessionError> {
        self.run_exclusively(async || effect(self.open_window(source, initiator).await?).await)
            .await
    }

    /// Runs `action` with no tracking window open before or after it. Surety's own writes use
    /// this, so that they are not attributed to a background command.
    pub(super) async fn run_exclusively<T, E: From<SessionError>>(
        &self,
        action: impl AsyncFnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        let _guard = self.window_lock.lock().await;
        self.close_window().await?;
        self.cached_fingerprint.set(None);
        let result = action().await;
        self.resources.secrets.mark_stale();
        self.close_window().await?;
        self.track_background_jobs().await?;
        result
    }

    /// Records what background commands have changed so far, and keeps tracking them.
    pub(crate) async fn flush_changes(&self) -> Result<(), SessionError> {
        let _guard = self.window_lock.lock().await;
        self.close_window().await?;
        self.track_background_jobs().await
    }

    /// Records outstanding changes at the end of a turn. Changes between turns are not tracked,
    /// because they are much more likely to be the user's edits than a background command's.
    pub(super) async fn stop_tracking(&self) -> Result<(), SessionError> {
        let _guard = self.window_lock.lock().await;
        self.close_window().await
    }

    /// Starts the first scan of the workspace in the background.
    pub(super) fn prefetch_snapshot(&self) {
        if let Some(mut tracker) = self.tracker.try_lock() {
            tracker.prefetch_snapshot();
        }
    }

    /// Hashes the visible files, except check outputs, and the ignored files that the work wrote.
    ///
    /// A round takes many steps between two waits, and scans once for all of them. An external
    /// edit during those steps counts as made just after them.
    pub(crate) async fn compute_fingerprint(&self) -> Result<Hash, SessionError> {
        let wait_count = self.recorder.wait_count();
        let is_round_running = {
            let state = self.recorder.state();
            state.is_running && state.active_round().is_some() && state.pending_decision().is_none()
        };
        if is_round_running
            && let Some((cached_at, fingerprint)) = self.cached_fingerprint.get()
            && cached_at == wait_count
        {
            return Ok(fingerprint);
        }
        let fingerprint = self
            .run_tracker(|tracker, state| {
                let visible = tracker.compute_fingerprint(&state.work.check_outputs)?;
                Ok(hash_with_ignored_changes(visible, tracker, state.work.changes.iter()))
            })
            .await
            .map_err(SessionError::fatal)?;
        self.cached_fingerprint.set(Some((wait_count, fingerprint)));
        Ok(fingerprint)
    }

    /// Returns a function that gives the fingerprint of the last scan with some files replaced.
    /// A tree with the content that the workspace once had gets the fingerprint that it had then.
    pub(super) fn create_tree_hasher(
        &self,
    ) -> impl Fn(&[FileOverride]) -> Hash + Send + Sync + use<> {
        let tracker = self.tracker.clone();
        let state = self.recorder.state();
        move |overrides| {
            let versions = overrides
                .iter()
                .map(|file| (&file.path, file.content.as_ref().map(hash_override)))
                .collect();
            let tracker = tracker.lock();
            let visible = tracker.compute_fingerprint_with(&state.work.check_outputs, &versions);
            let kept_changes =
                state.work.changes.iter().filter(|change| !versions.contains_key(&change.path));
            hash_with_ignored_changes(visible, &tracker, kept_changes)
        }
    }

    /// Stores the workspace's content, and returns the ID for [`Self::list_changed_paths`].
    pub(crate) async fn take_snapshot(&self) -> Result<Hash, SessionError> {
        self.run_tracker(|tracker, _| tracker.take_snapshot()).await.map_err(SessionError::fatal)
    }

    /// The files that differ from `snapshot`, except check outputs.
    pub(crate) async fn list_changed_paths(
        &self,
        snapshot: Hash,
    ) -> Result<Vec<RelPath>, SessionError> {
        self.run_tracker(move |tracker, state| {
            let mut paths = tracker.list_changed_paths(snapshot)?;
            paths.retain(|path| !state.work.check_outputs.contains(path));
            Ok(paths)
        })
        .await
        .map_err(SessionError::fatal)
    }

    async fn track_background_jobs(&self) -> Result<(), SessionError> {
        if self.shell.has_jobs() && self.recorder.state().is_running {
            self.open_window("a background command", CommandInitiator::Agent).await?;
        }
        Ok(())
    }

    /// Returns the fingerprint of the workspace at the start of the window.
    async fn open_window(
        &self,
        source: &str,
        initiator: CommandInitiator,
    ) -> Result<Hash, SessionError> {
        self.write_lock.recover_pending_write().await?;
        let (snapshot, fingerprint, oversized_trees) = self
            .run_tracker(|tracker, state| {
                let snapshot = tracker.open_window()?;
                let visible =
                    tracker.compute_fingerprint_at(snapshot, &state.work.check_outputs)?;
                let fingerprint =
                    hash_with_ignored_changes(visible, tracker, state.work.changes.iter());
                Ok((snapshot, fingerprint, tracker.list_oversized_trees()))
            })
            .await
            .map_err(SessionError::fatal)?;
        let window = TrackingWindow { snapshot, source: source.to_owned(), initiator };
        self.recorder.record_event(Event::TrackingStarted(window))?;
        self.report_oversized_trees(oversized_trees)?;
        Ok(fingerprint)
    }

    fn report_oversized_trees(&self, trees: Vec<RelPath>) -> Result<(), SessionError> {
        if self.reported_trees.replace(trees.clone()) == trees || trees.is_empty() {
            return Ok(());
        }
        let trees = join_truncated(trees, 10);
        let text =
            format!("Too many files to track, so undo does not cover what is inside: {trees}");
        self.recorder.record_notice(NoticeLevel::Warning, text)
    }

    async fn close_window(&self) -> Result<(), SessionError> {
        let Some(window) = self.recorder.state().tracking_window.clone() else { return Ok(()) };
        let TrackingWindow { snapshot, source, initiator } = window;
        let workspace = self.resources.workspace.clone();
        let result = self.run_tracker(move |tracker, state| {
            let mut diff = tracker.diff_since(snapshot)?;
            let outputs = extract_outputs(&mut diff, initiator, state, &workspace);
            Ok((diff, outputs))
        });
        let (diff, outputs) = match result.await {
            Ok(result) => result,
            // The window stays open, so the next command, write or undo tries again.
            Err(error) if error.is_transient() => {
                let text = format!("What `{source}` changed is not recorded yet: {error}");
                return Err(SessionError::Fatal(text));
            }
            Err(error) => {
                // The window must close even so, or every later turn would fail the same way.
                let lost = vec![RelPath::default()];
                let diff = SnapshotDiff { unrestorable: lost.clone(), lost, ..Default::default() };
                self.recorder.record_event(Event::TrackingEnded { diff, outputs: Vec::new() })?;
                return Err(SessionError::Fatal(format!(
                    "What `{source}` changed is not known: {error}"
                )));
            }
        };
        self.recorder.record_event(Event::TrackingEnded { diff: diff.clone(), outputs })?;
        let close_window = move |tracker: &mut Tracker, _: &ConversationState| {
            tracker.close_window(snapshot, &diff);
            Ok(())
        };
        self.run_tracker(close_window).await.map_err(SessionError::fatal)
    }

    async fn run_tracker<T: Send + 'static>(
        &self,
        task: impl FnOnce(&mut Tracker, &ConversationState) -> change::Result<T> + Send + 'static,
    ) -> change::Result<T> {
        let tracker = self.tracker.clone();
        let state = self.recorder.state();
        self.resources.run_blocking(move |_| task(&mut tracker.lock(), &state)).await
    }
}

/// Combines `visible`, the hash of the last scan, with the work's changes to ignored files.
fn hash_with_ignored_changes<'a>(
    visible: Hash,
    tracker: &Tracker,
    changes: impl Iterator<Item = &'a FileChange>,
) -> Hash {
    let written = changes.filter_map(|change| Some((&change.path, change.after?)));
    let ignored: Vec<_> = written.filter(|(path, _)| !tracker.has_file(path)).collect();
    if ignored.is_empty() { visible } else { Hash::from_json(&(visible, ignored)) }
}

fn hash_override(content: &OverrideContent) -> FileVersion {
    match content {
        OverrideContent::File { bytes, is_executable } => {
            let version = FileVersion::new_regular(Hash::from_content(bytes));
            FileVersion { mode: version.mode | if *is_executable { 0o111 } else { 0 }, ..version }
        }
        OverrideContent::Symlink(target) => FileVersion {
            hash: Hash::from_content(target.as_os_str().as_encoded_bytes()),
            mode: SYMLINK_MODE,
        },
    }
}

/// Removes check outputs and the logs of background commands from `diff`, and returns their paths.
fn extract_outputs(
    diff: &mut SnapshotDiff,
    initiator: CommandInitiator,
    state: &ConversationState,
    workspace: &Workspace,
) -> Vec<RelPath> {
    let is_check = initiator == CommandInitiator::Check;
    let jobs = state.jobs.iter().filter_map(|&id| state.execution(id));
    let log_paths: Vec<RelPath> = jobs
        .flat_map(|job| list_output_files(&job.request.command))
        .filter_map(|file| workspace.resolve_path(&file).ok())
        .collect();
    let is_output = |change: &mut FileChange| {
        let is_log = log_paths.contains(&change.path);
        (is_log && change.path.has_extension(&["log", "out"]))
            || ((is_log || is_check) && state.work.is_check_output(change))
    };
    let stored_outputs: Vec<FileChange> = diff.changes.extract_if(.., is_output).collect();
    let unsaved_outputs: Vec<FileChange> = diff.unsaved.extract_if(.., is_output).collect();
    let outputs: Vec<RelPath> =
        stored_outputs.iter().chain(&unsaved_outputs).map(|change| change.path.clone()).collect();
    let is_hidden_output =
        |path: &RelPath| is_check && state.work.hidden_check_outputs.contains(path);
    diff.hidden_changes.retain(|change| !is_hidden_output(&change.path));
    for paths in [&mut diff.unrestorable, &mut diff.lost] {
        paths.retain(|path| !outputs.contains(path) && !is_hidden_output(path));
    }
    // A job may overwrite a log that is older than the work. Undo must be able to restore it.
    let overwritten_logs =
        stored_outputs.into_iter().filter(|change| !state.work.is_check_output(change));
    diff.hidden_changes.extend(
        overwritten_logs.map(|change| FileChange { category: ChangeCategory::Ignored, ..change }),
    );
    diff.discard_if_harmless();
    outputs
}
