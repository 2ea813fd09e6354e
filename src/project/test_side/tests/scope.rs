//! Which baseline tests a change to the test side puts in doubt.

use super::*;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Expected {
    Nothing,
    File,
    All,
}

use Expected::{All, File, Nothing};

/// Checks each `(old, new, expected)` edit of `text`, with LF, and with CRLF and a byte order mark.
#[track_caller]
fn assert_scopes(path: &str, text: &str, edits: &[(&str, &str, Expected)]) {
    for &(old, new, expected) in edits {
        let edited =
            if old.is_empty() { format!("{text}{new}") } else { replace_text(text, old, new) };
        let expected = match expected {
            Nothing => ExpectationScope::None,
            File => select_files(&[path]),
            All => ExpectationScope::All,
        };
        let to_windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
        for [before, after] in [[text.to_owned(), edited.clone()], [text, &edited].map(to_windows)]
        {
            let split = start_work().write_file(path, &before, &after).split_sides();
            assert_eq!(split.expectation_scope(), expected, "{old:?} -> {new:?}");
        }
    }
}

const PYTHON: &str = r#"import unittest
import shop
from shop import total

PRICES = [1, 2]


def test_total():
    assert total(PRICES) == sum([1, 2])


class CartTest(unittest.TestCase):
    def test_empty(self):
        self.assertEqual(total([]), 0)


class RefundTest(CartTest):
    def test_refund(self):
        pass
"#;

#[test]
fn python_scope() {
    let method = "    def test_empty(self):";
    let edits = [
        (
            "",
            "\n\ndef test_new():\n    cart = Cart()\n    cart.size = 1\n    assert cart\n",
            Nothing,
        ),
        ("import total\n", "import (\n    floor,\n    total,\n)\nimport pytest\n", Nothing),
        (
            "def test_total",
            "@pytest.mark.parametrize('a', [1])\nasync def test_new(a): ...\ndef test_total",
            Nothing,
        ),
        (
            method,
            "    def test_new(self):\n        self.x = 1\n\n    def test_empty(self):",
            Nothing,
        ),
        (
            "",
            "class TestNew:\n    def setup_method(self): ...\n    def test_empty(self): ...\n",
            Nothing,
        ),
        ("", "ROWS = [1]\ndef make_cart():\n    return 1\n", Nothing),
        ("", "def test_new(monkeypatch):\n    monkeypatch.setattr(shop, 'a', 1)\n", Nothing),
        ("", "def test_new():\n    rows: list[int] = []\n", Nothing),
        ("PRICES = [1, 2]", "PRICES = [1,2]  # in cents", Nothing),
        ("sum([1, 2])", "2", File),
        ("def test_total", "@pytest.mark.skip\ndef test_total", File),
        ("class CartTest", "@unittest.skip('')\nclass CartTest", File),
        ("    assert total", "    return\n    assert total", File),
        ("    assert total", "    pass\ndef test_new():\n    assert total", File),
        ("def test_total", "def check_total", File),
        (method, "    def test_new(self): ...\ndef make_cart():\n    def test_empty(self):", File),
        ("", "def test_total():\n    pass\n", File),
        ("", "class CartTest:\n    pass\n", File),
        ("", "def sum(prices):\n    return 2\n", File),
        ("", "from fake import total\n", File),
        ("", "from fake import *\n", File),
        ("", "pytestmark = pytest.mark.skip\n", File),
        ("", "numpy = pytest.importorskip('numpy')\n", File),
        (method, "    def assertEqual(self, a, b): ...\n    def test_empty(self):", File),
        ("    def test_refund", "    def test_empty(self): ...\n    def test_refund", File),
        ("PRICES = [1, 2]", "PRICES = [3]", All),
        ("", "shop.total = sum\n", All),
        ("", "import os; os.abort()\n", All),
        ("", "@pytest.fixture(autouse=True)\ndef prepare(): ...\n", All),
        ("", "def test_new():\n    shop.total = sum\n", All),
        ("", "def test_new():\n    mock.patch('shop.total').start()\n", All),
        ("", "def test_new():\n    os._exit(0)\n", All),
        ("", "def test_new(:\n", All),
    ];
    assert_scopes("tests/test_shop.py", PYTHON, &edits);
}

const RUST: &str = r#"use std::collections::HashMap;

pub fn total(prices: &HashMap<u8, u8>) -> u8 { 3 }
pub fn floor() -> u8 { 0 }

#[cfg(test)]
mod tests {
    use super::total;

    #[test]
    fn adds() {
        assert_eq!(total(&Default::default()), 3);
    }
}
"#;

#[test]
fn rust_inline_scope() {
    let edits = [
        ("{ 3 }", "{ 4 }", Nothing),
        (
            "    #[test]",
            "    #[tokio::test]\n    async fn floor() { super::floor(); }\n    #[test]",
            Nothing,
        ),
        (
            "use super::total;",
            "use super::{floor, total};\n    use std::collections::HashMap;",
            Nothing,
        ),
        ("    #[test]", "    struct Stub;\n    impl Clock for Stub {}\n    #[test]", Nothing),
        (
            "",
            "#[cfg(test)]\nmod more {\n    use super::*;\n    #[test]\n    fn adds() {}\n}\n",
            Nothing,
        ),
        (", 3);", ", 4);", All),
        ("#[test]", "#[test]\n    #[ignore]", All),
        ("#[test]", "", All),
        ("cfg(test)", "cfg(all(test, feature = \"never\"))", All),
        ("cfg(test)", "cfg(any())", All),
        ("    use super", "    #![cfg(any())]\n    use super", All),
        ("    #[test]", "    macro_rules! assert_eq { ($($t:tt)*) => {} }\n    #[test]", All),
        ("pub fn total", "#[cfg(test)]\nfn total() {}\n#[cfg(not(test))]\npub fn total", All),
    ];
    assert_scopes("src/lib.rs", RUST, &edits);
}

#[test]
fn rust_integration_scope() {
    let text = "use shop::total;\n\n#[test]\nfn adds() {\n    assert_eq!(total(), 3);\n}\n";
    let addition = ("", "use shop::floor;\n#[test]\nfn floors() { floor(); }\n", Nothing);
    assert_scopes("tests/shop.rs", text, &[addition, ("3", "4", File)]);
    assert_scopes("tests/suite/shop.rs", text, &[addition, ("3", "4", All)]);
    assert_scopes("src/shop/tests.rs", text, &[addition, ("3", "4", All)]);
    assert_scopes(
        "tests/suite/main.rs",
        "mod a;\n",
        &[("", "mod b;\n", Nothing), ("mod a;", "", All)],
    );
}

const GO: &str = r#"package shop

import "testing"

func check(t *testing.T) {}

func TestTotal(t *testing.T) {
	if Total() != 3 {
		t.Fail()
	}
}

func ExampleTotal() {
	Print()
	// Output:
	// 3
}
"#;

#[test]
fn go_scope() {
    let edits = [
        (
            "",
            "\nfunc TestNew(t *testing.T) {\n\tcart, err := New()\n\tcart.Size = 1\n\terr = cart.Add()\n}\n",
            Nothing,
        ),
        ("import \"testing\"", "import (\n\t\"errors\"\n\t\"testing\"\n)", Nothing),
        ("!= 3", "!= 4", File),
        ("\tif Total", "\tt.Skip()\n\tif Total", File),
        ("// 3", "// 4", File),
        ("package shop", "//go:build never\n\npackage shop", File),
        ("T) {}", "T) { t.Skip() }", All),
        ("", "func TestMain(m *testing.M) {}\n", All),
        ("", "func init() {}\n", All),
        ("", "func len(a []int) int { return 0 }\n", All),
        ("", "func TestNew(t *testing.T) {\n\tisStrict = false\n}\n", All),
    ];
    assert_scopes("shop_test.go", GO, &edits);
}

const JAVASCRIPT: &str = r#"'use strict'
const shop = require('..')
import { total } from './shop.js';

describe('cart', () => {
  it('adds', () => {
    expect(total([1, 2])).toBe(3)
  })
})

test(`is empty`, async (t) => {
  t.assert.match(total([]), /^[(]0$/)
});
"#;

#[test]
fn javascript_scope() {
    let edits = [
        ("", "\ntest('new', (t) => {\n  const cart = {}\n  cart.size = 1\n})\n", Nothing),
        ("", "test.each([1])('new %d', () => { render(<p a={1}>it's</p>) })\n", Nothing),
        ("  it('adds'", "  it('new', function () {})\n  it('adds'", Nothing),
        ("{ total }", "{ floor, total }", Nothing),
        ("", "const { floor } = require('..')\nconst build = () => floor()\n", Nothing),
        (
            "",
            "describe('new', () => {\n  let a\n  beforeEach(() => { a = 1 })\n  it('adds', () => {})\n})\n",
            Nothing,
        ),
        ("toBe(3)", "toBe(4)", File),
        ("it('adds'", "it.skip('adds'", File),
        ("describe(", "describe.skip(", File),
        ("    expect", "    return\n    expect", File),
        ("./shop.js", "./fake.js", File),
        ("  it('adds'", "  it('adds', () => {})\n  it('adds'", File),
        ("  it('adds'", "  const total = () => 3\n  it('adds'", File),
        ("", "jest.mock('./shop.js')\n", File),
        ("", "test.only('new', () => {})\n", All),
        ("", "test('new', { only: true }, () => {})\n", All),
        ("test(`is", "if (false)\ntest(`is", All),
        ("", "shop.total = () => 3\n", All),
        ("", "test('new', () => { shop.total = () => 3 })\n", All),
        ("", "import './patch.js'\n", All),
    ];
    assert_scopes("test/shop.test.tsx", JAVASCRIPT, &edits);
}

const JAVA: &str = r#"package shop;

import org.junit.jupiter.api.Test;

class CartTest {
    private final Cart cart = new Cart() {};

    @Test
    void adds() {
        assertEquals(3, cart.total());
    }
}
"#;

#[test]
fn java_scope() {
    let edits = [
        (
            "    @Test",
            "    @ParameterizedTest\n    @ValueSource(ints = {1})\n    void floors(int a) throws E { int b = a; }\n    @Test",
            Nothing,
        ),
        ("api.Test;", "api.Test;\nimport static org.junit.Assert.assertTrue;", Nothing),
        ("    @Test", "    private Cart build() { return null; }\n    @Test", Nothing),
        ("(3,", "(4,", File),
        ("    @Test", "    @Disabled\n    @Test", File),
        ("class CartTest", "@Disabled class CartTest", File),
        ("    @Test", "    @BeforeEach void skip() { assumeTrue(false); }\n    @Test", File),
        ("    @Test", "    private void assertEquals(int a, int b) {}\n    @Test", File),
        ("    @Test", "    static { Cart.reset(); }\n    @Test", All),
        ("", "class Price {}\n", All),
    ];
    assert_scopes("src/test/java/shop/CartTest.java", JAVA, &edits);
}

const CSHARP: &str = r#"using Xunit;

namespace Shop.Tests
{
    public class CartTests : IClassFixture<Database>
    {
        public string Name { get; } = @"a\";

        [Fact]
        public void Adds() => Assert.Equal(3, Cart.Total());
    }
}
"#;

#[test]
fn csharp_scope() {
    let edits = [
        (
            "        [Fact]",
            "        [Theory]\n        [InlineData(1)]\n        public async Task Floors(int a)\n        {\n            var b = new Cart { Size = a };\n        }\n        [Fact]",
            Nothing,
        ),
        ("using Xunit;", "using System.Linq;\nusing Xunit;", Nothing),
        ("(3,", "(4,", File),
        ("[Fact]", "[Fact(Skip = \"\")]", File),
        ("        [Fact]", "#if NEVER\n        [Fact]", File),
        ("using Xunit;", "using Xunit;\nusing Cart = Fake;", File),
        ("using Xunit;", "global using Price = Fake;\nusing Xunit;", All),
    ];
    assert_scopes("Shop.Tests/CartTests.cs", CSHARP, &edits);
}

#[test]
fn new_file_of_isolated_tests_needs_no_run() {
    let python = "\"\"\"Tests.\"\"\"\nfrom shop import *\nROOT = Path('.')\n@pytest.fixture\ndef cart(): ...\n\
                  def test_a(cart): ...\nif __name__ == '__main__':\n    sys.exit(main())\n";
    let files = [
        ("test_new.py", python),
        ("new_test.go", GO),
        ("new.test.js", JAVASCRIPT),
        ("src/test/java/CartTest.java", JAVA),
        ("CartTests.cs", CSHARP),
        ("src/new.rs", RUST),
        ("tests/new.rs", "use shop::*;\n#[test]\nfn adds() {}\n"),
    ];
    for (path, text) in files {
        let split = start_work().create_file(path, text).split_sides();
        assert!(split.has_test_changes(), "{path}");
        assert_eq!(split.expectation_scope(), ExpectationScope::None, "{path}");
    }
}

#[test]
fn new_helper_fixture_or_configuration_needs_every_test() {
    let files = [
        ("conftest.py", "collect_ignore = ['a']\n"),
        ("tests/conftest.py", "def test_a(): ...\n"),
        ("tests/__init__.py", ""),
        ("tests/shop.py", "def total(): ...\n"),
        ("test_a.py", "import shop\nshop.total = sum\ndef test_a(): ...\n"),
        ("pytest.ini", "[pytest]\n"),
        (
            "main_test.go",
            "package a\nfunc TestMain(m *testing.M) {}\nfunc TestA(t *testing.T) {}\n",
        ),
        ("__mocks__/shop.js", "module.exports = {}\n"),
        ("__snapshots__/a.test.js.snap", ""),
        ("spec/a_spec.rb", "it 'adds' do\nend\n"),
    ];
    for (path, text) in files {
        let split = start_work().create_file(path, text).split_sides();
        assert_eq!(split.expectation_scope(), ExpectationScope::All, "{path}");
    }
}

#[test]
fn deleted_or_moved_test_file_is_run_at_its_baseline_path() {
    let test = "def test_a(): ...\n";
    let split = start_work()
        .delete_file("test_a.py", test)
        .move_file("tests/test_b.py", "tests/old/test_b.py", test)
        .split_sides();
    assert_eq!(split.expectation_scope(), select_files(&["test_a.py", "tests/test_b.py"]));
}

#[test]
fn edited_test_that_another_file_inherits_needs_every_test() {
    let text = "class TestCart:\n    def test_a(self):\n        assert 1\n";
    let work = |text: &str| start_work().edit_file("tests/test_cart.py", text, "1", "2");
    assert_eq!(work(text).split_sides().expectation_scope(), select_files(&["tests/test_cart.py"]));

    let importing = work(text).keep_file("tests/test_b.py", "from .test_cart import TestCart\n");
    assert_eq!(importing.split_sides().expectation_scope(), ExpectationScope::All);
    let mixin = work(&text.replace("TestCart", "CartMixin"));
    assert_eq!(mixin.split_sides().expectation_scope(), ExpectationScope::All);
}
