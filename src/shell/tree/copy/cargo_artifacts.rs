//! Selects what a copy reuses from Cargo's output directory, so that Cargo compiles no dependency
//! or unchanged library again.

use std::fs;
use std::path::Path;

use bstr::ByteSlice;

use super::redirects::Redirects;

/// Rustc replaces these files, and never writes through a symlink to one.
const LIBRARY_EXTENSIONS: &[&str] = &["rlib", "rmeta", "so", "dylib"];

pub(crate) fn is_output_directory(directory: &Path) -> bool {
    directory.join(".rustc_info.json").exists()
}

/// Whether no build needs the subdirectory `path` of an output directory.
pub(crate) fn is_unused_directory(path: &Path) -> bool {
    (path.ends_with("incremental") && path.with_file_name(".cargo-lock").exists())
        || (path.ends_with("doc") && path.parent().is_some_and(is_output_directory))
}

/// Returns whether a copy can link to the file at `path`, or `None` unless rustc produced it.
pub(crate) fn check_reusable(path: &Path, redirects: &Redirects) -> Option<bool> {
    let name = path.file_name()?.to_str()?;
    if name.ends_with(".rcgu.o") || name.ends_with(".dwo") {
        return Some(false);
    }
    let (stem, is_library) = match name.rsplit_once('.') {
        Some((stem, extension)) if LIBRARY_EXTENSIONS.contains(&extension) => (stem, true),
        Some(_) => return None,
        None => (name, false),
    };
    let dep_info = [stem.strip_prefix("lib").unwrap_or(stem), stem]
        .iter()
        .find_map(|stem| fs::read(path.with_file_name(format!("{stem}.d"))).ok())?;
    // A linked test executable would locate its files and programs in the original directory.
    let is_reusable = (is_library || stem.starts_with("build_script_"))
        && !has_embedded_path(&dep_info, redirects);
    Some(is_reusable)
}

/// Whether the crate contains the path of an original, as from `env!("CARGO_MANIFEST_DIR")`. Cargo
/// does not recompile it when that path changes.
fn has_embedded_path(dep_info: &[u8], redirects: &Redirects) -> bool {
    (dep_info.lines().filter_map(|line| line.strip_prefix(b"# env-dep:")))
        .filter(|assignment| !assignment.starts_with(b"OUT_DIR="))
        .any(|assignment| redirects.redirect_text(assignment).is_some())
}
