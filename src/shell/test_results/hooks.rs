//! Installs the hooks that record results inside Python and Node.js test runners.
//!
//! A hook is loaded through an environment variable, so it also reaches a runner behind `make`,
//! `npm test` or a script. If the variable is overridden, the runner works as usual without it.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::Command;

use crate::workspace::private_files;

macro_rules! embed_files {
    ($($path:literal),* $(,)?) => {
        &[$(($path, include_str!(concat!("hooks/", $path)))),*]
    };
}

const FILES: &[(&str, &str)] = embed_files![
    "node/jest.cjs",
    "node/mocha.cjs",
    "node/node_test.cjs",
    "node/preload.cjs",
    "node/run_log.cjs",
    "node/vitest.cjs",
    "python/pytest_recorder.py",
    "python/run_log.py",
    "python/sitecustomize.py",
    "python/unittest_recorder.py",
];

/// An environment variable whose value is a list, and the item that loads a hook.
#[derive(Debug)]
pub(crate) struct HookVariable {
    pub name: &'static str,
    pub item: String,
    pub separator: &'static str,
}

impl HookVariable {
    /// Prepends the item to the variable's value in `process`. An unset variable that
    /// `is_mentioned` in the command stays unset: `PYTHONPATH ?= src` depends on that.
    pub(crate) fn prepend_item(&self, process: &mut Command, is_mentioned: bool) {
        let current_value = match process.get_envs().find(|(name, _)| *name == self.name) {
            Some((_, value)) => value.map(OsString::from),
            None => std::env::var_os(self.name),
        };
        let mut value = OsString::from(&self.item);
        match current_value.filter(|value| !value.is_empty()) {
            Some(current_value) => {
                value.extend([self.separator.as_ref(), current_value.as_os_str()])
            }
            None if is_mentioned => return,
            None => {}
        }
        process.env(self.name, value);
    }
}

/// Writes the hooks below `parent`, which a sandboxed command must not be able to modify, since an
/// unconfined command also executes them.
pub(crate) fn install_hooks(parent: &Path) -> io::Result<[HookVariable; 2]> {
    let directory = parent.join("test-hooks");
    let directory_text = (directory.to_str())
        .filter(|text| text.starts_with('/') && !text.contains([':', '"', '\\']))
        .ok_or(io::ErrorKind::InvalidFilename)?;
    for (name, content) in FILES {
        let path = directory.join(name);
        if !std::fs::read(&path).is_ok_and(|bytes| bytes == content.as_bytes()) {
            private_files::create_dir(path.parent().unwrap_or(&directory))?;
            private_files::replace_file(&path, content.as_bytes())?;
        }
    }
    let preload_path = format!("{directory_text}/node/preload.cjs");
    let quote = if preload_path.contains(' ') { "\"" } else { "" };
    Ok([
        HookVariable {
            name: "PYTHONPATH",
            item: format!("{directory_text}/python"),
            separator: ":",
        },
        HookVariable {
            name: "NODE_OPTIONS",
            item: format!("--require={quote}{preload_path}{quote}"),
            separator: " ",
        },
    ])
}
