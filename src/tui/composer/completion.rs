//! Completion of slash commands and `@file` mentions.

use crate::conversation::mention::format_mention;
use crate::engine::slash_command::{CustomCommand, SLASH_COMMANDS};
use crate::tui::fuzzy;
use crate::tui::text::{self, Row, create_span};
use crate::tui::text_input::TextInput;
use crate::tui::theme::{DIM, PLAIN, TITLE};
use crate::workspace::RelPath;

const MAX_VISIBLE_CANDIDATES: usize = 8;
const MAX_FILE_CANDIDATES: usize = 100;
/// The combined width of a command's name and argument synopsis.
const USAGE_COLUMN_WIDTH: usize = 20;

#[derive(Clone)]
struct Candidate {
    text: String,
    /// The argument synopsis and the help text. `None` for a file mention.
    usage: Option<(&'static str, String)>,
    needs_arguments: bool,
}

/// The completion menu for the word before the cursor.
#[derive(Default)]
pub struct Completion {
    /// The word to complete, including its `/` or `@`.
    query: String,
    candidates: Vec<Candidate>,
    selected_index: usize,
    files: Vec<RelPath>,
}

impl Completion {
    pub(crate) fn is_open(&self) -> bool {
        !self.candidates.is_empty()
    }

    pub(crate) fn close(&mut self) {
        self.query.clear();
        self.candidates.clear();
    }

    /// Reads the query from `input`. Returns whether a new mention started, in which case the
    /// caller should refresh the file list.
    pub(crate) fn update_query(
        &mut self,
        input: &TextInput,
        custom_commands: &[CustomCommand],
    ) -> bool {
        let line_prefix = input.get_text_before_cursor();
        let word = line_prefix.rsplit(char::is_whitespace).next().unwrap_or_default();
        if word == self.query {
            return false;
        }
        let was_mention = self.query.starts_with('@');
        self.close();
        // A path outside the workspace is not in the file list, so any match would replace it.
        let is_external = ["@/", "@~/", "@../"].iter().any(|prefix| word.starts_with(prefix));
        if word.starts_with('@') && !is_external {
            word.clone_into(&mut self.query);
            self.rank_files();
        } else if word.starts_with('/') && word == input.text() {
            word.clone_into(&mut self.query);
            self.rank_commands(custom_commands);
        }
        self.query.starts_with('@') && !was_mention
    }

    pub(crate) fn set_files(&mut self, mut files: Vec<RelPath>) {
        files.sort_by_key(|file| file.as_str().len());
        self.files = files;
        self.rank_files();
    }

    fn rank_files(&mut self) {
        let Some(query) = self.query.strip_prefix('@') else { return };
        self.selected_index = 0;
        self.candidates = fuzzy::rank_matches(query, self.files.iter().map(RelPath::as_str))
            .into_iter()
            .take(MAX_FILE_CANDIDATES)
            .map(|index| Candidate {
                text: format_mention(self.files[index].as_str()),
                usage: None,
                needs_arguments: false,
            })
            .collect();
    }

    fn rank_commands(&mut self, custom_commands: &[CustomCommand]) {
        let built_in = SLASH_COMMANDS.iter().map(|command| Candidate {
            text: format!("/{}", command.name),
            usage: Some((command.arguments, command.help.to_owned())),
            needs_arguments: command.has_required_arguments(),
        });
        // The arguments of a custom command are unknown, so it is sent only if typed in full.
        let custom = custom_commands.iter().map(|CustomCommand { name, help }| Candidate {
            text: format!("/{name}"),
            usage: Some(("", help.clone())),
            needs_arguments: self.query[1..] != *name,
        });
        let commands = Vec::from_iter(built_in.chain(custom));
        let indexes =
            fuzzy::rank_matches(&self.query, commands.iter().map(|command| &command.text));
        self.selected_index = 0;
        self.candidates = indexes.into_iter().map(|index| commands[index].clone()).collect();
        // A name that is typed in full comes before the names that it is a prefix of.
        self.candidates.sort_by_key(|candidate| candidate.text != self.query);
    }

    pub(crate) fn move_selection(&mut self, is_upward: bool) {
        let candidate_count = self.candidates.len().max(1);
        let offset = if is_upward { candidate_count - 1 } else { 1 };
        self.selected_index = (self.selected_index + offset) % candidate_count;
    }

    /// Replaces the query in `input` with the selected candidate. Returns whether the line can be
    /// submitted: the candidate is a command without required arguments, or a file mention that
    /// was already typed in full.
    pub(crate) fn accept_selection(&mut self, input: &mut TextInput) -> bool {
        let Some(candidate) = self.candidates.get(self.selected_index) else { return false };
        input.delete_before_cursor(self.query.chars().count());
        input.insert_text(&format!("{} ", candidate.text));
        let is_complete = match candidate.usage {
            Some(_) => !candidate.needs_arguments,
            None => candidate.text == self.query,
        };
        self.close();
        is_complete
    }

    pub(crate) fn render_rows(&self, width: usize, height: usize) -> Vec<Row> {
        let render_row = |(index, candidate): (usize, &Candidate)| {
            let (marker, style) =
                if index == self.selected_index { ("▸ ", TITLE) } else { ("  ", PLAIN) };
            let mut spans = vec![create_span(format!("{marker}{}", candidate.text), style)];
            if let Some((arguments, help)) = &candidate.usage {
                let padding = USAGE_COLUMN_WIDTH.saturating_sub(candidate.text.len());
                spans.push(create_span(format!(" {arguments:padding$} {help}"), DIM));
            }
            text::truncate_row(&spans, width)
        };
        let row_count = MAX_VISIBLE_CANDIDATES.min(height);
        let first_index = (self.selected_index + 1).saturating_sub(row_count);
        let candidates = self.candidates.iter().enumerate();
        candidates.skip(first_index).take(row_count).map(render_row).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accepting_replaces_query_with_best_match() {
        for (typed_text, expected, is_complete) in [
            ("/vfy", "/verify ", true),
            ("/require", "/require ", false),
            ("/undo", "/undo ", true),
            ("read @sdli", "read @\"beds/seed list.md\" ", false),
            ("a /undo", "a /undo", false),
            ("@/seed", "@/seed", false),
            ("me@plan", "me@plan", false),
        ] {
            let mut input = TextInput::new("");
            let mut completion = Completion::default();
            input.insert_text(typed_text);
            completion.update_query(&input, &[]);
            completion.set_files(
                ["plan.md", "beds/seed list.md"].map(|file| RelPath::new(file).unwrap()).into(),
            );
            assert_eq!(completion.accept_selection(&mut input), is_complete, "{typed_text}");
            assert_eq!(input.text(), expected);
        }
    }
}
