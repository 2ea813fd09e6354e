//! Classifies a file as source, test or prose by its path.

use super::code::Language;
use super::makefile::{JUSTFILE_NAMES, MAKEFILE_NAMES};
use super::names::{has_any_word, split_extension, split_words};
use crate::document::is_prose;
use crate::workspace::RelPath;

const TEST_DIRECTORIES: &[&str] = &[
    "test",
    "tests",
    "__test__",
    "__tests__",
    "__mocks__",
    "__snapshots__",
    "__fixtures__",
    "fixtures",
    "unittests",
    "e2e",
    "cypress",
    "step_definitions",
    "proptest-regressions",
];
/// The words that follow `test` in the name of a helper, as in `test_utils` and `testdata`.
const HELPER_WORDS: &[&str] = &[
    "util", "utils", "helper", "helpers", "support", "setup", "data", "fixtures", "files", "cases",
    "suite",
];
const TEST_EXTENSIONS: &[&str] =
    &["snap", "ambr", "golden", "bats", "t", "phpt", "feature", "robot", "runsettings"];
/// The names of the files that configure a test runner. A final `.` stands for any extension.
const RUNNER_CONFIGURATION_NAMES: &[&str] = &[
    "conftest.py",
    "pytest.",
    ".pytest.",
    "unittest.py",
    "sitecustomize.py",
    "noxfile.py",
    ".coveragerc",
    "jest.",
    "jest-e2e.",
    "vitest.",
    ".mocharc.",
    "mocha.opts",
    "karma.conf.",
    "ava.config.",
    "playwright.config.",
    "cypress.config.",
    "jasmine.json",
    "setupTests.",
    ".taprc",
    ".nycrc",
    ".nycrc.",
    ".c8rc",
    ".c8rc.",
    ".npmrc",
    "tsconfig.test.",
    "tsconfig.spec.",
    ".env.test",
    "phpunit.xml",
    "phpunit.xml.",
    "phpunit.dist.",
    ".rspec",
    "nextest.toml",
    "xunit.runner.json",
    "testng.xml",
    "junit-platform.properties",
    "maven.config",
];
const MEDIA_EXTENSIONS: &[&str] = &[
    "png", "jpg", "jpeg", "gif", "webp", "avif", "svg", "ico", "bmp", "tiff", "heic", "pdf", "mp3",
    "mp4", "mov", "webm", "wav", "ogg", "docx", "odt", "pptx", "epub",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum FileRole {
    /// Code, data or build configuration. A Python file may still hold doctests.
    Source,
    /// A test, fixture, snapshot, test helper or runner configuration.
    Test,
    /// A file in which both sides are usual, such as a Rust module or `package.json`.
    Mixed,
    /// A document or a media file.
    Prose,
}

/// The kinds of files that may hold both source and tests.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum MixedFormat {
    Rust,
    /// A Python module with doctests, which its path does not reveal.
    Python,
    CargoManifest,
    /// A TOML file in which only these dotted keys configure tests.
    Toml(&'static [&'static str]),
    /// `package.json` or a manifest of the same shape.
    PackageJson,
    Ini,
    Xml,
    Gradle,
    Makefile,
    ViteConfiguration,
    /// A build script that is never split.
    BuildScript,
}

impl MixedFormat {
    pub(super) fn from_path(path: &RelPath) -> Option<Self> {
        let name = path.file_name();
        Some(match name {
            _ if path.has_extension(&["rs"]) => Self::Rust,
            "Cargo.toml" => Self::CargoManifest,
            "config.toml" | "config" if path.parent().file_name() == ".cargo" => {
                Self::Toml(&["target.*.runner", "env", "profile.test"])
            }
            "pyproject.toml" => Self::Toml(&[
                "tool.pytest",
                "tool.coverage",
                "tool.tox",
                "tool.hatch.envs",
                "tool.pdm.scripts.test",
                "tool.poe.tasks.test",
                "project.entry-points.pytest11",
            ]),
            "bunfig.toml" => Self::Toml(&["test"]),
            "package.json" | "composer.json" | "deno.json" => Self::PackageJson,
            "setup.cfg" | "tox.ini" => Self::Ini,
            "pom.xml" | "Directory.Build.props" | "Directory.Build.targets" => Self::Xml,
            "build.gradle" | "build.gradle.kts" => Self::Gradle,
            "CMakeLists.txt" | "meson.build" | "Rakefile" | "build.sbt" => Self::BuildScript,
            _ if MAKEFILE_NAMES.contains(&name) || JUSTFILE_NAMES.contains(&name) => Self::Makefile,
            _ if name.starts_with("vite.config.") => Self::ViteConfiguration,
            _ => return None,
        })
    }
}

/// Classifies `path` by its name alone. [`SideSplit`](super::test_side::SideSplit) also considers
/// the content, and the commands that run the file.
pub(super) fn classify_path(path: &RelPath) -> FileRole {
    let is_document = is_prose(path) || path.has_extension(MEDIA_EXTENSIONS);
    if is_document && is_documentation(path) {
        FileRole::Prose
    } else if is_in_test_directory(path)
        || has_test_file_name(path)
        || is_runner_configuration(path)
    {
        FileRole::Test
    } else if MixedFormat::from_path(path).is_some() {
        FileRole::Mixed
    } else if is_document {
        FileRole::Prose
    } else {
        FileRole::Source
    }
}

/// Whether `path` holds data that tests read, even if that data is code.
pub(super) fn is_fixture(path: &RelPath) -> bool {
    let words = ["fixture", "fixtures", "testdata", "data", "resources", "snapshots", "mocks"];
    has_any_word(path.parent().as_str(), &words)
}

pub(super) fn is_runner_configuration(path: &RelPath) -> bool {
    let name = path.file_name();
    let is_match = |pattern: &&str| match pattern.strip_suffix('.') {
        Some(_) => name.starts_with(pattern) && !is_prose(path) && !is_runner_adapter(path),
        None => name == *pattern,
    };
    RUNNER_CONFIGURATION_NAMES.iter().any(is_match)
}

/// Whether `path` is a module that is merely named after a runner, such as `src/parsers/jest.rs`.
fn is_runner_adapter(path: &RelPath) -> bool {
    matches!(split_extension(path.file_name()).0, "pytest" | "jest" | "vitest")
        && Language::from_path(path).is_some()
        && !path.parent().is_root()
}

/// Whether the document at `path` describes the project, even inside a test directory.
fn is_documentation(path: &RelPath) -> bool {
    path.components().next().is_some_and(|name| matches!(name, "doc" | "docs"))
        || (path.file_name().starts_with("README")
            && is_test_directory_name(path.parent().file_name())
            && !is_fixture(path))
}

fn is_in_test_directory(path: &RelPath) -> bool {
    let parent = path.parent();
    let mut previous = "";
    for name in parent.components() {
        // What follows `src/main` is a package name, such as `org/springframework/test`.
        if previous == "src" && name == "main" {
            return false;
        }
        let is_source_set = previous == "src" && name.ends_with("Test");
        // A `spec` directory also holds specifications, which are not code.
        let is_spec = matches!(name, "spec" | "specs")
            && path.has_extension(&["rb", "js", "mjs", "cjs", "ts", "coffee", "lua", "php", "cr"]);
        if is_source_set || is_spec || is_test_directory_name(name) {
            return true;
        }
        previous = name;
    }
    false
}

fn is_test_directory_name(name: &str) -> bool {
    TEST_DIRECTORIES.contains(&name.to_ascii_lowercase().as_str())
        || ["_tests", "-tests", "Tests", ".Test", ".Specs"].iter().any(|end| name.ends_with(end))
        || is_helper_name(name)
}

fn is_helper_name(name: &str) -> bool {
    split_words(name).concat().strip_prefix("test").is_some_and(|rest| HELPER_WORDS.contains(&rest))
}

pub(super) fn has_test_file_name(path: &RelPath) -> bool {
    let (stem, extension) = split_extension(path.file_name());
    let has_suffix = |suffixes: &[&str]| suffixes.iter().any(|suffix| stem.ends_with(suffix));
    let has_prefix = |prefixes: &[&str]| prefixes.iter().any(|prefix| stem.starts_with(prefix));
    match extension {
        _ if TEST_EXTENSIONS.contains(&extension) || has_suffix(&[".snap"]) => true,
        // pytest runs these as doctests.
        "txt" => has_prefix(&["test_"]),
        // Any other module is a test only if `#[cfg(test)]` declares it.
        "rs" => stem == "tests",
        "go" => has_suffix(&["_test"]),
        "java" | "kt" | "scala" | "groovy" | "cs" | "fs" | "vb" | "swift" | "php" => {
            let is_integration_test =
                stem.strip_suffix("IT").is_some_and(|rest| rest.ends_with(char::is_lowercase));
            !path.as_str().contains("src/main/")
                && (has_suffix(&["Test", "Tests", "TestCase"]) || is_integration_test)
        }
        _ if extension.is_empty() || Language::from_path(path).is_some() => {
            let is_spec = match extension {
                "rb" | "lua" | "cr" => has_suffix(&["_spec"]),
                _ => has_suffix(&[".spec", ".cy", ".e2e", ".e2e-spec"]),
            };
            matches!(stem, "test" | "tests" | "runtests")
                || has_prefix(&["test_", "test-"])
                || has_suffix(&["_test", "_tests", "-test", "-tests", ".test", ".test-d"])
                || has_suffix(&["_unittest"])
                || is_spec
                || is_helper_name(stem)
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_role(expected: FileRole, paths: &str) {
        for path in paths.split_whitespace() {
            assert_eq!(classify_path(&RelPath::new(path).unwrap()), expected, "{path}");
        }
    }

    #[test]
    fn tests_fixtures_helpers_and_runner_configuration_are_tests() {
        assert_role(
            FileRole::Test,
            "test_a.py pkg/a_test.py app/tests.py conftest.py tests/__init__.py pytest.ini pytest.py
             tests/data/input.txt tests/expected.md tests/fixtures/README.md test_usage.txt
             a_test.go pkg/testdata/x.json internal/testutil/db.go src/tests.rs tests/cli.rs
             src/snapshots/a.snap tests/fixture/Cargo.toml .config/nextest.toml
             a.test.js src/A.spec.tsx test.js src/__mocks__/fs.js jest.config.ts vitest.setup.ts
             .mocharc.yml src/setupTests.ts src/test-utils.tsx cypress/support/e2e.js
             src/test/java/Helper.java app/src/androidTest/A.kt PriceTest.java PriceIT.java
             Shop.Tests/Shop.Tests.csproj Shop.UnitTests/Helper.cs PriceTests.cs Tests/A/B.swift
             spec/spec_helper.rb a_spec.rb .rspec phpunit.xml.dist t/basic.t a_unittest.cc
             run-tests run_tests.sh cli.bats features/login.feature lib/a_test.exs",
        );
    }

    #[test]
    fn names_that_only_resemble_tests_are_source() {
        assert_role(
            FileRole::Source,
            "latest.py contest/rank.py numpy/testing/utils.py pkg/testing.py testimonial.js
             attestation.go test_runner.go Contest.java AUDIT.java src/main/java/ABTest.java
             src/main/java/org/x/test/Mock.java src/SpeedTest.tsx spec/openapi.yaml api_spec.py
             src/runners/jest.ts .github/workflows/test.yml requirements.txt Cargo.lock",
        );
    }

    #[test]
    fn rust_modules_and_manifests_are_mixed() {
        assert_role(
            FileRole::Mixed,
            "src/lib.rs src/test_history.rs src/test_parsers/jest.rs Cargo.toml web/package.json
             pyproject.toml setup.cfg tox.ini pom.xml build.gradle.kts Makefile vite.config.ts",
        );
    }

    #[test]
    fn documents_and_media_are_prose() {
        assert_role(
            FileRole::Prose,
            "README.md tests/README.md docs/tests/plan.md test-plan.md specs/login.md jest.md a.png",
        );
    }
}
