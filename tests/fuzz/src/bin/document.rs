//! Reads prose, a table or a data file: its syntax, paragraphs, stated values and citations.
#![no_main]

use libfuzzer_sys::fuzz_target;
use surety::internals::document::{Citation, DataFormat, Paragraph, ValueChange, list_statements};
use surety::internals::workspace::RelPath;
use surety_fuzz::{assert_linear_time, create_rng, remove_random_range};

const PATHS: [&str; 7] = ["a.md", "a.rst", "a.csv", "a.json", "a.jsonc", "a.toml", "a.yml"];

fuzz_target!(|text: &str| {
    let path = RelPath::new(create_rng(text).choice(PATHS).unwrap()).unwrap();
    assert_linear_time(text, |text| check_document(&path, text));
    check_document(&path, text);
});

fn check_document(path: &RelPath, text: &str) {
    if let Some(format) = DataFormat::from_path(path) {
        let error = format.find_syntax_error(text);
        return assert!(error.is_none_or(|error| text.is_char_boundary(error.offset)));
    }
    for paragraph in Paragraph::list_paragraphs(text) {
        assert!(text.get(paragraph.range).is_some());
    }
    for statement in list_statements(path, text) {
        assert!(text[statement.passage].contains(&text[statement.range]));
    }
    for change in ValueChange::find_changes(path, &remove_random_range(text), text) {
        assert!(text.get(change.new.range).is_some());
    }
    if let Some(citation) = Citation::find_citations(text).first() {
        let _ = citation.check_text(text);
    }
}
