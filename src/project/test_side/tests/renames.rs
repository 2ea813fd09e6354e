//! Renames, and the changes that only resemble them.

use super::*;

#[test]
fn name_renamed_alike_in_source_and_tests_changes_no_expectation() {
    let python = (
        "shop.py",
        "LIMIT = 1\nclass Cart:\n    def __init__(self, size):\n        self.items = []\n    def clear(self): ...\n\
         def total(): ...\n",
        "test_shop.py",
        "from shop import Cart, LIMIT, total\n@patch('shop.total')\ndef test_a():\n    assert total() == LIMIT\n    \
         assert Cart(size=1).items == Cart(1).clear()\n",
    );
    let go = (
        "shop.go",
        "package shop\nconst (\n\tOpen = iota\n)\ntype Cart struct {\n\tSize int\n}\nfunc (c Cart) Total() int { return 0 }\n",
        "shop_test.go",
        "package shop\nfunc TestA(t *testing.T) {\n\tcheck(Cart{Size: Open}.Total())\n}\n",
    );
    let javascript = (
        "shop.ts",
        "export const total = () => 1\nexport class Cart {\n  clear(): void {}\n}\nexports.floor = 1\n",
        "shop.test.ts",
        "import { Cart, floor, total } from './shop'\ntest('a', () => { new Cart().clear(total(), floor) })\n",
    );
    let java = (
        "src/main/java/Cart.java",
        "class Cart {\n  enum State { OPEN, CLOSED }\n  public List<Item> items() throws E { return null; }\n}\n",
        "src/test/java/ShopTest.java",
        "class ShopTest {\n  @Test void a() { check(new Cart().items(), State.OPEN); }\n}\n",
    );
    let rust = (
        "src/lib.rs",
        "pub enum State { Open }\npub struct Cart { pub size: u8 }\nimpl Cart {\n    /// ```\n    /// cart.total();\n    /// ```\n    \
         pub fn total(&self) {}\n    #[cfg(test)]\n    fn build() {}\n}\n#[test]\nfn a() { Cart { size: State::Open }.total() }\n",
        "tests/shop.rs",
        "#[test]\nfn b() { Cart { size: State::Open }.total() }\n",
    );
    let cases = [
        (python, "total Cart LIMIT items clear size"),
        (go, "Total Cart Size Open"),
        (javascript, "total Cart clear floor"),
        (java, "Cart items OPEN"),
        (rust, "total Cart size Open"),
    ];
    for ((source_path, source, test_path, test), names) in cases {
        for name in names.split(' ') {
            let work = start_work().edit_file(source_path, source, name, "Renamed");
            let split = work.edit_file(test_path, test, name, "Renamed").split_sides();
            assert_eq!(split.get_test_tree(), [], "{name} in {source_path}");
            assert_eq!(
                split.expectation_scope(),
                ExpectationScope::None,
                "{name} in {source_path}"
            );
            assert_eq!(split.apply_renames(&format!("a::b[{name}-1]")), "a::b[Renamed-1]");
            assert!(!split.is_touched_test("test_a") && !split.is_touched_test("a"));
        }
    }
}

#[test]
fn renamed_module_changes_no_expectation() {
    let cases = [
        (
            "shop.py",
            "store.py",
            "test_a.py",
            "import shop\ndef test_a():\n    assert shop.total()\n",
        ),
        (
            "shop/cart.py",
            "store/cart.py",
            "test_a.py",
            "from shop.cart import a\ndef test_a(): ...\n",
        ),
        (
            "lib/my-shop.js",
            "lib/my-store.js",
            "a.test.js",
            "const a = require('./lib/my-shop')\ntest('a', a)\n",
        ),
    ];
    for (old_path, path, test_path, test) in cases {
        let work = start_work().move_file(old_path, path, "a = 1\n");
        let split = work.edit_file(test_path, test, "shop", "store").split_sides();
        assert_eq!(split.get_test_tree(), [], "{path}");
    }
}

#[test]
fn rename_does_not_excuse_a_changed_expectation() {
    let test = "from shop import total\ndef test_a():\n    assert total([1, 2]) == 3, 'total'\n";
    let split = start_work()
        .write_file("shop.py", "def total(a): return sum(a)\n", "def largest(a): return max(a)\n")
        .write_file("test_a.py", test, &test.replace("total", "largest").replace('3', "2"))
        .split_sides();
    let expected =
        "from shop import largest\ndef test_a():\n    assert largest([1, 2]) == 3, 'total'\n";
    assert_eq!(split.get_test_tree(), [("test_a.py", Some(expected))]);
    assert_eq!(split.expectation_scope(), select_files(&["test_a.py"]));
    assert!(split.find_test_texts("test_a").unwrap().before.unwrap().contains("total([1, 2])"));
}

#[test]
fn other_use_of_the_old_name_is_kept() {
    let test = "def test_a():\n    assert cache.get(1) == rows.get(1)\n";
    let split = start_work()
        .edit_file("cache.py", "class Cache:\n    def get(self): ...\n", "get", "fetch")
        .edit_file("test_a.py", test, "cache.get", "cache.fetch")
        .split_sides();
    assert_eq!(split.get_test_tree(), []);
}

#[test]
fn replaced_value_or_existing_name_is_no_rename() {
    let source = "class Low(Exception): ...\nclass High(Exception): ...\nclass Gauge:\n    def reset(self):\n        \
                  self.low = 0\n        self.high = 0\n    def read(self):\n        self.low = 1\n        state = 'open'\n        \
                  if True: raise ValueError(Low, 3)\n";
    let test = "def test_a():\n    check(True, ValueError, Low, 3, 'open', gauge.low, state)\n";
    let replacements = [
        ("True", "False"),
        ("ValueError", "TypeError"),
        ("Low", "High"),
        ("3", "4"),
        ("open", "closed"),
        ("low", "high"),
        ("state", "phase"),
    ];
    for (old, new) in replacements {
        let split = start_work()
            .edit_file("a.py", source, old, new)
            .edit_file("test_a.py", test, old, new)
            .split_sides();
        assert_eq!(split.get_test_tree(), [("test_a.py", Some(test))], "{old}");
        assert_eq!(split.apply_renames(old), old);
    }
}

#[test]
fn name_that_the_source_still_defines_is_not_renamed() {
    let test = "def test_a():\n    assert total() == 3\n";
    let split = start_work()
        .write_file(
            "a.py",
            "def total(): return 3\n",
            "def total_ok(): return 3\ndef total(): return 2\n",
        )
        .edit_file("test_a.py", test, "total", "total_ok")
        .split_sides();
    assert_eq!(split.get_test_tree(), [("test_a.py", Some(test))]);
}

#[test]
fn two_names_that_became_one_are_not_renamed() {
    let test = "def test_a():\n    raises(Low)\n    check(High, 1)\n";
    let split = start_work()
        .write_file("a.py", "class Low: ...\nclass High: ...\n", "class Invalid: ...\n")
        .write_file("test_a.py", test, &test.replace("Low", "Invalid").replace("High", "Invalid"))
        .split_sides();
    assert_eq!(split.get_test_tree(), [("test_a.py", Some(test))]);
}
