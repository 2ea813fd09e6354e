//! The content of a pending decision, for its card and its screen.

use super::question::QuestionScreen;
use super::{Block, Page, ReviewScreen, document, proposals, waiver};
use crate::conversation::DecisionRequest;
use crate::text_format::format_count;
use crate::tui::context::UiContext;
use crate::tui::text::{WrapMode, create_span};
use crate::tui::theme::{BOLD, DIM, PLAIN, WARNING};

/// Opens the screen of the pending decision, if there is one.
pub(crate) fn open_decision(cx: &mut UiContext) {
    let Some(decision) = cx.state.pending_decision() else { return };
    let id = decision.id;
    let (title, blocks) = build_decision_blocks(&decision.request);
    let create_page = |approve_label| Page::new(title.clone()).with_decision(id, approve_label);
    match &decision.request {
        DecisionRequest::Batch { id: batch, .. } => ReviewScreen::open_batch(*batch, cx),
        DecisionRequest::Command { prefixes, .. } => {
            let prefixes = prefixes.iter().map(|prefix| format!("`{prefix}`")).collect::<Vec<_>>();
            let note = format!(
                "\nAlways would also allow commands that start with {}.",
                prefixes.join(" or ")
            );
            let always_note = (!prefixes.is_empty()).then(|| Block::from_text(note, DIM));
            let location = create_span(format!("in {}", cx.workspace_label), DIM);
            cx.open_layer(
                create_page("run")
                    .with_status(vec![location])
                    .with_blocks(blocks)
                    .with_blocks(always_note),
            );
        }
        DecisionRequest::Tool { .. } => cx.open_layer(create_page("call").with_blocks(blocks)),
        DecisionRequest::McpServers { .. } => {
            cx.open_layer(create_page("start").with_blocks(blocks))
        }
        DecisionRequest::Fetch { .. } => cx.open_layer(create_page("fetch").with_blocks(blocks)),
        DecisionRequest::Secret(_) | DecisionRequest::ExternalRead { .. } => {
            cx.open_layer(create_page("show it").with_blocks(blocks))
        }
        DecisionRequest::Withdraw { .. } => {
            cx.open_layer(create_page("withdraw").with_blocks(blocks))
        }
        DecisionRequest::Waiver(_) | DecisionRequest::Plan(_) => {
            cx.open_layer(create_page("accept").with_blocks(blocks))
        }
        DecisionRequest::Commit(_) => cx.open_layer(create_page("commit").with_blocks(blocks)),
        DecisionRequest::Question { question, options } => {
            cx.open_layer(QuestionScreen::new(id, question, options, false))
        }
        DecisionRequest::Choice { question, options, default_index } => cx.open_layer(
            QuestionScreen::new(id, question, options, true).with_default(*default_index),
        ),
        DecisionRequest::Confirm(proposal) => cx.open_layer(
            document::build_page(&proposal.document)
                .with_title(title)
                .with_decision(id, "confirm")
                .with_editable_text(&proposal.editable_text),
        ),
    }
}

/// Returns the title and the content that describe `decision_request`.
pub(crate) fn build_decision_blocks(decision_request: &DecisionRequest) -> (String, Vec<Block>) {
    let build_prefixed_block = |prefix: String, style, text: String, wrap_mode| Block::Text {
        prefix: vec![create_span(prefix, DIM)],
        text: vec![create_span(text, style)],
        wrap_mode,
    };
    match decision_request {
        DecisionRequest::Batch { .. } => (decision_request.to_string(), Vec::new()),
        DecisionRequest::Command { request, warnings, later_commands, .. } => {
            let build_command_block = |command: &String| {
                build_prefixed_block("$ ".into(), BOLD, command.clone(), WrapMode::Code)
            };
            let mut blocks = vec![build_command_block(&request.command)];
            let warnings = warnings.iter().map(|warning| format!("! {warning}"));
            blocks.extend(warnings.map(|warning| Block::from_text(warning, WARNING)));
            blocks.extend(later_commands.iter().map(build_command_block));
            let title = match later_commands.len() {
                0 if request.background => "Run this in the background?".to_owned(),
                0 => "Run this command?".to_owned(),
                count => format!("Run these {} commands?", count + 1),
            };
            (title, blocks)
        }
        DecisionRequest::Tool { name, arguments } => {
            let name = Block::from_text(name, BOLD);
            (
                "Call this tool?".to_owned(),
                [name].into_iter().chain(Block::from_verbatim_lines(arguments)).collect(),
            )
        }
        DecisionRequest::McpServers { content } => {
            let warning =
                "! They run outside the sandbox. Your decision holds until the file changes";
            let mut blocks = vec![Block::from_text(warning, WARNING)];
            blocks.extend(Block::from_verbatim_lines(content));
            ("Start the MCP servers in .mcp.json?".to_owned(), blocks)
        }
        DecisionRequest::ExternalRead { .. } | DecisionRequest::Fetch { .. } => (
            "Allow this access?".to_owned(),
            vec![Block::from_text(decision_request.to_string(), PLAIN)],
        ),
        DecisionRequest::Secret(_) => (
            "Show a secret file?".to_owned(),
            vec![Block::from_text(decision_request.to_string(), PLAIN)],
        ),
        DecisionRequest::Withdraw { id, criterion, reason } => {
            let reason = build_prefixed_block(
                "The agent's reason: ".into(),
                PLAIN,
                reason.clone(),
                WrapMode::Word,
            );
            (format!("Withdraw {id}?"), vec![Block::from_text(criterion.to_string(), BOLD), reason])
        }
        DecisionRequest::Question { question, options }
        | DecisionRequest::Choice { question, options, .. } => {
            let options = options.iter().zip(1..);
            let options = options.map(|(text, number)| {
                build_prefixed_block(format!("{number}. "), PLAIN, text.clone(), WrapMode::Word)
            });
            (
                "Question".to_owned(),
                [Block::from_text(question, PLAIN)].into_iter().chain(options).collect(),
            )
        }
        DecisionRequest::Plan(plan) => proposals::build_plan_blocks(plan),
        DecisionRequest::Commit(proposal) => proposals::build_commit_blocks(proposal),
        DecisionRequest::Waiver(results) => waiver::build_waiver_blocks(results),
        DecisionRequest::Confirm(proposal) => {
            let sections = &proposal.document.sections;
            let first_line =
                sections.first().and_then(|section| section.lines.get(..1)).unwrap_or_default();
            let mut blocks = document::build_blocks(first_line, false);
            blocks.push(Block::from_text(
                format!("{} to read", format_count(sections.len(), "section")),
                DIM,
            ));
            (format!("Confirm {}", proposal.document.title), blocks)
        }
    }
}
