//! Adds the hooks to another agent's settings, and removes them. All other text is preserved.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::{Context, Result};
use directories::BaseDirs;
use jsonc_parser::cst::{CstArray, CstNode, CstObject, CstRootNode};
use jsonc_parser::{ParseOptions, json};

use crate::change::format_text_diff;
use crate::cli::console::print_line;
use crate::cli::exit_status::ExitStatus;
use crate::cli::options::PermissionArgs;
use crate::workspace::{private_files, text};

const PROGRAM_NAME: &str = "surety";
const SUBCOMMANDS: [&str; 2] = ["hook start", "hook stop"];
/// Qwen Code reads a timeout of 1,000 or more as milliseconds.
const TIMEOUT_SECONDS: u32 = 900;

#[derive(Debug, clap::Args)]
pub(crate) struct SettingsArgs {
    agent: AgentKind,
    /// Edit your settings for all projects, and not those of this directory
    #[arg(long)]
    user: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum AgentKind {
    Claude,
    Codex,
    Qwen,
    Gemini,
}

impl AgentKind {
    /// The events that call each of [`SUBCOMMANDS`].
    fn list_events(self) -> [&'static str; 2] {
        match self {
            Self::Claude | Self::Codex | Self::Qwen => ["UserPromptSubmit", "Stop"],
            Self::Gemini => ["BeforeAgent", "AfterAgent"],
        }
    }

    fn get_timeout(self) -> u32 {
        if self == Self::Gemini { TIMEOUT_SECONDS * 1000 } else { TIMEOUT_SECONDS }
    }
}

impl SettingsArgs {
    fn locate_file(&self) -> Result<PathBuf> {
        // The variable replaces the directory, except that Gemini CLI's replaces its parent.
        let (directory_name, file_name, variable) = match self.agent {
            AgentKind::Claude => (".claude", "settings.json", "CLAUDE_CONFIG_DIR"),
            AgentKind::Codex => (".codex", "hooks.json", "CODEX_HOME"),
            AgentKind::Qwen => (".qwen", "settings.json", "QWEN_HOME"),
            AgentKind::Gemini => (".gemini", "settings.json", "GEMINI_CLI_HOME"),
        };
        let configured = env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from);
        let directory = match (self.user, self.agent, configured) {
            // This one is personal, and stays out of version control.
            (false, AgentKind::Claude, _) => return Ok(".claude/settings.local.json".into()),
            (false, ..) => directory_name.into(),
            (true, AgentKind::Gemini, Some(home)) => home.join(directory_name),
            (true, _, Some(directory)) => directory,
            (true, _, None) => {
                BaseDirs::new().context("no home directory")?.home_dir().join(directory_name)
            }
        };
        Ok(directory.join(file_name))
    }
}

pub(super) fn install_hooks(
    args: &SettingsArgs,
    permissions: &PermissionArgs,
) -> Result<ExitStatus> {
    let program = format_program(permissions)?;
    edit_settings(&args.locate_file()?, |root| {
        let events = root.object_value_or_create("hooks")?;
        for (event, subcommand) in args.agent.list_events().into_iter().zip(SUBCOMMANDS) {
            let groups = events.array_value_or_create(event)?;
            remove_own_handlers(&groups);
            let command = format!("{program} {subcommand}");
            let timeout = args.agent.get_timeout();
            groups.append(
                json!({"hooks": [{"type": "command", "command": command, "timeout": timeout}]}),
            );
        }
        Some(())
    })?;
    match args.agent {
        AgentKind::Codex => print_line("Codex runs these hooks once you trust them with /hooks.")?,
        AgentKind::Qwen if !args.user => {
            print_line("Qwen Code runs these hooks once you approve them. Start it here to do so.")?
        }
        _ => {}
    }
    Ok(ExitStatus::Success)
}

pub(super) fn uninstall_hooks(args: &SettingsArgs) -> Result<ExitStatus> {
    edit_settings(&args.locate_file()?, |root| {
        let Some(events) = root.object_value("hooks") else { return Some(()) };
        for event in args.agent.list_events() {
            if let Some(groups) = events.array_value(event)
                && remove_own_handlers(&groups)
            {
                events.get(event)?.remove();
                if events.properties().is_empty() {
                    root.get("hooks")?.remove();
                }
            }
        }
        Some(())
    })?;
    Ok(ExitStatus::Success)
}

/// Also removes the groups that this leaves empty. Returns whether it emptied `groups`.
fn remove_own_handlers(groups: &CstArray) -> bool {
    let mut has_removed_group = false;
    for group in groups.elements() {
        let Some(handlers) = group.as_object().and_then(|group| group.array_value("hooks")) else {
            continue;
        };
        let (own, other): (Vec<_>, Vec<_>) = handlers
            .elements()
            .into_iter()
            .partition(|handler| is_own_handler(handler) == Some(true));
        if other.is_empty() && !own.is_empty() {
            group.remove();
            has_removed_group = true;
        } else {
            own.into_iter().for_each(CstNode::remove);
        }
    }
    has_removed_group && groups.elements().is_empty()
}

fn is_own_handler(handler: &CstNode) -> Option<bool> {
    let literal = handler.as_object()?.get("command")?.value()?.as_string_lit()?;
    let command = literal.decoded_value().ok()?;
    let words = shlex::split(&command)?;
    let is_surety = Path::new(words.first()?).file_name()? == PROGRAM_NAME;
    Some(is_surety && SUBCOMMANDS.iter().any(|subcommand| command.ends_with(subcommand)))
}

/// A program on `PATH` is named without its directory, so that a team can share the settings.
fn format_program(permissions: &PermissionArgs) -> Result<String> {
    let search_path = env::var_os("PATH").unwrap_or_default();
    let is_on_path =
        env::split_paths(&search_path).any(|directory| directory.join(PROGRAM_NAME).is_file());
    let program = if is_on_path { PROGRAM_NAME.into() } else { env::current_exe()? };
    let program = program.to_str().context("the path of this program is not valid UTF-8")?;
    let flags = [
        permissions.allow_network.then_some("--allow-network"),
        permissions.no_sandbox.then_some("--no-sandbox"),
    ];
    Ok(shlex::try_join([program].into_iter().chain(flags.into_iter().flatten()))?)
}

/// Applies `edit` to the file at `path`, and prints the difference. `edit` returns `None` if a
/// value has an unexpected type.
fn edit_settings(path: &Path, edit: impl FnOnce(&CstObject) -> Option<()>) -> Result<()> {
    let name = path.display().to_string();
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        result => result.with_context(|| format!("cannot read {name}"))?,
    };
    let before = text::decode(&bytes).text;
    let document = CstRootNode::parse(&before, &ParseOptions::default())
        .with_context(|| format!("{name} is not valid JSON, and is left as it is"))?;
    let root = document.object_value_or_create();
    let unedited = document.to_string();
    root.and_then(|root| edit(&root))
        .with_context(|| format!("{name} does not have the expected form, and is left as it is"))?;
    let after = document.to_string();
    if after == unedited {
        return Ok(print_line(format_args!("{name} needs no change"))?);
    }
    replace_settings(path, &after).with_context(|| format!("cannot write {name}"))?;
    let diff = format_text_diff([&name, &name], before.as_bytes(), after.as_bytes());
    Ok(print_line(diff.trim_end())?)
}

/// Writes through a symbolic link, and keeps the file's mode.
fn replace_settings(path: &Path, content: &str) -> io::Result<()> {
    let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let permissions = target.metadata().map(|metadata| metadata.permissions());
    target.parent().map_or(Ok(()), fs::create_dir_all)?;
    private_files::replace_file_durably(&target, content.as_bytes())?;
    permissions.map_or(Ok(()), |permissions| fs::set_permissions(&target, permissions))
}
