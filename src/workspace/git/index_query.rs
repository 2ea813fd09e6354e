//! Asks git for the [`TrackedFiles`] of a work tree, and caches the result.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;
use std::{env, thread};

use bstr::ByteSlice;

use super::Git;
use super::command::capture_stdout;
use super::tracked_files::{CacheKey, TrackedFiles};
use crate::workspace::file_stat::{FileStat, is_before, to_unix_nanos};
use crate::workspace::git_directory::resolve_git_directory;

impl Git {
    /// Runs git only if the index or the config has changed since the last call.
    pub(crate) fn load_tracked_files(&self) -> Arc<TrackedFiles> {
        let cache = &self.workspace.tracked_files_cache().0;
        let now = to_unix_nanos(SystemTime::now());
        let key = self.read_cache_key();
        if let Some((cached_key, files)) = cache.lock().get(&self.directory)
            && *cached_key == key
        {
            return Arc::clone(files);
        }
        let files = Arc::new(self.query_tracked_files());
        // A second change in the same timestamp tick could leave `key` unchanged.
        if key.iter().flatten().all(|stat| is_before(stat.ctime, now)) {
            cache.lock().insert(self.directory.clone(), (key, Arc::clone(&files)));
        }
        files
    }

    fn read_cache_key(&self) -> CacheKey {
        let index = resolve_git_directory(&self.dot_git).map(|directory| directory.join("index"));
        let config = self.find_common_directory().map(|directory| directory.join("config"));
        [index, config].map(|path| Some(FileStat::from_metadata(&path?.metadata().ok()?)))
    }

    fn query_tracked_files(&self) -> TrackedFiles {
        let run_git = |arguments: &[&str]| {
            capture_stdout(&mut self.build_command(arguments), &[]).unwrap_or_default()
        };
        let keys = r"^core\.(excludesfile|filemode|ignorecase)$";
        let mut config = Vec::new();
        let index = thread::scope(|scope| {
            scope.spawn(|| config = run_git(&["config", "-z", "--path", "--get-regexp", keys]));
            run_git(&["ls-files", "-z", "-t"])
        });
        let get_value = |key: &str| {
            let mut pairs = config.rsplit_str("\0").filter_map(|pair| pair.split_once_str("\n"));
            pairs.find(|(name, _)| *name == key.as_bytes())?.1.to_str().ok()
        };

        let mut files = TrackedFiles::default();
        for (tag, path) in index.split_str("\0").filter_map(|record| record.split_once_str(" ")) {
            let Some(path) = self.parse_path(path) else { continue };
            if tag == b"S" {
                files.sparse_paths.push(path.clone());
            }
            files.paths.push(path);
        }
        files.paths.sort();
        files.sparse_paths.sort();
        let is_true = |value: &str| {
            ["true", "yes", "on", "1"].iter().any(|word| value.eq_ignore_ascii_case(word))
        };
        files.ignores_case = get_value("core.ignorecase").is_some_and(is_true);
        files.ignores_executable_bit = !get_value("core.filemode").is_none_or(is_true);
        let global_file = match get_value("core.excludesfile") {
            Some(path) => self.work_tree_root().map(|root| root.join(path)),
            None => find_default_excludes_file(),
        };
        let local_file = self.find_common_directory().map(|path| path.join("info/exclude"));
        files.exclude_files = global_file.into_iter().chain(local_file).collect();
        files
    }
}

/// Git uses the XDG path on every platform. See gitignore(5).
fn find_default_excludes_file() -> Option<PathBuf> {
    let config_directory = match env::var_os("XDG_CONFIG_HOME") {
        Some(directory) if !directory.is_empty() => directory.into(),
        _ => env::home_dir()?.join(".config"),
    };
    Some(config_directory.join("git/ignore"))
}
