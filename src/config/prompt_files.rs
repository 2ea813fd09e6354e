//! Locates the skills and custom commands of a workspace, its repository and the user.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::parse_description;
use crate::workspace::Workspace;

const SKILL_FILE_NAME: &str = "SKILL.md";
const MAX_FRONT_MATTER_BYTES: u64 = 16 << 10;
/// In order of precedence.
const SOURCES: [(&str, PromptKind); 3] = [
    (".agents/skills", PromptKind::Skill),
    (".claude/skills", PromptKind::Skill),
    (".claude/commands", PromptKind::Command),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum PromptKind {
    Skill,
    Command,
}

/// A Markdown file that the user runs as `/name`.
#[derive(Debug, Clone)]
pub(crate) struct PromptFile {
    pub name: String,
    pub kind: PromptKind,
    /// The canonical path.
    pub path: PathBuf,
    /// Whether it was found through the home directory, and not through the untrusted project.
    pub is_personal: bool,
}

impl PromptFile {
    fn from_entry(entry: &Path, kind: PromptKind, is_personal: bool) -> Option<Self> {
        let file_name = entry.file_name()?.to_str()?;
        let (name, path) = match kind {
            PromptKind::Skill => {
                // The directory may be a symlink, but only to another skill.
                let path = entry.join(SKILL_FILE_NAME).canonicalize().ok()?;
                (file_name, path.ends_with(SKILL_FILE_NAME).then_some(path)?)
            }
            PromptKind::Command => (file_name.strip_suffix(".md")?, entry.canonicalize().ok()?),
        };
        path.is_file().then(|| Self { name: name.to_owned(), kind, path, is_personal })
    }

    /// For display only: this does not check that the file may be sent to the model.
    pub(crate) fn read_description(&self) -> Option<String> {
        let mut bytes = Vec::new();
        let file = fs::File::open(&self.path).ok()?;
        file.take(MAX_FRONT_MATTER_BYTES).read_to_end(&mut bytes).ok()?;
        parse_description(&String::from_utf8_lossy(&bytes))
    }

    pub(crate) fn get_skill_directory(&self) -> Option<&Path> {
        if self.kind == PromptKind::Skill { self.path.parent() } else { None }
    }
}

/// Lists the files by name. Of several with one name, the nearest to `workspace` is used.
pub(crate) fn list_prompt_files(workspace: &Workspace) -> Vec<PromptFile> {
    let home = env::home_dir();
    let project_directories = workspace.list_project_directories().into_iter();
    let mut files = BTreeMap::new();
    for base in project_directories.chain(home.as_deref()) {
        let is_personal = home.as_deref() == Some(base);
        for (directory, kind) in SOURCES {
            for entry in fs::read_dir(base.join(directory)).into_iter().flatten().flatten() {
                if let Some(file) = PromptFile::from_entry(&entry.path(), kind, is_personal) {
                    files.entry(file.name.clone()).or_insert(file);
                }
            }
        }
    }
    files.into_values().collect()
}
