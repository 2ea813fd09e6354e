use super::*;
use crate::document::Rule;

const TARGET: &str = "# Top\n\n## Set up: `x`\n\nText ^b1\n\n<a name=\"old\"></a>\n\n### Use\n";

/// Asserts the result of each line of `cases` as the content of `note`. A line starts with `+` if
/// it resolves, `-` if its file is missing, `#` if its anchor is, and `?` if it is not checked.
#[track_caller]
fn assert_resolutions(files: &[(&str, &str)], note: &str, cases: &str) {
    for case in cases.lines().map(str::trim) {
        let (marker, text) = case.split_at(1);
        let text = text.trim_start().replace("\\n", "\n");
        let resolver = create_resolver(&[files, &[(note, &text)]].concat());
        let path = parse_path(note);
        let document = resolver.scan_text(&path, &text);
        let diagnostics = resolver.check_references(&path, &document);
        let actual = match diagnostics.first().map(|diagnostic| diagnostic.rule) {
            None if document.references.is_empty() => "no reference",
            None => "+",
            Some(Rule::BrokenAnchor) => "#",
            Some(Rule::UncheckedLink) => "?",
            Some(_) => "-",
        };
        assert_eq!(actual, marker, "{text}");
    }
}

#[test]
fn github_resolves_paths_and_slugs() {
    assert_resolutions(
        &[("docs/README.md", TARGET), ("main.rs", "")],
        "a.md",
        "+ [](docs/README.md#set-up-x) [](docs#USE) [](/docs/#old) [](main.rs#L4) [](#top)
         # [](docs/README.md#set-up)
         # [](docs#gone)
         # [](#gone)
         + <h2>Own *part*</h2>\\n\\n[](#own-part)
         - [](docs/README)
         - %% [](gone.md) %%
         ? [[Gone]]
         - [[Gone]] [[README]]",
    );
}

#[test]
fn vault_resolves_names_headings_and_blocks() {
    for marker in [("v/.obsidian/app.json", ""), ("v/.gitignore", ".obsidian/\n")] {
        assert_resolutions(
            &[marker, ("v/x/Tide.md", TARGET), ("Outside.md", "")],
            "v/y/a.md",
            "+ [[tide#Set up x]] [[x/Tide#Top#use|u]] ![[Tide#^b1]] [[../x/Tide.md]]
             + [](Tide.md#Set%20up%20x) [](x/Tide) [](/x/Tide.md#set-up-x)
             + %%\\n\\n[[Gone]]\\n\\n%%
             # [[Tide#Use#Top]]
             # [[Tide#set-up-x]]
             # [[Tide#^b2]]
             - [[ide]]
             - [[Outside]]",
        );
    }
}

#[test]
fn name_resolves_to_the_root_and_then_to_the_nearest_file() {
    let files =
        ["a/Tide.md", "b/c/Tide.md", "b/Cafe\u{301}.md", "Map.md", "b/Map.md"].map(parse_path);
    let index = note_index::NoteIndex::new(&RelPath::default(), &files);
    let find_file =
        |name, source| index.find_file(name, &parse_path(source), &files).map(RelPath::as_str);
    assert_eq!(find_file("tide", "b/x.md"), Some("b/c/Tide.md"));
    assert_eq!(find_file("Tide.md", "x.md"), Some("a/Tide.md"));
    assert_eq!(find_file("Map", "b/x.md"), Some("Map.md"));
    assert_eq!(find_file("b/CAFÉ", "x.md"), Some("b/Cafe\u{301}.md"));
}

#[test]
fn wiki_needs_no_extension() {
    assert_resolutions(
        &[("_Sidebar.md", ""), ("x/Set-Up.md", TARGET)],
        "Home.md",
        "+ [](Set-Up#use) [[Set Up]] [[label|Set-Up]]
         - [](Set-Down)",
    );
}

#[test]
fn mkdocs_resolves_sources_and_page_urls() {
    let files = [
        ("mkdocs.yml", "docs_dir: src"),
        ("src/b.md", TARGET),
        ("src/i.png", ""),
        ("src/api.md", "::: sea"),
    ];
    assert_resolutions(
        &files,
        "src/a.md",
        "+ [](b.md#set-up-x) [](../b/#use) <img src=\"../i.png\"> [](#p)\\n{: #p }
         - <img src=\"i.png\">
         - === \"Tab\"\\n\\n    ??? note\\n        [](gone.md)
         # [](b.md#Use)
         ? [](api.md#sea.Tide)
         ? [](/v2/gone/)",
    );
    assert_resolutions(
        &files[1..],
        "mkdocs.yml",
        "+ docs_dir: src\\nnav: [b.md, {Web: 'https://x.test/a.md'}]
         - docs_dir: src\\nnav: [{Part: [{B: src/b.md}]}]",
    );
}

#[test]
fn mdbook_resolves_html_pages_and_includes() {
    assert_resolutions(
        &[("book.toml", ""), ("src/x/README.md", TARGET), ("main.rs", "")],
        "src/a.md",
        "+ [](x/index.html#use) [](x/index.md) [](x/) {{#include ../main.rs:2}} \\{{#include gone}}
         + {{#include x/README.md}} [](#use)
         # {{#include x/README.md}} [](#gone)
         - [](x.html)
         - ```\\n{{#rustdoc_include gone.rs}}\\n```
         ? [](../std/index.html)",
    );
}

#[test]
fn canvas_nodes_resolve_from_the_vault_root() {
    assert_resolutions(
        &[("x/Tide.md", TARGET)],
        "y/a.canvas",
        r##"+ {"nodes": [{"file": "x/Tide.md", "subpath": "#Use"}, {"text": "[[Tide]]"}]}
            # {"nodes": [{"file": "x/Tide.md", "subpath": "#Gone"}]}
            ? {"nodes": [{"file": "Tide.md"}]}
            - {"nodes": [{"text": "[[Gone]]"}]}"##,
    );
    assert_resolutions(
        &[("x/Tide.md", TARGET), (".obsidian/app.json", "{}")],
        "a.canvas",
        r#"- {"nodes": [{"file": "Tide.md"}]}"#,
    );
}
