use super::*;

/// Whether a file that contains `other` is reported after an edit replaces `old` with `new`.
fn is_reported(old: &str, new: &str, other: &str) -> bool {
    let mut fixture = Fixture::with_files(&[("a.md", old), ("b.txt", other)]);
    fixture.edit_file("a.md", old, new).format_automatic_results(CheckKind::Leftover, &[])
        == ["NOTE still in b.txt:1"]
}

#[test]
fn date_matches_equivalent_formats() {
    let is_match = |other| is_reported("Sails 9 June 2031.", "Sails 12 June 2031.", other);
    for equivalent in
        ["2031-06-09", "2031-06-09T10:00", "June 9th, 2031", "9 jun", "09.06.2031", "6/9/2031"]
    {
        assert!(is_match(equivalent), "{equivalent}");
    }
    for other in ["2031-09-06", "19 June 2031", "9 June 2030", "06.09.2031", "9 junk", "June 2031"]
    {
        assert!(!is_match(other), "{other}");
    }
}

#[test]
fn amount_matches_equivalent_formats() {
    let is_match = |other| is_reported("Fee: $4,500", "Fee: $5,000", other);
    for equivalent in ["4500", "4.500,00 USD", "4 500 kr", "$4,500.00", "hull,4500,paid", "7,4500"]
    {
        assert!(is_match(equivalent), "{equivalent}");
    }
    for other in ["14500", "4,500.50", "4.5", "4,500,000", "€4,500", "4500 MB"] {
        assert!(!is_match(other), "{other}");
    }
}

#[test]
fn names_are_reported_and_common_words_are_not() {
    assert!(is_reported("Berth: North Quay, 2", "Berth: Basin, 2", "at North Quay"));
    assert!(is_reported("x = load_all(a)", "x = load_any(a)", "load_all()"));
    assert!(!is_reported("x = load_all(a)", "x = load_any(a)", "preload_all()"));
    for (old, new) in
        [("n = 3", "n = 4"), ("on = true", "on = false"), ("a big boat", "a small boat")]
    {
        assert!(!is_reported(old, new, old), "{old}");
    }
}

#[test]
fn positional_parameter_is_not_an_amount() {
    let old = "grep \"$1\" log";
    let mut fixture = Fixture::with_files(&[("a.sh", old), ("b.js", "name.replace(word, '$1')")]);
    fixture.edit_file("a.sh", old, "grep \"$2\" log");
    assert_eq!(fixture.format_automatic_results(CheckKind::Leftover, &[]), [""; 0]);
    assert!(!is_reported("```sh\necho $1\n```\n", "```sh\necho $2\n```\n", "shift; cd $1"));
    assert!(is_reported("The fee is $1.", "The fee is $2.", "Pay $1 at the gate"));
}

#[test]
fn secret_file_is_never_reported() {
    let mut fixture = Fixture::with_files(&[("a.md", "port 8080"), (".env", "PORT=8080")]);
    assert!(
        fixture
            .edit_file("a.md", "8080", "9090")
            .format_automatic_results(CheckKind::Leftover, &[])
            .is_empty()
    );
}

#[test]
fn quantity_keeps_its_unit() {
    let is_match = |other| is_reported("Draft limit: 200 cm", "Draft limit: 250 cm", other);
    assert!(["200cm", "a 200-cm keel", "| keel | 200 |"].into_iter().all(is_match));
    assert!(!["font-weight: 200;", "200 kg", "1200 cm"].into_iter().any(is_match));
    assert!(is_reported("Wait 5 minutes.", "Wait 8 minutes.", "after 5 min"));
}

#[test]
fn value_is_found_in_a_large_workspace_after_an_overwrite() {
    let mut fixture = Fixture::with_files(&[("a.md", "Sails 9 June."), ("z.txt", "June 9")]);
    (0..1100).for_each(|index| fixture.write_untracked_file(&format!("log/{index}"), ""));
    fixture.write_file("a.md", "Sails 12 June.");
    assert_eq!(
        fixture.format_automatic_results(CheckKind::Leftover, &[]),
        ["NOTE still in z.txt:1"]
    );
}

#[test]
fn old_path_is_reported_outside_references() {
    let mut fixture = Fixture::with_files(&[
        ("tide.md", ""),
        ("run.sh", "cat ./tide.md\ncat old/tide.md other/tide.md riptide.md tide.mdx"),
        ("a.md", "[[tide.md]]\nOpen `tide.md`."),
    ]);
    fixture.rename_file("tide.md", "old/tide.md");
    assert_eq!(
        fixture.format_automatic_results(CheckKind::Leftover, &[]),
        ["NOTE still in a.md:2, run.sh:1"]
    );
}

#[test]
fn old_path_is_reported_if_it_is_relative_to_its_file() {
    let mut fixture = Fixture::with_files(&[
        ("docs/tide.md", ""),
        ("docs/a.md", "[t](./tide.md)\n\n```\n// See ./tide.md\n// See ../tide.md\n```"),
        ("src/b.js", "// See tide.md\n// See ../docs/tide.md"),
    ]);
    fixture.rename_file("docs/tide.md", "guide/tide.md");
    assert_eq!(
        fixture.format_automatic_results(CheckKind::Leftover, &[]),
        ["NOTE still in docs/a.md:4, src/b.js:2"]
    );
}

#[test]
fn conflict_is_reported_unless_it_is_history_or_a_field_of_many_records() {
    let mut fixture = Fixture::with_files(&[
        ("a.md", "The regatta starts on 9 June."),
        ("b.md", "# Flyer\n\nThe regatta starts on 10 June."),
        ("CHANGELOG.md", "The regatta starts on 1 June."),
        ("releases/v1.md", "The regatta starts on 2 June."),
        ("archive/plan.md", "The regatta starts on 3 June."),
        ("2030-01-05/plan.md", "The regatta starts on 4 June."),
    ]);
    fixture.edit_file("a.md", "9", "12");
    assert_eq!(
        fixture.format_automatic_results(CheckKind::Conflict, &[]),
        ["NOTE b.md:3 has \"10 June\""]
    );
    for day in 2..5 {
        fixture.write_untracked_file(
            &format!("{day}.md"),
            format!("The regatta starts on {day} May."),
        );
    }
    assert!(fixture.format_automatic_results(CheckKind::Conflict, &[]).is_empty());
}

#[test]
fn paragraph_is_reported_only_if_it_is_in_no_file() {
    let [moved, copied, edited, lost] = [
        "The north berth takes long boats.",
        "The south berth takes long boats.",
        "Fuel is sold at the quay until noon.",
        "The east berth takes long boats.",
    ];
    let mut fixture = Fixture::with_files(&[
        ("a.md", &[moved, copied, edited, lost].join("\n\n")),
        ("c.md", copied),
    ]);
    fixture
        .write_file("a.md", &edited.replace("noon", "dusk"))
        .write_file("b.md", &moved.replace(" takes", "\n*takes*"));
    assert_eq!(
        fixture.format_automatic_results(CheckKind::Removed, &[]),
        [format!("NOTE now in no file: \"{lost}\"")]
    );
}

#[test]
fn citation_names_a_file_by_its_path_or_the_end_of_it() {
    let mut fixture = Fixture::with_files(&[("log/Day one.md", "ebb\n"), ("a.md", "flood\n")]);
    fixture.write_file("a.md", "slack\n");
    let reply = "In Day one.md:1 and one.md:1, \"flood\" (a.md:1) was replaced. See /etc/x.conf:9.";
    let citations = crate::document::citation::Citation::find_citations(reply);
    let results = check_citations(&citations, &fixture.to_input()).into_iter();
    let results = results.map(|(_, result)| {
        result.map_or_else(|error| error.to_string(), |location| location.to_string())
    });
    assert_eq!(Vec::from_iter(results), ["log/Day one.md:1", "there is no such file", "a.md:1"]);
}
