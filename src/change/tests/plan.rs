use super::*;

#[track_caller]
fn assert_edit(before: impl AsRef<[u8]>, old: &str, new: &str, after: impl AsRef<[u8]>) {
    let fixture = Fixture::with_files(&[("f", before)]);
    fixture.apply_operations(&[build_edit("f", old, new)]);
    assert_eq!(bstr::BString::from(fs::read(fixture.resolve_path("f")).unwrap()), after.as_ref());
}

#[test]
fn edit_preserves_bytes_outside_the_match() {
    assert_edit("a \t\r\nb\r\nc", "b\nc", "b\nx\nc", "a \t\r\nb\r\nx\r\nc");
    assert_edit("a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "1\n2\n3\n4", "1\r\n2\n3\r\n4\n");
    assert_edit("a\rb\r", "a\nb", "a\nx\nb", "a\rx\rb\r");
    assert_edit("a\nb\n", "a\r\nb", "x\r\ny", "x\ny\n");
    assert_edit("a\r\nb\r\n", "\nb", "", "a\r\n");
    assert_edit("\u{FEFF}“a” 庭", "庭", "畑", "\u{FEFF}“a” 畑");
    assert_edit(b"gr\xfcn: 1\n", "1", "2", b"gr\xfcn: 2\n");
    assert_edit("", "", "first\n", "first\n");
    for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        assert_edit(
            encode_utf16("é\r\n🌱\r\n", to_bytes),
            "é\n🌱",
            "è\n🌿",
            encode_utf16("è\r\n🌿\r\n", to_bytes),
        );
    }
}

#[test]
fn write_preserves_encoding_line_endings_and_mode() {
    let fixture = Fixture::with_files(&[("utf16", encode_utf16("a\r\n", u16::to_le_bytes))]);
    fixture.run_shell("chmod 751 utf16; ln -s utf16 link");
    fixture.apply_operations(&[build_write("link", "b\nc\n")]);
    let content = fixture.read_tree()[&parse_path("utf16")].clone().unwrap();
    assert_eq!(
        (content.bytes, content.mode & 0o777),
        (encode_utf16("b\r\nc\r\n", u16::to_le_bytes), 0o751)
    );
    assert!(fixture.resolve_path("link").is_symlink());
}

#[test]
fn invalid_operations_are_rejected_with_a_reason() {
    let fixture = Fixture::with_files::<&[u8]>(&[
        ("beds.md", b"# Beds\n\nSow the beans\n\tin late April.\n\nWater daily. aaa\n"),
        ("old.txt", b"gr\xfcn"),
        ("seed.bin", b"\0\x01"),
        ("shed/tools.md", b"rake"),
        ("locked", b"x"),
    ]);
    fixture.run_shell("chmod 444 locked; mkdir bare; mkfifo pipe; ln -s .. up");
    let cases = [
        (
            build_edit("beds.md", "Sow the beans\n  in late April", "x"),
            "line 3:\nSow the beans\n\tin late",
        ),
        (build_edit("beds.md", "zzzzzz", "x"), "call read_file"),
        (build_edit("beds.md", "e", "x"), "at lines 1, 3, 3, 4, 6"),
        (build_edit("beds.md", "aa", "x"), "matches 2 times"),
        (build_edit("beds.md", "", "x"), "`old` is empty"),
        (build_edit("beds.md", "Beds", "Beds"), "changes no file"),
        (build_edit("none.md", "a", "b"), "does not exist"),
        (build_edit("old.txt", "gr", "ü"), "legacy encoding"),
        (build_edit("old.txt", "gr\u{FFFD}n", "x"), "legacy encoding"),
        (build_write("old.txt", "gr\u{FFFD}n!"), "legacy encoding"),
        (build_edit("seed.bin", "\u{1}", "x"), "not a text file"),
        (build_edit("locked", "x", "y"), "read-only"),
        (build_write("pipe", "x"), "not a regular file"),
        (build_write("shed", "x"), "is a directory"),
        (build_write("beds.md/x", "x"), "beds.md is not a directory"),
        (build_write("", "x"), "not a valid file path"),
        (build_write("a\nb", "x"), "not a valid file path"),
        (build_write(&"n".repeat(300), "x"), "too long"),
        (build_write("up/x", "x"), "outside the workspace"),
        (build_write("shed/.GIT/config", "x"), "cannot modify"),
        (build_delete("shed"), "is a directory"),
        (build_move("beds.md", "old.txt"), "does not overwrite"),
        (build_move("beds.md", "shed"), "does not overwrite"),
        (build_move("shed", "bare"), "does not overwrite"),
        (build_move("shed", "shed/inner"), "into itself"),
        (build_move("bare", "other"), "contains no files"),
        (build_move("beds.md", ".surety/x"), "cannot modify"),
        (build_replace_all("rake", "hoe", "*.txt"), "not found in the 1 file searched"),
        (build_replace_all("rake", "hoe", "[*"), "`glob` is invalid"),
    ];
    for (operation, expected) in cases {
        let error = fixture.get_plan_error(std::slice::from_ref(&operation));
        assert!(error.contains(expected), "{operation:?}: {error}");
    }
    assert!(
        fixture
            .get_plan_error(&[build_write("ok", "x"), build_delete("none")])
            .starts_with("change 2 ")
    );
}

#[test]
fn overwrite_and_delete_require_a_read_of_current_content() {
    let fixture = Fixture::with_files(&[("a", "now")]);
    let get_error = |operations: &[Operation], read_content: Option<&str>| {
        let get_read_hash = |_: &RelPath| read_content.map(Hash::from_content);
        let plan = plan_changes(
            &fixture.workspace,
            &fixture.store,
            &Secrets::default(),
            operations,
            &get_read_hash,
        );
        plan.err().map(|error| error.to_string()).unwrap_or_default()
    };
    for operations in [
        vec![build_write("a", "x")],
        vec![build_delete("a")],
        vec![build_edit("a", "n", "w"), build_write("a", "x")],
        vec![build_move("a", "b"), build_delete("b")],
    ] {
        assert!(get_error(&operations, None).contains("have not read"));
        assert!(get_error(&operations, Some("earlier")).contains("changed since you read"));
        assert_eq!(get_error(&operations, Some("now")), "");
    }
}

const SETTINGS: &str = "port = 1\ntoken = 'q7Zk2LmX9vB4nT6y'\n";

#[test]
fn redaction_marker_is_never_written() {
    let fixture = Fixture::with_files(&[("app.py", SETTINGS)]);
    for operation in [
        build_write("copy.py", "token = '[secret]'\n"),
        build_write("app.py", "renamed = '[secret]'\n"),
        build_edit("app.py", "port = 1", "port = [secret]"),
        build_edit("app.py", "token = '[secret]'", "renamed = '[secret]'"),
        build_replace_all("port", "[secret]", ""),
    ] {
        assert!(fixture.get_plan_error(&[operation]).contains("redacted value"));
    }
    fixture.apply_operations(&[build_write("main.rs", "vec![secret]; values[secret];")]);
}

#[test]
fn file_with_redacted_value_is_editable() {
    let redacted = "port = 1\ntoken = '[secret]'\n";
    let updated = redacted.replace('1', "3");
    let cases = [
        (build_edit("app.py", redacted, &updated), SETTINGS.replace('1', "3")),
        (build_write("app.py", &updated), SETTINGS.replace('1', "3")),
        (build_edit("app.py", "'[secret]'", "load()"), "port = 1\ntoken = load()\n".to_owned()),
    ];
    for (operation, expected) in cases {
        let fixture = Fixture::with_files(&[("app.py", SETTINGS)]);
        fixture.apply_operations(&[operation]);
        assert_eq!(fixture.workspace.read_text("app.py"), Some(expected));
    }
}

#[test]
fn operations_do_not_leak_secrets() {
    let fixture = Fixture::with_files(&[
        (".env", "TOKEN=quince-jelly\n"),
        ("notes.md", "the key is quince-jelly for now\n"),
        (".suretyignore", "diary/\n"),
        ("diary/may.md", "TOKEN\n"),
    ]);
    for operation in [
        build_edit(".env", "TOKEN=quince-jam", "x"),
        build_edit(".env", "TOKEN=q", "x"),
        build_move(".env", "plain.txt"),
        build_move("diary", "open"),
        build_replace_all("TOKEN", "x", ""),
        build_edit("notes.md", "the key is for now", "x"),
        build_edit(".suretyignore", "diary/", "x"),
        build_edit(".suretyignore", "diary/", "diary/\n!diary/"),
        build_delete(".suretyignore"),
    ] {
        assert!(!fixture.get_plan_error(&[operation]).contains("quince"));
    }
    fixture.apply_operations(&[
        build_write("api/.env", "A=1"),
        build_edit(".suretyignore", "diary/", "diary/\npay.csv"),
    ]);
}

#[test]
fn write_that_removes_most_content_is_reported() {
    let fixture = Fixture::with_files(&[
        ("long", generate_rows(100)),
        ("also", generate_rows(100)),
        ("short", generate_rows(3)),
    ]);
    let operations = [
        build_write("long", "… as before"),
        build_write("also", &generate_rows(90)),
        build_write("short", ""),
    ];
    assert_eq!(fixture.plan_operations(&operations).unwrap().shrunk_files, [parse_path("long")]);
}

#[test]
fn replace_all_includes_earlier_operations_and_skips_ignored_files() {
    let fixture =
        Fixture::with_files(&[(".gitignore", "out\n"), ("out/a", "pear"), ("b", "pear pear")]);
    let changes = fixture
        .apply_operations(&[build_write("c", "a pear"), build_replace_all("pear", "plum", "")]);
    assert_eq!(format_changes(&changes), ["M b", "A c"]);
    assert_eq!(
        ["out/a", "b", "c"].map(|name| fixture.read_text(name)),
        ["pear", "plum plum", "a plum"]
    );
}

#[test]
fn replace_all_changes_only_files_selected_by_path_and_glob() {
    let files = ["a.md", "d/b.md", "d/c.txt", "d2/e.md", "out/f.md"];
    let fixture = Fixture::with_files(&files.map(|path| (path, "pear pear")));
    fixture.write_file(".gitignore", "out\n");
    let build_operation = |path: &str, glob: &str| Operation::ReplaceAll {
        path: path.into(),
        old: "pear".into(),
        new: "plum".into(),
        glob: glob.into(),
    };
    let cases: [(&str, &str, &[&str]); 6] = [
        ("a.md", "", &["M a.md"]),
        ("d", "", &["M d/b.md", "M d/c.txt"]),
        ("d/", "*.md", &["M d/b.md"]),
        (".", "*.md", &["M a.md", "M d/b.md", "M d2/e.md"]),
        ("", "*.txt", &["M d/c.txt"]),
        ("out/f.md", "", &["M out/f.md"]),
    ];
    for (path, glob, expected) in cases {
        let plan = fixture.plan_operations(&[build_operation(path, glob)]).unwrap();
        assert_eq!(format_changes(&plan.changes), expected, "path {path:?}, glob {glob:?}");
    }
    let rejected_cases = [
        ("missing.md", "", "does not exist"),
        ("a.md", "*.txt", "not found in the 0 files"),
        (".git/config", "", "cannot modify"),
    ];
    for (path, glob, expected) in rejected_cases {
        let error = fixture.get_plan_error(&[build_operation(path, glob)]);
        assert!(error.contains(expected), "path {path:?}, glob {glob:?}: {error}");
    }
    fixture.apply_operations(&[build_operation("a.md", "")]);
    assert_eq!(fixture.read_text("a.md"), "plum plum");
}

#[test]
fn directory_move_includes_ignored_files_and_rewrites_links() {
    let fixture = Fixture::with_files::<&[u8]>(&[
        (".gitignore", b"*.tmp\n"),
        ("home.md", b"\xe9 [a](beds/north.md#soil) ![p](beds/pic.png)\r\n"),
        ("beds/north.md", b"[up](../home.md) [pic](pic.png)\n"),
        ("beds/pic.png", b"\0"),
        ("beds/deep/x.tmp", b""),
    ]);
    let before = fixture.read_tree();
    let changes = fixture.apply_operations(&[build_move("beds", "2027/plots")]);
    let home = b"\xe9 [a](2027/plots/north.md#soil) ![p](2027/plots/pic.png)\r\n";
    assert_eq!(fs::read(fixture.resolve_path("home.md")).unwrap(), home);
    assert_eq!(fixture.read_text("2027/plots/north.md"), "[up](../../home.md) [pic](pic.png)\n");
    assert!(
        fixture.resolve_path("2027/plots/deep/x.tmp").exists()
            && !fixture.resolve_path("beds").exists()
    );
    assert_eq!(changes.iter().filter(|change| change.links_only).count(), 2);
    fixture.invert_batch(1).unwrap();
    assert_eq!(fixture.read_tree(), before);
}

#[test]
fn operations_compose_into_one_change_per_path() {
    let cases: [(&[Operation], &[&str]); 6] = [
        (&[build_move("a", "x"), build_edit("x", "one", "1"), build_move("x", "y")], &["R a -> y"]),
        (&[build_move("a", "t"), build_move("b", "a"), build_move("t", "b")], &["M a", "M b"]),
        (&[build_move("a", "old"), build_write("a", "fresh")], &["M a", "A old"]),
        (&[build_move("a", "a/inner")], &["R a -> a/inner"]),
        (&[build_move("d", "e"), build_write("d", "file")], &["A d", "R d/c -> e/c"]),
        (&[build_move("a", "A"), build_move("b", "d/")], &["R a -> A", "R b -> d/b"]),
    ];
    for (operations, expected) in cases {
        let fixture = Fixture::with_files(&[("a", "one"), ("b", "two"), ("d/c", "three")]);
        let before = fixture.read_tree();
        let changes = fixture.apply_operations(operations);
        assert_eq!(format_changes(&changes), expected);
        fixture.invert_batch(1).unwrap();
        assert_eq!(fixture.read_tree(), before);
    }
}

#[test]
fn card_operation_preserves_utf16_encoding() {
    let to_utf16 = |text: &str| encode_utf16(text, u16::to_le_bytes);
    let fixture = Fixture::with_files(&[(
        "b.md",
        to_utf16("## Todo\r\n- [ ] Dig\r\n## Done\r\n- [x] Buy\r\n"),
    )]);
    let card = "Dig".into();
    let list = "Done".into();
    fixture.apply_operations(&[Operation::Card { path: "b.md".into(), card, list, done: true }]);
    let expected = to_utf16("## Todo\r\n## Done\r\n- [x] Buy\r\n- [x] Dig\r\n");
    assert_eq!(fs::read(fixture.resolve_path("b.md")).unwrap(), expected);
}

#[test]
fn internal_files_are_not_written_through_a_symlink() {
    let fixture = Fixture::with_files(&[("a", "")]);
    let files = [(parse_path(".surety/record.json"), b"{}".to_vec())];
    fixture.run_shell("ln -s .. .surety");
    assert!(plan_writes(&fixture.workspace, &fixture.store, &files).is_err());
    fixture.run_shell("rm .surety");
    fixture
        .commit_changes(&plan_writes(&fixture.workspace, &fixture.store, &files).unwrap())
        .unwrap();
    assert_eq!(fixture.read_text(".surety/record.json"), "{}");
    assert_eq!(plan_writes(&fixture.workspace, &fixture.store, &files).unwrap(), []);
}

#[test]
fn directory_move_preserves_permissions_and_empty_subdirectories() {
    use std::os::unix::fs::PermissionsExt;
    let fixture = Fixture::with_files(&[("diary/may/1", "")]);
    fixture.run_shell("mkdir -p diary/june/drafts; chmod 700 diary");
    let before = fixture.read_tree();
    let read_mode =
        |path| fixture.resolve_path(path).metadata().unwrap().permissions().mode() & 0o777;
    fixture.apply_operations(&[build_move("diary", "old/diary")]);
    assert!(
        fixture.resolve_path("old/diary/june/drafts").is_dir()
            && !fixture.resolve_path("diary").exists()
    );
    assert_eq!(read_mode("old/diary"), 0o700);
    fixture.invert_batch(1).unwrap();
    assert_eq!((fixture.read_tree(), read_mode("diary")), (before, 0o700));
}

#[test]
fn edit_preserves_extended_attributes() {
    use rustix::fs::{XattrFlags, getxattr, setxattr};
    let fixture = Fixture::with_files(&[("a", "one")]);
    let supports_xattrs =
        setxattr(fixture.resolve_path("a"), "user.tag", b"red", XattrFlags::empty()).is_ok();
    fixture.apply_operations(&[build_edit("a", "one", "two")]);
    assert_eq!(
        getxattr(fixture.resolve_path("a"), "user.tag", &mut [0u8; 8]).ok(),
        supports_xattrs.then_some(3)
    );
}

#[test]
fn oversized_replacement_is_rejected_before_allocation() {
    let fixture = Fixture::with_files(&[("a", "x".repeat(1 << 16))]);
    assert!(
        fixture
            .get_plan_error(&[build_replace_all("x", &"y".repeat(1 << 16), "")])
            .contains("512 MiB")
    );
}
