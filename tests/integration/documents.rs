//! References follow moves and heading renames, and a reply's citations are checked.

use crate::harness::*;

#[test]
fn one_batch_moves_a_page_and_renames_its_heading() {
    let harness = TestHarness::new(&[
        ("mkdocs.yml", "site_name: Sea\nnav:\n  - Tides: tide.md\n"),
        ("docs/index.md", "[Ebb](tide.md#low-water)\n"),
        (
            "docs/tide.md",
            "# Tides\r\n\r\n## Low water\r\n\r\n[Home](index.md) [Up](#low-water)\r\n",
        ),
        ("Makefile", "lint: docs/tide.md\n"),
    ]);
    let responses = [
        call_propose_changes([
            json!({"op": "move", "path": "docs/tide.md", "to": "docs/sea/tide.md"}),
            json!({"op": "rename_heading", "path": "docs/sea/tide.md", "old": "Low water", "new": "Ebb"}),
        ]),
        call_verify_work([expect_present("docs/sea/tide.md", "## Ebb")]),
    ];
    let output = harness.run_task(responses).assert_status("verified");
    assert_eq!(harness.read_file("mkdocs.yml"), "site_name: Sea\nnav:\n  - Tides: sea/tide.md\n");
    assert_eq!(harness.read_file("docs/index.md"), "[Ebb](sea/tide.md#ebb)\n");
    assert_eq!(
        harness.read_file("docs/sea/tide.md"),
        "# Tides\r\n\r\n## Ebb\r\n\r\n[Home](../index.md) [Up](#ebb)\r\n"
    );
    assert_eq!(output.find_rows("leftover", "NOTE")[0]["detail"], "still in Makefile:1");
}

#[test]
fn user_can_waive_a_link_to_an_unwritten_note() {
    let harness = TestHarness::new(&[("log.md", "# Log\n")]);
    let responses = [
        call_propose_changes([
            json!({"op": "edit", "path": "log.md", "old": "# Log", "new": "# Log\n\n[Tides](tide.md)"}),
        ]),
        call_verify_work([expect_present("log.md", "Tides")]),
    ];
    harness.run_task(responses).assert_status("failed");
    let output = harness.run_with_args(&["--resume", "last", "--waive", "structure"], []);
    assert_eq!(output.assert_status("verified").find_rows("structure", "WAIVED").len(), 1);
}

#[test]
fn invalid_citation_gets_a_notice() {
    let harness = TestHarness::new(&[("log.md", "We sail at dawn.\n")]);
    let reply = reply_text("log.md:1 says \"at dawn\", but log.md:7 says \"at dusk\".");
    let notices = harness.run_task([reply]).find_objects("notice");
    let texts: Vec<_> = notices.iter().map(|notice| &notice["text"]).collect();
    assert_eq!(texts, ["The citation log.md:7 does not hold: the file has 1 line"]);
}

#[test]
fn check_lists_unchecked_links_and_rejects_an_invalid_config() {
    let harness = TestHarness::new(&[("a.md", "[[Tide]]\n")]);
    harness.run_surety(&["check"]).assert_exit_code(0).assert_output_contains(
        "a.md:1: [[Tide]] is not checked: it is a wikilink outside a vault",
    );
    harness.write_file(".surety/config.toml", "[structure]\ndisable = ['links']\n");
    harness.run_surety(&["check"]).assert_output_contains("unknown variant `links`");
}
