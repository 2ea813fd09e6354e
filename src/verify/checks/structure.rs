//! The `structure` check: the Markdown rules, and the syntax of JSON, TOML and YAML.

use std::sync::Arc;

use crate::document::{DataFormat, Diagnostic, Rule, is_markdown};
use crate::markdown::{Document, Resolver, has_references};
use crate::text_format::{format_count, join_truncated};
use crate::verify::check_result::{CheckStatus, MAX_DETAIL_ITEMS, MAX_LOCATIONS};
use crate::verify::diagnostic_matching::{FileDiagnostics, match_diagnostics};
use crate::verify::evidence::{CoverageEvidence, EvaluatedCheck};
use crate::verify::file_selector::{FileSelection, FileSelector};
use crate::verify::revision_tree::{Resolvers, RevisionTree};
use crate::verify::workspace_view::{Revision, WorkspaceView, combine_file_hashes};
use crate::verify::{CheckKind, CheckResult, Criterion, Location, ReportedDiagnostic};
use crate::workspace::{Hash, RelPath, Secrets, parallel, text};

/// Maximum number of baseline diagnostics in a criterion's result. Results are journaled, and a
/// large vault can have thousands.
const MAX_BASELINE_DIAGNOSTICS: usize = 200;

/// Whether `path` is a Markdown, canvas, JSON, TOML or YAML file.
pub(crate) fn has_structure_rules(path: &RelPath) -> bool {
    is_markdown(path) || DataFormat::from_path(path).is_some()
}

/// Selects the diagnostics that fail the check.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum DiagnosticFilter {
    /// Only those that the baseline revision lacks.
    New,
    All,
}

pub(crate) struct StructureChecker<'a> {
    pub view: &'a WorkspaceView<'a>,
    pub secrets: &'a Secrets,
    pub filter: DiagnosticFilter,
}

/// The current revision of one file, before its references are resolved.
struct FileScan {
    document: Arc<Document>,
    /// Whether the file breaks no rule that depends on its own content alone.
    is_well_formed: bool,
    hash: Hash,
}

/// The diagnostics of one file, compared with its baseline revision.
struct FileAnalysis {
    diagnostics: Vec<ReportedDiagnostic>,
    /// The diagnostics of [`Rule::UncheckedLink`] that the filter selects.
    unchecked_links: Vec<ReportedDiagnostic>,
    /// Whether a baseline diagnostic no longer occurs.
    has_fixed_diagnostic: bool,
    hash: Hash,
}

impl FileAnalysis {
    fn without_diagnostics(hash: Hash) -> Self {
        Self {
            diagnostics: Vec::new(),
            unchecked_links: Vec::new(),
            has_fixed_diagnostic: false,
            hash,
        }
    }
}

/// An analysis, or the reason that the file could not be read.
type AnalysisResult = Result<FileAnalysis, String>;

impl StructureChecker<'_> {
    /// Evaluates a `structure` criterion. Its baseline status is FAILED if the work fixed a
    /// diagnostic or created the named file.
    pub(crate) fn check_criterion(
        &self,
        mut result: CheckResult,
        selector: &FileSelector,
    ) -> EvaluatedCheck {
        let FileSelection { files, read_errors } =
            selector.select_files_where(self.view, has_structure_rules);
        let files: Vec<&RelPath> = files.iter().collect();
        let analyses = self.analyze_files(&files);
        let mut covered_paths: Vec<RelPath> = analyses
            .iter()
            .filter(|(_, analysis)| {
                analysis.as_ref().is_ok_and(|analysis| analysis.has_fixed_diagnostic)
            })
            .map(|&(path, _)| path.clone())
            .collect();
        let is_created = selector.is_single()
            && files.iter().any(|path| !self.view.exists(path, Revision::Baseline));
        result.baseline_status =
            Some(CheckStatus::from_passed(covered_paths.is_empty() && !is_created));
        if !selector.is_single() {
            result.label = format!("{} ({})", result.label, format_count(files.len(), "file"));
        }
        covered_paths.extend(selector.list_named_paths());

        let note = create_unchecked_links_note(&analyses);
        let mut result = merge_analyses(result, analyses, read_errors);
        if result.detail.is_empty()
            && let Some(note) = note
        {
            result.detail = note.detail;
        }
        let mut baseline_count = 0;
        result.diagnostics.retain(|diagnostic| {
            baseline_count += usize::from(!diagnostic.is_new);
            diagnostic.is_new || baseline_count <= MAX_BASELINE_DIAGNOSTICS
        });
        let evidence = CoverageEvidence::from_file_check(&result, covered_paths);
        EvaluatedCheck { result, evidence }
    }

    /// Returns one result for each of `files` that is not excluded, and a note if any has links
    /// that were not checked.
    pub(crate) fn check_files(&self, files: &[&RelPath]) -> Vec<CheckResult> {
        let analyses = self.analyze_files(files);
        let note = create_unchecked_links_note(&analyses);
        let results = analyses.into_iter().map(|(path, analysis)| CheckResult {
            baseline_status: self.view.get_baseline_path(path).map(|_| CheckStatus::Passed),
            ..build_file_result(path, analysis)
        });
        results.chain(note).collect()
    }

    /// Returns one result for each of `files` that has diagnostics or is unreadable, one for all
    /// other files together, and one for each of `read_errors`.
    pub(crate) fn summarize_files(
        &self,
        files: &[&RelPath],
        read_errors: Vec<String>,
    ) -> Vec<CheckResult> {
        let analyses = self.analyze_files(files);
        let note = create_unchecked_links_note(&analyses);
        let file_count = analyses.len();
        let (clean_files, reported_files): (Vec<_>, Vec<_>) =
            analyses.into_iter().partition(|(_, analysis)| {
                file_count > 1
                    && analysis.as_ref().is_ok_and(|analysis| analysis.diagnostics.is_empty())
            });
        let mut results: Vec<CheckResult> = reported_files
            .into_iter()
            .map(|(path, analysis)| build_file_result(path, analysis))
            .collect();
        let create_summary =
            || CheckResult::from_criterion(&Criterion::Structure { file: "*".to_owned() });
        if !clean_files.is_empty() {
            let noun = if results.is_empty() { "file" } else { "more file" };
            let label = format!("structure of {}", format_count(clean_files.len(), noun));
            let summary = CheckResult { label, ..create_summary() };
            results.push(merge_analyses(summary, clean_files, Vec::new()));
        } else if file_count == 0 {
            let detail = if files.is_empty() {
                "no Markdown, JSON, TOML or YAML file"
            } else {
                "excluded by the workspace config"
            };
            results.push(create_summary().with_status(CheckStatus::Note, detail));
        }
        for error in read_errors {
            results.push(create_summary().with_status(CheckStatus::Failed, error));
        }
        results.extend(note);
        results
    }

    /// Every file is scanned before any reference is resolved, so that the target of an anchor is
    /// not parsed twice. Only a file that has diagnostics or has changed is read again.
    fn analyze_files<'p>(&self, files: &[&'p RelPath]) -> Vec<(&'p RelPath, AnalysisResult)> {
        let settings = self.view.rule_settings();
        let files: Vec<&RelPath> =
            files.iter().copied().filter(|path| !settings.is_excluded(path)).collect();
        let resolvers = Resolvers::new(self.view, self.secrets);
        let needs_comparison =
            |path| self.filter == DiagnosticFilter::New && self.view.is_changed(path);
        let scans = parallel::map(&files, |&path| (path, self.scan_file(path, &resolvers.current)));
        let needs_file_list = |(path, scan): &(&RelPath, Option<FileScan>)| {
            // The baseline revision has not been scanned yet.
            (has_references(path) && !self.view.changes.is_empty())
                || scan
                    .as_ref()
                    .is_none_or(|scan| resolvers.current.needs_file_list(&scan.document))
        };
        if parallel::should_parallelize(&scans) && scans.iter().any(needs_file_list) {
            self.view.linkable_files();
        }
        parallel::map(&scans, |&(path, ref scan)| match scan {
            Some(FileScan { document, is_well_formed: true, hash })
                if !needs_comparison(path)
                    && resolvers.current.check_references(path, document).is_empty() =>
            {
                (path, Ok(FileAnalysis::without_diagnostics(*hash)))
            }
            _ => (path, self.analyze_file(path, &resolvers)),
        })
    }

    /// Returns `None` if `path` is not a readable text file.
    fn scan_file(&self, path: &RelPath, resolver: &Resolver<RevisionTree>) -> Option<FileScan> {
        let bytes = self.view.read_file(path, Revision::Current).ok()?;
        let bytes = bytes.filter(|bytes| !text::is_binary(bytes))?;
        let text = text::decode(&bytes).text;
        // The anchors of a secret file stay unknown to the resolver.
        let document = if is_markdown(path) && !self.view.is_read_restricted(path, self.secrets) {
            resolver.add_document(path, &text)
        } else {
            resolver.scan_text(path, &text).into()
        };
        let syntax_error =
            DataFormat::from_path(path).and_then(|format| format.find_syntax_error(&text));
        let is_well_formed = syntax_error.is_none() && document.diagnostics.is_empty();
        Some(FileScan { document, is_well_formed, hash: Hash::from_content(&bytes) })
    }

    fn analyze_file(&self, path: &RelPath, resolvers: &Resolvers) -> AnalysisResult {
        if !has_structure_rules(path) && self.view.exists(path, Revision::Current) {
            return Ok(FileAnalysis::without_diagnostics(Hash::from_content([])));
        }
        let Some(bytes) = self.view.read_file(path, Revision::Current)? else {
            return Err(format!("{path} does not exist"));
        };
        let mut format = DataFormat::from_path(path);
        let baseline = if self.filter == DiagnosticFilter::New
            && let Some(baseline_path) = self.view.get_baseline_path(path)
            && has_structure_rules(baseline_path)
            && let Ok(Some(baseline_bytes)) = self.view.read_file(baseline_path, Revision::Baseline)
        {
            format = format.map(|format| format.restrict_to(&text::decode(&baseline_bytes).text));
            self.collect_diagnostics(
                baseline_path,
                &baseline_bytes,
                DataFormat::from_path(baseline_path),
                &resolvers.baseline,
            )
        } else {
            FileDiagnostics::default()
        };
        let current = self.collect_diagnostics(path, &bytes, format, &resolvers.current);
        let diff = match_diagnostics(&baseline, &current);
        // A message can quote the file, so only the rule name is reported for a secret file.
        let is_secret = self.secrets.is_secret(path);
        let (mut unchecked_links, diagnostics): (Vec<_>, Vec<_>) = current
            .diagnostics
            .iter()
            .zip(current.compute_line_numbers())
            .zip(diff.is_new)
            .map(|((Diagnostic { rule, message, .. }, line), is_new)| {
                let message = if is_secret { rule.to_string() } else { message.clone() };
                ReportedDiagnostic { rule: *rule, path: path.clone(), line, is_new, message }
            })
            .partition(|diagnostic| diagnostic.rule == Rule::UncheckedLink);
        unchecked_links.retain(|link| link.is_new);
        Ok(FileAnalysis {
            diagnostics,
            unchecked_links,
            has_fixed_diagnostic: diff.fixed_count > 0,
            hash: Hash::from_content(&bytes),
        })
    }

    fn collect_diagnostics(
        &self,
        path: &RelPath,
        bytes: &[u8],
        format: Option<DataFormat>,
        resolver: &Resolver<RevisionTree>,
    ) -> FileDiagnostics {
        let mut text = String::new();
        let mut diagnostics = Vec::new();
        if text::is_binary(bytes) {
            let message = "binary data, or UTF-16 with no byte order mark".to_owned();
            diagnostics.push(Diagnostic::from_syntax_error(0, message));
        } else {
            text = text::decode(bytes).text.into_owned();
            let document = resolver.scan_text(path, &text);
            diagnostics.extend(format.and_then(|format| format.find_syntax_error(&text)));
            diagnostics.extend(resolver.check_references(path, &document));
            diagnostics.extend(document.diagnostics);
        }
        diagnostics
            .retain(|diagnostic| self.view.rule_settings().is_enabled(diagnostic.rule, path));
        diagnostics.sort_by_key(|diagnostic| diagnostic.offset);
        FileDiagnostics { text, diagnostics }
    }
}

/// Returns a NOTE that lists the links in `analyses` that only their application can resolve.
fn create_unchecked_links_note(analyses: &[(&RelPath, AnalysisResult)]) -> Option<CheckResult> {
    let analyses = analyses.iter().filter_map(|(_, analysis)| analysis.as_ref().ok());
    let links: Vec<_> = analyses.flat_map(|analysis| &analysis.unchecked_links).collect();
    if links.is_empty() {
        return None;
    }
    let label = format!("{} not checked", format_count(links.len(), "link"));
    let reasons = links.iter().map(|link| format!("{}:{} {}", link.path, link.line, link.message));
    Some(CheckResult {
        diagnostics: links.iter().take(MAX_LOCATIONS).map(|&link| link.clone()).collect(),
        ..CheckResult::new(CheckKind::Links, label)
            .with_status(CheckStatus::Note, join_truncated(reasons, MAX_DETAIL_ITEMS))
    })
}

fn build_file_result(path: &RelPath, analysis: AnalysisResult) -> CheckResult {
    let result = CheckResult::from_criterion(&Criterion::Structure { file: path.to_string() });
    merge_analyses(result, [(path, analysis)], Vec::new())
}

/// Adds `analyses` to `result`. It fails if there is a read error or a new diagnostic.
fn merge_analyses<'a>(
    mut result: CheckResult,
    analyses: impl IntoIterator<Item = (&'a RelPath, AnalysisResult)>,
    read_errors: Vec<String>,
) -> CheckResult {
    let mut reasons = read_errors;
    let mut hashes = Vec::new();
    for (path, analysis) in analyses {
        match analysis {
            Ok(analysis) => {
                result.diagnostics.extend(analysis.diagnostics);
                hashes.push((path, analysis.hash));
            }
            Err(error) => reasons.push(error),
        }
    }
    result.input_hash = combine_file_hashes(hashes);
    for diagnostic in result.diagnostics.iter().filter(|diagnostic| diagnostic.is_new) {
        let location = Location { path: diagnostic.path.clone(), line: diagnostic.line };
        reasons.push(format!("{location} {}", diagnostic.message));
        result.locations.push(location);
    }
    let status = CheckStatus::from_passed(reasons.is_empty());
    result.with_status(status, join_truncated(&reasons, MAX_DETAIL_ITEMS))
}
