use crossterm::event::Event;

use super::harness::TuiHarness;
use crate::tui::effect::Effect;

#[test]
fn citation_opens_at_its_line_and_an_invalid_one_is_marked() {
    let mut harness = TuiHarness::new();
    harness.write_file("log.md", "# Log\n\nWe sail at dawn.\n").send_user_message("When?");
    harness.send_reply("log.md:3 says \"at dawn\". See also log.md:9.");
    harness.press_keys(&["Tab", "Enter"]).app.cx.join_tasks();
    harness.assert_screen_contains("✓ log.md:3").assert_screen_contains("✗ log.md:9");
    let effect = harness.press_keys(&["Enter"]).app.cx.effects.pop();
    assert!(
        matches!(&effect, Some(Effect::Edit { file, line: Some(3) }) if file.ends_with("log.md")),
        "{effect:?}"
    );
}

#[test]
fn paste_filters_the_citations() {
    let mut harness = TuiHarness::new();
    harness.write_file("log.md", "# Log\n").send_user_message("Where?");
    harness.send_reply("See log.md:1.");
    harness.press_keys(&["Tab", "Enter"]).app.cx.join_tasks();
    harness.assert_screen_contains("✓ log.md:1").app.handle_input(Event::Paste("zzz".into()));
    harness.assert_screen_contains("None matches.");
}
