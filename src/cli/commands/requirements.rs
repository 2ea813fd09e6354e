//! `surety requirements`: prints or changes the requirements, without a model.

use std::path::Path;

use anyhow::Result;

use crate::change::BlobStore;
use crate::cli::console::print_line;
use crate::cli::exit_status::ExitStatus;
use crate::config::AppDirectories;
use crate::engine::slash_command::RequirementsArgs;
use crate::round_runner::{load_requirements_overview, maintain_requirements};
use crate::workspace::Workspace;

pub(crate) fn run_requirements(args: RequirementsArgs) -> Result<ExitStatus> {
    let workspace = Workspace::open(Path::new("."))?;
    let document = match args.into_request() {
        None => load_requirements_overview(&workspace)?,
        Some((request, reason)) => {
            let data_directory = AppDirectories::locate()?.get_workspace_data_directory(&workspace);
            maintain_requirements(&workspace, &BlobStore::new(data_directory), request, &reason)?
        }
    };
    print_line(document.to_string().trim_end())?;
    Ok(ExitStatus::Success)
}
