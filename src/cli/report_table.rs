//! Prints a verification report as text, with locations as `path:line` for editors to parse.

use std::io::{self, BufWriter, Write};

use anstyle::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

use crate::text_format::escape_control_characters;
use crate::verify::{CheckKind, CheckResult, Verdict, VerificationReport};

/// A wider label shifts only its own baseline column, not that of every row.
const MAX_LABEL_WIDTH: usize = 60;

/// Prints `report` to stdout, in color if stdout supports it.
pub(crate) fn print_report(report: &VerificationReport) -> io::Result<()> {
    let mut output = BufWriter::new(anstream::stdout().lock());
    let labels: Vec<String> = report.results().iter().map(format_label).collect();
    let widths = labels.iter().map(|label| label.width());
    let column_width =
        widths.filter(|&width| width <= MAX_LABEL_WIDTH).max().unwrap_or(MAX_LABEL_WIDTH);
    for (result, label) in report.results().iter().zip(&labels) {
        let verdict = result.status();
        let style = get_verdict_style(verdict);
        write!(output, "{style}{verdict:<6}{style:#} {label}")?;
        if let Some(baseline_status) = result.baseline_status() {
            let padding = column_width.saturating_sub(label.width());
            write!(output, "{:padding$}  before: {baseline_status}", "")?;
        }
        writeln!(output)?;
        for line in format_details(result) {
            writeln!(output, "{}", escape_to_single_line(&line))?;
        }
    }
    if let Some(basis) = report.format_basis() {
        writeln!(output, "{basis}.")?;
    }
    output.flush()
}

fn format_label(result: &CheckResult) -> String {
    let id = result.id().map_or_else(String::new, |id| format!("{id} "));
    escape_to_single_line(&format!("{id}{}", result.label()))
}

fn format_details(result: &CheckResult) -> Vec<String> {
    let mut lines = Vec::new();
    // The detail only summarizes new diagnostics, which are listed in full below.
    let has_new_diagnostics = result.diagnostics().iter().any(|diagnostic| diagnostic.is_new);
    if !result.detail().is_empty() && !has_new_diagnostics {
        lines.push(format!("       {}", result.detail()));
    }
    if result.needs_user() {
        lines.push("       Code cannot decide this row, so it is up to you.".to_owned());
    }
    if result.kind() == CheckKind::Absent {
        let locations = result.locations().iter();
        lines.extend(locations.map(|location| format!("{location}: the text is here")));
    }
    lines.extend(result.diagnostics().iter().map(|diagnostic| {
        let prefix = if diagnostic.is_new { "" } else { "old: " };
        format!(
            "{}:{}: {prefix}{} [{}]",
            diagnostic.path, diagnostic.line, diagnostic.message, diagnostic.rule
        )
    }));
    lines
}

/// Also escapes line feeds, which a file name can contain.
fn escape_to_single_line(text: &str) -> String {
    escape_control_characters(text).replace('\n', "␊")
}

fn get_verdict_style(verdict: Verdict) -> Style {
    let color = match verdict {
        Verdict::Passed(_) => AnsiColor::Green,
        Verdict::Failed => AnsiColor::Red,
        Verdict::Stale => AnsiColor::Yellow,
        Verdict::Waived | Verdict::Note => AnsiColor::Cyan,
    };
    color.on_default()
}
