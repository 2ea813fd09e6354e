use super::citation::Citation;
use super::searchable_text::SearchableText;
use super::statement::list_statements;
use super::value_change::ValueChange;
use super::*;
use crate::workspace::RelPath;

fn parse_path(text: &str) -> RelPath {
    RelPath::new(text).unwrap()
}

/// Returns the line number of the syntax error in `text`, the content of the file `name`.
fn find_error_line(name: &str, text: &str) -> Option<usize> {
    let diagnostic = DataFormat::from_path(&parse_path(name))?.find_syntax_error(text)?;
    Some(text[..diagnostic.offset].matches('\n').count() + 1)
}

#[test]
fn yaml_keys_are_unique_within_a_mapping() {
    assert_eq!(find_error_line("a.yml", "a:\n  b: [1]\n  c: {b: 2}\n  'b': 3\n"), Some(4));
    for valid in [
        "- a: 1\n- a: 2\n",
        "a: 1\n---\na: 2\n",
        "1: a\n'1': b\n",
        "a: &x {}\nb:\n  <<: *x\n  <<: *x\n",
    ] {
        assert_eq!(find_error_line("a.yml", valid), None, "{valid}");
    }
}

#[test]
fn yaml_placeholder_does_not_hide_an_error() {
    assert_eq!(find_error_line("a.yml", "a: '{{ .Id }}'\nb: c: d\n"), Some(2));
    assert_eq!(
        find_error_line("a.yml", "a: {{ .A }}-x\n{{ include \"b\" . }}\nc: d: e\n"),
        Some(3)
    );
    for valid in [
        "a: {{ .A }}:{{ .B }}\n{{ .K }}: 1\n{{ .L }}: 2\n",
        "{{- if .A }}\na: 1\n{{- else }}\n- b\n{{- end }}\n",
    ] {
        assert_eq!(find_error_line("a.yml", valid), None, "{valid}");
    }
}

#[test]
fn json_comment_is_accepted_unless_its_reader_rejects_it() {
    let commented = "{\n// b\n\"a\": 1}";
    assert_eq!(find_error_line("a.json", commented), None);
    assert_eq!(find_error_line("a.json", "{\n// b\n\"a\": 1\n\"c\": 2}"), Some(4));
    assert_eq!(find_error_line("package.json", commented), Some(2));
    assert_eq!(find_error_line("a.canvas", commented), Some(2));
}

#[test]
fn rule_settings_match_paths_like_an_ignore_file() {
    let config =
        "disable = ['heading-skip']\nexclude = ['./old/']\ndisable_in.broken-link = ['draft-*']";
    let settings: RuleSettings = toml::from_str(config).unwrap();
    let is_enabled = |rule, path| settings.is_enabled(rule, &parse_path(path));
    assert!(!is_enabled(Rule::HeadingSkip, "a.md") && !is_enabled(Rule::Syntax, "old/x/a.md"));
    assert!(
        !is_enabled(Rule::BrokenLink, "x/draft-1.md") && is_enabled(Rule::Syntax, "x/draft-1.md")
    );
    assert!(is_enabled(Rule::BrokenLink, "x/old/a.md"));
    for invalid in ["disable = ['links']", "exclude = ['!a']", "exclude = ['']"] {
        assert!(toml::from_str::<RuleSettings>(invalid).is_err(), "{invalid}");
    }
}

/// Whether `other`, the content of the file `name`, conflicts with the edit from `old` to `new`.
fn has_conflict((old, new): (&str, &str), name: &str, other: &str) -> bool {
    let changes = ValueChange::find_changes(&parse_path("a.md"), old, new);
    assert_eq!(changes.len(), 1, "{changes:?}");
    let path = parse_path(name);
    let is_found = changes[0].find_conflicts(&list_statements(&path, other)).next().is_some();
    let passes_prefilter = changes[0].may_conflict_with(&SearchableText::new(&path, other));
    assert!(passes_prefilter || !is_found, "the prefilter rejects a conflict in {other}");
    is_found
}

#[test]
fn prefilter_needs_the_setting_or_the_names_and_most_words() {
    let passes_prefilter = |template: &str, name: &str, other: &str| {
        let [old, new] = ["20", "40"].map(|value| template.replace("{}", value));
        let changes = ValueChange::find_changes(&parse_path("a.md"), &old, &new);
        changes[0].may_conflict_with(&SearchableText::new(&parse_path(name), other))
    };
    let sentence = "The night ferry to Oslo takes {} minutes.";
    assert!(passes_prefilter(sentence, "b.md", "OSLO: taking the ferry"));
    assert!(passes_prefilter(sentence, "oslo/index.md", "The night ferry"));
    assert!(!passes_prefilter(sentence, "b.md", "The night ferry takes long."));
    assert!(!passes_prefilter(sentence, "b.md", "The Oslo ferry"));
    let setting = "`CACHE_SIZE` (default: {}) limits stored pages.";
    assert!(passes_prefilter(setting, "b.md", "`CACHE_SIZE`"));
    assert!(!passes_prefilter(setting, "b.md", "The default limits stored pages."));
    assert!(passes_prefilter("The οδος tour takes {} minutes.", "b.md", "ΟΔΟΣ.Tour takes"));
}

#[test]
fn conflict_needs_the_same_subject_and_a_third_value() {
    let edit = ("Adult tickets cost $12.", "Adult tickets cost $15.");
    for (name, other) in [
        ("b.md", "Bring a coat. An adult\nticket costs 10 dollars at the gate."),
        ("b.md", "# Tickets\n\n| Type | Cost |\n|-|-|\n| Adult | $10 |\n| Child | $15 |"),
        ("tickets.csv", "type;cost\nadult;\"$10,50\"\n"),
    ] {
        assert!(has_conflict(edit, name, other), "{other}");
    }
    for other in [
        "Child tickets cost $10.",
        "Adult tickets cost $12.",
        "Adult tickets cost €10.",
        "Adult tickets cost $10 on the Night Ferry.",
        "Adult tickets cost $15, up from $10.",
        "```\nAdult tickets cost $10.\n```",
    ] {
        assert!(!has_conflict(edit, "b.md", other), "{other}");
    }
}

#[test]
fn conflict_converts_units_and_takes_a_subject_from_the_heading() {
    let edit = ("The crossing takes 45 minutes.", "The crossing takes 1 hour.");
    assert!(has_conflict(edit, "b.md", "Each crossing takes 50min."));
    assert!(!has_conflict(edit, "b.md", "Each crossing takes 60 min."));
    let edit = ("# Regatta\n\nDate: 9 June", "# Regatta\n\nDate: 12 June");
    assert!(has_conflict(edit, "b.md", "The regatta date is 2031-06-10."));
    assert!(!has_conflict(edit, "b.md", "# Auction\n\nDate: 10 June"));
}

#[test]
fn conflict_compares_identifiers_and_row_keys_whole() {
    let edit = ("`cache.size` (default: 20) is a limit.", "`cache.size` (default: 40) is a limit.");
    assert!(has_conflict(edit, "b.md", "Long logs are cut at `cache.size` (default `30` lines)."));
    assert!(!has_conflict(edit, "b.md", "`log.cache.size` (default: 30) is a limit."));
    let edit = ("The default timeout is 5 s.", "The default timeout is 8 s.");
    assert!(!has_conflict(edit, "b.md", "The default timeout is 30 s."));
    let format_table =
        |key, draft| format!("# Fleet\n| Boat | Draft |\n|-|-|\n| {key} | {draft} cm |");
    let edit = (&*format_table("Ferry 2", 80), &*format_table("Ferry 2", 90));
    assert!(has_conflict(edit, "copy/a.md", &format_table("Ferry 2", 70)));
    assert!(!has_conflict(edit, "copy/a.md", &format_table("Ferry 3", 70)));
}

#[test]
fn conflict_excludes_parallel_pages_metadata_and_code() {
    let format_page = |topic, minutes| {
        format!("# {topic}\n\n{topic}, {topic}.\n\nThe crossing takes {minutes} minutes.")
    };
    let (old, new) = (format_page("Ferry", 40), format_page("Ferry", 45));
    let changes = ValueChange::find_changes(&parse_path("ferry.md"), &old, &new);
    let count_conflicts = |name, text: &str| {
        changes[0].find_conflicts(&list_statements(&parse_path(name), text)).count()
    };
    assert_eq!(count_conflicts("barge.md", &format_page("Barge", 90)), 0);
    assert_eq!(count_conflicts("faq.md", "The ferry crossing takes 90 minutes."), 1);
    for text in [
        "---\nfirst draft: 9 June\n---\n",
        "*Last updated: 9 June*",
        "<!-- due 9 June -->",
        "width: '1px',",
        "    \"total_bytes\" : 500,",
        "Phase 4 inherits the defect.",
    ] {
        assert!(list_statements(&parse_path("a.md"), text).is_empty(), "{text}");
    }
}

#[test]
fn pages_on_different_topics_conflict_only_in_a_self_contained_sentence() {
    let format_page = |topic, sentence: &str, value| {
        format!("# {topic}\n\nNotes on the {topic}.\n\n{}", sentence.replace("{}", value))
    };
    for (sentence, expected) in [
        ("The harbor festival lasts {}.", true),
        ("Members renew their mooring permit every {}.", true),
        ("The trip takes {}.", false),
        ("The maximum mooring permit duration is {}.", false),
        ("Harbor festival duration: {}", false),
    ] {
        let old = format_page("Budget", sentence, "2 days");
        let new = format_page("Budget", sentence, "3 days");
        let other = format_page("Schedule", sentence, "4 days");
        assert_eq!(has_conflict((&old, &new), "b.md", &other), expected, "{sentence}");
    }
}

#[test]
fn pages_from_one_template_conflict_only_if_they_are_versions_of_one_page() {
    let format_page = |title, liters| {
        format!("# {title}\n\n## Hull\n\n## Engine\n\nThe main fuel tank holds {liters} liters.")
    };
    let edit = (&*format_page("Ferry", 80), &*format_page("Ferry", 90));
    assert!(has_conflict(edit, "copy/a.md", &format_page("Ferry", 70)));
    assert!(has_conflict(edit, "b.md", "# Log\n\nThe main fuel tank holds 70 liters."));
    assert!(!has_conflict(edit, "b.md", &format_page("Barge", 70)));
}

#[test]
fn sentence_that_starts_with_a_pronoun_has_no_conflict() {
    let edit = ("It carries 40 passengers.", "It carries 45 passengers.");
    assert!(!has_conflict(edit, "b.md", "It carries 90 passengers."));
}

#[test]
fn setting_that_starts_a_sentence_owns_its_default() {
    let edit =
        ("- `max_log_lines`: the cap (default: 20)", "- `max_log_lines`: the cap (default: 40)");
    let format_table = |key| format!("| Key | Default |\n|-|-|\n| `{key}` | 30 |");
    assert!(has_conflict(edit, "b.md", &format_table("max_log_lines")));
    assert!(!has_conflict(edit, "b.md", &format_table("max_log_files")));
}

#[test]
fn file_name_or_number_is_not_a_setting() {
    for suffix in ["in `app.toml`", "up to 1.0"] {
        let format_item = |key, value| format!("- `{key}` {suffix} (default: {value} s)");
        let edit = (&*format_item("delay", 5), &*format_item("delay", 8));
        assert!(!has_conflict(edit, "b.md", &format_item("timeout", 30)), "{suffix}");
    }
}

#[test]
fn conflict_excludes_contrasting_and_hypothetical_statements() {
    let edit = ("The night ferry crossing takes 40 min.", "The night ferry crossing takes 45 min.");
    assert!(has_conflict(edit, "b.md", "> The night ferry crossing takes\n> 50 min."));
    assert!(has_conflict(edit, "b.md", "If it rains, the night ferry crossing takes 50 min."));
    for other in [
        "The morning ferry crossing takes 50 min.",
        "If the night ferry crossing takes 50 min.",
        "For instance, the night ferry crossing takes 50 min.",
        "The night ferry crossing never takes 50 min.",
        "The night ferry crossing takes < 50 min.",
        "The night ferry crossing takes >= 50 min.",
    ] {
        assert!(!has_conflict(edit, "b.md", other), "{other}");
    }
}

#[test]
fn fields_conflict_only_if_they_have_the_same_owner() {
    let format_page =
        |title, heading, liters| format!("# {title}\n\n## {heading}\n\n- Tank size: {liters} l");
    let edit = (&*format_page("Ferry", "Fuel", 80), &*format_page("Ferry", "Fuel", 90));
    assert!(has_conflict(edit, "copy/a.md", &format_page("Ferry", "Fuel", 70)));
    assert!(!has_conflict(edit, "b.md", &format_page("Ferry", "Fuel", 70)));
    assert!(has_conflict(edit, "b.md", "# Log\n\nThe tank size is 70 l."));
    assert!(!has_conflict(edit, "copy/a.md", &format_page("Barge", "Fuel", 70)));
    assert!(!has_conflict(edit, "copy/a.md", &format_page("Ferry", "Water", 70)));
}

#[test]
fn row_key_spans_the_leading_cells_unless_it_names_a_setting() {
    let format_table = |boat, deck, seat_count| {
        format!("# Fleet\n| Boat | Deck | Seats |\n|-|-|-|\n| {boat} | {deck} | {seat_count} |")
    };
    let edit = (&*format_table("Ferry", "upper", 80), &*format_table("Ferry", "upper", 90));
    assert!(has_conflict(edit, "copy/a.md", &format_table("Ferry", "upper", 70)));
    assert!(!has_conflict(edit, "copy/a.md", &format_table("Ferry", "lower", 70)));
    let edit = ("- `cache.size` (default: 20)", "- `cache.size` (default: 40)");
    let table = "| Key | Type | Default |\n|-|-|-|\n| `cache.size` | integer | 30 |";
    assert!(has_conflict(edit, "b.md", table));
}

#[test]
fn statements_exclude_directives_literal_blocks_and_multiline_comments() {
    let text = "Fares\n~~~~~\n\n.. toctree::\n   :maxdepth: 2\n\nRun this::\n\n   fare = $3\n\n\
        .. code-block:: sh\n\n   pay $4\n\n.. seqdiag::\n\n   edge_length = 40;\n\n\
        <!--\nold: $5\n\nolder: $6\n-->\n\n\
        Use ``pay $7`` to pay $8.\n\n.. note::\n\n   A bicycle costs $9.\n";
    let statements = list_statements(&parse_path("a.rst"), text);
    let values = statements.iter().map(|statement| &text[statement.range.clone()]);
    assert_eq!(Vec::from_iter(values), ["$8", "$9"]);
}

#[test]
fn underlined_heading_gives_a_field_its_subject() {
    let edit = ("Regatta\n=======\n\nDate: 9 June", "Regatta\n=======\n\nDate: 12 June");
    assert!(has_conflict(edit, "b.rst", "The regatta date is 10 June."));
    assert!(!has_conflict(edit, "b.rst", "Auction\n=======\n\nDate: 10 June"));
}

#[test]
fn reformatted_table_has_no_value_change() {
    let old = "| Boat | Draft |\n|-|-|\n| Ferry | 80 cm |\n| Ferry | 90 cm |";
    assert!(
        ValueChange::find_changes(&parse_path("a.md"), old, &old.replace(" |", "  |")).is_empty()
    );
}

#[test]
fn only_the_first_500_file_names_of_a_reply_are_citations() {
    let reply = String::from_iter((1..=600).map(|line| format!("plan.md:{line}, ")));
    assert_eq!(Citation::find_citations(&reply).len(), 500);
}

#[test]
fn citations_are_paths_with_a_line_or_a_quotation() {
    let format_citations = |reply| {
        let citations = Citation::find_citations(reply).into_iter();
        Vec::from_iter(citations.map(|citation| {
            format!("{citation} {}", citation.quotation.clone().unwrap_or_default())
        }))
    };
    assert_eq!(
        format_citations("See `src/a.rs:3:9`, b.md#L4-L6 and c.md, line 2."),
        ["src/a.rs:3 ", "b.md:4-6 ", "c.md:2 "]
    );
    assert_eq!(
        format_citations("a.md says \"ebb\", but “flood” (b.md:2).\n\nc.md:\n> slack"),
        ["a.md ebb", "b.md:2 flood", "c.md slack"]
    );
    for reply in [
        "http://x.test:80/a, db.example.com:5432 and 10.0.0.1:22",
        "No \"ebb\" is in a.md, e.g. \"flood\".",
        "```\na.rs:9\n```",
    ] {
        assert_eq!(format_citations(reply), [""; 0], "{reply}");
    }
}

#[test]
fn quotation_must_be_at_the_cited_line() {
    let check_reply = |reply| {
        let text = "# Log\n\nWe **sail** at [dawn](t.md),\nif the wind’s fair.\n";
        Citation::find_citations(reply)[0].check_text(text).map_err(|error| error.to_string())
    };
    assert_eq!(check_reply("a.md says \"we sail at dawn, if the wind's fair\""), Ok(3));
    assert_eq!(check_reply("\"sail … fair\" (a.md:4)"), Ok(4));
    assert_eq!(check_reply("a.md:5"), Err("the file has 4 lines".into()));
    assert_eq!(check_reply("a.md:1: \"at dawn\""), Err("the quotation is at line 3".into()));
    assert_eq!(
        check_reply("a.md says \"at dusk\""),
        Err("the file does not contain \"at dusk\"".into())
    );
}
