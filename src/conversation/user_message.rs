//! The layout of a user message: the typed text, followed by blocks that a program attached.

const INPUT_TAG: &str = "\n\n<input>\n";
const FILE_TAG: &str = "\n\n<attached from=";
const PROMPT_TAG: &str = "\n\n<prompt from=";

pub(crate) fn format_input_block(piped_text: &str) -> String {
    format!("{INPUT_TAG}{piped_text}\n</input>")
}

pub(crate) fn format_file_block(name: &str, content: &str) -> String {
    format!("{FILE_TAG}{name:?}>\n{content}\n</attached>")
}

/// Formats the expansion of a skill or a custom command, which is the last block of a message.
pub(crate) fn format_prompt_block(path: &str, prompt: &str) -> String {
    format!("{PROMPT_TAG}{path:?}>\n{prompt}\n</prompt>")
}

/// Returns the text before the first block. Only this text speaks for the user.
pub(crate) fn get_typed_text(message: &str) -> &str {
    let offsets = [INPUT_TAG, FILE_TAG, PROMPT_TAG].into_iter().filter_map(|tag| message.find(tag));
    &message[..offsets.min().unwrap_or(message.len())]
}

/// Returns `message` as it was before its `/name` was expanded, or `None` if it has no expansion.
pub(super) fn strip_prompt_block(message: &str) -> Option<&str> {
    if message.starts_with('/') { Some(message.split_once(PROMPT_TAG)?.0) } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn typed_text_ends_at_the_first_block() {
        let sent = format!("/sort 7{}", format_input_block("log"));
        let expanded = sent.clone() + &format_prompt_block("sort.md", "Sort it");
        assert_eq!(get_typed_text(&expanded), "/sort 7");
        assert_eq!(get_typed_text(&format!("See{}", format_file_block("a", "b"))), "See");
        assert_eq!(strip_prompt_block(&expanded), Some(&*sent));
        assert_eq!(strip_prompt_block(&sent), None);
    }
}
