//! Routes the editor's requests to sessions.

use std::collections::HashMap;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    AgentCapabilities, CancelNotification, CloseSessionRequest, CloseSessionResponse,
    Implementation, InitializeRequest, InitializeResponse, ListSessionsRequest,
    ListSessionsResponse, LoadSessionRequest, LoadSessionResponse, McpCapabilities, McpServer,
    NewSessionRequest, NewSessionResponse, PromptCapabilities, PromptRequest, SessionCapabilities,
    SessionCloseCapabilities, SessionId, SessionInfo, SessionListCapabilities, SessionMode,
    SessionModeState, SetSessionModeRequest, SetSessionModeResponse,
};
use agent_client_protocol::{Agent, Error, on_receive_notification, on_receive_request};
use clap::ValueEnum;
use parking_lot::Mutex;

use super::error::{Result, to_internal_error, to_invalid_params_error, to_not_found_error};
use super::session::{self, Connection, SessionHandle, SessionMessage};
use super::stdio;
use crate::config::{AppDirectories, McpConfigSource, McpServerConfig, McpTransport, Mode};
use crate::engine::SessionOptions;
use crate::storage::{ConversationSelector, ConversationStore};
use crate::workspace::Workspace;

/// Builds the session options for a workspace that the editor opens.
pub(crate) trait SessionFactory: Sync {
    /// On failure, returns the error message to show in the editor.
    fn build_options(
        &self,
        workspace_root: &Path,
    ) -> impl Future<Output = std::result::Result<SessionOptions, String>> + Send;
}

/// Serves one editor on stdin and stdout until it disconnects.
pub(crate) async fn serve_stdio(factory: &impl SessionFactory) -> Result {
    let server =
        Server { factory, can_read_buffers: AtomicBool::new(false), sessions: Mutex::default() };
    Agent
        .v1()
        .name("surety")
        .on_receive_request(
            async |request: InitializeRequest, responder, _| {
                responder.respond(server.handle_initialize(&request))
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: NewSessionRequest, responder, connection| {
                match server
                    .open_session(&request.cwd, request.mcp_servers, None, &connection)
                    .await
                {
                    Ok((id, modes)) => {
                        responder.respond(NewSessionResponse::new(id.clone()).modes(modes))?;
                        // Editors discard updates that arrive before the session's ID.
                        server.send_message(&id, SessionMessage::AdvertiseCommands)
                    }
                    Err(error) => responder.respond_with_error(error),
                }
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: LoadSessionRequest, responder, connection| {
                let LoadSessionRequest { cwd, mcp_servers, session_id, .. } = request;
                let open_result =
                    server.open_session(&cwd, mcp_servers, Some(&session_id), &connection).await;
                let result = open_result.and_then(|(id, modes)| {
                    server.send_message(&id, SessionMessage::AdvertiseCommands).map(|()| modes)
                });
                responder.respond_with_result(
                    result.map(|modes| LoadSessionResponse::new().modes(modes)),
                )
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: ListSessionsRequest, responder, _| {
                responder.respond_with_result(list_sessions(&request))
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: CloseSessionRequest, responder, _| {
                server.close_session(&request.session_id).await;
                responder.respond(CloseSessionResponse::new())
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: SetSessionModeRequest, responder, _| {
                let mode =
                    Mode::from_str(&request.mode_id.0, true).map_err(to_invalid_params_error);
                let result = mode.and_then(|mode| {
                    server.send_message(&request.session_id, SessionMessage::SetMode(mode))
                });
                responder.respond_with_result(result.map(|()| SetSessionModeResponse::new()))
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: PromptRequest, responder, _| {
                let PromptRequest { session_id, prompt, .. } = request;
                match server.sessions.lock().get(&session_id) {
                    Some(session) => {
                        session.send_message(SessionMessage::Prompt(prompt, responder))
                    }
                    None => responder.respond_with_error(build_unknown_session_error(&session_id)),
                }
            },
            on_receive_request!(),
        )
        .on_receive_notification(
            async |cancel: CancelNotification, _| {
                server.send_message(&cancel.session_id, SessionMessage::Cancel).or(Ok(()))
            },
            on_receive_notification!(),
        )
        .connect_to(stdio::open_transport())
        .await
}

struct Server<'a, F> {
    factory: &'a F,
    /// Whether the editor has the `fs.readTextFile` capability.
    can_read_buffers: AtomicBool,
    sessions: Mutex<HashMap<SessionId, SessionHandle>>,
}

impl<F: SessionFactory> Server<'_, F> {
    fn handle_initialize(&self, request: &InitializeRequest) -> InitializeResponse {
        self.can_read_buffers
            .store(request.client_capabilities.fs.read_text_file, Ordering::Relaxed);
        let sessions = SessionCapabilities::new()
            .list(SessionListCapabilities::new())
            .close(SessionCloseCapabilities::new());
        let capabilities = AgentCapabilities::new()
            .load_session(true)
            .prompt_capabilities(PromptCapabilities::new().image(true).embedded_context(true))
            .mcp_capabilities(McpCapabilities::new().http(true))
            .session_capabilities(sessions);
        InitializeResponse::new(ProtocolVersion::V1)
            .agent_capabilities(capabilities)
            .agent_info(Implementation::new("surety", env!("CARGO_PKG_VERSION")).title("Surety"))
    }

    /// Opens the conversation `existing_id`, or a new one for `None`.
    async fn open_session(
        &self,
        workspace_root: &Path,
        mcp_servers: Vec<McpServer>,
        existing_id: Option<&SessionId>,
        connection: &Connection,
    ) -> Result<(SessionId, SessionModeState)> {
        let selector = existing_id
            .map(|id| id.0.parse().map(ConversationSelector::Id))
            .transpose()
            .map_err(to_not_found_error)?;
        if !workspace_root.is_absolute() || !workspace_root.is_dir() {
            let path = workspace_root.display();
            let message = format!("`cwd` must be the absolute path of a directory, not {path}");
            return Err(to_invalid_params_error(message));
        }
        if let Some(id) = existing_id {
            self.close_session(id).await;
        }
        let mut options =
            self.factory.build_options(workspace_root).await.map_err(to_internal_error)?;
        for (name, server) in mcp_servers.into_iter().filter_map(convert_mcp_server) {
            options.config.mcp.entry(name).or_insert(server);
        }
        let modes = build_mode_state(options.policy.mode);
        let can_read_buffers = self.can_read_buffers.load(Ordering::Relaxed);
        let (id, handle) =
            session::start_session(options, selector.as_ref(), connection, can_read_buffers)?;
        self.sessions.lock().insert(id.clone(), handle);
        Ok((id, modes))
    }

    async fn close_session(&self, id: &SessionId) {
        let handle = self.sessions.lock().remove(id);
        if let Some(handle) = handle {
            handle.close().await;
        }
    }

    fn send_message(&self, id: &SessionId, message: SessionMessage) -> Result {
        self.sessions
            .lock()
            .get(id)
            .ok_or_else(|| build_unknown_session_error(id))?
            .send_message(message)
    }
}

fn list_sessions(request: &ListSessionsRequest) -> Result<ListSessionsResponse> {
    let workspace = Workspace::open(request.cwd.as_deref().unwrap_or(Path::new(".")))
        .map_err(to_invalid_params_error)?;
    let store =
        ConversationStore::new(&AppDirectories::locate().map_err(to_internal_error)?, &workspace);
    let conversations = if request.cwd.is_some() {
        store.list_conversations()
    } else {
        store.list_all_conversations()
    };
    let sessions = conversations.into_iter().map(|metadata| {
        let info = SessionInfo::new(metadata.id.to_string(), metadata.workspace_root);
        info.title(metadata.title).updated_at(metadata.updated_at.to_string())
    });
    Ok(ListSessionsResponse::new(sessions.collect()))
}

fn build_mode_state(current_mode: Mode) -> SessionModeState {
    let convert_mode = |mode: &Mode| {
        let help = mode.to_possible_value().and_then(|value| Some(value.get_help()?.to_string()));
        SessionMode::new(mode.to_string(), mode.to_string()).description(help)
    };
    SessionModeState::new(
        current_mode.to_string(),
        Mode::value_variants().iter().map(convert_mode).collect(),
    )
}

/// Returns `None` for a transport that Surety does not advertise.
fn convert_mcp_server(server: McpServer) -> Option<(String, McpServerConfig)> {
    let (name, transport) = match server {
        McpServer::Stdio(server) => {
            let command = server.command.to_string_lossy().into_owned();
            let env = server.env.into_iter().map(|variable| (variable.name, variable.value));
            (server.name, McpTransport::Stdio { command, args: server.args, env: env.collect() })
        }
        McpServer::Http(server) => {
            let headers = server.headers.into_iter().map(|header| (header.name, header.value));
            let headers = headers.collect();
            (server.name, McpTransport::Http { url: server.url, headers, key_variable: None })
        }
        _ => return None,
    };
    Some((name, McpServerConfig::new(transport, McpConfigSource::Editor)))
}

fn build_unknown_session_error(id: &SessionId) -> Error {
    to_not_found_error(format!("session {id} is not open. Load it, or start a new one"))
}
