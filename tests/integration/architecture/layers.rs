//! Layer order, and which modules may perform I/O or use a given library.

use std::collections::BTreeMap;
use std::path::Path;

use regex::Regex;

/// Maps each file path under `src`, without extension, to its code without tests and comments.
fn read_sources() -> BTreeMap<String, String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = ignore::Walk::new(&root).flatten().map(ignore::DirEntry::into_path);
    let read_source = |path: std::path::PathBuf| {
        let name = path.strip_prefix(&root).ok()?.to_str()?.strip_suffix(".rs")?.to_owned();
        let text = std::fs::read_to_string(&path).ok()?;
        let code = text.split("#[cfg(test)]\nmod tests {").next()?.lines();
        let code: Vec<_> = code.filter(|line| !line.trim_start().starts_with("//")).collect();
        (!name.split('/').any(|part| part.ends_with("tests"))).then(|| (name, code.join("\n")))
    };
    files.filter_map(read_source).collect()
}

fn find_files_matching(pattern: &str) -> Vec<String> {
    let pattern = Regex::new(pattern).unwrap();
    read_sources()
        .into_iter()
        .filter(|(_, code)| pattern.is_match(code))
        .map(|(name, _)| name)
        .collect()
}

#[track_caller]
fn assert_only_in(pattern: &str, allowed_prefixes: &[&str]) {
    let files = find_files_matching(pattern);
    assert!(!files.is_empty(), "nothing matches {pattern}");
    let is_disallowed =
        |file: &&String| !allowed_prefixes.iter().any(|prefix| file.starts_with(prefix));
    assert_eq!(Vec::from_iter(files.iter().filter(is_disallowed)), [""; 0], "{pattern}");
}

#[test]
fn modules_import_only_lower_layers() {
    let page = include_str!("../../../docs/architecture.md");
    let table = page.split("## ").find(|section| section.starts_with("Modules")).unwrap();
    let mut layer_indexes = BTreeMap::from([("lib", 0), ("main", 0)]);
    for (layer_index, line) in (1..).zip(table.lines().filter(|line| line.starts_with("| `"))) {
        let names = line.split('|').nth(1).unwrap().split('`').skip(1).step_by(2);
        layer_indexes.extend(names.map(|name| (name, layer_index)));
    }
    let import_pattern = Regex::new(r"\bcrate::(\w+|\{[^}]*\})").unwrap();
    for (file, code) in read_sources() {
        let module = file.split('/').next().unwrap();
        let module_layer =
            layer_indexes.get(module).unwrap_or_else(|| panic!("{module} is not in the table"));
        for captures in import_pattern.captures_iter(&code) {
            for imported in captures[1].trim_matches(['{', '}']).split(',').map(str::trim) {
                assert!(
                    imported == module || layer_indexes[imported] > *module_layer,
                    "{file} imports {imported}"
                );
            }
        }
    }
}

#[test]
fn pure_modules_perform_no_io() {
    let pure_prefixes = [
        "work/",
        "round/",
        "conversation/",
        "markdown/",
        "document/",
        "session/permission",
        "verify/checks/coverage",
        "change/merge",
        "change/compose",
    ];
    let impure_files = find_files_matching(
        r"\b(fs|process|env|net|tokio|rustix)::|\b(Workspace|BlobStore|Instant)\b",
    );
    for prefix in pure_prefixes {
        assert!(
            read_sources().keys().any(|file| file.starts_with(prefix)),
            "no file matches {prefix}"
        );
        assert_eq!(impure_files.iter().find(|file| file.starts_with(prefix)), None);
    }
}

#[test]
fn each_library_is_imported_by_one_module() {
    assert_only_in(r"\b(ratatui|crossterm)::", &["tui/"]);
    assert_only_in(r"\bsled::", &["journal/"]);
    assert_only_in(r"\basync_openai::|finish_reason", &["model/", "demo/server"]);
    assert_only_in(r"\brmcp::", &["mcp/"]);
    assert_only_in(r"\bagent_client_protocol::", &["acp/"]);
}

#[test]
fn only_transaction_writes_to_workspace() {
    let exempt_prefixes = [
        // These write only to the data, config and temporary directories.
        "workspace/file_lock",
        "workspace/git/repository",
        "workspace/private",
        "storage/",
        "journal/",
        "config/",
        "shell/",
        "demo/",
        "session/allowlist",
        "logging",
        "round_runner/rebuild",
        // These write a report or an export to a user-specified path, or a file for `$EDITOR`.
        "cli/commands/hook/settings",
        "cli/console",
        "tui/",
        "workspace/secrets/scanner",
    ];
    let write_pattern = r"fs::(write|rename|remove_|create_dir|copy)|File::(create|options)|OpenOptions|private_files::";
    assert_only_in(write_pattern, &[&["change/"], &exempt_prefixes[..]].concat());
}

#[test]
fn only_agent_loop_requests_model_replies() {
    assert_only_in(r"model\s*\.request_reply\(", &["agent/context", "model/"]);
}
