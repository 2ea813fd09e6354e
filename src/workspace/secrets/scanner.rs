//! Incrementally rescans the workspace for secret files, with one `stat` per unchanged directory.
//!
//! The regular walker is unsuitable because it skips ignored files, as most secret files are.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::rules::SecretPathRules;
use crate::workspace::file_stat::{FileStat, is_before, to_unix_nanos};
use crate::workspace::{Hash, RelPath, Workspace, parallel, private_files};

/// These are skipped, as is a directory with a [`CACHE_MARKER`], because installed packages contain
/// certificates and test keys that they depend on and that are not secret.
const TOOL_DIRECTORIES: &[&str] = &[".git", "node_modules", "site-packages"];
const CACHE_MARKER: &str = "CACHEDIR.TAG";

/// The listings are stored once a scan has had to list this many directories.
const MIN_STORED_LISTINGS: usize = 100;

/// The result of one `stat` call.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct StatSample {
    stat: FileStat,
    /// Whether the ctime is so recent that another change could leave `stat` unchanged.
    pub is_racy: bool,
}

impl StatSample {
    fn from_path(path: &Path) -> Option<Self> {
        let stat = FileStat::from_metadata(&path.metadata().ok()?);
        Some(Self { stat, is_racy: !is_before(stat.ctime, to_unix_nanos(SystemTime::now())) })
    }
}

#[derive(Debug, Default)]
pub(crate) struct SecretFileScanner {
    /// Stores the listings for the next process.
    pub cache_file: Option<PathBuf>,
    /// The hash of the rules that `listings` were made with. `None` before the first scan.
    rules_hash: Option<Hash>,
    listings: Listings,
}

type Listings = HashMap<RelPath, DirectoryListing>;

#[derive(Debug, Serialize, Deserialize)]
struct DirectoryListing {
    sample: StatSample,
    directories: Vec<RelPath>,
    secret_files: Vec<RelPath>,
}

impl SecretFileScanner {
    /// Returns the regular files that match `rules`, sorted by path.
    pub(crate) fn scan_workspace(
        &mut self,
        workspace: &Workspace,
        rules: &SecretPathRules,
    ) -> Vec<(RelPath, StatSample)> {
        let take_sample = |path: &RelPath| StatSample::from_path(&workspace.to_absolute(path));
        let mut cached_listings = self.take_listings(rules.compute_hash());
        let mut listed_count = 0;
        let mut level = vec![RelPath::default()];
        while !level.is_empty() {
            let updates = parallel::map_on_new_threads(&level, |directory| {
                let sample = take_sample(directory)?;
                let cached = cached_listings.get(directory);
                let is_unchanged =
                    !sample.is_racy && cached.is_some_and(|cached| cached.sample == sample);
                let create_listing = || list_directory(workspace, directory, sample, rules);
                Some((!is_unchanged).then(create_listing))
            });
            listed_count += updates.iter().flatten().flatten().count();
            for (directory, update) in std::mem::take(&mut level).into_iter().zip(updates) {
                let listing =
                    update.and_then(|new| new.or_else(|| cached_listings.remove(&directory)));
                let Some(listing) = listing else { continue };
                level.extend(listing.directories.iter().cloned());
                self.listings.insert(directory, listing);
            }
        }
        if listed_count >= MIN_STORED_LISTINGS {
            // If this fails, the next process lists the directories again.
            self.store_listings().ok();
        }
        let mut files: Vec<_> = (self.listings.values().flat_map(|listing| &listing.secret_files))
            .filter(|path| workspace.to_absolute(path).is_file())
            .filter_map(|path| Some((path.clone(), take_sample(path)?)))
            .collect();
        files.sort_unstable_by(|(left, _), (right, _)| left.cmp(right));
        files
    }

    /// Returns the listings of the last scan with the rules that have `rules_hash`, in any process.
    fn take_listings(&mut self, rules_hash: Hash) -> Listings {
        let listings = std::mem::take(&mut self.listings);
        if self.rules_hash.replace(rules_hash) == Some(rules_hash) {
            return listings;
        }
        let bytes = self.cache_file.as_ref().and_then(|path| fs::read(path).ok());
        match serde_json::from_slice::<(Hash, Listings)>(&bytes.unwrap_or_default()) {
            Ok((hash, listings)) if hash == rules_hash => listings,
            _ => Listings::new(),
        }
    }

    fn store_listings(&self) -> std::io::Result<()> {
        let Some(path) = &self.cache_file else { return Ok(()) };
        path.parent().map_or(Ok(()), private_files::create_dir)?;
        private_files::replace_file(path, &serde_json::to_vec(&(self.rules_hash, &self.listings))?)
    }
}

fn list_directory(
    workspace: &Workspace,
    directory: &RelPath,
    sample: StatSample,
    rules: &SecretPathRules,
) -> DirectoryListing {
    let mut directories = Vec::new();
    let mut secret_files = Vec::new();
    for entry in workspace.to_absolute(directory).read_dir().into_iter().flatten().flatten() {
        let path = directory.join_file_name(&entry.file_name());
        if path.file_name() == CACHE_MARKER && !directory.is_root() {
            return DirectoryListing { sample, directories: Vec::new(), secret_files: Vec::new() };
        }
        let is_directory = entry.file_type().is_ok_and(|file_type| file_type.is_dir());
        if is_directory && !TOOL_DIRECTORIES.contains(&path.file_name()) {
            directories.push(path);
        } else if !is_directory && rules.matches(&path) {
            secret_files.push(path);
        }
    }
    DirectoryListing { sample, directories, secret_files }
}
