//! Mapping an effort to the thinking options of a request.

use serde_json::{Map, Value, json};

use crate::config::Effort;
use crate::model::capabilities::Capabilities;

/// The smallest `budget_tokens` that the API accepts.
const MIN_BUDGET_TOKENS: u64 = 1024;

pub(crate) fn build_thinking_options(capabilities: &Capabilities) -> Map<String, Value> {
    let mut options = Map::new();
    let (level, budget_tokens) = match capabilities.effort {
        None => return options,
        Some(Effort::Disabled) => {
            options.insert("thinking".into(), json!({ "type": "disabled" }));
            return options;
        }
        Some(Effort::Minimal | Effort::Low) => (Effort::Low, 2000),
        Some(Effort::Medium) => (Effort::Medium, 8000),
        Some(level @ (Effort::High | Effort::XHigh | Effort::Max)) => (level, 16_000),
    };
    // Thinking counts toward the output limit, so half of that is left for the reply.
    let budget_tokens = budget_tokens.min(capabilities.max_output_tokens.unwrap_or(u64::MAX) / 2);
    if capabilities.adaptive_thinking {
        // Newer models omit the text of their thinking by default.
        options.insert("thinking".into(), json!({ "type": "adaptive", "display": "summarized" }));
        options.insert("output_config".into(), json!({ "effort": level }));
    } else if budget_tokens >= MIN_BUDGET_TOKENS {
        let thinking = json!({ "type": "enabled", "budget_tokens": budget_tokens });
        options.insert("thinking".into(), thinking);
    }
    options
}
