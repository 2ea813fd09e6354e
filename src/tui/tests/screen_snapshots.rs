//! Runs every fixture against its snapshot, at many terminal sizes, and with random input.

use super::fixtures::{INTERACTIVE_FIXTURES, RENDER_ONLY_FIXTURES};
use super::harness::TuiHarness;
use super::workflow_fixtures::WORKFLOW_FIXTURES;

#[test]
fn every_screen_matches_its_snapshot() {
    // Mask the random conversation ID and the API key variables, which depend on the environment.
    let volatile_text =
        regex::Regex::new(r"\w{6}(  no files changed)| +(?:\w+_KEY is set|needs a key)").unwrap();
    for (name, set_up) in
        INTERACTIVE_FIXTURES.iter().chain(RENDER_ONLY_FIXTURES).chain(WORKFLOW_FIXTURES)
    {
        let screen = set_up(&mut TuiHarness::new()).render_screen_text();
        insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(*name, volatile_text.replace_all(&screen, " (...) $1"));
        });
    }
}

#[test]
fn borders_align_at_every_terminal_size() {
    for (name, set_up) in
        INTERACTIVE_FIXTURES.iter().chain(RENDER_ONLY_FIXTURES).chain(WORKFLOW_FIXTURES)
    {
        let mut harness = TuiHarness::new();
        set_up(&mut harness);
        for size in [1, 2, 3, 5, 9, 14, 33, 101]
            .map(|width| [1, 2, 4, 7, 40].map(|height| (width, height)))
            .concat()
        {
            harness.size = size;
            let screen = harness.render_screen_text();
            let find_corner_column =
                |row: &str, corner| Some(textwrap::core::display_width(row.split_once(corner)?.0));
            let corners = screen
                .lines()
                .filter_map(|row| find_corner_column(row, '╮').or(find_corner_column(row, '╯')));
            let corner_columns: Vec<_> = corners.collect();
            assert!(
                corner_columns.windows(2).all(|pair| pair[0] == pair[1]),
                "{name} at {size:?}:\n{screen}"
            );
            assert!(
                size.0 < 14 || screen.matches('╭').count() == screen.matches('╮').count(),
                "{screen}"
            );
        }
    }
}

#[test]
fn escape_returns_to_composer_after_random_input() {
    let keys = "Enter Esc Tab ↑ ↓ PgUp PgDn Backspace F1 Ctrl+f Ctrl+o Ctrl+j Ctrl+w Ctrl+7 y n u g G c b [ 庭 2";
    let keys: Vec<_> = keys.split(' ').chain([" "]).collect();
    let mut random = fastrand::Rng::with_seed(11);
    for (_, set_up) in INTERACTIVE_FIXTURES.iter().filter(|(name, _)| *name != "no_model") {
        let mut harness = TuiHarness::new();
        set_up(&mut harness);
        for _ in 0..60 {
            harness.size = (random.u16(1..70), random.u16(1..20));
            harness.press_keys(&[random.choice(&keys).unwrap()]).render_frame();
            // Avoid the footer row, where a click can start a command.
            harness.click_position(
                random.u16(..harness.size.0),
                random.u16(..harness.size.1.saturating_sub(1).max(1)),
            );
        }
        harness.size = (80, 24);
        harness
            .press_keys(&["Esc"; 8])
            .press_keys(&["Ctrl+c"])
            .type_text("back")
            .assert_screen_contains("› back");
    }
}
