//! Tests of the whole module against a real file system.

mod fault_injection;
mod git_state;
mod hidden_changes;
mod merge;
mod partial_apply;
mod plan;
mod properties;
mod storage;
mod tracker;
mod undo;
mod undo_sequence;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use super::*;
use crate::id::BatchId;
use crate::workspace::secrets::Secrets;
use crate::workspace::tests::run_shell;
use crate::workspace::{Hash, RelPath, Workspace};

/// Every entry of the workspace. The value for a directory is `None`.
type DirectoryTree = BTreeMap<RelPath, Option<file_system::FileContent>>;

struct Fixture {
    temporary_directory: tempfile::TempDir,
    workspace: Workspace,
    store: BlobStore,
    history: RefCell<Vec<BatchWrite>>,
}

impl Fixture {
    fn with_files<T: AsRef<[u8]>>(files: &[(&str, T)]) -> Self {
        let temporary_directory = tempfile::tempdir().unwrap();
        fs::create_dir(temporary_directory.path().join("workspace")).unwrap();
        let workspace = Workspace::open(&temporary_directory.path().join("workspace")).unwrap();
        let store = BlobStore::new(temporary_directory.path().join("data"));
        let fixture = Self { temporary_directory, workspace, store, history: RefCell::default() };
        files.iter().for_each(|(path, bytes)| fixture.write_file(path, bytes));
        fixture
    }

    fn resolve_path(&self, path: &str) -> PathBuf {
        self.workspace.to_absolute(&parse_path(path))
    }

    fn write_file(&self, path: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.resolve_path(path).parent().unwrap()).unwrap();
        fs::write(self.resolve_path(path), bytes).unwrap();
    }

    fn read_text(&self, path: &str) -> String {
        fs::read_to_string(self.resolve_path(path)).unwrap()
    }

    fn edit_externally(&self, path: &str, old: &str, new: &str) {
        assert!(self.read_text(path).contains(old));
        self.write_file(path, self.read_text(path).replacen(old, new, 1));
    }

    fn run_shell(&self, script: &str) -> String {
        run_shell(self.workspace.root(), script)
    }

    fn read_tree(&self) -> DirectoryTree {
        let mut tree = DirectoryTree::new();
        let mut stack = vec![self.workspace.root().to_owned()];
        while let Some(directory) = stack.pop() {
            for entry in directory.read_dir().unwrap().map(Result::unwrap) {
                let path = self.workspace.to_relative(&entry.path()).unwrap();
                if path.file_name() == ".git" {
                    continue;
                } else if entry.file_type().unwrap().is_dir() {
                    stack.push(entry.path());
                }
                tree.insert(
                    path.clone(),
                    file_system::read_entry(&self.workspace, &path).ok().flatten(),
                );
            }
        }
        tree
    }

    /// Plans `operations` as if the model had read the current content of every file.
    fn plan_operations(&self, operations: &[Operation]) -> Result<ChangePlan> {
        let get_read_hash =
            |path: &RelPath| self.workspace.read_file(path).ok()?.map(Hash::from_content);
        plan_changes(
            &self.workspace,
            &self.store,
            &Secrets::new(&self.workspace),
            operations,
            &get_read_hash,
        )
    }

    fn get_plan_error(&self, operations: &[Operation]) -> String {
        self.plan_operations(operations).unwrap_err().to_string()
    }

    fn lock_writer(&self) -> Writer {
        Writer::lock(&self.workspace, &self.store).unwrap()
    }

    /// Rebases and commits `changes` as the next batch. Batch numbers start at 1.
    fn commit_changes(&self, changes: &[FileChange]) -> Result<Vec<FileChange>> {
        self.write_batch(self.count_batches() + 1, |writer| writer.rebase_changes(changes))
    }

    fn apply_operations(&self, operations: &[Operation]) -> Vec<FileChange> {
        self.commit_changes(&self.plan_operations(operations).unwrap().changes).unwrap()
    }

    /// Undoes `batch`, or redoes it if it is undone.
    fn invert_batch(&self, batch: usize) -> Result<Vec<FileChange>> {
        self.write_batch(batch, |writer| {
            Ok(writer.invert_batch(&self.history.borrow(), BatchId(batch), &[])?.changes)
        })
    }

    fn count_batches(&self) -> usize {
        self.history.borrow().iter().map(|(batch, _)| batch.0).max().unwrap_or(0)
    }

    fn write_batch(
        &self,
        batch: usize,
        prepare: impl FnOnce(&Writer) -> Result<Vec<FileChange>>,
    ) -> Result<Vec<FileChange>> {
        let writer = self.lock_writer();
        let changes = prepare(&writer)?;
        writer.commit_changes(&format!("t{}", self.history.borrow().len()), &changes)?;
        self.history.borrow_mut().push((BatchId(batch), changes.clone().into()));
        Ok(changes)
    }

    fn compose_history(&self) -> Vec<FileChange> {
        compose_changes(self.history.borrow().iter().flat_map(|(_, changes)| changes.iter()))
    }
}

fn merge_accepting_identical(base: &[u8], ours: &[u8], theirs: &[u8]) -> Result<Vec<u8>, Conflict> {
    merge_contents(base, ours, theirs, IdenticalChangePolicy::Accept)
}

fn parse_path(text: &str) -> RelPath {
    RelPath::new(text).unwrap()
}

fn build_edit(path: &str, old: &str, new: &str) -> Operation {
    Operation::Edit { path: path.into(), old: old.into(), new: new.into(), all: false }
}

fn build_write(path: &str, content: &str) -> Operation {
    Operation::Write { path: path.into(), content: content.into() }
}

fn build_delete(path: &str) -> Operation {
    Operation::Delete { path: path.into() }
}

fn build_move(path: &str, to: &str) -> Operation {
    Operation::Move { path: path.into(), to: to.into() }
}

fn build_replace_all(old: &str, new: &str, glob: &str) -> Operation {
    Operation::ReplaceAll {
        path: String::new(),
        old: old.into(),
        new: new.into(),
        glob: glob.into(),
    }
}

fn is_conflict(error: &Error) -> bool {
    matches!(error, Error::Conflict { .. })
}

fn format_changes(changes: &[FileChange]) -> Vec<String> {
    changes.iter().map(FileChange::to_string).collect()
}

fn generate_rows(count: usize) -> String {
    (1..=count).map(|number| format!("row {number}.\n")).collect()
}

fn encode_utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{FEFF}{text}").encode_utf16().flat_map(to_bytes).collect()
}
