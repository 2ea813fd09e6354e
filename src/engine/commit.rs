//! `/commit`: commits the files of the latest work, and leaves the rest of the index as it is.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;

use crate::agent;
use crate::change::FileChange;
use crate::config::Mode;
use crate::conversation::{CommitProposal, DecisionRequest};
use crate::session::{Resources, Session, SessionError, ToolError};
use crate::shell::{Access, CommandRequest};
use crate::text_format::truncate_line;
use crate::verify;
use crate::workspace::RelPath;
use crate::workspace::git::Git;

const MAX_REQUEST_CHARS: usize = 1000;

/// Proposes a commit until the user approves one, or rejects one without feedback.
pub(super) async fn run_commit(
    session: &Session,
    message: Option<String>,
) -> Result<(), ToolError> {
    match propose_commits(session, message).await {
        // The pending decision is in the journal, and the work keeps its own stop reason.
        Err(ToolError::Session(SessionError::AwaitingInput)) => Ok(()),
        Err(ToolError::Session(SessionError::Fatal(reason))) => Err(ToolError::Rejected(reason)),
        result => result,
    }
}

async fn propose_commits(session: &Session, message: Option<String>) -> Result<(), ToolError> {
    if session.approvals.mode() == Mode::ReadOnly {
        return Err(ToolError::rejected("Read-only mode cannot commit. Switch the mode first"));
    }
    let git = Git::discover(&session.resources.workspace)
        .ok_or_else(|| ToolError::rejected("The workspace is not in a git repository"))?;
    git.require_no_merge().map_err(ToolError::rejected)?;
    let mut changes = list_uncommitted_changes(session).await?;
    let mut feedback = String::new();
    let mut message = match message {
        Some(message) => message,
        None => write_message(session, &git, &changes, &feedback).await?,
    };
    let mut rejected_messages = Vec::new();
    loop {
        let mut request = build_request(session, &git, &message, &changes).await?;
        let proposal = CommitProposal {
            warnings: session.commands.assess_request(&mut request).await?,
            mixed_paths: list_mixed_paths(&changes, &session.state().get_latest_work().changes),
            message: message.clone(),
            changes: changes.clone(),
        };
        let response =
            session.approvals.request_decision(DecisionRequest::Commit(proposal)).await?;
        // The approval covers only the content that the card showed.
        let shown_changes =
            std::mem::replace(&mut changes, list_uncommitted_changes(session).await?);
        if response.is_approval() && shown_changes == changes {
            session.commands.run_user_command(request).await?;
            return Ok(session.restore_committed_work().await.map(drop)?);
        } else if !response.is_approval() {
            let Some(text) = response.text() else { return Ok(()) };
            let _ = write!(feedback, "\n\nThe user rejected:\n{message}\nand said: {text}");
            rejected_messages.push(message);
            message = write_message(session, &git, &changes, &feedback).await?;
            if rejected_messages.contains(&message) {
                return Err(ToolError::rejected(
                    "The model wrote the same message again. Give one: /commit MESSAGE",
                ));
            }
        }
    }
}

/// Lists the changes from `HEAD` to the latest work's files, except secret files. Fails if there
/// is none.
async fn list_uncommitted_changes(session: &Session) -> Result<Vec<FileChange>, ToolError> {
    let state = session.state();
    let list_changes = move |Resources { workspace, store, secrets }: &Resources| {
        let work_paths: BTreeSet<&RelPath> = (state.get_latest_work().changes.iter())
            .flat_map(FileChange::paths)
            .filter(|path| !secrets.is_secret(path))
            .collect();
        let is_relevant = |path: &RelPath| work_paths.contains(path);
        let mut changes = verify::list_changes_since(workspace, store, "HEAD", is_relevant)?;
        changes.retain(|change| change.paths().all(is_relevant));
        verify::store_current_versions(workspace, store, &mut changes)?;
        Ok::<_, verify::GitChangesError>(changes)
    };
    match session.resources.run_blocking(list_changes).await.map_err(ToolError::rejected)? {
        changes if changes.is_empty() => Err(ToolError::rejected(
            "The work has no uncommitted file. To commit other changes, ask in a message",
        )),
        changes => Ok(changes),
    }
}

/// Lists the files of `changes` that start or end with other content than in `work_changes`.
fn list_mixed_paths(changes: &[FileChange], work_changes: &[FileChange]) -> Vec<RelPath> {
    let get_hashes = |change: &FileChange| {
        [change.before, change.after].map(|version| version.map(|version| version.hash))
    };
    let own_changes: HashMap<_, _> =
        work_changes.iter().map(|own| ((&own.path, &own.from), own)).collect();
    let is_mixed = |change: &&FileChange| {
        let own = own_changes.get(&(&change.path, &change.from));
        own.is_some_and(|own| get_hashes(own) != get_hashes(change))
    };
    changes.iter().filter(is_mixed).map(|change| change.path.clone()).collect()
}

async fn write_message(
    session: &Session,
    git: &Git,
    changes: &[FileChange],
    feedback: &str,
) -> Result<String, ToolError> {
    let git = git.clone();
    let read_subjects = move |resources: &Resources| {
        resources.secrets.redact(&git.read_recent_subjects()).into_owned()
    };
    let subjects = session.resources.run_blocking(read_subjects).await;
    let requests = session.state().get_latest_work().requests.join("\n");
    let request = truncate_line(&requests, MAX_REQUEST_CHARS);
    let diff = agent::format_diff(session, changes.to_vec()).await;
    let description =
        format!("Recent subjects:\n{subjects}\nThe request: {request}\n\n{diff}{feedback}");
    agent::request_commit_message(session, &description).await
}

async fn build_request(
    session: &Session,
    git: &Git,
    message: &str,
    changes: &[FileChange],
) -> Result<CommandRequest, ToolError> {
    let git = git.clone();
    // The sandbox hides signing keys.
    let is_signed = session.resources.run_blocking(move |_| git.signs_commits()).await;
    let access = if is_signed { Access::Full } else { Access::Sandbox };
    let command = format_command(message, changes).map_err(ToolError::rejected)?;
    Ok(CommandRequest { access, ..CommandRequest::new(command) })
}

/// With paths, `git commit` ignores what else is staged. It accepts only paths that git knows.
fn format_command(message: &str, changes: &[FileChange]) -> Result<String, shlex::QuoteError> {
    let format_call = |arguments: &[&str], paths: Vec<&RelPath>| {
        let pathspecs = Vec::from_iter(paths.into_iter().map(to_pathspec));
        shlex::try_join(arguments.iter().copied().chain(pathspecs.iter().map(String::as_str)))
    };
    let all_paths = BTreeSet::from_iter(changes.iter().flat_map(FileChange::paths));
    let commit = format_call(&["git", "commit", "-m", message, "--"], Vec::from_iter(all_paths))?;
    let creations =
        changes.iter().filter(|change| change.before.is_none() || change.from.is_some());
    match Vec::from_iter(creations.map(|change| &change.path)) {
        new_paths if new_paths.is_empty() => Ok(commit),
        new_paths => Ok(format!("{} && {commit}", format_call(&["git", "add", "--"], new_paths)?)),
    }
}

/// The option `--literal-pathspecs` would also apply to the git commands in hooks.
fn to_pathspec(path: &RelPath) -> String {
    let is_pattern = path.as_str().contains(['*', '?', '[', '\\', ':']);
    if is_pattern { format!(":(literal){path}") } else { path.to_string() }
}
