//! Measures resource growth over thousands of turns in one conversation. Linux only.
//!
//! In each turn the model reads a note, edits it, runs a command that writes a file, and verifies.
//! Every fifth turn the user undoes a batch. `SOAK_BINARY` overrides the binary to measure, and
//! `SOAK_TURNS` the number of turns.
#![allow(clippy::unwrap_used)]

#[allow(dead_code, unused_imports)]
#[path = "../tests/integration/harness/mod.rs"]
mod harness;

use std::time::Instant;
use std::{env, fs};

use harness::*;

const ROW_COUNT: usize = 10;
const NOTE_COUNT: usize = 20;
const CONFIG: &str = "mode = 'auto'\n[profiles.small]\nmodel = 'scripted'\nwindow = 16000\n";

fn main() {
    let turn_count = env::var("SOAK_TURNS").map_or(5000, |turn_count| turn_count.parse().unwrap());
    let mut harness = TestHarness::new(&[]);
    harness.binary = env::var("SOAK_BINARY").unwrap_or(harness.binary);
    harness.write_user_config(&format!("{CONFIG}base_url = '{}'\n", harness.model.url));
    let prose = "Water the seedlings before noon.\n".repeat(20);
    (0..NOTE_COUNT).for_each(|note| {
        harness.write_file(&format!("{note}.md"), format!("Count: {note}.\n{prose}"))
    });
    harness.model.set_interceptor(|request| {
        request["tools"].is_null().then(|| reply_text("The counts went up."))
    });

    let mut editor = MockEditor::open(&harness);
    let process = Process(editor.agent.0.id());
    println!(
        "| Turns | Resident MiB | Open files | Threads | ms per turn | CPU ms per turn | Compactions |"
    );
    println!("|--:|--:|--:|--:|--:|--:|--:|");
    let turns_per_row = turn_count / ROW_COUNT;
    for first_turn in (0..ROW_COUNT).map(|row| row * turns_per_row) {
        let start_time = Instant::now();
        let start_cpu_millis = process.read_cpu_millis();
        let compaction_count: usize = (first_turn..first_turn + turns_per_row)
            .map(|turn_index| run_turn(turn_index, &harness, &mut editor))
            .sum();
        println!(
            "| {} | {:.1} | {} | {} | {:.1} | {:.1} | {compaction_count} |",
            first_turn + turns_per_row,
            process.read_status_field("VmRSS:") / 1024.0,
            process.count_open_files(),
            process.read_status_field("Threads:"),
            start_time.elapsed().as_secs_f64() * 1000.0 / turns_per_row as f64,
            (process.read_cpu_millis() - start_cpu_millis) / turns_per_row as f64,
        );
    }
}

/// Runs one turn and returns the number of compactions during it.
fn run_turn(turn_index: usize, harness: &TestHarness, editor: &mut MockEditor) -> usize {
    let note = format!("{}.md", turn_index % NOTE_COUNT);
    let [old, new] = [turn_index, turn_index + NOTE_COUNT].map(|count| format!("Count: {count}."));
    harness.model.set_responses([
        call_read_file(&note),
        call_propose_changes([build_edit(&note, &old, &new)]),
        call_run_command(&format!("echo {turn_index} | tee last.txt")),
        call_verify_work([
            expect_present(&note, &new),
            expect_present("last.txt", &turn_index.to_string()),
        ]),
    ]);
    let result = editor.send_prompt(&format!("Raise the count in {note}"));
    assert_eq!(result, "end_turn verified", "{:#?}", editor.received_messages);
    if turn_index % 5 == 4 {
        editor.send_prompt("/undo");
        assert_eq!(harness.read_file("last.txt"), format!("{}\n", turn_index - 1));
    }
    editor.received_messages.clear();
    harness.model.requests().iter().filter(|request| request["tools"].is_null()).count()
}

struct Process(u32);

impl Process {
    fn read_status_field(&self, field: &str) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0)).unwrap();
        status.split_whitespace().skip_while(|word| *word != field).nth(1).unwrap().parse().unwrap()
    }

    fn count_open_files(&self) -> usize {
        fs::read_dir(format!("/proc/{}/fd", self.0)).unwrap().count()
    }

    /// Returns user plus system time, excluding children. `/proc` reports it in ticks of 10 ms.
    fn read_cpu_millis(&self) -> f64 {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.0)).unwrap();
        let ticks = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2);
        ticks.map(|ticks| ticks.parse::<f64>().unwrap() * 10.0).sum()
    }
}
