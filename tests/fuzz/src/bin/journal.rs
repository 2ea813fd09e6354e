//! Applies journal events in any order to a conversation state, and exports the state.
#![no_main]

use std::hint::black_box;

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use surety::internals::change::BlobStore;
use surety::internals::conversation::{ConversationState, Event, TranscriptEntry};
use surety::internals::export::render_markdown;
use surety::internals::work::WorkStatus;
use surety::internals::workspace::Secrets;
use surety_fuzz::{assert_linear_time, assert_no_control_characters, json};

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    json::mutate_input(data, size, max_size, seed)
});

fuzz_target!(|text: &str| {
    assert_linear_time(text, |text| {
        let mut state = ConversationState::default();
        json::parse_lines::<Event>(text).for_each(|event| state.apply_event(&event));
    });
    let mut state = ConversationState::default();
    for event in json::parse_lines::<Event>(text) {
        serde_json::from_str::<Event>(&serde_json::to_string(&event).unwrap()).unwrap();
        let previous_count = state.transcript.entries().len();
        state.apply_event(&event);
        assert!(state.transcript.entries().len() >= previous_count, "the transcript shrank");
        if state.compute_status() == WorkStatus::Verified {
            assert!(state.pending_decision().is_none());
            assert!(state.round.is_some() || state.work.has_passed(), "no passing report");
        }
    }
    assert!(state.transcript.entries().iter().all(|entry| match entry {
        TranscriptEntry::Batch(id) => state.batch(*id).is_some(),
        TranscriptEntry::Command(id) => state.execution(*id).is_some(),
        TranscriptEntry::Decision(id) => state.decision(*id).is_some(),
        _ => true,
    }));
    black_box((state.work.build_state_summary(), state.work.list_open_items(), state.can_resume()));
    let empty_store = BlobStore::new("/dev/null/store".into());
    assert_no_control_characters(&render_markdown(&state, &empty_store, &Secrets::default()));
});
