//! Records which placeholders of secret files a command opens.

use std::collections::BTreeMap;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use rustix::fs::inotify::{self, CreateFlags, Reader, WatchFlags};

#[derive(Default)]
pub(crate) struct PlaceholderWatcher {
    inotify: Option<OwnedFd>,
    /// The masked files by the watch descriptor of their placeholder.
    watched_files: BTreeMap<i32, PathBuf>,
    /// The masked files that have no watch, because an inotify limit was reached.
    unwatched_files: Vec<PathBuf>,
}

impl PlaceholderWatcher {
    pub(crate) fn watch_file(&mut self, placeholder: &Path, masked_file: PathBuf) {
        match self.add_watch(placeholder) {
            Ok(watch) => drop(self.watched_files.insert(watch, masked_file)),
            Err(_) => self.unwatched_files.push(masked_file),
        }
    }

    /// Returns the masked files that were opened. One that has no watch counts as opened.
    pub(crate) fn list_opened_files(&self) -> Vec<PathBuf> {
        let mut opened_files = self.unwatched_files.clone();
        if let Some(inotify) = &self.inotify {
            let mut buffer = [MaybeUninit::uninit(); 1024];
            let mut reader = Reader::new(inotify, &mut buffer);
            while let Ok(event) = reader.next() {
                opened_files.extend(self.watched_files.get(&event.wd()).cloned());
            }
        }
        opened_files
    }

    fn add_watch(&mut self, path: &Path) -> rustix::io::Result<i32> {
        let inotify = match &mut self.inotify {
            Some(inotify) => inotify,
            slot => slot.insert(inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?),
        };
        inotify::add_watch(inotify, path, WatchFlags::OPEN | WatchFlags::ONESHOT)
    }
}

impl Drop for PlaceholderWatcher {
    /// Closing an inotify instance blocks for a kernel grace period, which is about 13 ms.
    fn drop(&mut self) {
        if let Some(inotify) = self.inotify.take() {
            std::thread::Builder::new().spawn(move || drop(inotify)).ok();
        }
    }
}
