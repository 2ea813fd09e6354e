use super::*;
use crate::document::Rule;

/// Changes the file `name` from `before` to `after`, and returns `is_new` of each diagnostic.
fn list_is_new_flags(name: &str, before: &str, after: &str) -> Vec<bool> {
    let mut fixture = Fixture::with_files(&[(name, before)]);
    let result = evaluate_criterion(
        &Criterion::Structure { file: name.into() },
        &fixture.write_file(name, after).to_input(),
    );
    assert_eq!(
        result.status().is_passed(),
        result.diagnostics().iter().all(|diagnostic| !diagnostic.is_new)
    );
    result.diagnostics().iter().map(|diagnostic| diagnostic.is_new).collect()
}

#[test]
fn baseline_diagnostic_is_matched_after_its_line_moves_or_changes() {
    let old = "# A\n\n### B\n\n| x | y |\n|-|-|\n| 1 |\n\n[c](c.md)\n";
    assert_eq!(
        list_is_new_flags("a.md", old, &format!("[c](./c.md)\n\n{}", old.replace("[c](c.md)", ""))),
        [false; 3]
    );
    assert_eq!(
        list_is_new_flags("a.md", old, &old.replace('B', "C").replace('1', "2")),
        [false; 3]
    );
    assert_eq!(list_is_new_flags("a.md", old, &old.replace('\n', "\r\n")), [false; 3]);
}

#[test]
fn fixing_one_diagnostic_does_not_mask_a_new_one() {
    assert_eq!(
        list_is_new_flags("a.md", "# A\n### B\n# C\n## D\n", "# A\n## B\n# C\n### D\n"),
        [true]
    );
    assert_eq!(list_is_new_flags("a.md", "[x](b.md)\n", "[x](c.md)\n"), [true]);
    assert_eq!(
        list_is_new_flags("a.md", "a\n[x](b.md)\n", "[y](b.md)\na\n[x](b.md)\n"),
        [true, false]
    );
}

#[test]
fn data_that_parsed_must_still_parse() {
    for (name, valid, invalid) in [
        ("a.json", "{\"a\": 1}", "{\"a\": 1,}"),
        ("tsconfig.json", "{\n// c\n\"a\": [\"//\\\"\", /* d */ ], }", "{ /* c"),
        ("a.toml", "a = 1", "a = 1\na = 2"),
        ("a.yml", "a: !Ref b\n---\nc: [1]", "a: [1\nb: 2"),
        ("a.yaml", "{{- if .Values.a }}\nb: {{ .Values.b }}", "a: 1\n b: 2"),
        ("a.md", "text", "\0"),
    ] {
        assert_eq!(list_is_new_flags(name, valid, invalid), [true], "{name}");
        assert_eq!(list_is_new_flags(name, invalid, &format!("\n{invalid}")), [false], "{name}");
        assert_eq!(list_is_new_flags(name, invalid, valid), [false; 0], "{name}");
    }
}

#[test]
fn moved_note_reports_only_newly_broken_links() {
    let mut fixture =
        Fixture::with_files(&[("a.md", "[x](lost.md)\n[b](b.md)\n#\n"), ("b.md", "")]);
    fixture.rename_file("a.md", "in/a.md");
    assert_eq!(
        fixture.format_automatic_results(CheckKind::Structure, &[]),
        ["FAILED in/a.md:2 link to in/b.md does not resolve"]
    );
}

#[test]
fn fixing_a_diagnostic_is_fail_to_pass() {
    let mut fixture = Fixture::with_files(&[("a.json", "{"), ("b.json", "1")]);
    fixture.write_file("a.json", "{}").write_file("b.json", "2");
    let check_file =
        |file: &str| fixture.format_criterion_result(Criterion::Structure { file: file.into() });
    assert_eq!([check_file("a.json"), check_file("b.json")], ["FAILED PASSED", "PASSED PASSED"]);
}

#[test]
fn waiver_accepts_only_the_problems_that_the_user_saw() {
    let mut fixture = Fixture::with_files(&[("a.md", ""), ("b.md", "[c](c.md)"), ("c.md", "")]);
    fixture.write_file("a.md", "[x](x.md)").rename_file("c.md", "d.md");
    let criteria = [Criterion::Structure { file: "a.md".into() }];
    let report = fixture.evaluate_work(&criteria);
    fixture.waivers.extend(report.results().iter().filter_map(Waiver::from_result));
    let report = fixture.write_file("a.md", "# A\n\n[x](x.md)").evaluate_work(&criteria);
    assert_row(&report, CheckKind::Links, "WAIVED b.md:1");
    assert_eq!(
        fixture.format_automatic_results(CheckKind::Structure, &criteria),
        ["PASSED", "WAIVED a.md:3 link to x.md does not resolve"]
    );

    fixture.write_file("a.md", "[x](x.md) [y](y.md) [c](c.md)");
    let report = fixture.evaluate_work(&criteria);
    assert_row(&report, CheckKind::Structure, "FAILED a.md:1");
    assert_row(&report, CheckKind::Links, "FAILED a.md:1");
}

#[test]
fn secret_file_diagnostic_omits_file_content() {
    let mut fixture = Fixture::with_files(&[(".suretyignore", "a.md")]);
    fixture.write_file("a.md", "[x](walnut.md)");
    assert_eq!(
        fixture.format_automatic_results(CheckKind::Structure, &[]),
        ["FAILED a.md:1 broken-link"]
    );
}

#[test]
fn links_to_removed_files_fail_unless_they_still_resolve() {
    let mut fixture = Fixture::with_files(&[
        ("home.md", "[[Tide]]\n![](map.png)\n[[Hill]] `[[Tide]]`\n"),
        ("sea/Tide.md", ""),
        ("map.png", ""),
        ("lone.png", ""),
        ("Hill.md", ""),
    ]);
    fixture
        .delete_file("sea/Tide.md")
        .delete_file("map.png")
        .delete_file("lone.png")
        .rename_file("Hill.md", "land/Hill.md");
    let mut results = fixture.format_automatic_results(CheckKind::Links, &[]);
    results.sort();
    assert_eq!(
        results,
        ["FAILED home.md:1 still links to it", "FAILED home.md:2 still links to it", "PASSED"]
    );
    fixture.write_untracked_file("lone.png", "");
    assert_eq!(
        fixture.format_automatic_results(CheckKind::Gone, &[]),
        ["FAILED the file still exists", "PASSED", "PASSED", "PASSED"]
    );
}

#[test]
fn wikilinks_are_checked_in_a_vault_and_resolve_to_ignored_files() {
    let fixture = Fixture::with_files(&[
        ("a.md", "![[b.png]] [[c]]"),
        ("media/b.png", ""),
        (".gitignore", "media"),
    ]);
    let list_messages = || {
        let report = check_structure(&["*".to_owned()], &fixture.to_input(), false).unwrap();
        report
            .results()
            .iter()
            .flat_map(CheckResult::diagnostics)
            .map(|diagnostic| diagnostic.message.clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(list_messages(), ["link to [[c]] does not resolve"]);
    fixture.write_untracked_file("a.md", "[[c]]");
    assert_eq!(list_messages(), ["[[c]] is not checked: it is a wikilink outside a vault"]);
    fixture.write_untracked_file(".obsidian/workspace", "");
    assert_eq!(list_messages(), ["link to [[c]] does not resolve"]);
}

#[test]
fn links_to_generated_pages_resolve_in_a_static_site() {
    let mut fixture = Fixture::with_files(&[("web/b.md", "")]);
    fixture.write_file("web/a.md", "[](b) [](b.html) [](/img/c.png)\n[](/d.md) [](e)");
    let count_broken_links = |fixture: &Fixture| {
        let report = fixture.evaluate_work(&[]);
        let diagnostics = report.results().iter().flat_map(CheckResult::diagnostics);
        diagnostics.filter(|diagnostic| diagnostic.rule == Rule::BrokenLink).count()
    };
    assert_eq!(count_broken_links(&fixture), 5);
    fixture.write_untracked_file("web/book.toml", "book.src = '.'");
    assert_eq!(count_broken_links(&fixture), 2);
}

#[test]
fn removed_anchor_fails_only_the_links_that_resolved() {
    let mut fixture = Fixture::with_files(&[
        ("tide.md", "# Ebb\n\nLow ^b1\n\n# Flood\n"),
        ("a.md", "[](tide.md#ebb)\n[](tide.md#flood) [](tide.md#never)\n"),
        ("b.canvas", r##"{"nodes": [{"file": "tide.md", "subpath": "#^b1"}]}"##),
    ]);
    fixture.edit_file("tide.md", "# Flood", "# Slack\n# Flood");
    assert!(fixture.format_automatic_results(CheckKind::Links, &[]).is_empty());
    fixture.edit_file("tide.md", "# Ebb\n\nLow ^b1", "");
    assert_eq!(
        fixture.format_automatic_results(CheckKind::Links, &[]),
        ["FAILED a.md:1 still links to tide.md#ebb, b.canvas:1 still links to tide.md#^b1"]
    );
}

#[test]
fn workspace_config_turns_rules_and_paths_off() {
    let mut fixture = Fixture::with_files(&[("old/a.md", "[](../b.md)"), ("b.md", "")]);
    fixture.delete_file("b.md").write_file("c.md", "#\n").write_file("old/d.json", "{");
    let count_failures = |fixture: &Fixture| {
        let statuses = [CheckKind::Structure, CheckKind::Links]
            .map(|kind| fixture.format_automatic_results(kind, &[]));
        statuses.concat().iter().filter(|status| status.starts_with("FAILED")).count()
    };
    assert_eq!(count_failures(&fixture), 3);
    fixture.write_untracked_file(
        ".surety/config.toml",
        "[structure]\ndisable = ['empty-heading']\nexclude = ['old/']",
    );
    assert_eq!(count_failures(&fixture), 0);
}

#[test]
fn first_comment_in_a_json_file_is_a_new_error() {
    assert_eq!(list_is_new_flags("a.json", "[1]", "[1] // b"), [true]);
    assert_eq!(list_is_new_flags("a.json", "[1] // b", "[2] // c"), [false; 0]);
}
