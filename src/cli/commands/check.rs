//! `surety check`: verifies files without a model, for hooks and CI.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::json;

use crate::change::BlobStore;
use crate::cli::exit_status::ExitStatus;
use crate::cli::options::{CriterionArgs, default_to_all_files};
use crate::cli::{report_table, standalone_checks};
use crate::config::WorkspaceConfig;
use crate::export::json::TaggedObject;
use crate::shell::{Access, Shell, ShellSettings};
use crate::verify::{self, Criterion, VerificationInput, VerificationReport};
use crate::workspace::secrets::Secrets;
use crate::workspace::{RelPath, Workspace};

#[derive(Debug, clap::Args)]
pub(crate) struct CheckArgs {
    /// Files, directories or globs [default: the whole workspace]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    criteria: CriterionArgs,
    /// Fail only for structural errors that are new since this git revision
    #[arg(long, value_name = "REV")]
    since: Option<String>,
    /// Print one JSON object per line
    #[arg(long)]
    json: bool,
}

pub(crate) fn run_check(args: CheckArgs) -> Result<ExitStatus> {
    let report = build_report(&args)?;
    if args.json {
        print_json(&report)?;
    } else {
        report_table::print_report(&report)?;
    }
    Ok(ExitStatus::from_success(report.is_passed()))
}

fn build_report(args: &CheckArgs) -> Result<VerificationReport> {
    let workspace = Workspace::open(Path::new("."))?;
    WorkspaceConfig::load(&workspace)?;
    let paths = args.paths.iter().map(|path| RelPath::from_disk(path).as_str().to_owned());
    let paths = default_to_all_files(paths.collect());
    let criteria = args.criteria.build_criteria(&paths);
    let commands: Vec<_> = criteria.iter().filter_map(Criterion::command).collect();

    let temporary_directory = (args.since.is_some() || !commands.is_empty())
        .then(tempfile::tempdir)
        .transpose()
        .context("cannot create a temporary directory")?;
    let temporary_path = temporary_directory
        .as_ref()
        .map_or_else(PathBuf::new, |directory| directory.path().to_owned());
    let store = BlobStore::new(temporary_path.clone());
    // Secrets are redacted although no model is involved, because a CI log can be public.
    let secrets = Arc::new(Secrets::new(&workspace));

    let is_relevant = |path: &RelPath| !criteria.is_empty() || verify::has_structure_rules(path);
    let changes = match &args.since {
        Some(revision) => verify::list_changes_since(&workspace, &store, revision, is_relevant)?,
        None => Vec::new(),
    };
    let input = VerificationInput {
        changes: &changes,
        ..VerificationInput::new(&workspace, &store, &secrets)
    };
    let report = if criteria.is_empty() {
        verify::check_structure(&paths, &input, args.since.is_some())?
    } else {
        // A mistyped path is a usage error for every kind of criterion.
        for file in paths {
            verify::validate_criterion(Criterion::Structure { file }, &input)?;
        }
        let settings = ShellSettings { log_directory: temporary_path, ..ShellSettings::default() };
        let shell = Shell::new(&workspace, secrets.clone(), settings);
        let runs = standalone_checks::run_commands(&shell, commands, Access::Full)?;
        verify::evaluate_criteria(&criteria, &standalone_checks::with_runs(input, &runs))
    };
    Ok(if args.since.is_some() { report } else { report.without_baseline() })
}

fn print_json(report: &VerificationReport) -> io::Result<()> {
    let mut output = BufWriter::new(io::stdout().lock());
    serde_json::to_writer(&mut output, &TaggedObject { r#type: "verification", value: report })?;
    let status = if report.is_passed() { "verified" } else { "failed" };
    writeln!(output, "\n{}", json!({"type": "result", "status": status}))?;
    output.flush()
}
