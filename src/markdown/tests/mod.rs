mod kanban;
mod properties;
mod resolution;
mod rewriting;
mod scanning;

use super::*;
use crate::workspace::RelPath;

fn parse_path(text: &str) -> RelPath {
    RelPath::new(text).unwrap()
}

/// A [`FileTree`] in memory.
struct MemoryTree {
    paths: Vec<RelPath>,
    texts: Vec<String>,
}

fn create_resolver(files: &[(impl AsRef<str>, impl AsRef<str>)]) -> Resolver<MemoryTree> {
    let files =
        files.iter().map(|(path, text)| (parse_path(path.as_ref()), text.as_ref().to_owned()));
    let (paths, texts) = files.unzip();
    Resolver::new(MemoryTree { paths, texts })
}

impl FileTree for MemoryTree {
    fn exists(&self, path: &RelPath) -> bool {
        self.paths.iter().any(|file| file.strip_prefix(path).is_some())
    }

    fn exists_outside(&self, _path: &str) -> bool {
        false
    }

    fn read_text(&self, path: &RelPath) -> Option<String> {
        Some(self.texts[self.paths.iter().position(|file| file == path)?].clone())
    }

    fn list_files(&self) -> &[RelPath] {
        &self.paths
    }
}
