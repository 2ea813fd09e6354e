//! `surety rebuild`: regenerates the Artifacts from the Records.

use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;

use crate::cli::exit_status::ExitStatus;
use crate::config::AppDirectories;
use crate::round::{Document, Line};
use crate::round_runner::{self, RebuildResult};
use crate::text_format::{escape_control_characters, format_count};
use crate::workspace::Workspace;

pub(crate) fn run_rebuild() -> Result<ExitStatus> {
    let workspace = Workspace::open(Path::new("."))?;
    let data_directory = AppDirectories::locate()?.get_workspace_data_directory(&workspace);
    let result = round_runner::rebuild_artifacts(&workspace, &data_directory)?;
    write!(io::stdout(), "{}", escape_control_characters(&build_summary(&result).to_string()))?;
    Ok(ExitStatus::Success)
}

fn build_summary(result: &RebuildResult) -> Document {
    let RebuildResult { project, record_count, written_paths, backup_directory } = result;
    let records = format_count(*record_count, "Record");
    let title = if written_paths.is_empty() {
        format!("The Artifacts already follow from the {records}")
    } else {
        format!("Derived the Artifacts from {records}")
    };
    let disambiguated_ids =
        project.record_indexes().into_iter().flat_map(|index| &index.disambiguated_ids);
    let disambiguated_lines = disambiguated_ids.map(|&id| {
        let text = project.requirements.objects.get(id).map(|node| node.text.as_str());
        Line::with_id(id, text.unwrap_or_default())
    });
    let backup_line = backup_directory.as_ref().map(|path| Line::new(path.display().to_string()));
    Document::new(title)
        .with_section("Written", written_paths.iter().map(|path| Line::new(path.to_string())))
        .with_section("Backup of the previous files", backup_line)
        .with_section(
            "Given their round's suffix, because two branches used the same number",
            disambiguated_lines,
        )
        .with_section(
            "Changed on two branches; resolve each in a round, or with `surety requirements`",
            project.requirements.render_merge_conflicts(),
        )
}
