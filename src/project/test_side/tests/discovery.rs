//! Source changes that can take tests out of the suite.

use super::*;

const CRATE_ROOT: &str = "mod hull;\npub mod mast;\n\npub fn sail() {}\n";
const MANIFEST: &str = "[workspace]\nmembers = [\n  \"hull\",\n]\n[features]\ndefault = [\"sails\"]\n[dependencies]\nrope = \"1\"\n";

#[test]
fn removing_or_gating_a_rust_module_can_drop_tests() {
    for (old, new, expected) in [
        ("mod hull;\n", "", true),
        ("mod hull;", "#[cfg(windows)]\nmod hull;", true),
        ("mod hull;", "#![cfg(windows)]\nmod hull;", true),
        ("mod hull;", "pub(crate) mod hull;\nmod keel;", false),
        ("sail() {}", "sail() { hoist() }", false),
    ] {
        let split = start_work().edit_file("src/lib.rs", CRATE_ROOT, old, new).split_sides();
        assert_eq!(split.can_drop_tests(), expected, "{new}");
    }
}

#[test]
fn changing_members_or_default_features_can_drop_tests() {
    for (old, new, expected) in [
        ("  \"hull\",\n", "", true),
        ("[\"sails\"]", "[]", true),
        ("  \"hull\",\n", "  \"hull\",\n  \"keel\",\n", false),
        ("rope = \"1\"", "rope = \"2\"", false),
    ] {
        let work = start_work().keep_file("hull/Cargo.toml", "");
        let split = work.edit_file("Cargo.toml", MANIFEST, old, new).split_sides();
        assert_eq!(split.can_drop_tests(), expected, "{new}");
    }
}

#[test]
fn changing_a_package_boundary_can_drop_tests() {
    let pom = "<project><modules><module>hull</module></modules></project>";
    for work in [
        start_work().delete_file("ship/__init__.py", ""),
        start_work().create_file("hull/go.mod", "module hull\n"),
        start_work().edit_file("go.work", "use ./hull\nuse ./mast\n", "use ./hull\n", ""),
        start_work().edit_file("pom.xml", pom, "<module>hull</module>", ""),
    ] {
        assert!(work.keep_file("hull/file", "").split_sides().can_drop_tests());
    }
}
