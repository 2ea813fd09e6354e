//! The `links` check: no reference that resolved before the work is left dangling.

use std::collections::BTreeMap;

use crate::document::{Rule, is_markdown};
use crate::markdown::{Document, NameFilter, Resolution, has_references};
use crate::text_format::join_truncated;
use crate::verify::check_result::{CheckStatus, MAX_DETAIL_ITEMS, MAX_LOCATIONS};
use crate::verify::revision_tree::Resolvers;
use crate::verify::workspace_view::{Revision, WorkspaceView, combine_file_hashes};
use crate::verify::{CheckKind, CheckResult, Location};
use crate::workspace::lines::get_line_number;
use crate::workspace::{Hash, RelPath, Secrets, parallel, text};

/// A reference that no longer resolves.
struct DanglingLink {
    /// The baseline path of the file that it resolved to.
    target: RelPath,
    location: Location,
    /// The destination as written, if only its anchor is missing.
    destination: Option<String>,
}

/// Returns a result for each file that the work removed or that lost an anchor.
pub(crate) fn check_links(view: &WorkspaceView, secrets: &Secrets) -> Vec<CheckResult> {
    let resolvers = Resolvers::new(view, secrets);
    let (targets, filter) = list_affected_targets(view, &resolvers);
    if targets.is_empty() {
        return Vec::new();
    }
    let file_list = view.visible_files();
    let is_source =
        |path: &&RelPath| has_references(path) && !view.rule_settings().is_excluded(path);
    let sources: Vec<&RelPath> = file_list.files.iter().filter(is_source).collect();
    let scans = parallel::map(&sources, |path| -> Result<_, String> {
        let bytes = view.read_file(path, Revision::Current)?.unwrap_or_default();
        let document = (view.is_changed(path) || filter.is_match(path, &bytes)).then(|| {
            let text = text::decode(&bytes).text.into_owned();
            (resolvers.current.scan_text(path, &text), text)
        });
        Ok((document, Hash::from_content(&bytes)))
    });

    let mut links_by_target: BTreeMap<RelPath, Vec<DanglingLink>> = BTreeMap::new();
    let mut read_errors = file_list.errors.clone();
    let mut hashes = Vec::new();
    for (&path, scan) in sources.iter().zip(scans) {
        let Ok((document, hash)) = scan.map_err(|error| read_errors.push(error)) else { continue };
        hashes.push((path, hash));
        let Some((document, text)) = document else { continue };
        for mut link in find_dangling_links(path, &document, &text, view, &resolvers) {
            if secrets.is_secret(path) {
                link.destination = None;
            }
            links_by_target.entry(link.target.clone()).or_default().push(link);
        }
    }
    let input_hash = combine_file_hashes(hashes);
    // Any file or directory can be a target, but the absence of links is reported only for a note.
    for target in targets.into_iter().filter(|path| is_markdown(path)) {
        links_by_target.entry(target.clone()).or_default();
    }
    let results = links_by_target
        .into_iter()
        .map(|(target, links)| build_result(&target, links, &read_errors));
    results.map(|result| CheckResult { input_hash, ..result }).collect()
}

/// Returns the baseline paths that references may no longer reach, and a filter for the files that
/// can contain such a reference.
fn list_affected_targets<'a>(
    view: &WorkspaceView<'a>,
    resolvers: &Resolvers,
) -> (Vec<&'a RelPath>, NameFilter) {
    let mut targets = view.list_removed_paths();
    let directories: Vec<RelPath> = targets
        .iter()
        .flat_map(|path| {
            path.ancestors().take_while(|directory| !view.exists(directory, Revision::Current))
        })
        .collect();
    let kept_notes: Vec<&RelPath> = view
        .list_baseline_paths()
        .filter(|path| is_markdown(path) && view.find_change_by_path(path).is_some())
        .collect();
    let has_lost_anchors = parallel::map(&kept_notes, |path| {
        let documents =
            resolvers.baseline.load_document(path).zip(resolvers.current.load_document(path));
        documents.is_some_and(|(baseline, current)| baseline.has_anchors_missing_from(&current))
    });
    targets.extend(
        kept_notes
            .into_iter()
            .zip(has_lost_anchors)
            .filter_map(|(path, is_lost)| is_lost.then_some(path)),
    );
    let filter = NameFilter::new(targets.iter().copied().chain(&directories));
    (targets, filter)
}

fn find_dangling_links(
    path: &RelPath,
    document: &Document,
    text: &str,
    view: &WorkspaceView,
    resolvers: &Resolvers,
) -> Vec<DanglingLink> {
    let source = resolvers.current.create_source(path, document);
    let baseline_source =
        resolvers.baseline.create_source(view.get_baseline_path(path).unwrap_or(path), document);
    let links = document.references.iter().filter_map(|reference| {
        let rule = match resolvers.current.resolve_reference(&source, reference) {
            Resolution::Found(_) | Resolution::Ignored => return None,
            Resolution::MissingAnchor(_) => Rule::BrokenAnchor,
            Resolution::MissingFile | Resolution::Unchecked(_) => Rule::BrokenLink,
        };
        let Resolution::Found(target) =
            resolvers.baseline.resolve_reference(&baseline_source, reference)
        else {
            return None;
        };
        view.rule_settings().is_enabled(rule, path).then(|| DanglingLink {
            target,
            location: Location {
                path: path.clone(),
                line: get_line_number(text.as_bytes(), reference.offset),
            },
            destination: (rule == Rule::BrokenAnchor).then(|| reference.format_destination()),
        })
    });
    links.collect()
}

fn build_result(target: &RelPath, links: Vec<DanglingLink>, read_errors: &[String]) -> CheckResult {
    let format_link = |link: &DanglingLink| {
        format!("{} still links to {}", link.location, link.destination.as_deref().unwrap_or("it"))
    };
    let reasons: Vec<String> =
        links.iter().map(format_link).chain(read_errors.iter().cloned()).collect();
    CheckResult {
        file: Some(target.to_string()),
        status: CheckStatus::from_passed(reasons.is_empty()),
        detail: join_truncated(reasons, MAX_DETAIL_ITEMS),
        locations: links.into_iter().map(|link| link.location).take(MAX_LOCATIONS).collect(),
        ..CheckResult::new(CheckKind::Links, format!("links to {target}"))
    }
}
