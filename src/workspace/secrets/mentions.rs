//! Reads the secret files that a command names and that no scan covers: those outside the
//! workspace, and earlier revisions such as `HEAD~3:.env`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::{Secrets, values};
use crate::workspace::git::Git;
use crate::workspace::{RelPath, Workspace};

const MAX_FILE_BYTES: u64 = 1 << 20;

impl Secrets {
    /// Adds the values of the secret files that `command` names to the redacted values. Blocks.
    pub(crate) fn add_mentioned_files(&self, command: &str) {
        let Some(workspace) = self.workspace() else { return };
        let is_separator =
            |character: char| character.is_whitespace() || "\"'`;|&<>()=,".contains(character);
        let words = BTreeSet::from_iter(command.split(is_separator));
        let contents = words.into_iter().filter_map(|word| match word.split_once(':') {
            Some((revision, path)) => self.read_revision(workspace, revision, path),
            None => read_external_file(workspace, word),
        });
        for content in contents {
            let text = values::decode_text(&content).unwrap_or_default();
            let mut cache = self.cache.lock();
            for value in values::extract_text_values(&text, false) {
                if cache.mentioned_values.insert(value.to_owned()) {
                    cache.redactor = None;
                }
            }
        }
    }

    fn read_revision(&self, workspace: &Workspace, revision: &str, path: &str) -> Option<Vec<u8>> {
        let path = RelPath::new(path).ok().filter(|path| self.is_secret(path))?;
        let revision = if revision.is_empty() { "HEAD" } else { revision };
        Git::discover(workspace)?.read_file(revision, &path).ok()?
    }
}

fn read_external_file(workspace: &Workspace, word: &str) -> Option<Vec<u8>> {
    let path: PathBuf = match word.strip_prefix("~/") {
        Some(relative_path) => std::env::home_dir()?.join(relative_path),
        None => workspace.root().join(word),
    };
    if !Secrets::has_secret_name(&path) {
        return None;
    }
    let path = path.canonicalize().ok().filter(|path| !path.starts_with(workspace.root()))?;
    let metadata = path.metadata().ok()?;
    (metadata.is_file() && metadata.len() <= MAX_FILE_BYTES).then(|| std::fs::read(path).ok())?
}
