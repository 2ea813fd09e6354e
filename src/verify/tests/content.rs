use std::os::unix::fs::symlink;

use super::*;
use crate::verify::workspace_view::combine_file_hashes;

#[test]
fn text_is_evaluated_at_baseline_and_current_revisions() {
    let mut fixture =
        Fixture::with_files(&[("a.md", "pier 4"), ("deep/.b", "x\npier 4, pier 4\n")]);
    fixture.edit_file("a.md", "4", "9");
    assert_eq!(
        fixture.format_criterion_result(create_present_criterion("a.md", "pier 9")),
        "FAILED PASSED"
    );
    assert_eq!(
        fixture.format_criterion_result(create_present_criterion("a.md", "Pier 9")),
        "FAILED FAILED not found in a.md"
    );
    assert_eq!(
        fixture.format_criterion_result(create_absent_criterion("*", "pier 4")),
        "FAILED FAILED deep/.b:2"
    );
    assert_eq!(
        fixture.format_criterion_result(create_absent_criterion("*.md", "pier 4")),
        "FAILED PASSED"
    );
    assert_eq!(
        fixture.format_criterion_result(create_present_criterion("deep", "pier 4")),
        "PASSED PASSED"
    );
    assert_eq!(
        fixture.format_criterion_result(create_present_criterion("c.md", "x")),
        "FAILED FAILED c.md does not exist"
    );
}

#[test]
fn matching_ignores_line_endings_normal_form_and_utf16() {
    let fixture = Fixture::with_files(&[]);
    let text = "\u{FEFF}-\r\nO\u{308}l \u{212A}\r\nend";
    let utf16_bytes: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
    for bytes in [text.as_bytes(), &utf16_bytes] {
        fixture.write_untracked_file("a", bytes);
        assert_eq!(
            fixture.format_criterion_result(create_absent_criterion("a", "Öl K\nend")),
            "FAILED FAILED a:2"
        );
        assert_eq!(
            fixture.format_criterion_result(create_absent_criterion("a", "-\nO")),
            "PASSED PASSED"
        );
    }
}

#[test]
fn text_is_found_across_buffer_boundaries_in_binary_files() {
    let fixture = Fixture::with_files(&[]);
    for padding in (128 << 10) - 7..=128 << 10 {
        fixture.write_untracked_file("a", [&vec![0; padding][..], b"anchor"].concat());
        assert_eq!(
            fixture.format_criterion_result(create_absent_criterion("*", "anchor")),
            "FAILED FAILED a:1",
            "{padding}"
        );
    }
    let result = evaluate_criterion(&create_absent_criterion("a", "other"), &fixture.to_input());
    let file_hash = Hash::from_content(fs::read(fixture.get_absolute_path("a")).unwrap());
    assert_eq!(result.input_hash, combine_file_hashes([(&parse_path("a"), file_hash)]));
}

#[test]
fn unreadable_files_fail_the_check() {
    let fixture = Fixture::with_files(&[]);
    fixture.write_untracked_file("old.txt", b"caf\xe9 cr\xe8me");
    assert!(
        fixture
            .format_criterion_result(create_absent_criterion("*", "café"))
            .starts_with("? FAILED old.txt is not UTF-8")
    );
    assert_eq!(
        fixture.format_criterion_result(create_absent_criterion("*", "thé")),
        "PASSED PASSED"
    );

    symlink("loop", fixture.get_absolute_path("loop")).unwrap();
    symlink("/", fixture.get_absolute_path("out")).unwrap();
    let _socket =
        std::os::unix::net::UnixListener::bind(fixture.get_absolute_path("socket")).unwrap();
    for name in ["loop", "out/x", "socket"] {
        assert!(
            fixture
                .format_criterion_result(create_absent_criterion(name, "x"))
                .starts_with("? FAILED"),
            "{name}"
        );
    }
    assert_eq!(
        fixture.format_criterion_result(create_absent_criterion("*", "zzz")),
        "PASSED PASSED"
    );
}

#[test]
fn newly_ignored_files_are_still_searched() {
    type IgnoreAction = fn(&mut Fixture) -> &mut Fixture;
    let actions: [IgnoreAction; 4] = [
        |fixture| fixture.write_file(".gitignore", "dist/"),
        |fixture| fixture.write_file("dist/.ignore", "*"),
        |fixture| fixture.write_file("package.json", "{}"),
        |fixture| fixture.rename_file("dist/a", "node_modules/a"),
    ];
    for ignore_file in actions {
        let mut fixture =
            Fixture::with_files(&[("dist/a", "pier 4"), (".gitignore", "log"), ("log", "pier 4")]);
        let result = evaluate_criterion(
            &create_absent_criterion("*", "pier 4"),
            &ignore_file(&mut fixture).to_input(),
        );
        assert!(
            result.locations().iter().any(|location| location.path.file_name() == "a"),
            "{result}"
        );
    }
}

#[test]
fn existing_path_takes_precedence_over_glob() {
    let fixture = Fixture::with_files(&[("app/[id].tsx", "one"), ("app/i.tsx", "two")]);
    assert_eq!(
        fixture.format_criterion_result(create_present_criterion("app/[id].tsx", "one")),
        "PASSED PASSED"
    );
    assert_eq!(
        fixture.format_criterion_result(create_present_criterion("app/[hi].tsx", "two")),
        "PASSED PASSED"
    );
}

#[test]
fn existence_is_evaluated_at_baseline_and_current_revisions() {
    let mut fixture = Fixture::with_files(&[("old/a", ""), ("kept/b", "")]);
    fixture.rename_file("old/a", "new/a").write_file("kept/c.png", "");
    let check_exists =
        |file: &str| fixture.format_criterion_result(Criterion::Exists { file: file.into() });
    assert_eq!(
        [check_exists("new"), check_exists("new/a"), check_exists("*.png")],
        ["FAILED PASSED"; 3]
    );
    assert_eq!(check_exists("kept"), "PASSED PASSED");
    assert_eq!(check_exists("old/a"), "PASSED FAILED there is no such file");
}

#[test]
fn kanban_result_names_the_actual_list_unless_the_file_is_secret() {
    let board = "# Dock\n- [ ] Tar\n# Sea\n";
    let fixture =
        Fixture::with_files(&[("b.md", board), ("hid.md", board), (".suretyignore", "hid.md")]);
    let card = |file: &str, list: &str| {
        fixture.format_criterion_result(Criterion::Kanban {
            file: file.into(),
            card: "Tar".into(),
            list: list.into(),
            done: false,
        })
    };
    assert_eq!(card("*", "Dock"), "PASSED PASSED");
    assert_eq!(card("b.md", "Sea"), "FAILED FAILED the card is in Dock");
    assert_eq!(card("hid.md", "Sea"), "FAILED FAILED not found in hid.md");
}

#[test]
fn invalid_criteria_are_rejected_and_valid_ones_are_normalized() {
    let mut fixture = Fixture::with_files(&[("a/b.md", "x"), ("c.md", "x")]);
    fixture.delete_file("c.md");
    let validate = |criterion| validate_criterion(criterion, &fixture.to_input());
    for (file, text) in
        [("d.md", "x"), ("*.rs", "x"), ("../x", "x"), ("a/[", "x"), ("", "x"), ("*", "")]
    {
        assert!(validate(create_absent_criterion(file, text)).is_err(), "{file} {text}");
    }
    assert!(
        validate(create_present_criterion("a/b.md", " \n")).is_err()
            && validate(create_command_criterion(" ")).is_err()
    );
    assert!(
        validate(create_absent_criterion("c.md", "x")).is_ok()
            && validate(create_present_criterion("later.md", "x")).is_ok()
    );
    for file in ["./a//b.md", fixture.get_absolute_path("a/b.md").to_str().unwrap()] {
        assert_eq!(
            validate(create_absent_criterion(file, "x")).unwrap(),
            create_absent_criterion("a/b.md", "x")
        );
    }
    assert_eq!(
        validate(create_absent_criterion(".", "x")).unwrap(),
        create_absent_criterion("*", "x")
    );
}

#[test]
fn ignored_build_output_created_by_the_work_is_not_searched() {
    let mut fixture = Fixture::with_files(&[]);
    fixture.started_at = SystemTime::UNIX_EPOCH;
    fixture.write_file(".gitignore", "out/").write_untracked_file("out/bundle.js", "pier 4");
    // On a file system without birth times, the file must be searched.
    let has_birth_time = fixture.get_absolute_path("out").metadata().unwrap().created().is_ok();
    assert_eq!(
        evaluate_criterion(&create_absent_criterion("*", "pier 4"), &fixture.to_input())
            .status()
            .is_passed(),
        has_birth_time
    );
}

#[test]
fn absent_matches_across_a_soft_line_break_only_in_prose() {
    let fixture = Fixture::with_files(&[
        ("a.md", "> at North \r\n> Quay\n\nNorth\n\nQuay\n\n- North\n- Quay\n"),
        ("b.py", "North\nQuay\n"),
    ]);
    let criterion = create_absent_criterion("*", "North Quay");
    assert_eq!(fixture.format_criterion_result(criterion), "FAILED FAILED a.md:1");
}
