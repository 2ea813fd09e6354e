//! The steps of the model selection wizard.

use crate::config::{Endpoint, KeySource, Preset, Profile};
use crate::model::{LocalServer, ModelClient};
use crate::tui::screens::list::ListItem;

/// The effect of selecting an item or submitting typed text.
#[derive(Clone)]
pub(crate) enum SetupTransition {
    DiscoverServers,
    PromptForUrl(Profile),
    PromptForApiKey(Profile),
    ListModels(Profile),
    ProbeModel(Profile),
    SaveProfile(Profile),
    /// Uses the endpoint until the process exits, without saving it.
    SwitchEndpoint(Box<Endpoint>),
    StartDemo,
    RejectInput(&'static str),
}

/// One question of the wizard and its possible answers.
pub(crate) struct SetupStep {
    pub question: String,
    pub placeholder: &'static str,
    pub items: Vec<ListItem<SetupTransition>>,
    /// Converts typed text that matches no item. `None` if the step does not accept free text.
    pub input_parser: Option<Box<dyn Fn(String) -> SetupTransition + Send>>,
    pub error: Option<String>,
    /// If set, this transition is applied immediately and the step is not displayed.
    pub automatic_transition: Option<SetupTransition>,
}

impl SetupStep {
    pub(crate) fn new(
        question: impl Into<String>,
        placeholder: &'static str,
        items: Vec<ListItem<SetupTransition>>,
    ) -> Self {
        Self {
            question: question.into(),
            placeholder,
            items,
            input_parser: None,
            error: None,
            automatic_transition: None,
        }
    }

    fn with_input_parser(
        self,
        parse_input: impl Fn(String) -> SetupTransition + Send + 'static,
    ) -> Self {
        Self { input_parser: Some(Box::new(parse_input)), ..self }
    }
}

pub(crate) fn build_server_step(
    servers: Vec<LocalServer>,
    profiles: Vec<(String, Profile)>,
) -> SetupStep {
    let mut items = Vec::new();
    for LocalServer { name, profile, models } in servers {
        let build_item = |model: String| {
            let profile = Profile { model: Some(model.clone()), ..profile.clone() };
            ListItem::new(
                model,
                format!("{name}, on this machine"),
                SetupTransition::ProbeModel(profile),
            )
        };
        items.extend(models.into_iter().map(build_item));
    }
    let question = match items.len() {
        0 => {
            "No model was found on this machine. Choose a provider, give an address, or see the demo."
        }
        _ => "Choose a model on this machine, or a provider.",
    };
    for (name, profile) in profiles {
        let transition = match Endpoint::from_profile(&profile) {
            Ok(endpoint) if !endpoint.model.is_empty() => {
                SetupTransition::SwitchEndpoint(Box::new(endpoint))
            }
            _ => SetupTransition::ListModels(profile),
        };
        items.push(ListItem::new(name, "your profile", transition));
    }
    items.push(ListItem::new("Play the demo", "needs no model", SetupTransition::StartDemo));
    items.push(ListItem::new(
        "Give an address",
        "any OpenAI-compatible server",
        SetupTransition::PromptForUrl(Profile::default()),
    ));
    for (preset, variable) in
        Preset::all().filter_map(|preset| Some((preset, preset.key_variable()?)))
    {
        let profile = Profile { preset: Some(preset), ..Profile::default() };
        let (detail, transition) = match std::env::var_os(variable) {
            _ if preset.base_url().is_none() => {
                ("needs an address and a key".to_owned(), SetupTransition::PromptForUrl(profile))
            }
            Some(_) => (format!("{variable} is set"), SetupTransition::PromptForApiKey(profile)),
            None => ("needs a key".to_owned(), SetupTransition::PromptForApiKey(profile)),
        };
        items.push(ListItem::new(preset.display_name(), detail, transition));
    }
    let parse_url = |url| {
        SetupTransition::PromptForApiKey(Profile { base_url: Some(url), ..Profile::default() })
    };
    SetupStep::new(question, "Type to search, or an address", items).with_input_parser(parse_url)
}

pub(crate) fn build_url_step(profile: Profile) -> SetupStep {
    let step =
        SetupStep::new("What is the server's address?", "http://127.0.0.1:8080/v1", Vec::new());
    step.with_input_parser(move |url| {
        SetupTransition::PromptForApiKey(Profile { base_url: Some(url), ..profile.clone() })
    })
}

pub(crate) fn build_api_key_step(endpoint: &Endpoint, profile: Profile) -> SetupStep {
    let default_label = match &endpoint.key_source {
        Some(KeySource::Variable(name)) => format!("Use {name}"),
        _ => "It needs no key".to_owned(),
    };
    let question = "Surety stores no key. If this server needs one, type $NAME for the variable \
        that holds it, or !COMMAND for a command that prints it.";
    let step = SetupStep::new(
        question,
        "$MY_KEY, or !pass show my-key",
        vec![ListItem::new(default_label, "", SetupTransition::ListModels(profile.clone()))],
    );
    // Any other input could be the API key itself, which must not be written to the config file.
    step.with_input_parser(move |input| match (input.strip_prefix('$'), input.strip_prefix('!')) {
        (Some(name), _)
            if name
                .chars()
                .all(|character| character.is_ascii_alphanumeric() || character == '_') =>
        {
            SetupTransition::ListModels(Profile {
                key_variable: Some(name.to_owned()),
                ..profile.clone()
            })
        }
        (_, Some(command)) => SetupTransition::ListModels(Profile {
            key_command: Some(command.to_owned()),
            ..profile.clone()
        }),
        _ => SetupTransition::RejectInput(
            "expected $NAME or !COMMAND. Surety never stores the key itself",
        ),
    })
}

async fn fetch_model_list_step(
    endpoint: Endpoint,
    select_model: impl Fn(String) -> SetupTransition + Send + 'static,
) -> SetupStep {
    let question = format!("Choose a model of {}, or type its name.", endpoint.base_url);
    let current_model = endpoint.model.clone();
    let names = ModelClient::new(endpoint).list_models().await;
    let build_item = |name: &String| {
        ListItem::new(
            name,
            if *name == current_model { "in use" } else { "" },
            select_model(name.clone()),
        )
    };
    let step = SetupStep::new(
        question,
        "Type to search",
        names.iter().flatten().map(build_item).collect(),
    );
    SetupStep {
        error: names.err().map(|error| error.to_string()),
        ..step.with_input_parser(select_model)
    }
}

/// Lists the models of a new `profile`. The selected model is probed and saved.
pub(crate) async fn build_model_step(profile: Profile, endpoint: Endpoint) -> SetupStep {
    fetch_model_list_step(endpoint, move |model| {
        SetupTransition::ProbeModel(Profile { model: Some(model), ..profile.clone() })
    })
    .await
}

/// Lists the models of the active `endpoint`. The selected model is used without being saved.
pub(crate) async fn build_model_switch_step(endpoint: Endpoint) -> SetupStep {
    let current_endpoint = endpoint.clone();
    let mut step = fetch_model_list_step(endpoint, move |model| {
        SetupTransition::SwitchEndpoint(Box::new(current_endpoint.clone().with_model(&model)))
    })
    .await;
    step.items.push(ListItem::new(
        "Another server or profile",
        "",
        SetupTransition::DiscoverServers,
    ));
    step
}

/// Tests tool calling. Success saves `profile` automatically; a failure offers a retry.
pub(crate) async fn probe_model(profile: Profile, endpoint: Endpoint) -> SetupStep {
    let error =
        ModelClient::new(endpoint).probe_tool_calling().await.err().map(|error| error.to_string());
    let items = vec![
        ListItem::new("Try again", "", SetupTransition::ProbeModel(profile.clone())),
        ListItem::new("Use it anyway", "", SetupTransition::SaveProfile(profile.clone())),
    ];
    let automatic_transition = error.is_none().then_some(SetupTransition::SaveProfile(profile));
    SetupStep {
        error,
        automatic_transition,
        ..SetupStep::new("The tool call test failed. Go back to choose again.", "", items)
    }
}
