//! Loads the diffs for batch cards in the background, when a card is first laid out.

use std::collections::HashMap;
use std::sync::Arc;

use crate::change::FileChange;
use crate::conversation::{Batch, BatchState};
use crate::id::BatchId;
use crate::tui::background_task::{self, BackgroundTask};
use crate::tui::context::UiContext;
use crate::tui::screens::DiffPreview;
use crate::tui::text::Row;
use crate::workspace::Secrets;

/// The most rows of a diff that no longer waits for a decision.
const MAX_SHORT_ROWS: usize = 14;

struct BatchDiff {
    /// The changes that `preview` shows. An amendment or a merge replaces those of the batch.
    changes: Arc<[FileChange]>,
    /// Empty while the batch has an entry in `BatchDiffs::tasks`.
    preview: DiffPreview,
    /// Whether the last layout showed every change.
    is_complete: bool,
}

#[derive(Default)]
pub(crate) struct BatchDiffs {
    diffs: HashMap<BatchId, BatchDiff>,
    tasks: HashMap<BatchId, Option<BackgroundTask<DiffPreview>>>,
    /// The most rows that the diff of a proposed batch may take, so that its card fits the view.
    pub max_proposal_rows: usize,
}

impl BatchDiffs {
    /// Renders the files of `batch`, with their diffs once those are loaded.
    pub(crate) fn render_rows(&mut self, batch: &Batch, cx: &UiContext, width: usize) -> Vec<Row> {
        let is_proposal = batch.state == BatchState::Proposed;
        if self.diffs.get(&batch.id).is_some_and(|diff| diff.changes != batch.changes) {
            self.diffs.remove(&batch.id);
        }
        let diff = self.diffs.entry(batch.id).or_insert_with(|| {
            let store = cx.conversation_store.blob_store();
            let workspace = cx.workspace.clone();
            let changes = batch.changes.clone();
            let load =
                move || DiffPreview::load(&store, &Secrets::new(&workspace), &changes, is_proposal);
            self.tasks.insert(batch.id, Some(BackgroundTask::start(load)));
            let changes = batch.changes.clone();
            BatchDiff { changes, preview: DiffPreview::default(), is_complete: false }
        });
        let max_rows = if is_proposal { self.max_proposal_rows } else { MAX_SHORT_ROWS };
        let max_abridged_rows = max_rows.min(MAX_SHORT_ROWS).max(max_rows / 2);
        let rendered = diff.preview.render_rows(&batch.changes, max_rows, max_abridged_rows, width);
        diff.is_complete = rendered.is_complete;
        rendered.rows
    }

    /// Returns whether the card of batch `id` showed every change when it was last laid out.
    pub(crate) fn is_complete(&self, id: BatchId) -> bool {
        self.diffs.get(&id).is_some_and(|diff| diff.is_complete)
    }

    pub(crate) fn is_loading(&self) -> bool {
        !self.tasks.is_empty()
    }

    /// Stores the diffs that have loaded, and returns whether there were any.
    pub(crate) fn poll_tasks(&mut self) -> bool {
        let previous_count = self.tasks.len();
        self.tasks.retain(|id, task| {
            if let Some(preview) = background_task::take_result(task)
                && let Some(diff) = self.diffs.get_mut(id)
            {
                diff.preview = preview;
            }
            task.is_some()
        });
        self.tasks.len() < previous_count
    }
}
