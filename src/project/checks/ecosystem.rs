//! The build systems and package managers whose test commands are detected.

use super::{cargo, dotnet, go, javascript, jvm, python};
use crate::project::files::Directory;
use crate::project::names::split_extension;
use crate::workspace::RelPath;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::VariantArray)]
pub(super) enum Ecosystem {
    Cargo,
    Go,
    Python,
    JavaScript,
    Jvm,
    Dotnet,
}

impl Ecosystem {
    /// Returns the ecosystem of a source file or a manifest.
    pub(super) fn from_path(path: &RelPath) -> Option<Self> {
        Some(match split_extension(path.file_name()) {
            ("Cargo", _) | (_, "rs") => Self::Cargo,
            ("go", _) | (_, "go") => Self::Go,
            ("pyproject" | "pytest" | "tox", _) | (_, "py" | "pyi" | "pyx") => Self::Python,
            ("package" | "package-lock" | "tsconfig", "json")
            | (_, "js" | "mjs" | "cjs" | "jsx" | "ts" | "mts" | "cts" | "tsx" | "vue" | "svelte") => {
                Self::JavaScript
            }
            ("pom", "xml") | (_, "java" | "kt" | "kts" | "scala" | "groovy" | "gradle") => {
                Self::Jvm
            }
            (_, "cs" | "fs" | "vb" | "csproj" | "fsproj" | "vbproj" | "sln" | "slnx") => {
                Self::Dotnet
            }
            _ => return None,
        })
    }

    pub(super) fn has_manifest(self, directory: &Directory) -> bool {
        match self {
            Self::Cargo => directory.contains("Cargo.toml"),
            Self::Go => directory.contains_any(&["go.mod", "go.work"]),
            Self::Python => python::has_manifest(directory),
            Self::JavaScript => directory.contains("package.json"),
            Self::Jvm => directory.contains("pom.xml") || jvm::has_gradle_script(directory),
            Self::Dotnet => !dotnet::list_build_files(directory).is_empty(),
        }
    }

    /// Returns the root of the package or monorepo that `directory` is in.
    pub(super) fn find_project_root<'a>(self, directory: &Directory<'a>) -> Option<Directory<'a>> {
        // A manifest in a fixture does not make a package of the project.
        let is_package =
            |ancestor: &Directory| !is_in_fixtures(&ancestor.path) && self.has_manifest(ancestor);
        let package = directory.walk_up().find(is_package);
        match (self, package) {
            // These have tests that need no manifest.
            (Self::Python | Self::JavaScript, None) => directory.walk_up().last(),
            (_, None) => None,
            (Self::Cargo, Some(package)) => Some(cargo::find_workspace_root(package)),
            (Self::Go, Some(package)) => Some(go::find_workspace_root(package)),
            (Self::Python, Some(package)) => Some(package),
            (Self::JavaScript, Some(package)) => Some(javascript::find_workspace_root(package)),
            (Self::Jvm, Some(package)) => Some(jvm::find_build_root(package)),
            (Self::Dotnet, Some(package)) => Some(dotnet::find_solution_root(package)),
        }
    }

    /// Lists the commands that test the changed `paths` of the project at `root`. With no `paths`,
    /// lists those of `root` itself.
    pub(super) fn list_commands(self, root: &Directory, paths: &[&RelPath]) -> Vec<String> {
        match self {
            Self::Cargo => vec![cargo::build_command(root, paths)],
            Self::Go => go::list_commands(root, paths),
            Self::Python => python::list_commands(root, paths),
            Self::JavaScript => javascript::list_commands(root, paths),
            Self::Jvm => Vec::from_iter(jvm::find_command(root)),
            Self::Dotnet => dotnet::list_commands(root),
        }
    }
}

fn is_in_fixtures(path: &RelPath) -> bool {
    path.components().any(|name| matches!(name, "fixtures" | "__fixtures__" | "testdata"))
}
