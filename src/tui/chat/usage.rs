//! The token usage and cost of the conversation, for the header.

use crate::conversation::UsageTotals;

/// Lists the fields that have a value, the most important first.
pub(crate) fn list_usage_fields(usage: &UsageTotals, context_window: Option<u64>) -> Vec<String> {
    let &UsageTotals { input_tokens, cached_tokens, output_tokens, context_tokens, cost, .. } =
        usage;
    let mut fields = Vec::new();
    match (context_tokens, context_window) {
        (0, _) => {}
        (_, Some(window_size @ 1..)) => {
            let percent = context_tokens.saturating_mul(100).div_ceil(window_size);
            fields.push(format!("{percent}% of context"));
        }
        _ => fields.push(format!("{} in context", format_token_count(context_tokens))),
    }
    fields.extend(cost.map(|cost| format!("${cost:.2}")));
    if cached_tokens > 0 {
        let percent = cached_tokens.saturating_mul(100) / input_tokens.max(cached_tokens);
        fields.push(format!("{percent}% cached"));
    }
    if input_tokens > 0 {
        let [input, output] = [input_tokens, output_tokens].map(format_token_count);
        fields.push(format!("{input} in, {output} out"));
    }
    fields
}

fn format_token_count(token_count: u64) -> String {
    match token_count {
        ..1000 => token_count.to_string(),
        1000..99_950 => format!("{:.1}k", token_count as f64 / 1e3),
        99_950..999_500 => format!("{:.0}k", token_count as f64 / 1e3),
        _ => format!("{:.1}M", token_count as f64 / 1e6),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_reported_quantities_are_listed() {
        assert!(list_usage_fields(&UsageTotals::default(), Some(8000)).is_empty());
        let usage = UsageTotals {
            input_tokens: 1_260_000,
            output_tokens: 950,
            context_tokens: 41_000,
            ..UsageTotals::default()
        };
        assert_eq!(list_usage_fields(&usage, None), ["41.0k in context", "1.3M in, 950 out"]);
        let usage = UsageTotals { cached_tokens: 1_134_000, cost: Some(0.714), ..usage };
        assert_eq!(
            list_usage_fields(&usage, Some(200_000)),
            ["21% of context", "$0.71", "90% cached", "1.3M in, 950 out"]
        );
    }
}
