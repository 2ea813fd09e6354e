//! No source file depends on itself through other files.

use std::collections::BTreeSet;
use std::path::Path;

use super::import_graph::{ImportGraph, build_import_graph};
use crate::harness::write_file;

/// Returns each edge of `graph` that is part of a cycle, formatted as `importer -> imported`.
fn list_cyclic_imports(graph: &ImportGraph) -> Vec<String> {
    let mut cyclic_imports = Vec::new();
    for imported in graph.keys() {
        for importer in collect_reachable_files(graph, imported) {
            if graph.get(importer).is_some_and(|imports| imports.contains(imported)) {
                cyclic_imports.push(format!("{importer} -> {imported}"));
            }
        }
    }
    cyclic_imports.sort();
    cyclic_imports
}

fn collect_reachable_files<'a>(graph: &'a ImportGraph, start: &'a str) -> BTreeSet<&'a str> {
    let mut reachable = BTreeSet::new();
    let mut stack = vec![start];
    while let Some(file) = stack.pop() {
        if reachable.insert(file) {
            stack.extend(graph.get(file).into_iter().flatten().map(String::as_str));
        }
    }
    reachable
}

#[test]
fn source_files_have_no_import_cycle() {
    let graph = build_import_graph(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"));
    let cyclic_imports = list_cyclic_imports(&graph);
    assert!(cyclic_imports.is_empty(), "imports on a cycle:\n{}", cyclic_imports.join("\n"));
}

#[test]
fn cycle_is_detected_through_reexports_and_macro_arguments() {
    let directory = tempfile::tempdir().unwrap();
    for (file, source) in [
        ("lib.rs", "mod client; mod store; #[cfg(test)] mod tests;"),
        ("client.rs", "use crate::store::{self, Key as Id}; fn get() { store::read(); }"),
        ("store/mod.rs", "mod key; mod reader; pub use key::Key; pub use self::reader::read;"),
        ("store/key.rs", "pub struct Key; #[cfg(test)] mod tests { use crate::client::*; }"),
        ("store/reader.rs", "use super::Key; pub fn read() { dbg!(crate::client::get()); }"),
    ] {
        write_file(&directory.path().join(file), source);
    }
    assert_eq!(
        list_cyclic_imports(&build_import_graph(directory.path())),
        ["client.rs -> store/reader.rs", "store/reader.rs -> client.rs"]
    );
}
