//! File encoding, Markdown escaping, and the size limits of the agent's documents.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use pulldown_cmark::{Event as MarkdownEvent, Options, Parser};

use super::*;

#[test]
fn encoded_record_has_sorted_keys_and_round_trips() {
    let (_, _, (record, _)) = create_project_fixture();
    let (text, hash) = envelope::encode_json(&record).unwrap();
    let verified = envelope::verify_json(&text).unwrap();
    assert_eq!((verified.hash, verified.parse()), (hash, Ok(record)));

    let mut value: Value = serde_json::from_str(&text).unwrap();
    let original = value.to_string();
    value.sort_all_objects();
    assert_eq!(value.to_string(), original);
}

#[test]
fn project_digest_is_bounded_and_search_finds_omitted_objects() {
    let mut project = Project::default();
    let mut round = create_drafting_round(&project, "001-aaaa", &[]);
    apply_edits(
        &mut round,
        &project,
        (1..=700).flat_map(|number| build_feature_edits(&format!("n{number}"))).collect(),
    )
    .unwrap();
    commit_specification(&mut round, &mut project).unwrap();
    assert!(views::render_digest(&project).to_string().len() < 3000);
    assert!(views::search_requirements(&project, "").to_string().len() < 4000);
    for query in ["FEAT-650", "N650-r"] {
        let results = views::search_requirements(&project, query).to_string();
        assert!(
            results.contains("ACC-650  n650-a (not built)") && !results.contains("651"),
            "{results}"
        );
    }
}

/// Lists the Markdown events other than text and code of a document that has `text` in every text position.
fn list_markup_events(text: &str) -> Vec<String> {
    let document = Document::new(text)
        .with_section(text, [Line::new(text)])
        .with_section("Tree", [Line::with_id("REQ-1", text), Line::new(text).with_depth(1)])
        .with_table("Table", &["One", "Two"], [Line::from_cells([text, text])]);
    let markdown = document.to_markdown();
    let is_text = |event: &MarkdownEvent| match event {
        MarkdownEvent::InlineHtml(html) => &**html == "<br>",
        other => matches!(other, MarkdownEvent::Text(_) | MarkdownEvent::Code(_)),
    };
    let options = Options::ENABLE_TABLES
        | Options::ENABLE_STRIKETHROUGH
        | Options::ENABLE_TASKLISTS
        | Options::ENABLE_FOOTNOTES
        | Options::ENABLE_MATH;
    let events = Parser::new_ext(&markdown, options).filter(|event| !is_text(event));
    events.map(|event| format!("{event:?}")).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn text_from_the_model_adds_no_markup_except_code_spans(text in r"[-a1+=#*_`<>|!&~$.:()\[\]\\ \n\r\t]{0,24}x") {
        prop_assert_eq!(list_markup_events(&text), list_markup_events("plain"));
    }
}
