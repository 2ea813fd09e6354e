//! Finding a test by its name.

use super::*;

#[track_caller]
fn assert_texts(split: &SideSplit, name: &str, expected: [Option<&str>; 2]) {
    let texts = split.find_test_texts(name).unwrap();
    assert_eq!([texts.before.as_deref(), texts.after.as_deref()], expected, "{name}");
}

#[test]
fn added_and_edited_tests_are_touched() {
    let before = "def test_same(): ...\ndef test_gone(): ...\ndef test_moved(): ...\n\
                  class TestA:\n    def test_twice(self): ...\nclass TestB:\n    def test_twice(self):\n        a()\n";
    let after = "def test_same(): ...  # comment\ndef test_new(): ...\n\
                 class TestA:\n    def test_twice(self): ...\nclass TestB:\n    @skip\n    def test_twice(self):\n        a()\n";
    let split = start_work()
        .write_file("test_a.py", before, after)
        .create_file("test_b.py", "def test_moved(): ...\n")
        .split_sides();
    let names = ["test_same", "test_gone", "test_moved", "test_new", "test_twice", "test_unknown"];
    assert_eq!(
        names.map(|name| split.is_touched_test(name)),
        [false, false, false, true, true, false]
    );
    assert_texts(&split, "test_gone", [Some("def test_gone(): ..."), None]);
    assert_texts(&split, "test_new", [None, Some("def test_new(): ...")]);
    let method = "def test_twice(self):\n    a()";
    assert_texts(&split, "test_twice", [Some(method), Some(&format!("@skip\n{method}"))]);
    assert_eq!(split.find_test_texts("test_moved").unwrap().path.as_str(), "test_b.py");
    assert_eq!(split.find_test_texts("test_unknown"), None);
}

#[test]
fn test_is_found_with_its_decorators_in_each_language() {
    let cases = [
        (
            "src/lib.rs",
            "#[cfg(test)]\nmod tests {\n",
            "#[test]\n#[should_panic]\nfn adds() {\n    f(1);\n}",
            "\n}\n",
            "adds",
        ),
        ("a_test.go", "package a\n", "func TestAdds(t *testing.T) {\n\tf(1)\n}", "\n", "TestAdds"),
        (
            "a_test.go",
            "func TestA(t *testing.T) {\n",
            "t.Run(\"adds\", func(t *testing.T) {\n\tf(1)\n})",
            "\n}",
            "adds",
        ),
        (
            "a.test.js",
            "describe('a', () => {\n",
            "it('it\\'s added', () => {\n  f(1)\n});",
            "\n})",
            "it's added",
        ),
        ("ATest.java", "class ATest {\n", "@Test\nvoid adds() {\n  f(1);\n}", "\n}", "adds"),
        (
            "ATests.cs",
            "namespace A;\nclass ATests {\n",
            "[Fact]\npublic void Adds() => F(1);",
            "\n}",
            "Adds",
        ),
        ("a_spec.rb", "# adds up\n", "it 'adds up' do\n  f(1)\nend", "\nother", "adds up"),
        ("ATest.kt", "class ATest {\n", "@Test\nfun adds() {\n  f(1)\n}", "\n}", "adds"),
    ];
    for (path, prefix, test, suffix, name) in cases {
        let text = [prefix, test, suffix].concat().replace('\n', "\r\n");
        let split = start_work().edit_file(path, &text, "(1)", "(2)").split_sides();
        assert_texts(&split, name, [Some(test), Some(&test.replace("(1)", "(2)"))]);
        assert!(split.is_touched_test(name), "{path}");
    }
}
