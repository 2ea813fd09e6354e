//! Finds how the module in a Rust file is declared.

use std::collections::HashMap;

use crate::project::ProjectFiles;
use crate::project::code::{Code, Language, NodeKind};
use crate::project::names::{has_test_word, split_extension};
use crate::workspace::RelPath;

/// When a `mod name;` item is compiled.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Condition {
    Always,
    InTests,
    Other,
}

#[derive(Default)]
struct ModuleSummary {
    declarations: HashMap<String, Condition>,
    has_inner_test_attribute: bool,
    has_top_level_tests: bool,
}

pub(super) struct ModuleResolver<'a> {
    files: &'a dyn ProjectFiles,
    summaries: HashMap<RelPath, ModuleSummary>,
}

impl<'a> ModuleResolver<'a> {
    pub(super) fn new(files: &'a dyn ProjectFiles) -> Self {
        Self { files, summaries: HashMap::new() }
    }

    /// Whether the file at `path` is compiled only for tests.
    pub(super) fn is_test_only(&mut self, path: &RelPath) -> bool {
        if self.get_summary(path).has_inner_test_attribute {
            return true;
        }
        match self.find_declaration(path) {
            Some((_, Condition::InTests)) => true,
            Some((parent, _)) => self.is_test_only(&parent),
            // A `#[path]` attribute may declare it.
            None => has_test_word(path.file_name()) && self.get_summary(path).has_top_level_tests,
        }
    }

    /// Whether every test build of its crate compiles the file at `path`.
    pub(super) fn is_compiled(&mut self, path: &RelPath) -> bool {
        match self.find_declaration(path) {
            Some((parent, condition)) => condition != Condition::Other && self.is_compiled(&parent),
            None => is_crate_root(path),
        }
    }

    /// Returns the file that declares the module at `path`, and the condition of the declaration.
    fn find_declaration(&mut self, path: &RelPath) -> Option<(RelPath, Condition)> {
        if is_crate_root(path) {
            return None;
        }
        let module = if path.file_name() == "mod.rs" { path.parent() } else { path.clone() };
        let name = split_extension(module.file_name()).0;
        let directory = module.parent();
        let sibling = format!("../{}.rs", directory.file_name());
        ["mod.rs", "lib.rs", "main.rs", &sibling].into_iter().find_map(|candidate| {
            let parent = directory.join(candidate).ok().filter(|parent| parent != path)?;
            let condition = *self.get_summary(&parent).declarations.get(name)?;
            Some((parent, condition))
        })
    }

    fn get_summary(&mut self, path: &RelPath) -> &ModuleSummary {
        let summarize = || summarize_module(&self.files.read_file(path)?);
        self.summaries.entry(path.clone()).or_insert_with(|| summarize().unwrap_or_default())
    }
}

fn is_crate_root(path: &RelPath) -> bool {
    matches!(path.file_name(), "lib.rs" | "main.rs")
}

fn summarize_module(content: &[u8]) -> Option<ModuleSummary> {
    let code = Code::parse(Language::Rust, str::from_utf8(content).ok()?)?;
    let nodes = code.build_outline()?;
    let mut declarations = HashMap::new();
    for node in &nodes {
        if node.kind == NodeKind::Definition && code.get_text(node.keyword_index) == "mod" {
            let condition = if code.is_test_only(node) {
                Condition::InTests
            } else if code.contains_any(node.get_attributes(), &["cfg", "path"]) {
                Condition::Other
            } else {
                Condition::Always
            };
            declarations.insert(node.name.to_owned(), condition);
        }
    }
    Some(ModuleSummary {
        declarations,
        has_inner_test_attribute: code.has_inner_test_attribute(&nodes),
        has_top_level_tests: nodes.iter().any(|node| node.kind == NodeKind::Test),
    })
}
