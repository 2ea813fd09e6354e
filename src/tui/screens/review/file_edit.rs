//! Edits one proposed file in the external editor, without blocking the event loop.

use std::sync::mpsc::{Receiver, TryRecvError};
use std::task::Poll;

use super::file::ReviewFile;
use crate::change;
use crate::tui::background_task::{self, BackgroundTask};
use crate::tui::context::UiContext;

type TaskSlot<T> = Option<BackgroundTask<change::Result<T>>>;

enum Phase {
    LoadingContent(TaskSlot<Vec<u8>>),
    Editing { original_content: Vec<u8>, result_receiver: Receiver<Vec<u8>> },
    ComputingDiff(TaskSlot<ReviewFile>),
}

/// An edit in progress of the file at `file_index` in the review.
pub(crate) struct FileEdit {
    pub file_index: usize,
    file: ReviewFile,
    phase: Phase,
}

impl FileEdit {
    pub(crate) fn start(file_index: usize, file: &ReviewFile, cx: &UiContext) -> Self {
        let blob_store = cx.conversation_store.blob_store();
        let task_file = file.clone();
        let task = BackgroundTask::start(move || task_file.build_editor_content(&blob_store));
        Self { file_index, file: file.clone(), phase: Phase::LoadingContent(Some(task)) }
    }

    /// Advances the edit. The result is `None` if the editor failed or changed nothing.
    pub(crate) fn poll_result(
        &mut self,
        cx: &mut UiContext,
    ) -> Poll<change::Result<Option<ReviewFile>>> {
        match &mut self.phase {
            Phase::LoadingContent(task) => {
                if let Some(original_content) = background_task::take_result(task).transpose()? {
                    let file_name = self.file.change.path.file_name();
                    let result_receiver = cx.edit_content(file_name, original_content.clone());
                    self.phase = Phase::Editing { original_content, result_receiver };
                }
            }
            Phase::Editing { original_content, result_receiver } => {
                match result_receiver.try_recv() {
                    Err(TryRecvError::Empty) => {}
                    Ok(content) if content != *original_content => {
                        let blob_store = cx.conversation_store.blob_store();
                        let file = self.file.clone();
                        let compute_diff = move || file.with_content(&blob_store, &content);
                        self.phase =
                            Phase::ComputingDiff(Some(BackgroundTask::start(compute_diff)));
                    }
                    Ok(_) | Err(TryRecvError::Disconnected) => return Poll::Ready(Ok(None)),
                }
            }
            Phase::ComputingDiff(task) => {
                if let Some(result) = background_task::take_result(task) {
                    return Poll::Ready(result.map(Some));
                }
            }
        }
        Poll::Pending
    }
}
