use super::*;
use crate::document::{Diagnostic, Rule};
use crate::markdown::reference::Role;

fn scan_note(text: &str) -> Document {
    scan_document(&parse_path("note.md"), text, Dialect::GitHub)
}

#[track_caller]
fn assert_diagnostics(text: &str, expected: &[(Rule, usize)]) {
    let get_line_number =
        |diagnostic: &Diagnostic| text[..diagnostic.offset].matches('\n').count() + 1;
    let actual: Vec<_> = scan_note(text)
        .diagnostics
        .iter()
        .map(|diagnostic| (diagnostic.rule, get_line_number(diagnostic)))
        .collect();
    assert_eq!(actual, expected, "{text:?}");
}

#[track_caller]
fn assert_links(text: &str, expected: &[&str]) {
    let references = scan_note(text).references.into_iter();
    let required = references.filter(|reference| reference.role == Role::Required);
    assert_eq!(
        Vec::from_iter(required.map(|link| link.format_destination())),
        expected,
        "{text:?}"
    );
}

#[test]
fn table_cells_are_counted_in_the_source() {
    let build_table = |rows: &str| format!("| Port | Tide |\n|--|--|\n{rows}");
    assert_diagnostics(
        &build_table("| a |\nb | c\n|d|e|f|\n"),
        &[(Rule::TableCells, 3), (Rule::TableCells, 5)],
    );
    assert_diagnostics(&build_table("| `a|b` | c |\r\n"), &[(Rule::TableCells, 3)]);
    assert_diagnostics(&build_table("| a \\| b | c \\|\n|||\n"), &[]);
    assert_diagnostics("> a | b\n> --|--\n> 1 | 2\n> | 3\n", &[(Rule::TableCells, 4)]);
}

#[test]
fn empty_headings_and_skipped_levels_are_reported() {
    assert_diagnostics("# Log\n## #\n#tag\n## ![](a.png)\n", &[(Rule::EmptyHeading, 2)]);
    assert_diagnostics("\u{FEFF}Log\n===\n### Dawn\n### Noon\n# End\n", &[(Rule::HeadingSkip, 3)]);
    assert_diagnostics("---\n\n#\n---\n### Deep\n\n---\n#\n---\n", &[(Rule::EmptyHeading, 8)]);
}

#[test]
fn code_fence_requires_a_matching_closing_fence() {
    for text in ["```", "````\n```\n", "~~~\n```\n", "```\n    ```\n", "> ```\n> a\n\nb\n"] {
        assert_diagnostics(text, &[(Rule::UnclosedFence, 1)]);
    }
    for text in ["```\n```", "- ~~~\n  a\n  ~~~~\n", "```\r\na\r\n```\r\n", "    ```\n"] {
        assert_diagnostics(text, &[]);
    }
}

#[test]
fn nesting_is_rejected_only_when_parsing_would_be_quadratic() {
    let quotes = "> ".repeat(10_000);
    assert_diagnostics(&format!("{quotes}#\n"), &[(Rule::EmptyHeading, 1)]);
    assert_diagnostics(&format!("\n{quotes}{}", "a\n".repeat(10_000)), &[(Rule::Syntax, 2)]);
}

#[test]
fn math_block_content_is_not_scanned() {
    let text = "## Sums\n\n$$\na\n=\n\n#\nb[[1]](c)\n$$\n\n### Next [[Real]]\n";
    assert_diagnostics(text, &[]);
    assert_links(text, &["[[Real]]"]);
}

#[test]
fn only_links_to_files_are_listed() {
    assert_links(
        "[a](b%20c.md#d) ![e](<f g.png> 't') [h](i.md?raw=1)",
        &["b c.md#d", "f g.png", "i.md"],
    );
    assert_links("[a](https://x.test) [d](//x.test) <e@x.test> [f]() `[g](h)`", &[]);
    assert_links("[a][r] note[^1]\n\n[r]: used.md\n[s]: unused.md\n\n[^1]: Aside\n", &["used.md"]);
    assert_links(
        "[[A_b_ c|d]] ![[e.png\\|9]] [[ F #g]] [[#h]] \\[[i]] $j[[1]]$",
        &["[[A_b_ c]]", "[[e.png]]", "[[F#g]]", "[[#h]]"],
    );
    assert_links("[a](trait@b_c::D) [e]({{site.url}}/f)", &[]);
    assert_links("[[1]](source.md)", &["source.md"]);
}

#[test]
fn html_attributes_are_references_outside_comments_and_code() {
    assert_links(
        "<p><IMG alt='src=\"x\"' SRC=a.png>\n<source srcset=\"b.png 1x, c.png 2x\">",
        &["a.png", "b.png", "c.png"],
    );
    assert_links("See <a href='d.md?x=1&amp;y=2#e'>it</a>.", &["d.md#e"]);
    assert_links(
        "<!-- <img src=a.png> -->\n\n<pre><a href=b.md></pre>\n\n`<img src=c.png>` <img src={d}>",
        &[],
    );
}

#[test]
fn front_matter_must_parse_and_can_hold_wikilinks() {
    assert_links(
        "---\nclient: \"[[Café]]\"\nsee:\n  - '[[Ada''s]]'\n# [[No]]\n---\n",
        &["[[Café]]", "[[Ada's]]"],
    );
    assert_diagnostics("---\nid: 1\ntitle: Tides: a guide\n---\n", &[(Rule::Syntax, 3)]);
    assert_diagnostics("---\r\ntags: a\r\ntags: b\r\n---\r\n", &[(Rule::Syntax, 3)]);
    assert_diagnostics("---\ntitle: {{title}} notes\nday: <% tp.date.now() %>\n---\n", &[]);
}

#[test]
fn slugs_follow_the_rules_of_each_site() {
    let text =
        "# Café -- `a_b`.c!\n\n## 2 *Tides*\n\n## 2 Tides\n\n## ![icon](i.png) Ebb {#low .wide}\n";
    let mkdocs = Dialect::MkDocs { has_directory_urls: true, has_unicode_slugs: false };
    for (dialect, expected) in [
        (Dialect::GitHub, "café----a_bc 2-tides 2-tides-1 low"),
        (mkdocs, "cafe-a_bc 2-tides 2-tides_1 low"),
        (Dialect::MdBook { has_smart_punctuation: true }, "café--a_bc 2-tides 2-tides-1 low"),
        (Dialect::VitePress, "cafe-a-b-c _2-tides _2-tides-1 low"),
    ] {
        let document = scan_document(&parse_path("note.md"), text, dialect);
        assert_eq!(document.anchors.slugs().join(" "), expected);
    }
}
