//! Reads a source file or a manifest: the checks that it implies, and the sides of an edit to it.
#![no_main]

use libfuzzer_sys::fuzz_target;
use surety::internals::project::{ChangedFile, ProjectFiles, SideSplit, detect_checks};
use surety::internals::workspace::RelPath;
use surety_fuzz::{assert_linear_time, create_rng, remove_random_range};

const PATHS: &str = "a.py test_a.py lib.rs a.go a_test.go a.ts a.test.ts ATest.java ATests.cs \
    a_spec.rb Makefile tox.ini pyproject.toml build.gradle pom.xml Cargo.toml package.json \
    vite.config.js check.sh go.mod";

/// A project that has one file, at its root.
struct SingleFile<'a> {
    path: &'a RelPath,
    text: &'a str,
}

impl ProjectFiles for SingleFile<'_> {
    fn read_file(&self, path: &RelPath) -> Option<Vec<u8>> {
        (path == self.path).then(|| self.text.into())
    }

    fn exists(&self, path: &RelPath) -> bool {
        path == self.path || path.as_str().is_empty()
    }

    fn list_directory(&self, path: &RelPath) -> Vec<String> {
        Vec::from_iter(path.as_str().is_empty().then(|| self.path.to_string()))
    }
}

// The first byte selects the path, so that a mutation keeps its language.
fuzz_target!(|input: (u8, &str)| {
    let (selector, text) = input;
    let paths = Vec::from_iter(PATHS.split(' '));
    let path = RelPath::new(paths[usize::from(selector) % paths.len()]).unwrap();
    assert_linear_time(text, |text| analyze_edit(&path, text));
    analyze_edit(&path, text);
});

fn analyze_edit(path: &RelPath, text: &str) -> SideSplit {
    let shorter_text = remove_random_range(text);
    let (before, after) =
        if create_rng(text).bool() { (text, &*shorter_text) } else { (&*shorter_text, text) };
    let baseline = SingleFile { path, text: before };
    let checks = detect_checks(&baseline, &[]);
    let commands = [&checks[..], &["sh check.sh; make test".to_owned()]].concat();
    let file = ChangedFile {
        path: path.clone(),
        old_path: path.clone(),
        before: Some(before.into()),
        after: Some(after.into()),
    };
    SideSplit::new(&[file], &checks, &commands, &baseline)
}
