use super::*;

/// Asserts the result for both orders of `left` and `right`. `None` means a conflict.
#[track_caller]
fn assert_merge(base: &str, left: &str, right: &str, expected: Option<&str>) {
    for (ours, theirs) in [(left, right), (right, left)] {
        let merged = merge_accepting_identical(base.as_bytes(), ours.as_bytes(), theirs.as_bytes());
        assert_eq!(merged.ok().map(|bytes| String::from_utf8(bytes).unwrap()).as_deref(), expected);
    }
}

#[test]
fn edits_of_adjacent_lines_merge() {
    assert_merge("a\nb\nc\n", "A\nb\nc\n", "a\nB\nc\n", Some("A\nB\nc\n"));
    assert_merge("a\nb\nc\n", "b\nc\n", "a\nB\nc\n", Some("B\nc\n"));
    assert_merge("a\nb\n", "a\nnew\nb\n", "a\nB\n", Some("a\nnew\nB\n"));
    assert_merge("a\nb\n", "a\nnew\nb\n", "b\n", Some("new\nb\n"));
    assert_merge("a\nb", "a\nb\nc", "a\nB", Some("a\nB\nc"));
    assert_merge("a\nb\n", "A\nb\n", "A\nB\n", Some("A\nB\n"));
}

#[test]
fn edits_of_different_words_in_one_line_merge() {
    let base = "Sow on 3 May, then water.\n";
    let later = "Sow on 9 May, then water.\n";
    assert_merge(base, later, "Sow on 3 June, then water.\n", Some("Sow on 9 June, then water.\n"));
    assert_merge(
        base,
        later,
        "Sow on 3 May, then water. Wait.\n",
        Some("Sow on 9 May, then water. Wait.\n"),
    );
    assert_merge("a b\n", "a x\n", "a b too\n", Some("a x too\n"));
    assert_merge(
        "五月に豆を蒔く\n",
        "六月に豆を蒔く\n",
        "五月に麦を蒔く\n",
        Some("六月に麦を蒔く\n"),
    );
}

#[test]
fn overlapping_edits_conflict() {
    assert_merge("a b c\n", "a x c\n", "a y c\n", None);
    assert_merge("a\nb\n", "a\nx\nb\n", "a\ny\nb\n", None);
    assert_merge("due 2027-05-03\n", "due 2027-06-03\n", "due 2027-05-31\n", None);
    assert_merge("one two three\n", "uno dos tres\n", "one two and three\n", None);
    for edited in ["a\nso new line\nb\n", "a\nnew long line\nb\n", "a\nnew line too\nb\n"] {
        assert_merge("a\nnew line\nb\n", "a\nb\n", edited, None);
    }
    assert_merge("a\nb\n", "a\nB", "a\nb\nc\n", None);
    assert_merge("a b\nc d\ne f\n", "a 1\nc 2\ne 3", "a b\nx d\ne f\ng\n", None);
    assert_merge("\0a b", "\0x b", "\0a y", None);
}

#[test]
fn encoding_and_line_ending_changes_merge_with_edits() {
    assert_merge("a\nb\n", "a\r\nb\r\n", "a\nx\ny\n", Some("a\r\nx\r\ny\r\n"));
    assert_merge("a\nb\n", "\u{FEFF}a\nb\n", "x\nb\n", Some("\u{FEFF}x\nb\n"));
    let to_utf16 = |text| encode_utf16(text, u16::to_be_bytes);
    assert_eq!(
        merge_accepting_identical(&to_utf16("a b"), &to_utf16("é b"), &to_utf16("a ü")).unwrap(),
        to_utf16("é ü")
    );
}

#[test]
fn conflict_reports_line_number_and_excerpt() {
    let conflict =
        merge_accepting_identical(b"a\nb\nc\n", b"top\na\nb\nmine\n", b"a\nb\nold\n").unwrap_err();
    let expected = "at line 4:\n  current:  mine\n  incoming: old";
    assert!(conflict.to_string().ends_with(expected), "{conflict}");
}
