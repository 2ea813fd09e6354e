//! Files that hold both sides.

use super::*;

/// Applies `source_edit` and `test_edit` to `text`, alone and together, and checks that each tree
/// reverts exactly one of them.
#[track_caller]
fn assert_separated(path: &str, text: &str, source_edit: [&str; 2], test_edit: [&str; 2]) {
    for (byte_order_mark, line_ending) in [("", "\n"), ("\u{feff}", "\r\n")] {
        let apply_edits = |edits: &[[&str; 2]]| {
            let edited = edits
                .iter()
                .fold(text.to_owned(), |text, [old, new]| replace_text(&text, old, new));
            format!("{byte_order_mark}{}", edited.replace('\n', line_ending))
        };
        let before = apply_edits(&[]);
        let split_edits =
            |edits| start_work().write_file(path, &before, &apply_edits(edits)).split_sides();
        let edits = [source_edit, test_edit];

        let split = split_edits(&edits[..1]);
        assert_eq!(split.get_source_tree(), [(path, Some(before.as_str()))], "{source_edit:?}");
        assert!(split.get_test_tree().is_empty() && !split.has_test_changes(), "{source_edit:?}");

        let split = split_edits(&edits[1..]);
        assert_eq!(split.get_source_tree(), [], "{test_edit:?}");
        assert!(split.has_test_changes() && !split.has_source_code_changes(), "{test_edit:?}");

        let split = split_edits(&edits);
        for (tree, edit) in
            [(split.get_source_tree(), test_edit), (split.get_test_tree(), source_edit)]
        {
            let actual = normalize_text(path, tree[0].1.unwrap());
            assert_eq!(actual, normalize_text(path, &apply_edits(&[edit])), "{edits:?}");
        }
    }
}

/// Removes what combining may change: the formatting of data, blank lines and empty XML containers.
fn normalize_text(path: &str, text: &str) -> String {
    let text = text.trim_start_matches('\u{feff}');
    let mut value: serde_json::Value = match path.rsplit('.').next() {
        Some("toml") => toml::from_str(text).unwrap(),
        Some("json") => serde_json::from_str(text).unwrap(),
        _ => {
            let lines = Vec::from_iter(text.lines().filter(|line| !line.trim().is_empty()));
            return lines.join("\n").replace("<build><plugins></plugins></build>", "");
        }
    };
    value.sort_all_objects();
    value.to_string()
}

const RUST: &str = r#"//! A shop.
#![deny(warnings)]

pub struct Cart;

impl Cart {
    /// Adds.
    ///
    /// ```
    /// assert_eq!(Cart.total(), 3);
    /// ```
    pub fn total(&self) -> u8 { b'}' }

    #[cfg(test)]
    const EMPTY: Cart = Cart {};
}

#[cfg(any(test, feature = "a"))]
fn floor() -> Buffer<{ 1 }> { 0 }

proptest! {
    #[test]
    fn is_positive(a in 0..9) {}
}

// Unit tests.
#[cfg(test)]
mod tests {
    #[test]
    fn adds() { check("{") }
}
"#;

#[test]
fn rust_items_and_doctests_are_separated() {
    let source_edits = [
        ["b'}'", "4"],
        ["{ 0 }", "{ 1 }"],
        ["A shop", "A store"],
        ["pub struct Cart;", "pub struct Cart;\nmod new;"],
    ];
    let test_edits = [
        ["check(\"{\")", "check(1)"],
        ["Cart {}", "Cart"],
        ["0..9", "1..9"],
        ["total(), 3", "total(), 4"],
        ["/// ```\n    /// assert", "/// ```ignore\n    /// assert"],
        ["warnings)]\n", "warnings)]\n#[cfg(test)]\nmod helpers;\n"],
        ["#[cfg(any", "/// ```\n/// floor();\n/// ```\n#[cfg(any"],
        [
            "\n// Unit tests.\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn adds() { check(\"{\") }\n}\n",
            "",
        ],
    ];
    for source_edit in source_edits {
        for test_edit in test_edits {
            assert_separated("src/lib.rs", RUST, source_edit, test_edit);
        }
    }
}

#[test]
fn only_a_changed_example_puts_doctests_in_doubt() {
    let python = "def total():\n    r'''Adds.\n\n    >>> total()\n    3\n    '''\n    return 1\n";
    assert_separated("shop.py", python, ["return 1", "return 2"], ["    3", "    4"]);
    let cases = [
        ("shop.py", python, "    3", "    4", ExpectationScope::All),
        (
            "shop.py",
            python,
            "r'''Adds.\n\n    >>> total()\n    3\n    '''",
            "pass",
            ExpectationScope::All,
        ),
        (
            "shop.py",
            python,
            "    3\n",
            "    3\n    >>> total() + 1\n    4\n",
            ExpectationScope::None,
        ),
        ("shop.py", python, "Adds", "Sums", ExpectationScope::None),
        ("src/lib.rs", RUST, "total(), 3", "total(), 4", ExpectationScope::All),
        ("src/lib.rs", RUST, "Adds", "Sums", ExpectationScope::None),
        ("src/lib.rs", RUST, "//! A shop.", "//! ```\n//! a();\n//! ```", ExpectationScope::None),
    ];
    for (path, text, old, new, expected) in cases {
        assert_eq!(
            start_work().edit_file(path, text, old, new).split_sides().expectation_scope(),
            expected,
            "{new}"
        );
    }
}

#[test]
fn rust_tests_keep_what_they_took_from_their_own_source() {
    let tests = "#[cfg(test)]\nmod tests {\n    use super::*;\n    #[test]\n    fn a() { HashMap::new(); build(); }\n}\n";
    let before = format!(
        "use std::collections::{{HashMap, HashSet}};\n#[cfg(test)]\nfn build() {{}}\n{tests}"
    );
    let after = format!("pub fn build() {{}}\n{}", tests.replace("HashMap", "Vec"));
    let split = start_work().write_file("src/lib.rs", &before, &after).split_sides();
    let import = "\n#[cfg(test)]\n#[allow(unused_imports)]\nuse std :: collections :: HashMap;\n";
    assert_eq!(
        split.get_test_tree()[0].1.unwrap(),
        format!("pub fn build() {{}}\n{tests}{import}")
    );
    assert_eq!(split.get_source_tree()[0].1.unwrap(), before.replace("HashMap::", "Vec::"));
}

#[test]
fn rust_tests_may_move_with_their_code() {
    let module = "fn total() {}\n#[cfg(test)]\nmod tests {\n    use super::*;\n    #[test]\n    fn adds() { total() }\n}\n";
    let split_move = |declaration, destination: &str| {
        let work = start_work().write_file("src/lib.rs", module, declaration);
        work.create_file("src/cart.rs", destination).split_sides().expectation_scope()
    };
    assert_eq!(split_move("mod cart;", module), ExpectationScope::None);
    assert_eq!(split_move("", module), ExpectationScope::All);
    assert_eq!(split_move("#[cfg(windows)] mod cart;", module), ExpectationScope::All);
    for (old, new) in [
        ("{ total() }", "{}"),
        ("use super::*;", "fn total() {}"),
        ("(test)", "(all(test, windows))"),
    ] {
        assert_eq!(
            split_move("mod cart;", &replace_text(module, old, new)),
            ExpectationScope::All,
            "{new}"
        );
    }
}

#[test]
fn tests_of_a_deleted_rust_module_are_unrestorable() {
    let split = start_work().delete_file("src/cart.rs", RUST).split_sides();
    let names = Vec::from_iter(split.list_unrestorable_tests().iter().map(|texts| &texts.name));
    assert_eq!(names, ["is_positive", "adds"]);
    assert!(split.has_test_changes());
}

#[test]
fn file_that_does_not_parse_hides_nothing() {
    let broken_rust = replace_text(RUST, "pub struct Cart;", "pub struct Cart {");
    let split = start_work().write_file("src/lib.rs", &broken_rust, RUST).split_sides();
    assert!(split.has_source_code_changes() && !split.has_test_changes());

    let weakened = replace_text(RUST, "check(\"{\")", "");
    let split = start_work().write_file("src/lib.rs", &broken_rust, &weakened).split_sides();
    assert_eq!(split.list_unrestorable_tests()[0].name, "src/lib.rs");

    for (path, text) in
        [("package.json", "{}"), ("pyproject.toml", "a = 1"), ("pom.xml", "<project/>")]
    {
        let split = start_work().write_file(path, text, "{").split_sides();
        assert_eq!([split.get_source_tree(), split.get_test_tree()], [[(path, Some(text))]; 2]);
        assert_eq!(split.expectation_scope(), ExpectationScope::All);
    }
}

#[test]
fn manifests_are_separated() {
    let package = r#"{"main": "a.js", "scripts": {"build": "tsc", "test": "npm run build && npm run all", "all": "node x"}}"#;
    for test_edit in [
        ["&& npm", "|| npm"],
        ["node x", "true"],
        ["{\"main\"", "{\"jest\": {}, \"main\""],
        ["\"all\":", "\"pretest\": \"a\", \"all\":"],
    ] {
        assert_separated("package.json", package, ["tsc", "tsc -b"], test_edit);
    }
    let pyproject = "[project]\nname = 'a' # comment\n";
    assert_separated(
        "pyproject.toml",
        pyproject,
        ["'a'", "'b'"],
        ["# comment", "\n[tool.pytest.ini_options]\naddopts = '-k a'"],
    );
    let cargo = "[package]\nname = 'a'\n[[bin]]\nname = 'b'\n[dependencies]\nc = '1'\n";
    for test_edit in [
        ["'a'", "'a'\nautotests = false"],
        ["'b'", "'b'\ntest = false"],
        ["[dep", "[lib]\ndoctest = false\n[dep"],
        ["[dep", "[[test]]\nname = 'd'\n[dep"],
    ] {
        assert_separated("Cargo.toml", cargo, ["'1'", "'2'"], test_edit);
    }
}

#[test]
fn build_files_are_separated() {
    let ini = "[flake8]\nmax = 80\n\n[testenv]\ncommands =\n  pytest\n";
    assert_separated("tox.ini", ini, ["80", "99"], ["pytest", "true"]);
    assert_separated(
        "setup.cfg",
        ini,
        ["80", "99"],
        ["[flake8]", "[tool:pytest]\naddopts = -x\n[flake8]"],
    );

    let makefile = "CFLAGS = -O1\nARGS = -v\napp:\n\tcc $(CFLAGS)\n\ntest: app unit\n\t./run $(ARGS)\nunit:\n\tpytest";
    for test_edit in [["./run", "-./run"], ["-v", "-k a"], ["pytest", "true"], ["app unit", "app"]]
    {
        assert_separated("Makefile", makefile, ["-O1", "-O2"], test_edit);
    }

    let pom = "<?xml version=\"1.0\"?>\n<project>\n<version>1</version>\n<properties>\n<a>b</a>\n</properties></project>\n";
    let plugin = "</properties><build><plugins><plugin><artifactId>maven-surefire-plugin</artifactId></plugin></plugins></build>";
    assert_separated("pom.xml", pom, [">1<", ">2<"], ["</a>", "</a>\n<skipTests>true</skipTests>"]);
    let split = start_work()
        .write_file("pom.xml", pom, &pom.replace("</properties>", plugin).replace(">1<", ">2<"))
        .split_sides();
    assert!(
        split.get_source_tree()[0]
            .1
            .is_some_and(|text| text.contains("surefire") && text.contains(">1<"))
    );
    assert!(
        split.get_test_tree()[0]
            .1
            .is_some_and(|text| !text.contains("surefire") && text.contains(">2<"))
    );

    let gradle = "dependencies {\n    implementation 'a:test-kit:1'\n}\nsubprojects {\n    test {\n        useJUnit()\n    }\n}\n";
    for test_edit in [
        ["useJUnit()", "exclude '**'"],
        ["subprojects", "tasks.withType<Test> { enabled = false }\nsubprojects"],
    ] {
        assert_separated("build.gradle", gradle, [":1'", ":2'"], test_edit);
    }
}

#[test]
fn inseparable_file_is_on_the_test_side_only_if_its_tests_changed() {
    let vite = "export default { base: '/', test: { exclude: [] } }";
    let cmake = "add_library(a a.c)\n\nadd_test(NAME a\n  COMMAND check)\n";
    let cases = [("vite.config.ts", vite, "'/'", "[]"), ("CMakeLists.txt", cmake, "a.c", "check")];
    for (path, text, source_text, test_text) in cases {
        let get_scope =
            |old| start_work().edit_file(path, text, old, "b").split_sides().expectation_scope();
        assert_eq!(
            [source_text, test_text].map(get_scope),
            [ExpectationScope::None, ExpectationScope::All]
        );
    }
}

#[test]
fn manifest_with_only_test_configuration_is_created_and_deleted_with_the_tests() {
    let text = "[tool.pytest.ini_options]\naddopts = '-k a'\n";
    let split = start_work().create_file("pyproject.toml", text).split_sides();
    assert_eq!(
        [split.get_source_tree(), split.get_test_tree()],
        [vec![], vec![("pyproject.toml", None)]]
    );
    let split = start_work().delete_file("pyproject.toml", text).split_sides();
    assert_eq!(
        [split.get_source_tree(), split.get_test_tree()],
        [vec![], vec![("pyproject.toml", Some(text))]]
    );
}

fn format_lockfile(dependencies: &[(&str, &str)]) -> String {
    let names = Vec::from_iter(dependencies.iter().map(|(name, _)| name));
    let format_package = |(name, version): &(&str, &str)| {
        format!("[[package]]\nname = {name:?}\nversion = {version:?}\nsource = \"registry\"\n")
    };
    let packages = String::from_iter(dependencies.iter().map(format_package));
    format!(
        "version = 4\n[[package]]\nname = \"shop\"\nversion = \"1.0.0\"\ndependencies = {names:?}\n{packages}"
    )
}

#[test]
fn new_dev_dependency_is_in_both_trees() {
    let manifest = "[dependencies]\nlog = '1'\n";
    let with_mock = format!("{manifest}[dev-dependencies]\nmock = '1'\n");
    let lockfile = format_lockfile(&[("log", "1.0.0")]);
    let split_upgrade = |version: &str| {
        start_work()
            .write_file(
                "Cargo.toml",
                manifest,
                &with_mock.replace("log = '1", &format!("log = '{}", &version[..1])),
            )
            .write_file(
                "Cargo.lock",
                &lockfile,
                &format_lockfile(&[("log", version), ("mock", "1.0.0")]),
            )
            .split_sides()
    };
    let split = split_upgrade("1.0.0");
    assert!(split.get_source_tree().is_empty() && split.get_test_tree().is_empty());
    assert!(!split.has_source_code_changes());
    assert_eq!(split.expectation_scope(), ExpectationScope::None);

    let split = split_upgrade("2.0.0");
    let [(_, Some(merged_lockfile)), (_, Some(merged_manifest))] = split.get_source_tree()[..]
    else {
        panic!("expected the lockfile and the manifest");
    };
    assert_eq!(normalize_text("a.toml", merged_manifest), normalize_text("a.toml", &with_mock));
    assert!(
        merged_lockfile.contains("\"log 1.0.0\"") && merged_lockfile.contains("\"mock 1.0.0\"")
    );
    assert_eq!(split.get_test_tree(), []);
}

#[test]
fn go_module_that_a_new_test_imports_is_in_the_baseline_source() {
    let module = "module shop\n";
    let split_import = |import: &str| {
        start_work()
            .write_file(
                "go.mod",
                module,
                "module shop\nrequire (\n\tx.org/mock v1.0.0 // indirect\n)\n",
            )
            .create_file("a_test.go", &format!("package a\nimport \"{import}\"\n"))
            .split_sides()
    };
    assert_eq!(
        split_import("x.org/mock/a").get_source_tree()[0].1,
        Some("module shop\n\nrequire x.org/mock v1.0.0\n")
    );
    assert_eq!(split_import("testing").get_source_tree()[0].1, Some(module));
}
