//! JSON with comments.

/// Replaces the comments in `text` with spaces, which preserves byte offsets. Trailing commas are
/// replaced too if `allows_trailing_commas` is set.
pub(crate) fn to_strict_json(text: &str, allows_trailing_commas: bool) -> String {
    let mut output = text.as_bytes().to_vec();
    let mut offset = 0;
    // The offset of a comma that only whitespace and comments have followed so far.
    let mut comma_offset = None;
    while let Some(rest @ [byte, ..]) = text.as_bytes().get(offset..) {
        let mut length = 1;
        match byte {
            b'/' => {
                // The parser reports a stray slash or an unclosed comment.
                let Some(comment_length) = measure_comment(rest) else { break };
                length = comment_length;
                for byte in
                    output[offset..offset + length].iter_mut().filter(|byte| **byte != b'\n')
                {
                    *byte = b' ';
                }
            }
            b'"' => {
                length = measure_string(rest);
                comma_offset = None;
            }
            b',' if allows_trailing_commas => comma_offset = Some(offset),
            b']' | b'}' => {
                if let Some(comma_offset) = comma_offset.take() {
                    output[comma_offset] = b' ';
                }
            }
            _ if byte.is_ascii_whitespace() => {}
            _ => comma_offset = None,
        }
        offset += length;
    }
    String::from_utf8_lossy(&output).into_owned()
}

/// Returns the length of the comment at the start of `bytes`, including its terminator.
fn measure_comment(bytes: &[u8]) -> Option<usize> {
    let find_end = |terminator: &[u8]| {
        memchr::memmem::find(&bytes[2..], terminator).map(|index| 2 + index + terminator.len())
    };
    match bytes {
        [b'/', b'/', ..] => find_end(b"\n").or(Some(bytes.len())),
        [b'/', b'*', ..] => find_end(b"*/"),
        _ => None,
    }
}

/// Returns the length of the string literal at the start of `bytes`, including its quotes.
fn measure_string(bytes: &[u8]) -> usize {
    let mut is_escaped = false;
    for (index, &byte) in bytes.iter().enumerate().skip(1) {
        if byte == b'"' && !is_escaped {
            return index + 1;
        }
        is_escaped = !is_escaped && byte == b'\\';
    }
    bytes.len()
}
