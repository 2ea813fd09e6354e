//! `surety audit`: verifies changes that someone else made, without a model.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use crate::cli::console::{print_progress, write_report};
use crate::cli::exit_status::ExitStatus;
use crate::cli::headless::{AuditOutcome, OutputFormat, run_audit_request};
use crate::cli::options::{
    CriterionArgs, PermissionArgs, VerdictArgs, build_options_without_model,
};
use crate::engine::{AuditRequest, SessionOptions};
use crate::export::{build_audit_junit, render_audit_markdown};
use crate::storage::ConversationStore;

#[derive(Debug, clap::Args)]
pub(crate) struct AuditArgs {
    /// Audit everything since the merge base with this revision [default: uncommitted changes]
    #[arg(long, value_name = "REV")]
    since: Option<String>,
    #[command(flatten)]
    verdict: VerdictArgs,
    /// The time budget for finding hunks that no test notices. 0 turns that off [default: 60]
    #[arg(long, value_name = "SECONDS")]
    probe_seconds: Option<u32>,
    /// Also write the result as Markdown, for a pull request
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Also write the result as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Print one JSON object per line
    #[arg(long)]
    json: bool,
    #[command(flatten, next_help_heading = "Your own criteria")]
    criteria: CriterionArgs,
}

pub(crate) fn run_audit(args: AuditArgs, permissions: &PermissionArgs) -> Result<ExitStatus> {
    let mut options = build_options_without_model(permissions)?;
    args.verdict.apply_to(&mut options.policy);
    let request = build_request(&args, &options)?;
    if request.changes.is_empty() {
        let baseline = args.since.as_deref().unwrap_or("the last commit");
        print_progress(format_args!("No file has changed since {baseline}"));
    }
    let format = if args.json { OutputFormat::Json } else { OutputFormat::Text };
    let AuditOutcome { state, exit_status } = run_audit_request(options, request, format)?;
    if let Some(path) = &args.markdown {
        write_report(path, &render_audit_markdown(&state.work))?;
    }
    if let Some(path) = &args.junit {
        write_report(path, &build_audit_junit(&state.work).to_string()?)?;
    }
    Ok(exit_status)
}

fn build_request(args: &AuditArgs, options: &SessionOptions) -> Result<AuditRequest> {
    let SessionOptions { workspace, directories, config, .. } = options;
    let store = ConversationStore::new(directories, workspace).blob_store();
    Ok(AuditRequest {
        criteria: args.criteria.build_criteria(&[]),
        probe_budget: Duration::from_secs(
            args.probe_seconds.unwrap_or(config.probe_seconds).into(),
        ),
        ..AuditRequest::from_git(workspace, &store, args.since.as_deref())?
    })
}
