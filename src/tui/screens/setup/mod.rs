//! The model selection wizard, opened at startup if no model is configured, and by `/model`.

mod screen;
mod steps;

pub(crate) use screen::SetupScreen;
