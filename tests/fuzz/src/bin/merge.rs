//! Runs the three-way merge on an input of the form `base|ours|theirs`.
#![no_main]

use std::collections::BTreeSet;

use libfuzzer_sys::fuzz_target;
use surety::internals::change::{IdenticalChangePolicy, merge_contents};
use surety_fuzz::assert_linear_time;

fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    assert_linear_time(&text, |text| split_versions(text.as_bytes()).map(merge_versions));
    let Some(versions @ [base, ours, theirs]) = split_versions(bytes) else { return };
    let strict_result = merge_contents(base, ours, theirs, IdenticalChangePolicy::Conflict);
    std::hint::black_box(strict_result.is_ok());
    if let Some(merged) = merge_versions(versions)
        && bytes.is_ascii()
    {
        let escaped = merged.escape_ascii();
        let merged_words = collect_words(&merged);
        let edited_words = &collect_words(ours) | &collect_words(theirs);
        let added_words = &edited_words - &collect_words(base);
        assert!(added_words.is_subset(&merged_words), "an added word is missing from {escaped}");
        assert!(merged_words.is_subset(&edited_words), "a word of {escaped} is in neither side");
    }
});

fn split_versions(bytes: &[u8]) -> Option<[&[u8]; 3]> {
    Vec::from_iter(bytes.splitn(3, |&byte| byte == b'|')).try_into().ok()
}

fn merge_versions([base, ours, theirs]: [&[u8]; 3]) -> Option<Vec<u8>> {
    merge_contents(base, ours, theirs, IdenticalChangePolicy::Accept).ok()
}

fn collect_words(text: &[u8]) -> BTreeSet<&[u8]> {
    text.split(|byte| !byte.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect()
}
