//! Watches the workspace for external edits. Events only trigger a rescan: no result depends on
//! their delivery.

use std::collections::HashSet;
use std::iter;
use std::path::PathBuf;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use notify::event::ModifyKind;
use notify::{EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::walk::{self, FileType, WalkItem};
use super::{RelPath, Workspace};

/// Events closer together than this are coalesced. One save emits several, a checkout thousands.
const DEBOUNCE_INTERVAL: Duration = Duration::from_millis(30);
const MAX_DEBOUNCE_DELAY: Duration = Duration::from_millis(500);

enum WatchMessage {
    Event(notify::Result<notify::Event>, Instant),
    Stop,
}

/// Watches the non-ignored directories on a background thread until it is dropped.
#[derive(Debug)]
pub(crate) struct Watcher {
    /// When the latest event was received. `None` until the watches are registered.
    last_change: watch::Receiver<Option<Instant>>,
    sender: mpsc::Sender<WatchMessage>,
}

impl Watcher {
    pub(crate) fn start(workspace: &Workspace) -> Self {
        let (change_sender, last_change) = watch::channel(None);
        let (sender, receiver) = mpsc::channel();
        let workspace = workspace.clone();
        let event_sender = sender.clone();
        std::thread::spawn(move || {
            let config = notify::Config::default().with_event_kinds(EventKindMask::CORE);
            let on_event =
                move |event| drop(event_sender.send(WatchMessage::Event(event, Instant::now())));
            match RecommendedWatcher::new(on_event, config) {
                Ok(watcher) => WatchSet { workspace, watcher, watched_paths: HashSet::new() }
                    .forward_events(&receiver, &change_sender),
                Err(_) => change_sender.send(Some(Instant::now())).ok(),
            }
        });
        Self { last_change, sender }
    }

    /// Waits until a file may have changed after `since`. If `since` is `None`, waits only until
    /// the watches are registered.
    pub(crate) async fn wait_for_change(&self, since: Option<Instant>) {
        if self.last_change.clone().wait_for(|last_change| *last_change > since).await.is_err() {
            std::future::pending().await
        }
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let _ = self.sender.send(WatchMessage::Stop);
    }
}

struct WatchSet {
    workspace: Workspace,
    watcher: RecommendedWatcher,
    watched_paths: HashSet<PathBuf>,
}

impl WatchSet {
    /// Publishes the time of each debounced group of events on `change_sender`. Returns `None`
    /// when the [`Watcher`] is dropped.
    fn forward_events(
        &mut self,
        receiver: &mpsc::Receiver<WatchMessage>,
        change_sender: &watch::Sender<Option<Instant>>,
    ) -> Option<()> {
        let mut has_new_directories = true;
        let mut last_change = Instant::now();
        loop {
            if std::mem::take(&mut has_new_directories) {
                self.watch_visible_directories();
                // Changes made before the watches were registered emitted no event.
                last_change = Instant::now();
            }
            change_sender.send(Some(last_change)).ok()?;
            let first_message = receiver.recv().ok()?;
            let deadline = Instant::now() + MAX_DEBOUNCE_DELAY;
            let later_messages = iter::from_fn(|| {
                (Instant::now() < deadline)
                    .then(|| receiver.recv_timeout(DEBOUNCE_INTERVAL).ok())?
            });
            for message in iter::once(first_message).chain(later_messages) {
                let WatchMessage::Event(event, received_at) = message else { return None };
                last_change = last_change.max(received_at);
                has_new_directories |= event.map_or(true, |event| self.handle_event(&event));
            }
        }
    }

    /// Forgets removed directories, and returns whether `event` may have added an unwatched one.
    fn handle_event(&mut self, event: &notify::Event) -> bool {
        if matches!(event.kind, EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(_))) {
            for removed_path in &event.paths {
                if self.watched_paths.remove(removed_path) {
                    self.watched_paths.retain(|path| !path.starts_with(removed_path));
                }
            }
        }
        event.need_rescan()
            || event.paths.iter().any(|path| !self.watched_paths.contains(path) && path.is_dir())
    }

    /// `notify` has no path filter, so each non-ignored directory gets a non-recursive watch.
    fn watch_visible_directories(&mut self) {
        let directories = Mutex::new(vec![self.workspace.root().to_owned()]);
        walk::walk_directory(&self.workspace, &RelPath::default(), |item| {
            if let WalkItem::Entry(path, FileType::Directory) = item {
                directories.lock().push(self.workspace.to_absolute(&path));
            }
        });
        for path in directories.into_inner() {
            if !self.watched_paths.contains(&path)
                && self.watcher.watch(&path, RecursiveMode::NonRecursive).is_ok()
            {
                self.watched_paths.insert(path);
            }
        }
    }
}
