//! `surety mcp`: manages the MCP servers.

use anyhow::{Context, Result};

use crate::cli::console::{block_on, print_line, print_progress};
use crate::cli::exit_status::ExitStatus;
use crate::cli::mcp_status::check_mcp_servers;
use crate::cli::options::{PermissionArgs, build_options_without_model};
use crate::config::{self, AppDirectories, McpServerConfig, McpServerTable, ProjectMcpConfig};
use crate::conversation::NoticeLevel;
use crate::workspace::secrets::is_secret_name;

#[derive(Debug, clap::Subcommand)]
pub(crate) enum McpCommand {
    /// Add a server to your config
    Add(AddArgs),
    /// Start each server, and list its tools or its error
    List,
    /// Remove a server from your config
    Remove { name: String },
    /// Allow the servers in the workspace's .mcp.json to start, until that file changes
    Approve,
}

#[derive(Debug, clap::Args)]
pub(crate) struct AddArgs {
    /// The server's tools are called mcp__NAME__TOOL
    #[arg(value_parser = parse_server_name)]
    name: String,
    /// An http or https URL, or the program to run. Put -- before a program that has flags
    #[arg(value_name = "URL|COMMAND")]
    target: String,
    /// The arguments of the program
    args: Vec<String>,
    /// Set a variable for the program. '${NAME}' in the value is expanded when it starts
    #[arg(long, short, value_name = "NAME=VALUE", value_parser = parse_variable)]
    env: Vec<(String, String)>,
    /// Send a header to the URL. '${NAME}' in the value is expanded when it connects
    #[arg(long = "header", short = 'H', value_name = "NAME: VALUE", value_parser = parse_header)]
    headers: Vec<(String, String)>,
}

pub(crate) fn run_mcp_command(command: McpCommand) -> Result<ExitStatus> {
    match command {
        McpCommand::Add(args) => add_server(args)?,
        McpCommand::List => return block_on(list_servers()),
        McpCommand::Remove { name } => remove_server(&name)?,
        McpCommand::Approve => approve_project_servers()?,
    }
    Ok(ExitStatus::Success)
}

fn add_server(AddArgs { name, target, args, env, headers }: AddArgs) -> Result<()> {
    let is_url = target.starts_with("http://") || target.starts_with("https://");
    let table = McpServerTable {
        command: (!is_url).then(|| target.clone()),
        url: is_url.then_some(target),
        args,
        env: env.into_iter().collect(),
        headers: headers.into_iter().collect(),
        ..McpServerTable::default()
    };
    McpServerConfig::try_from(table.clone())?;
    let directories = AppDirectories::locate()?;
    config::add_mcp_server(&directories, &name, &table)?;
    print_line(format_args!("Added {name} to {}", directories.config_file().display()))?;
    for (key, value) in table.env.iter().chain(&table.headers) {
        if (is_secret_name(key) || key.eq_ignore_ascii_case("authorization"))
            && !value.contains("${")
        {
            print_progress(format_args!(
                "The value of {key} is stored as plain text. To keep it out of the file, use \
                 '${{VARIABLE}}' in single quotes"
            ));
        }
    }
    Ok(())
}

fn remove_server(name: &str) -> Result<()> {
    let directories = AppDirectories::locate()?;
    config::remove_mcp_server(&directories, name)?;
    Ok(print_line(format_args!("Removed {name} from {}", directories.config_file().display()))?)
}

async fn list_servers() -> Result<ExitStatus> {
    let statuses =
        check_mcp_servers(&build_options_without_model(&PermissionArgs::default())?).await;
    if statuses.is_empty() {
        print_progress("No MCP server is configured. Add one with `surety mcp add`");
    }
    for status in &statuses {
        print_line(&status.summary)?;
        status.tool_names.iter().try_for_each(|name| print_line(format_args!("  {name}")))?;
    }
    Ok(ExitStatus::from_success(statuses.iter().all(|status| status.level != NoticeLevel::Error)))
}

fn approve_project_servers() -> Result<()> {
    let options = build_options_without_model(&PermissionArgs::default())?;
    let path = ProjectMcpConfig::PATH;
    let ProjectMcpConfig { content, .. } = ProjectMcpConfig::load(&options.workspace)?
        .with_context(|| format!("this workspace has no {path} that defines a server"))?;
    options.approve_project_servers(&content).context("cannot save the approval")?;
    Ok(print_line(format_args!("{content}\nApproved these servers, until {path} changes"))?)
}

fn parse_server_name(name: &str) -> Result<String, &'static str> {
    let is_allowed =
        |character: char| character.is_ascii_alphanumeric() || "-_".contains(character);
    if name.is_empty() || !name.chars().all(is_allowed) {
        return Err("a name can contain only letters, digits, `-` and `_`");
    }
    Ok(name.to_owned())
}

fn parse_variable(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

fn parse_header(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once(':').ok_or("expected NAME: VALUE")?;
    Ok((name.trim().to_owned(), value.trim().to_owned()))
}
