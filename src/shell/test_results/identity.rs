//! Gives each reported test its ID, name and file.

use std::collections::HashMap;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::TestCase;
use super::cargo_targets::{Target, TargetQuery};
use super::go_packages::GoPackage;
use super::layout::ProjectLayout;
use super::run::{Origin, RawCase, Runner};
use crate::text_format::{escape_control_characters, truncate_line};
use crate::workspace::RelPath;
use crate::workspace::secrets::Redactor;

const MAX_ID_CHARS: usize = 800;

/// The address in Python's default `repr`, which differs in each run.
static OBJECT_ADDRESS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(" at 0x[0-9a-f]+").expect("the pattern is valid"));

/// The start of an ID, and the file that it stands for.
type Location = (String, Option<RelPath>);

/// Resolves the cases of one run, and caches its file system lookups.
pub(crate) struct CaseResolver<'a> {
    runner: Runner,
    directory: RelPath,
    layout: &'a ProjectLayout,
    redactor: &'a Redactor,
    files: HashMap<String, Location>,
    go_packages: HashMap<String, GoPackage>,
    cargo_targets: HashMap<TargetQuery, Target>,
    /// The keys are a binary ID and a module path.
    rust_modules: HashMap<(String, String), Option<RelPath>>,
}

impl<'a> CaseResolver<'a> {
    /// `directory` is the runner's working directory.
    pub(crate) fn new(
        runner: Runner,
        directory: RelPath,
        layout: &'a ProjectLayout,
        redactor: &'a Redactor,
    ) -> Self {
        Self {
            runner,
            directory,
            layout,
            redactor,
            files: HashMap::new(),
            go_packages: HashMap::new(),
            cargo_targets: HashMap::new(),
            rust_modules: HashMap::new(),
        }
    }

    pub(crate) fn resolve_case(&mut self, case: RawCase) -> TestCase {
        let RawCase { origin, title, mut name, status } = case;
        let (prefix, file) = match origin {
            Origin::Unknown => (String::new(), None),
            Origin::File(path) => self.locate_file(path),
            Origin::PythonModule(module) => self.locate_file(module.replace('.', "/") + ".py"),
            Origin::CargoTarget(query) => self.locate_rust_test(query, &title),
            Origin::GoPackage(import_path) => {
                let load = |path: &String| GoPackage::load(path, &self.directory, self.layout);
                let package = self.go_packages.entry(import_path.clone()).or_insert_with_key(load);
                let (file, source_name) = package.locate_test(&title);
                name = source_name;
                (import_path, file)
            }
        };
        let has_both_parts = !prefix.is_empty() && !title.is_empty();
        let separator = if has_both_parts { self.runner.get_id_separator() } else { "" };
        let id = self.normalize_text(&[&prefix, separator, &title].concat());
        let name = if name.is_empty() { id.clone() } else { self.normalize_text(&name) };
        TestCase { id, name, file, status }
    }

    fn locate_file(&mut self, path: String) -> Location {
        let locate = |path: &String| {
            let is_relative = Path::new(path).is_relative();
            let file = is_relative.then(|| self.layout.find_file(&self.directory, path)).flatten();
            match file.or_else(|| self.layout.resolve_path(&self.directory, Path::new(path))) {
                Some(file) => (file.to_string(), Some(file)),
                None => (path.rsplit('/').next().unwrap_or(path).to_owned(), None),
            }
        };
        self.files.entry(path).or_insert_with_key(locate).clone()
    }

    fn locate_rust_test(&mut self, query: TargetQuery, title: &str) -> Location {
        let doc_test_file = query.doc_test_file.clone().map(|file| self.locate_file(file).1);
        let find_target = |query: &TargetQuery| Target::find(query, &self.directory, self.layout);
        let target = self.cargo_targets.entry(query).or_insert_with_key(find_target);
        let binary_id = target.format_binary_id();
        let file = doc_test_file.unwrap_or_else(|| {
            let module_path = title.rsplit_once("::").map_or("", |(module_path, _)| module_path);
            let entry = self.rust_modules.entry((binary_id.clone(), module_path.to_owned()));
            entry.or_insert_with(|| target.find_module_file(module_path, self.layout)).clone()
        });
        (binary_id, file)
    }

    /// Makes `text` one printable line without secrets, and without what varies between runs.
    fn normalize_text(&self, text: &str) -> String {
        let mut text = OBJECT_ADDRESS.replace_all(&self.redactor.redact(text), "").into_owned();
        if text.contains('/') {
            for root in self.layout.roots().iter().filter_map(|root| root.to_str()) {
                text = text.replace(&format!("{root}/"), "");
            }
        }
        if text.contains(['\n', '\t']) {
            text = text.replace('\n', "\\n").replace('\t', "\\t");
        }
        truncate_line(&escape_control_characters(&text), MAX_ID_CHARS).into_owned()
    }
}
