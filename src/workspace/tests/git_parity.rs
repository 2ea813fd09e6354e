//! Compares the visible files of random repositories with `git ls-files`.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use fastrand::Rng;

use super::run_shell;
use crate::workspace::ignore_rules::is_ignored;
use crate::workspace::{RelPath, Workspace, walk};

const DIRECTORY_NAMES: &[&str] = &["a", "b", "Doc", "x.log", "s p"];
const FILE_NAMES: &[&str] =
    &["f", "g.log", "G.LOG", "h.js", "i.{js,map}", "#j", "!k", "l ", "é.md", "m1", "[n]"];
const PATTERN_COMPONENTS: &[&str] = &[
    "a",
    "b",
    "doc",
    "f",
    "*",
    "**",
    "?",
    "*.log",
    "*.{js,map}",
    "[a-g]*",
    "[!a]",
    "[^f]*",
    "\\#j",
    "#j",
    "\\!k",
    "l\\ ",
    "l ",
    "s p",
    "é*",
    "m[[:digit:]]",
    "\\[n]",
    "[",
    "h.js",
];

fn choose<'a>(rng: &mut Rng, items: &[&'a str]) -> &'a str {
    items[rng.usize(..items.len())]
}

fn generate_directory(rng: &mut Rng) -> String {
    (0..rng.usize(..4)).map(|_| format!("{}/", choose(rng, DIRECTORY_NAMES))).collect()
}

fn generate_patterns(rng: &mut Rng) -> String {
    let generate_line = |rng: &mut Rng| {
        let component_count = [1, 1, 2, 3][rng.usize(..4)];
        let components: Vec<_> =
            (0..component_count).map(|_| choose(rng, PATTERN_COMPONENTS)).collect();
        let prefix = choose(rng, &["", "", "", "!", "/", "!/"]);
        let suffix = choose(rng, &["\n", "\n", "/\n", "\r\n", "  \n"]);
        format!("{prefix}{}{suffix}", components.join("/"))
    };
    (0..rng.usize(..5)).map(|_| generate_line(rng)).collect()
}

fn write_file(path: &Path, content: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

/// Creates a repository with tracked and untracked files, and every source of ignore patterns.
fn generate_repository(rng: &mut Rng, root: &Path) {
    let ignores_case = rng.usize(..4) == 0;
    run_shell(
        root,
        &format!(
            "git init -q --template=; git config core.excludesFile \"$PWD/.git/global\"
            git config core.ignoreCase {ignores_case}"
        ),
    );
    let mut tracked_paths = Vec::new();
    for _ in 0..40 {
        let path = generate_directory(rng) + choose(rng, FILE_NAMES);
        // With `core.ignoreCase`, git takes two such names for the same file.
        if ignores_case && path.ends_with("g.log") {
            continue;
        }
        write_file(&root.join(&path), "");
        if rng.usize(..8) == 0 {
            tracked_paths.push(format!("'{path}'"));
        }
    }
    run_shell(root, &format!("git update-index --add -- {}", tracked_paths.join(" ")));
    let nested_files = [(); 3].map(|()| generate_directory(rng) + ".gitignore");
    let files = [".git/global", ".git/info/exclude", ".gitignore"].map(String::from);
    for path in files.iter().chain(&nested_files) {
        write_file(&root.join(path), &generate_patterns(rng));
    }
}

#[test]
fn visible_files_are_those_that_git_lists() {
    let seed_count = std::env::var("SURETY_SEEDS").map_or(40, |count| count.parse().unwrap());
    let mut hidden_count = 0;
    for seed in 0..seed_count {
        let directory = tempfile::tempdir().unwrap();
        generate_repository(&mut Rng::with_seed(seed), directory.path());
        // Surety deliberately shows every ignore file, and all of an ignored workspace.
        let is_compared = |path: &&str| !path.is_empty() && !path.ends_with(".gitignore");
        let script = "if test -d a && ! git check-ignore -q --no-index a; then echo a; fi";
        for subdirectory in ["", run_shell(directory.path(), script).trim()] {
            let root = directory.path().join(subdirectory);
            let workspace = Workspace::open(&root).unwrap();
            let listed = run_shell(&root, "git ls-files -z --cached --others --exclude-standard");
            let expected: BTreeSet<&str> = listed.split('\0').filter(is_compared).collect();
            let files = walk::list_files(&workspace, &RelPath::default());
            let actual: BTreeSet<&str> =
                files.iter().map(RelPath::as_str).filter(is_compared).collect();
            assert_eq!(actual, expected, "seed {seed}, in {subdirectory:?}");

            let all_files = run_shell(&root, "git ls-files -z --cached --others");
            for path in all_files.split('\0').filter(is_compared) {
                let is_hidden = !expected.contains(path);
                assert_eq!(
                    is_ignored(&workspace, &RelPath::new(path).unwrap()),
                    is_hidden,
                    "seed {seed}: {path}"
                );
                hidden_count += u64::from(is_hidden);
            }
        }
    }
    assert!(hidden_count > 5 * seed_count, "{hidden_count}");
}
