//! Discovering model servers on the loopback interface.

use std::time::Duration;

use futures::future::join_all;

use super::catalog::ModelCatalog;
use super::transport::Transport;
use crate::config::{Endpoint, Preset, Profile};

const DISCOVERY_TIMEOUT: Duration = Duration::from_secs(1);

/// A model server that responded on a default loopback port.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct LocalServer {
    /// The display name of the server software.
    pub name: String,
    /// A profile for the server, with `model` unset.
    pub profile: Profile,
    pub models: Vec<String>,
}

impl LocalServer {
    /// Returns a profile for `model_name`, or for the first listed model if that is `None`.
    pub(crate) fn select_profile(servers: &[Self], model_name: Option<&str>) -> Option<Profile> {
        let is_match = |model: &&String| {
            model_name
                .is_none_or(|name| *model == name || model.strip_suffix(":latest") == Some(name))
        };
        servers.iter().find_map(|server| {
            let model = server.models.iter().find(is_match)?;
            Some(Profile { model: Some(model.clone()), ..server.profile.clone() })
        })
    }
}

/// Requests the model list from the default port of each local preset. No API key is sent.
pub(crate) async fn discover_local_servers() -> Vec<LocalServer> {
    let probes = Preset::all().filter(|preset| preset.is_local()).map(probe_server);
    join_all(probes).await.into_iter().flatten().collect()
}

async fn probe_server(preset: Preset) -> Option<LocalServer> {
    let mut profile = Profile { preset: Some(preset), ..Profile::default() };
    let endpoint = Endpoint { key_source: None, ..Endpoint::from_profile(&profile).ok()? };
    let transport = Transport::open(&endpoint).await.ok()?;
    let catalog = ModelCatalog::fetch(&transport, &endpoint, DISCOVERY_TIMEOUT).await.ok()?;
    // A server can listen on the default port of a different preset.
    let detected_preset = catalog.detect_server().unwrap_or(preset);
    if detected_preset != preset {
        profile.preset = Some(detected_preset);
        profile.base_url = Some(endpoint.base_url.to_string());
    }
    let mut models = catalog.list_model_names();
    models.retain(|name| !name.contains("embed"));
    Some(LocalServer { name: detected_preset.display_name().into(), profile, models })
}
