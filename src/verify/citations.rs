//! Checks the citations in a reply against the workspace.

use super::workspace_view::{Revision, WorkspaceView};
use super::{Location, VerificationInput};
use crate::document::citation::{Citation, CitationError};
use crate::workspace::{RelPath, text};

/// The most files with a cited name that are read.
const MAX_CANDIDATE_FILES: usize = 50;

/// Returns the location of each of `citations`, or the reason that it does not hold. One that is
/// outside the workspace, unreadable or secret is omitted.
pub(crate) fn check_citations(
    citations: &[Citation],
    input: &VerificationInput,
) -> Vec<(Citation, Result<Location, CitationError>)> {
    let view = input.create_view();
    let check_citation = |citation: &Citation| {
        let candidates = list_candidate_files(citation, &view)?;
        if candidates.is_empty() {
            return Some(Err(CitationError::FileNotFound));
        }
        let readable =
            candidates.iter().filter(|path| !view.is_read_restricted(path, input.secrets));
        // A reply can quote the text that the work replaced.
        let revisions =
            readable.flat_map(|path| [(path, Revision::Current), (path, Revision::Baseline)]);
        let results = revisions.filter_map(|(path, revision)| {
            let bytes = view.read_file(path, revision).ok()??;
            Some(
                citation
                    .check_text(&text::decode(&bytes).text)
                    .map(|line| Location { path: path.clone(), line }),
            )
        });
        results.min_by_key(Result::is_err)
    };
    citations
        .iter()
        .filter_map(|citation| Some((citation.clone(), check_citation(citation)?)))
        .collect()
}

/// Returns the files that `citation` can name: by their paths, or else by the ends of them.
fn list_candidate_files(citation: &Citation, view: &WorkspaceView) -> Option<Vec<RelPath>> {
    let written_path = citation.paths.first().filter(|path| !path.starts_with('~'))?;
    view.workspace.resolve_path(written_path).ok()?;
    let paths: Vec<RelPath> = citation
        .paths
        .iter()
        .rev()
        .filter_map(|path| view.workspace.resolve_path(path).ok())
        .collect();
    let exists = |path: &&RelPath| view.exists(path, Revision::Current) || view.is_changed(path);
    let exact_matches: Vec<RelPath> = paths.iter().filter(exists).cloned().collect();
    if !exact_matches.is_empty() {
        return Some(exact_matches);
    }
    let suffixes: Vec<String> = paths.iter().map(|path| format!("/{path}")).collect();
    let files = view.visible_files().files.iter();
    let matches =
        files.filter(|file| suffixes.iter().any(|suffix| file.as_str().ends_with(suffix)));
    Some(matches.take(MAX_CANDIDATE_FILES).cloned().collect())
}
