//! Identifies a Cargo target from the part of it that a line of output shows.

use serde::{Deserialize, Serialize};

use super::layout::ProjectLayout;
use crate::workspace::RelPath;

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    strum::AsRefStr,
    strum::EnumString,
)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum TargetKind {
    Lib,
    Bin,
    Test,
    Bench,
    Example,
}

/// The directory in which Cargo discovers the targets of each kind, other than the library.
const TARGET_DIRECTORIES: [(TargetKind, &str); 4] = [
    (TargetKind::Bin, "src/bin"),
    (TargetKind::Test, "tests"),
    (TargetKind::Bench, "benches"),
    (TargetKind::Example, "examples"),
];

/// What is known of a target.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct TargetQuery {
    pub package: Option<String>,
    pub kind: Option<TargetKind>,
    /// The name of the target or its crate.
    pub name: Option<String>,
    /// The root source file, relative to the package.
    pub path: Option<String>,
    /// The file of a doc test, relative to the Cargo workspace.
    pub doc_test_file: Option<String>,
}

impl TargetQuery {
    /// Parses `unittests src/lib.rs (target/debug/build/PACKAGE/HASH/out/NAME-HASH)`, or the
    /// command in backticks that `--verbose` prints.
    pub(crate) fn parse_executable(text: &str) -> Option<Self> {
        let (path, executable) = match text.strip_prefix('`') {
            Some(command) => (None, command.split([' ', '`']).next()?),
            None => {
                let (path, executable) = text.strip_suffix(')')?.split_once(" (")?;
                (Some(path.trim_start_matches("unittests ")), executable)
            }
        };
        let components: Vec<&str> = executable.rsplit('/').take(5).collect();
        let (name, package) = match components[..] {
            [name, "out", _hash, package, "build"] => (name, Some(package)),
            [name, "deps" | "examples", ..] => (name, None),
            _ => return None,
        };
        Some(Self {
            package: package.map(str::to_owned),
            name: Some(name.rsplit_once('-').map_or(name, |(name, _hash)| name).to_owned()),
            path: path.map(str::to_owned),
            ..Self::default()
        })
    }

    /// Parses arguments such as `-p orchard --test harvest`.
    pub(crate) fn parse_arguments(arguments: &str) -> Self {
        let words: Vec<&str> = arguments.split(' ').collect();
        match words[..] {
            ["-p", package, ref target @ ..] => Self::from_words(Some(package), target),
            _ => Self::from_words(None, &words),
        }
    }

    /// Parses ``could not compile `orchard` (test "harvest") due to …``.
    pub(crate) fn parse_build_error(error: &str) -> Option<Self> {
        let (package, rest) = error.strip_prefix("could not compile `")?.split_once("` (")?;
        let words: Vec<&str> = rest.split_once(')')?.0.split(' ').collect();
        Some(Self::from_words(Some(package), &words))
    }

    /// Parses the result of [`Target::format_binary_id`].
    pub(crate) fn parse_binary_id(binary_id: &str) -> Self {
        let Some((package, target)) = binary_id.split_once("::") else {
            return Self::from_words(Some(binary_id), &["lib"]);
        };
        let (kind, name) = target.split_once('/').unwrap_or(("test", target));
        Self::from_words(Some(package), &[kind, name])
    }

    pub(crate) fn from_doc_test(file: &str) -> Self {
        Self { doc_test_file: Some(file.to_owned()), ..Self::from_words(None, &["lib"]) }
    }

    /// `words` has a kind, and then a name unless the kind is `lib`. A build script counts as `lib`.
    fn from_words(package: Option<&str>, words: &[&str]) -> Self {
        let kind = words.first().and_then(|word| word.trim_start_matches('-').parse().ok());
        let kind = kind.unwrap_or(TargetKind::Lib);
        let name = if kind == TargetKind::Lib { None } else { words.get(1) };
        Self {
            package: package.map(str::to_owned),
            kind: Some(kind),
            name: name.map(|name| name.trim_matches('"').to_owned()),
            ..Self::default()
        }
    }

    fn matches(&self, target: &Target) -> bool {
        let to_crate_name = |name: &str| name.replace('-', "_");
        self.package.as_ref().is_none_or(|package| *package == target.package)
            && self.kind.is_none_or(|kind| kind == target.kind)
            && self
                .name
                .as_ref()
                .is_none_or(|name| to_crate_name(name) == to_crate_name(&target.name))
            && self.path.as_ref().is_none_or(|path| *path == target.path)
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Target {
    package: String,
    package_directory: RelPath,
    kind: TargetKind,
    name: String,
    /// The root source file, relative to the package. Empty if it is unknown.
    path: String,
}

impl Target {
    /// Returns the target nearest to `directory` that matches `query`. For a target that no
    /// manifest declares, as in a dependency, the result has only what `query` has.
    pub(crate) fn find(query: &TargetQuery, directory: &RelPath, layout: &ProjectLayout) -> Self {
        let doc_test_file =
            query.doc_test_file.as_ref().and_then(|file| layout.find_file(directory, file));
        let start = doc_test_file.map_or_else(|| directory.clone(), |file| file.parent());
        (layout.search_directories(&start))
            .flat_map(|directory| list_targets(&directory, query.package.as_deref(), layout))
            .find(|target| query.matches(target))
            .unwrap_or_else(|| Self {
                package: query.package.clone().unwrap_or_default(),
                package_directory: directory.clone(),
                kind: query.kind.unwrap_or(TargetKind::Test),
                name: query.name.clone().unwrap_or_default(),
                path: String::new(),
            })
    }

    /// Formats the ID that nextest gives this target's executable.
    pub(crate) fn format_binary_id(&self) -> String {
        let Self { package, kind, name, .. } = self;
        match kind {
            TargetKind::Lib => package.clone(),
            TargetKind::Test => format!("{package}::{name}"),
            _ => format!("{package}::{}/{name}", kind.as_ref()),
        }
    }

    /// Returns the file of the module `module_path`, such as `soil::tests`, by Rust's default rules.
    pub(crate) fn find_module_file(
        &self,
        module_path: &str,
        layout: &ProjectLayout,
    ) -> Option<RelPath> {
        if self.path.is_empty() {
            return None;
        }
        let mut file = self.package_directory.join(&self.path).ok()?;
        let mut directory = file.parent();
        for module in module_path.split("::").filter(|module| !module.is_empty()) {
            let candidates = [format!("{module}.rs"), format!("{module}/mod.rs")];
            let mut paths = candidates.iter().filter_map(|name| directory.join(name).ok());
            file = paths.find(|path| layout.is_file(path)).unwrap_or(file);
            directory = directory.join(module).ok()?;
        }
        Some(file)
    }
}

/// Lists the targets of the package in `directory`, if its name is `expected_package`.
fn list_targets(
    directory: &RelPath,
    expected_package: Option<&str>,
    layout: &ProjectLayout,
) -> Vec<Target> {
    let read_manifest = || {
        let text = layout.read_text(&directory.join("Cargo.toml").ok()?)?;
        text.parse::<toml::Table>().ok()
    };
    let manifest = read_manifest().unwrap_or_default();
    let get_string = |table: Option<&toml::Value>, key: &str| {
        table.and_then(|table| table.get(key)?.as_str()).map(str::to_owned)
    };
    let Some(package) = get_string(manifest.get("package"), "name") else { return Vec::new() };
    if expected_package.is_some_and(|expected| expected != package) {
        return Vec::new();
    }
    let mut targets = Vec::new();
    let mut add_target = |kind, name: String, path: String| {
        if directory.join(&path).is_ok_and(|file| layout.is_file(&file)) {
            let package_directory = directory.clone();
            targets.push(Target { package: package.clone(), package_directory, kind, name, path });
        }
    };
    add_target(
        TargetKind::Lib,
        get_string(manifest.get("lib"), "name").unwrap_or_else(|| package.clone()),
        get_string(manifest.get("lib"), "path").unwrap_or_else(|| "src/lib.rs".to_owned()),
    );
    for (kind, subdirectory) in TARGET_DIRECTORIES {
        let declared = manifest.get(kind.as_ref()).and_then(toml::Value::as_array);
        for table in declared.into_iter().flatten().map(Some) {
            if let Some((name, path)) = get_string(table, "name").zip(get_string(table, "path")) {
                add_target(kind, name, path.trim_start_matches("./").to_owned());
            }
        }
        for entry in directory.join(subdirectory).iter().flat_map(|path| layout.list_entries(path))
        {
            let file_name = entry.file_name();
            match file_name.strip_suffix(".rs") {
                Some(name) => add_target(kind, name.into(), format!("{subdirectory}/{file_name}")),
                None => add_target(
                    kind,
                    file_name.into(),
                    format!("{subdirectory}/{file_name}/main.rs"),
                ),
            }
        }
    }
    add_target(TargetKind::Bin, package.clone(), "src/main.rs".to_owned());
    targets
}
