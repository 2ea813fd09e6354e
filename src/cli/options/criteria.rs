//! The criterion flags of `run` and `check`.

use clap::builder::NonEmptyStringValueParser as NonEmpty;

use crate::verify::Criterion;

const ALL_FILES_GLOB: &str = "*";

#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Criteria")]
pub(crate) struct CriterionArgs {
    /// Require this exact text
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, value_parser = NonEmpty::new())]
    present: Vec<String>,
    /// Require that no file contains this exact text
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, value_parser = NonEmpty::new())]
    absent: Vec<String>,
    /// Require that this command exits 0
    #[arg(long, value_name = "CMD", value_parser = NonEmpty::new())]
    command: Vec<String>,
    /// Require a kanban card with this text
    #[arg(long, value_name = "TEXT", requires = "list", allow_hyphen_values = true)]
    card: Option<String>,
    /// The list that must contain the card
    #[arg(long, value_name = "NAME", requires = "card")]
    list: Option<String>,
    /// The card must be checked; without this flag it must be unchecked
    #[arg(long, requires = "card")]
    done: bool,
}

impl CriterionArgs {
    /// Builds each flag's criterion for each of `paths`, or for all files if `paths` is empty.
    pub(crate) fn build_criteria(&self, paths: &[String]) -> Vec<Criterion> {
        let mut criteria = Vec::new();
        for file in default_to_all_files(paths.to_vec()) {
            for text in &self.present {
                criteria.push(Criterion::Present { file: file.clone(), text: text.clone() });
            }
            for text in &self.absent {
                criteria.push(Criterion::Absent { file: file.clone(), text: text.clone() });
            }
            if let Some((card, list)) = self.card.clone().zip(self.list.clone()) {
                criteria.push(Criterion::Kanban { file, card, list, done: self.done });
            }
        }
        criteria.extend(self.command.iter().cloned().map(Criterion::from_command));
        criteria
    }
}

/// Returns `paths`, or a glob that matches every file if `paths` is empty.
pub(crate) fn default_to_all_files(paths: Vec<String>) -> Vec<String> {
    if paths.is_empty() { vec![ALL_FILES_GLOB.to_owned()] } else { paths }
}
