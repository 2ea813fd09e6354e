//! `surety verify`: reruns the checks of every current acceptance, without a model.

use std::collections::BTreeSet;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use crate::change::BlobStore;
use crate::cli::console::{print_line, print_progress, write_report};
use crate::cli::exit_status::ExitStatus;
use crate::cli::options::{PermissionArgs, build_options_without_model};
use crate::cli::standalone_checks;
use crate::engine::SessionOptions;
use crate::round::Id;
use crate::round_runner::{AcceptanceReport, list_acceptance_commands, select_acceptance, store};
use crate::shell::{Access, CommandRequest, Shell, allow_rules};
use crate::text_format::format_count;
use crate::verify::VerificationInput;

#[derive(Debug, clap::Args)]
pub(crate) struct VerifyArgs {
    /// The features, requirements or acceptance to check [default: all]
    #[arg(value_name = "ID")]
    ids: Vec<Id>,
    /// Also fail for acceptance that is not built or not re-checked
    #[arg(long)]
    strict: bool,
    /// Approve the commands, which come from the workspace's Records
    #[arg(long, short)]
    yes: bool,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

pub(crate) fn run_verify(args: VerifyArgs, permissions: &PermissionArgs) -> Result<ExitStatus> {
    let options = build_options_without_model(permissions)?;
    let SessionOptions { workspace, config, policy, .. } = &options;
    let project = store::load_project(workspace)?;
    store::verify_records(workspace, &project)?;
    ensure!(
        project.find_latest_record().is_some(),
        "this workspace has no requirements to verify. Run a round to create them"
    );
    let selection = select_acceptance(&project, &args.ids).map_err(anyhow::Error::msg)?;
    let temporary_directory = tempfile::tempdir().context("cannot create a temporary directory")?;
    let secrets = Arc::new(options.directories.open_secrets(workspace));
    let shell = options.create_shell(secrets.clone(), temporary_directory.path().to_owned());

    let commands = list_acceptance_commands(&project, &selection);
    if !commands.is_empty() {
        shell.warm_up();
    }
    let unapproved =
        commands.iter().filter(|command| !allow_rules::is_allowed(&config.allow, command));
    let unapproved: BTreeSet<&str> = unapproved.copied().collect();
    request_approval(&unapproved, args.yes, &shell)?;
    let is_unattended = args.yes && !unapproved.is_empty();
    let access = if is_unattended { Access::Sandbox } else { Access::Loopback };
    let runs =
        standalone_checks::run_commands(&shell, commands, policy.default_access().max(access))?;
    let blob_store = BlobStore::new(temporary_directory.path().to_owned());
    let input = VerificationInput::new(workspace, &blob_store, &secrets);
    let report =
        AcceptanceReport::new(&project, &selection, &standalone_checks::with_runs(input, &runs));

    if let Some(path) = &args.junit {
        write_report(path, &report.to_junit(args.strict).to_string()?)?;
    }
    print_line(format_args!("{}\n{report}", report.to_document()))?;
    Ok(ExitStatus::from_success(report.is_passed(args.strict)))
}

/// Fails unless the user approves `commands`. `auto_approve` applies only if the sandbox works.
fn request_approval(commands: &BTreeSet<&str>, auto_approve: bool, shell: &Shell) -> Result<()> {
    if commands.is_empty() {
        return Ok(());
    }
    // Every command has the same gap, since none is a background job.
    let sandbox_error =
        shell.get_sandbox_error().or_else(|| shell.find_sandbox_gap(&CommandRequest::default()));
    if auto_approve && sandbox_error.is_none() {
        return Ok(());
    }
    for command in commands {
        print_progress(format_args!("  {command}"));
    }
    let command_count = format_count(commands.len(), "command");
    let description = format!("the {command_count} above, from this workspace's Records");
    if !io::stdin().is_terminal() {
        match sandbox_error {
            Some(error) => {
                bail!("there is no complete sandbox ({error}): pass --no-sandbox and --yes")
            }
            None => bail!("pass --yes to approve {description}"),
        }
    }
    let warning = sandbox_error.map(|error| format!(", with no complete sandbox ({error})"));
    write!(io::stderr(), "Run {description}{}? [y/N] ", warning.unwrap_or_default())?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    ensure!(
        matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"),
        "no check ran, because the commands were not approved"
    );
    Ok(())
}
