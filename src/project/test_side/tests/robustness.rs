//! Any content is accepted.

use super::*;

const PATHS: &[&str] = &[
    "a.py",
    "test_a.py",
    "src/lib.rs",
    "tests/a.rs",
    "a.go",
    "a_test.go",
    "a.ts",
    "a.test.ts",
    "A.java",
    "ATest.java",
    "ATests.cs",
    "a_spec.rb",
    "Makefile",
    "tox.ini",
    "build.gradle",
    "pom.xml",
    "Cargo.toml",
    "package.json",
    "vite.config.js",
    "check.sh",
    "go.mod",
];
const FRAGMENTS: &[&str] = &[
    "(a)",
    "()",
    "[a]",
    "{}",
    "{ a }",
    "{ #[test] fn a() {} }",
    "('a', () => {})",
    "\n",
    "\n    ",
    "\r\n",
    "\n\t",
    " ",
    ";",
    ",",
    ":",
    ".",
    "=",
    "=>",
    "@",
    "#",
    "!",
    "<",
    ">",
    "/",
    "\\",
    "'",
    "\"",
    "'''",
    "`",
    "${",
    "$(",
    "//",
    "///",
    "//!",
    "/*",
    "```",
    ">>> ",
    "é",
    "\u{feff}",
    "r",
    "a",
    "b",
    "def ",
    "class ",
    "import ",
    "from ",
    "use ",
    "fn ",
    "func ",
    "mod ",
    "impl ",
    "pub ",
    "const ",
    "self",
    "test",
    "test_a",
    "describe",
    "require",
    "#[test]",
    "#[cfg(test)]",
    "#![a]",
    "@Test ",
    "[pytest]",
    "<a>",
    "</a>",
    "export ",
    "async ",
    "namespace ",
    "using ",
    "endif",
    "{",
    ")",
];

#[test]
fn random_edits_are_split_without_losing_a_change() {
    let mut random = fastrand::Rng::with_seed(14);
    let mut generate_text = || {
        let fragment_count = random.usize(..8);
        String::from_iter((0..fragment_count).map(|_| FRAGMENTS[random.usize(..FRAGMENTS.len())]))
    };
    for _ in 0..300 {
        let [prefix, old, new, suffix] = [(); 4].map(|()| generate_text());
        let [before, after] = [old, new].map(|middle| format!("{prefix}{middle}{suffix}"));
        for path in PATHS {
            let work = start_work()
                .write_file(path, &before, &after)
                .add_command("sh check.sh; make test");
            let split = work.write_file("b.py", "def a(): ...", "def b(): ...").split_sides();
            let is_reverted = split.get_source_tree().iter().any(|(reverted, _)| reverted == path);
            let is_changed = before.trim_ascii_end() != after.trim_ascii_end();
            assert!(
                !is_changed || is_reverted || split.has_test_changes(),
                "{path}: {before:?} -> {after:?}"
            );
            assert!(!split.is_touched_test("a") || split.find_test_texts("a").is_some());
        }
    }
}

#[test]
fn deep_nesting_is_not_analyzed_and_hides_nothing() {
    let cases = [
        ("src/lib.rs", "#[cfg(test)] mod a {", "}"),
        ("a.test.js", "describe('a', () => {", "})"),
        ("ATest.java", "class A {", "}"),
        ("build.gradle", "a { test {", "} }"),
        ("package.json", "{\"jest\":", "}"),
        ("pom.xml", "<a><skipTests>", "</skipTests></a>"),
    ];
    for (path, opener, closer) in cases {
        let text = format!("{}1{}", opener.repeat(10_000), closer.repeat(10_000));
        let split = start_work().edit_file(path, &text, "1", "2").split_sides();
        assert_eq!(split.expectation_scope(), ExpectationScope::All, "{path}");
    }
}

#[test]
fn test_file_that_is_not_utf8_needs_every_test() {
    let mut work = start_work().write_file("test_a.py", "def test_a(): ...\n", "");
    work.files[0].after = Some(b"def test_a(): ...\n# caf\xe9\n".to_vec());
    assert_eq!(work.split_sides().expectation_scope(), ExpectationScope::All);
}
