//! Which side a whole file is on.

use super::*;

const TEST: &str = "def test_a():\n    assert f() == 1\n";

#[test]
fn each_tree_reverts_one_side() {
    let split = start_work()
        .write_file("a.py", "old", "new")
        .create_file("b.py", "created")
        .delete_file("c.py", "deleted")
        .write_file("README.md", "old prose", "new prose")
        .write_file("tests/data.json", "1", "2")
        .create_file("conftest.py", "x")
        .split_sides();
    let expected_source = [
        ("README.md", Some("old prose")),
        ("a.py", Some("old")),
        ("b.py", None),
        ("c.py", Some("deleted")),
    ];
    assert_eq!(split.get_source_tree(), expected_source);
    assert_eq!(split.get_test_tree(), [("conftest.py", None), ("tests/data.json", Some("1"))]);
    assert_eq!(split.list_changed_test_paths(), ["tests/data.json", "conftest.py"].map(parse_path));
    assert!(split.has_source_code_changes() && split.has_test_changes());
}

#[test]
fn prose_is_not_source_code() {
    let work = || start_work().write_file("a.md", "1", "2").create_file("logo.png", "");
    let split = work().split_sides();
    assert!(!split.has_source_code_changes() && !split.has_test_changes());
    assert_eq!(split.expectation_scope(), ExpectationScope::None);

    let split = work().create_file("test_a.py", TEST).split_sides();
    assert!(!split.has_source_code_changes());
    assert!(
        work().write_file("requirements.txt", "a", "b").split_sides().has_source_code_changes()
    );
}

#[test]
fn script_of_a_standing_check_is_on_the_test_side() {
    let work = start_work().write_file("all.sh", "a", "b").write_file("same.py", "a", "a");
    let checks = ["sh all.sh".to_owned()];
    let split = SideSplit::new(&work.files, &checks, &checks, &MemoryFiles::default());
    assert_eq!(split.get_test_tree(), [("all.sh", Some("a"))]);
    assert_eq!(split.get_source_tree(), []);
}

#[test]
fn move_is_reverted_on_its_own_side() {
    let split = start_work()
        .move_file("a.py", "b.py", "source")
        .create_file("a.py", "replacement")
        .move_file("test_a.py", "disabled.py", TEST)
        .split_sides();
    assert_eq!(
        split.get_source_tree(),
        [("a.py", Some("source")), ("b.py", None), ("disabled.py", None)]
    );
    assert_eq!(split.get_test_tree(), [("test_a.py", Some(TEST))]);
    assert_eq!(split.expectation_scope(), select_files(&["test_a.py"]));
}

#[test]
fn test_that_moved_with_its_package_follows_the_source() {
    let test = "package a\nfunc TestA(t *testing.T) {}\n";
    let split = start_work()
        .delete_file("old/a.go", "package a\n")
        .create_file("new/a.go", "package a\n")
        .move_file("old/a_test.go", "new/a_test.go", test)
        .split_sides();
    assert_eq!(split.get_test_tree(), []);
    assert!(split.get_source_tree().contains(&("old/a_test.go", Some(test))));
    assert_eq!(split.expectation_scope(), ExpectationScope::None);
}

#[test]
fn created_script_that_a_command_runs_is_a_test() {
    let cases = [
        ("demo.py", "python3 demo.py"),
        ("demo.py", "PYTHONPATH=src timeout 5 uv run python -W error demo.py 2>&1 | tail"),
        ("demo.py", "python3 -m demo"),
        ("demo.py", "uv run demo.py"),
        ("demo.py", "pytest -q demo.py"),
        ("demo.py", "test \"$(python3 /home/user/project/demo.py)\" = 3"),
        ("web/demo.mjs", "cd web && node demo.mjs"),
        ("a b.sh", "bash -c \"sh 'a b.sh'\""),
        ("demo.go", "go run demo.go"),
        ("bin/demo", "./bin/demo"),
    ];
    for (path, command) in cases {
        let split = start_work().create_file(path, "x").add_command(command).split_sides();
        assert_eq!(split.get_source_tree(), [], "{command}");
        assert_eq!(split.list_changed_test_paths(), [parse_path(path)], "{command}");
        assert_eq!(split.expectation_scope(), ExpectationScope::None, "{command}");
    }
}

#[test]
fn created_file_that_is_only_read_or_is_imported_is_source() {
    let commands = [
        "grep -q x new.py",
        "python3 -m py_compile new.py",
        "python3 app.py new.py",
        "node --check new.py",
    ];
    for command in commands {
        let work = start_work().keep_file("app.py", "").create_file("new.py", "x");
        assert_eq!(
            work.add_command(command).split_sides().get_source_tree(),
            [("new.py", None)],
            "{command}"
        );
    }
    let work = start_work()
        .create_file("cli.py", "x")
        .create_file("test_cli.py", "from cli import main\n");
    assert_eq!(
        work.add_command("python3 cli.py").split_sides().get_source_tree(),
        [("cli.py", None)]
    );
}

#[test]
fn baseline_script_is_a_test_only_if_it_drives_checks() {
    let cases = [
        ("check.py", "x", "python3 check.py", true),
        ("ci.sh", "x", "sh ci.sh --fast all", true),
        ("scripts/verify", "x", "./scripts/verify", true),
        ("run.py", "assert f()", "python3 run.py", true),
        ("all.sh", "cargo test", "bash all.sh", true),
        ("check.py", "x", "cat check.py", false),
        ("check.sh", "x", "sh -n check.sh", false),
        ("app.py", "x", "python3 app.py --help", false),
        ("app.py", "x", "python3 app.py", false),
        ("validate.py", "x", "python3 validate.py input.json", false),
    ];
    for (path, text, command, is_driver) in cases {
        let split =
            start_work().write_file(path, text, "edited").add_command(command).split_sides();
        assert_eq!(split.expectation_scope() == ExpectationScope::All, is_driver, "{command}");
        assert_eq!(split.has_source_code_changes(), !is_driver, "{command}");
    }
}

#[test]
fn driver_is_found_through_unchanged_scripts() {
    let split = start_work()
        .keep_file("Makefile", "test: unit\nunit:\n\t@npm test\n")
        .keep_file("package.json", r#"{"scripts": {"test": "sh all.sh"}}"#)
        .keep_file("all.sh", "sh all.sh; node app.js && node \"$(dirname \"$0\")/tools/check.js\"")
        .write_file("tools/check.js", "old", "new")
        .write_file("app.js", "old", "new")
        .add_command("make test")
        .split_sides();
    assert_eq!(split.get_test_tree(), [("tools/check.js", Some("old"))]);
    assert_eq!(split.get_source_tree(), [("app.js", Some("old"))]);
}

#[test]
fn rust_module_that_only_tests_declare_is_a_test() {
    let split = start_work()
        .keep_file(
            "src/lib.rs",
            "mod cart;\nmod test_history;\n#[cfg(test)]\npub(crate) mod support;\n",
        )
        .keep_file("src/support/mod.rs", "mod clock;\n")
        .keep_file("src/cart.rs", "#[cfg(all(unix, test))]\nmod samples;\n")
        .write_file("src/support/clock.rs", "fn a() {}", "fn a() { b() }")
        .write_file("src/cart/samples.rs", "fn a() {}", "fn a() { b() }")
        .write_file("src/inner.rs", "#![cfg(test)]", "#![cfg(test)] fn b() {}")
        .write_file("src/test_history.rs", "fn a() {}", "fn a() { b() }")
        .split_sides();
    let expected = ["src/support/clock.rs", "src/cart/samples.rs", "src/inner.rs"].map(parse_path);
    assert_eq!(split.list_changed_test_paths(), expected);
    assert_eq!(split.get_source_tree(), [("src/test_history.rs", Some("fn a() {}"))]);
}

#[test]
fn testing_directory_is_a_suite_only_with_a_conftest() {
    let work = || start_work().write_file("testing/helpers.py", "a", "b");
    assert!(!work().split_sides().has_test_changes());
    assert!(work().keep_file("testing/conftest.py", "").split_sides().has_test_changes());
}
