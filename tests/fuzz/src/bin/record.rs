//! Verifies envelopes, and applies Records with arbitrary content and a valid checksum.
#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use surety::internals::round::{
    Document, Project, Record, append_markdown_checksum, encode_json, render_round_page,
    verify_json, verify_markdown_checksum,
};
use surety::internals::workspace::Hash;
use surety_fuzz::{assert_linear_time, assert_no_control_characters, create_rng, json};

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    json::mutate_input(data, size, max_size, seed)
});

fuzz_target!(|text: &str| {
    assert_linear_time(text, |text| build_project(&parse_records(text)));
    std::hint::black_box((verify_json(text).is_ok(), verify_markdown_checksum(text).is_ok()));
    let records = parse_records(text);
    let mut rng = create_rng(text);
    let Some(record) = rng.choice(&records) else { return };
    assert_valid_markdown(&render_round_page(&records));

    let (encoded, hash) = encode_json(record).unwrap();
    assert_eq!(verify_json(&encoded).unwrap().parse().as_ref(), Ok(record));
    let mut corrupted = encoded;
    corrupted.remove(corrupted.floor_char_boundary(rng.usize(..corrupted.len())));
    if let Ok(envelope) = verify_json(&corrupted) {
        assert_eq!((envelope.hash, envelope.parse().as_ref()), (hash, Ok(record)));
    }

    let project = build_project(&records);
    [project.render_requirements(), project.render_design(), project.render_validation()]
        .iter()
        .for_each(assert_valid_markdown);
    let Project { requirements, designs, validation } = &project;
    let serialized = serde_json::to_string(&(requirements, designs, validation)).unwrap();
    let (requirements, designs, validation) = serde_json::from_str(&serialized).unwrap();
    assert_eq!(Project { requirements, designs, validation }, build_project(&records));
});

fn parse_records(text: &str) -> Vec<Record> {
    json::parse_lines(text).collect()
}

fn build_project(records: &[Record]) -> Project {
    let mut project = Project::default();
    records.iter().for_each(|record| project.apply_record(record, Hash::from_content("")));
    project
}

fn assert_valid_markdown(document: &Document) {
    let markdown = append_markdown_checksum(&document.to_markdown());
    assert_no_control_characters(&markdown);
    assert_eq!(verify_markdown_checksum(&markdown), Ok(()));
}
