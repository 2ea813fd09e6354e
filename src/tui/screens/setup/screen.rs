//! Displays the current setup step and applies its transitions.

use crossterm::event::KeyEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::steps::{
    SetupStep, SetupTransition, build_api_key_step, build_model_step, build_model_switch_step,
    build_server_step, build_url_step, probe_model,
};
use crate::config::{self, Endpoint, Profile};
use crate::model;
use crate::tui::action::{Action, KeyHint, KeyScope};
use crate::tui::background_task::{self, BackgroundTask};
use crate::tui::context::{Layer, UiContext};
use crate::tui::effect::Effect;
use crate::tui::layout;
use crate::tui::screens::list::FilterList;
use crate::tui::styles;
use crate::tui::text;
use crate::tui::theme::{ERROR, PLAIN};

pub(crate) struct SetupScreen {
    step: SetupStep,
    list: FilterList<SetupTransition>,
    /// The progress text that is displayed while `task` runs.
    task_label: &'static str,
    /// The background task that builds the next step.
    task: Option<BackgroundTask<SetupStep>>,
    /// The history stack that [`Action::Back`] pops.
    previous_steps: Vec<(SetupStep, FilterList<SetupTransition>)>,
}

impl SetupScreen {
    pub(crate) fn new(cx: &UiContext) -> Self {
        let mut screen = Self::from_step(SetupStep::new("", "", Vec::new()));
        match cx.endpoint.clone() {
            Some(endpoint) => screen
                .start_task("Fetching the model list", move || build_model_switch_step(endpoint)),
            None => screen.discover_servers(cx),
        }
        screen
    }

    fn from_step(mut step: SetupStep) -> Self {
        let list = FilterList::new(step.placeholder, std::mem::take(&mut step.items));
        Self { step, list, task_label: "", task: None, previous_steps: Vec::new() }
    }

    /// Creates the screen as it is after discovery has returned `servers`.
    #[cfg(test)]
    pub(crate) fn from_servers(servers: Vec<model::LocalServer>) -> Self {
        Self::from_step(build_server_step(servers, Vec::new()))
    }

    fn start_task<F: Future<Output = SetupStep>>(
        &mut self,
        label: &'static str,
        build_step: impl FnOnce() -> F + Send + 'static,
    ) {
        self.task_label = label;
        self.task = Some(BackgroundTask::start_async(build_step));
    }

    fn discover_servers(&mut self, cx: &UiContext) {
        let profiles = cx.config.profiles.clone().into_iter().collect();
        self.start_task("Looking for servers on this machine", || async {
            build_server_step(model::discover_local_servers().await, profiles)
        });
    }

    fn push_step(&mut self, step: SetupStep) {
        let Self { step, list, .. } = Self::from_step(step);
        let previous_step = std::mem::replace(&mut self.step, step);
        let previous_list = std::mem::replace(&mut self.list, list);
        // The initial step is an empty placeholder, which must not enter the history.
        if !previous_step.question.is_empty() {
            self.previous_steps.push((previous_step, previous_list));
        }
    }

    /// Returns the transition of the selected item or, if no item matches, of the typed text.
    fn get_selected_transition(&self) -> Option<SetupTransition> {
        if let Some(transition) = self.list.get_selected_value() {
            return Some(transition.clone());
        }
        let parse_input = self.step.input_parser.as_ref()?;
        let input = self.list.get_query();
        (!input.is_empty()).then(|| parse_input(input))
    }

    fn apply_transition(
        &mut self,
        transition: SetupTransition,
        cx: &mut UiContext,
    ) -> Result<(), config::ConfigError> {
        match transition {
            SetupTransition::DiscoverServers => self.discover_servers(cx),
            SetupTransition::PromptForUrl(profile) => self.push_step(build_url_step(profile)),
            SetupTransition::PromptForApiKey(profile) => {
                self.push_step(build_api_key_step(&Endpoint::from_profile(&profile)?, profile))
            }
            SetupTransition::ListModels(profile) => {
                let endpoint = Endpoint::from_profile(&profile)?;
                self.start_task("Fetching the model list", || build_model_step(profile, endpoint));
            }
            SetupTransition::ProbeModel(profile) => {
                let endpoint = Endpoint::from_profile(&profile)?;
                self.start_task("Testing that the model can call a tool", || {
                    probe_model(profile, endpoint)
                });
            }
            SetupTransition::SaveProfile(profile) => {
                let endpoint = Endpoint::from_profile(&profile)?;
                let name = select_profile_name(&profile, &endpoint, cx);
                self.apply_transition(SetupTransition::SwitchEndpoint(Box::new(endpoint)), cx)?;
                // An engine hides from commands only the key variables that it knew at startup.
                if profile.key_variable.is_some() {
                    cx.effects.push(Effect::RestartEngine);
                }
                cx.config.profiles.insert(name.clone(), profile.clone());
                let directories = cx.directories.clone();
                let path = text::abbreviate_home(&directories.config_file());
                let message = format!("Saved as {name} in {path}");
                cx.spawn_task(
                    move || config::save_profile(&directories, &name, &profile),
                    move |cx, ()| cx.show_info(message),
                );
            }
            SetupTransition::SwitchEndpoint(endpoint) => {
                cx.set_endpoint(*endpoint);
                cx.close_layer();
            }
            SetupTransition::RejectInput(reason) => cx.show_error(reason),
            SetupTransition::StartDemo if cx.state.is_running => {
                cx.show_error("the agent is running. Stop it first")
            }
            SetupTransition::StartDemo => cx.effects.push(Effect::StartDemo),
        }
        Ok(())
    }
}

/// Returns an unused profile name, or that of a profile that differs only in its model.
/// Overwriting any other profile would send its API key to this server.
fn select_profile_name(profile: &Profile, endpoint: &Endpoint, cx: &UiContext) -> String {
    let base_name = profile
        .preset
        .map_or_else(|| endpoint.base_url.host().to_owned(), |preset| preset.to_string());
    let mut names =
        [base_name.clone()].into_iter().chain((2..).map(|number| format!("{base_name}-{number}")));
    let is_same_server = |existing: &Profile| {
        Profile { model: profile.model.clone(), ..existing.clone() } == *profile
    };
    names.find(|name| cx.config.profiles.get(name).is_none_or(is_same_server)).unwrap_or_default()
}

impl Layer for SetupScreen {
    fn key_scopes(&self) -> &'static [KeyScope] {
        &[KeyScope::Lists]
    }

    fn handle_action(&mut self, action: Action, cx: &mut UiContext) -> bool {
        match action {
            Action::Back if self.task.is_some() && !self.step.question.is_empty() => {
                self.task = None
            }
            Action::Back => match self.previous_steps.pop() {
                Some((step, list)) => {
                    self.step = step;
                    self.list = list;
                }
                None => return false,
            },
            Action::Open if self.task.is_none() => {
                if let Some(transition) = self.get_selected_transition() {
                    self.apply_transition(transition, cx)
                        .unwrap_or_else(|error| cx.show_error(error));
                }
            }
            _ => return self.list.handle_action(action),
        }
        true
    }

    fn handle_key(&mut self, key: KeyEvent, _: &mut UiContext) {
        self.list.handle_key(key);
    }

    fn handle_paste(&mut self, text: &str, _: &mut UiContext) {
        self.list.handle_paste(text);
    }

    fn handle_click(&mut self, point: Position, cx: &mut UiContext) {
        if self.list.handle_click(point) {
            self.handle_action(Action::Open, cx);
        }
    }

    fn poll_tasks(&mut self, cx: &mut UiContext) {
        match background_task::take_result(&mut self.task) {
            Some(SetupStep { automatic_transition: Some(transition), .. }) => {
                self.apply_transition(transition, cx).unwrap_or_else(|error| cx.show_error(error))
            }
            Some(step) => self.push_step(step),
            None => {}
        }
    }

    fn is_busy(&self) -> bool {
        self.task.is_some()
    }

    fn draw(&mut self, area: Rect, frame: &mut Buffer, cx: &UiContext) -> Option<Position> {
        let title = if cx.endpoint.is_some() { "Model" } else { "Welcome to Surety" };
        let body = layout::draw_screen_frame(title, &[], area, frame);
        let mut body = Rect { width: body.width.min(90), ..body };
        if let Some(task) = &self.task {
            text::draw_rows(
                &[styles::render_progress(self.task_label, task.elapsed()).into()],
                body,
                frame,
            );
            return None;
        }
        let mut rows = text::wrap_text(&self.step.question, PLAIN, body.width.into());
        if let Some(error) = &self.step.error {
            let message = format!("✗ {}", text::capitalize_sentence(error));
            rows.extend(text::wrap_text(&message, ERROR, body.width.into()));
        }
        let header_height = (rows.len() + 1).min((body.height / 2).into());
        text::draw_rows(&rows, layout::split_off_top(&mut body, header_height), frame);
        let empty_message = if self.step.input_parser.is_some() {
            &format!(
                "{} submits the typed text.",
                cx.keymap.get_key_name(KeyScope::Lists, Action::Open)
            )
        } else {
            "None matches."
        };
        self.list.draw(empty_message, body, frame)
    }

    fn list_hints(&self, _: &UiContext) -> Vec<KeyHint> {
        let create_hint = |action| KeyHint::new(KeyScope::Lists, action);
        match self.task {
            Some(_) => vec![KeyHint::back().with_label("stop")],
            None => vec![
                create_hint(Action::Open).with_label("choose"),
                create_hint(Action::Previous),
                create_hint(Action::Next),
                KeyHint::back(),
            ],
        }
    }
}
