//! The items that the integration tests, benchmarks and fuzz targets use. This is not a stable API.

pub mod change {
    pub use crate::change::{
        BlobStore, FileChange, IdenticalChangePolicy, Operation, Tracker, Writer, merge_contents,
        plan_changes, plan_writes,
    };
}

pub mod cli {
    pub use crate::cli::Cli;
}

pub mod config {
    pub use crate::config::{Api, AppDirectories, Endpoint, Preset, Profile, UserConfig};
}

pub mod conversation {
    pub use crate::conversation::{
        ConversationState, Event, PendingWrite, StopReason, ToolResult, TranscriptEntry,
        WriteIntent,
    };
}

pub mod document {
    pub use crate::document::DataFormat;
    pub use crate::document::citation::Citation;
    pub use crate::document::paragraph::Paragraph;
    pub use crate::document::statement::list_statements;
    pub use crate::document::value_change::ValueChange;
}

pub mod engine {
    pub use crate::engine::Update;
}

pub mod export {
    pub use crate::export::render_markdown;
}

pub mod id {
    pub use crate::id::{BatchId, JobId, generate_random_tag};
}

pub mod journal {
    pub use crate::journal::Journal;
}

pub mod markdown {
    pub use crate::markdown::{
        Board, Dialect, Document, FileTree, MoveSet, Resolution, Resolver, Rewriter, scan_document,
        upsert_card,
    };
}

pub mod model {
    pub use crate::model::{
        Message, ModelClient, ModelRequest, Reply, ReplyBuilder, StreamEvent, ToolCall, ToolSpec,
        WireEvent, get_protocol,
    };
}

pub mod project {
    pub use crate::project::ProjectFiles;
    pub use crate::project::checks::detect_checks;
    pub use crate::project::test_side::{ChangedFile, SideSplit};
}

pub mod round {
    pub use crate::round::envelope::{
        append_markdown_checksum, encode_json, verify_json, verify_markdown_checksum,
    };
    pub use crate::round::{
        Candidate, CitableSources, Confirmation, ConfirmationSource, ConversationCursor,
        DesignArtifact, Document, EditDraftArgs, Event, EvidenceOutcome, ItemReport, Project,
        Record, RecordBody, RequirementsArtifact, Round, RoundName, Stage, StageActivity,
        SubmittedAssessment, SubmittedDesign, SubmittedSpecification, UserAnswer,
        ValidationArtifact, VerificationMethod, build_record, render_round_page,
    };
}

pub mod round_runner {
    pub use crate::round_runner::store::{load_project, verify_records};
    pub use crate::round_runner::{load_requirements_overview, prepare_commit, rebuild_artifacts};
}

pub mod shell {
    pub use crate::shell::allow_rules::{derive_allow_rules, is_allowed, is_read_only};
    pub use crate::shell::{
        Access, CommandOutput, CommandRequest, FileOverride, OutputCapture, OverrideContent,
        RecorderPaths, Shell, ShellError, ShellSettings, Termination, TestCase, TestRecorder,
        TestReport, TestSelection, TestStatus, Tree, TreeError, select_tests,
    };
}

pub mod storage {
    pub use crate::storage::{ConversationLog, ConversationSelector, ConversationStore};
}

pub mod tools {
    pub use crate::tools::list_task_tools;
}

pub mod tui {
    pub use crate::tui::{App, Palette, UiContext, encode_changed_rows};
}

pub mod verify {
    pub use crate::verify::{Criterion, VerificationInput, check_structure, evaluate_criterion};
}

pub mod work {
    pub use crate::work::WorkStatus;
}

pub mod workspace {
    pub use crate::workspace::{Hash, RelPath, Secrets, Workspace};
}
