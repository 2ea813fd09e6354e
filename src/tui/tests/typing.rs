//! Drawing only the composer after a typed key.

use super::harness::TuiHarness;

#[test]
fn composer_rows_equal_those_of_the_full_frame() {
    let mut harness = TuiHarness::new();
    for key in ["a", "b", "Backspace", "Backspace"] {
        let (rows, _) = harness.press_keys(&[key]).app.draw_typed_text().unwrap();
        let frame = harness.render_frame();
        assert!(rows.area.positions().all(|position| rows[position] == frame[position]), "{key}");
    }
}

#[test]
fn key_that_changes_the_layout_needs_a_full_frame() {
    let needs_full_frame =
        |keys: &[&str]| TuiHarness::new().press_keys(keys).app.draw_typed_text().is_none();
    assert!(needs_full_frame(&["a", "Enter"]));
    assert!(needs_full_frame(&["/", "u"]));
    let row_width = 75;
    assert!(!needs_full_frame(&vec!["a"; row_width]));
    assert!(needs_full_frame(&vec!["a"; row_width + 1]));
}
