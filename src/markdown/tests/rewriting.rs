use super::*;

/// Returns `text`, the content of `note`, rewritten for the `moved` files among `files`.
fn rewrite_note(files: &[(&str, &str)], moved: &[(&str, &str)], note: &str, text: &str) -> String {
    let old_files = [&[(note, text)], files].concat();
    let get_new_path = |path: &str| {
        moved.iter().find(|(from, _)| *from == path).map_or(path, |(_, to)| to).to_owned()
    };
    let new_files: Vec<_> =
        old_files.iter().map(|(path, text)| (get_new_path(path), text)).collect();
    let moved: Vec<_> = moved.iter().map(|(from, to)| (parse_path(from), parse_path(to))).collect();
    let mut old_paths: Vec<_> = old_files.iter().map(|(path, _)| parse_path(path)).collect();
    old_paths.sort();
    old_paths.dedup();
    let moves = MoveSet::new(&moved, &old_paths);
    let rewriter = Rewriter {
        before: &create_resolver(&old_files),
        after: &create_resolver(&new_files),
        moves: &moves,
    };
    let from = parse_path(note);
    let to = moves.get_destination(&from);
    let mut output = text.to_owned();
    for (range, new) in rewriter.rewrite_references(text, &from, to).edits.into_iter().rev() {
        output.replace_range(range, &new);
    }
    let filter = NameFilter::new(moves.list_moves().flat_map(|(from, to)| [from, to]));
    assert!(output == text || *to != from || filter.is_match(&from, text.as_bytes()));
    output
}

#[track_caller]
fn assert_rewrite(note: &str, moved: &[(&str, &str)], text: &str, expected: &str) {
    let files = ["home.md", "sea/tide.md", "sea/map.png", "land/hill.md"].map(|path| (path, ""));
    assert_eq!(rewrite_note(&files, moved, note, text), expected);
}

#[test]
fn blockquote_marker_as_destination_does_not_consume_the_next_line() {
    let moved = [("sea/tide.md", "tide.md")];
    assert_rewrite("sea/tide.md", &moved, "[a]: >\n[m](map.png)", "[a]: sea/>\n[m](sea/map.png)");
}

#[test]
fn rewriting_a_destination_with_a_pipe_preserves_table_structure() {
    let moved = [("sea/tide.md", "tide.md")];
    assert_rewrite("sea/tide.md", &moved, "[\n|]:|k\n-|\n", "[\n|]:sea/|k\n-|\n");
    assert_rewrite("sea/tide.md", &moved, "a|b\n-|-\n[x](y\\|z)|c", "a|b\n-|-\n[x](sea/y%7Cz)|c");
}

#[test]
fn any_ascii_whitespace_may_surround_a_destination() {
    let moved = [("sea/tide.md", "low.md")];
    assert_rewrite("home.md", &moved, "[t](\x0csea/tide.md\x0b)", "[t](\x0clow.md\x0b)");
}

#[test]
fn rewritten_links_preserve_their_syntax() {
    let moved = [("sea/tide.md", "old/low (1).md")];
    for (text, expected) in [
        ("[t](./sea/tide.md#a 'b')", "[t](./old/low%20%281%29.md#a 'b')"),
        ("[![`](`](sea/map.png)](</sea/tide.md>)", "[![`](`](sea/map.png)](</old/low (1).md>)"),
        ("[t]\r\n\r\n[t]: <sea/tide.md>\r\n", "[t]\r\n\r\n[t]: <old/low (1).md>\r\n"),
        ("![[Tide#a|b]] [[sea/tide.md]]", "![[low (1)#a|b]] [[old/low (1).md]]"),
        ("`[t](sea/tide.md)` [[hill]]", "`[t](sea/tide.md)` [[hill]]"),
    ] {
        assert_rewrite("home.md", &moved, text, expected);
    }
}

#[test]
fn outgoing_links_of_a_moved_note_are_rewritten() {
    let text = "[h](../home.md) ![m](map.png) [s](#top)";
    let expected = "[h](../../home.md) ![m](../../sea/map.png) [s](#top)";
    assert_rewrite("sea/tide.md", &[("sea/tide.md", "a/b/tide.md")], text, expected);
    let text = "[a](<b) [c](d<e.md>) f>)";
    let expected = "[a](<b) [c](sea/d<e.md>) f>)";
    assert_rewrite("sea/tide.md", &[("sea/tide.md", "tide.md")], text, expected);
}

#[test]
fn directory_links_are_rewritten_only_when_all_files_move() {
    let moved = [("sea/tide.md", "bay/tide.md"), ("sea/map.png", "bay/map.png")];
    assert_rewrite("home.md", &moved, "[s](sea/)", "[s](bay/)");
    assert_rewrite("home.md", &moved[..1], "[s](sea/)", "[s](sea/)");
    assert_rewrite("sea/tide.md", &moved, "![m](map.png)", "![m](map.png)");
}

#[test]
fn wikilink_is_qualified_when_a_moved_file_shadows_its_target() {
    assert_rewrite("home.md", &[("sea/tide.md", "hill.md")], "[[hill]]", "[[land/hill]]");
}

#[test]
fn vault_links_keep_their_style() {
    let files = [(".obsidian/app.json", ""), ("crew/Ada.md", ""), ("img/map.png", "")];
    let text = "[a](Ada.md) [b](crew/Ada.md) [c](../crew/Ada.md) [[Ada]] ![](map.png) %%[[Ada]]%%";
    assert_eq!(rewrite_note(&files, &[("log/1.md", "old/1.md")], "log/1.md", text), text);
    assert_eq!(
        rewrite_note(&files, &[("crew/Ada.md", "old/Ada K.md")], "log/1.md", text),
        "[a](Ada%20K.md) [b](old/Ada%20K.md) [c](../old/Ada%20K.md) [[Ada K]] ![](map.png) %%[[Ada K]]%%"
    );
}

#[test]
fn link_by_name_is_preserved_in_an_unrecognized_vault() {
    assert_rewrite("home.md", &[("home.md", "old/home.md")], "![](map.png)", "![](map.png)");
}

#[test]
fn site_links_keep_their_style() {
    let moved = [("docs/b.md", "docs/x/index.md")];
    for (config, text, expected) in [
        (
            "mkdocs.yml",
            "!!! note\n\n    [](b.md) [](../b/) <a href=\"../b/\">",
            "!!! note\n\n    [](x/index.md) [](../x/) <a href=\"../x/\">",
        ),
        (
            "book.toml",
            "[](b.html#c)\n```\n{{#include b.md:2:}}\n```",
            "[](x/index.html#c)\n```\n{{#include x/index.md:2:}}\n```",
        ),
        ("docusaurus.config.js", "[](./b) [](/docs/b)", "[](./x/) [](/docs/x/)"),
    ] {
        let files = [
            (config, if config == "book.toml" { "book.src = 'docs'" } else { "" }),
            ("docs/b.md", ""),
        ];
        assert_eq!(rewrite_note(&files, &moved, "docs/a.md", text), expected);
    }
}

#[test]
fn mdx_imports_and_links_inside_components_are_rewritten() {
    let text =
        "import B from './b.mdx'\n\n<Tabs>\n  [b](b.mdx)\n</Tabs>\n\n    [b](b.mdx) `[b](b.mdx)`\n";
    assert_eq!(
        rewrite_note(&[("b.mdx", "")], &[("b.mdx", "c.mdx")], "a.mdx", text),
        text.replacen("b.mdx", "c.mdx", 3)
    );
}

#[test]
fn leading_dot_is_preserved() {
    let moved = [("docs/b.md", "docs/x/c.md")];
    for (note, text, expected) in [
        ("docs/a.md", "[](./b.md) [](b.md)", "[](./x/c.md) [](x/c.md)"),
        ("docs/y/a.md", "[](./../b.md) [](../b.md)", "[](./../x/c.md) [](../x/c.md)"),
        ("mkdocs.yml", "nav:\n- ./b.md\n- b.md", "nav:\n- ./x/c.md\n- x/c.md"),
        ("docs/x/a.mdx", "import B from '../b.md'", "import B from './c.md'"),
    ] {
        assert_eq!(rewrite_note(&[("docs/b.md", "")], &moved, note, text), expected);
    }
}

#[test]
fn paths_in_data_are_escaped_for_their_scalars() {
    let files = [("docs/a.md", "")];
    let moved = [("docs/a.md", "docs/it's: \"b\".md")];
    for (note, text, expected) in [
        (
            "mkdocs.yml",
            "nav:\n- É: a.md\n- 'a.md'",
            "nav:\n- É: \"it's: \\\"b\\\".md\"\n- 'it''s: \"b\".md'",
        ),
        (
            "zensical.toml",
            "project.nav = [{ A = \"a.md\" }]",
            r#"project.nav = [{ A = "it's: \"b\".md" }]"#,
        ),
        ("note.md", "---\nup: '[[a]]'\n---\n", "---\nup: '[[it''s: \"b\"]]'\n---\n"),
        (
            "map.canvas",
            r#"{"nodes":[{"file":"docs\/a.md"},{"text":"x\n[[a]]"}]}"#,
            r#"{"nodes":[{"file":"docs/it's: \"b\".md"},{"text":"x\n[[it's: \"b\"]]"}]}"#,
        ),
    ] {
        assert_eq!(rewrite_note(&files, &moved, note, text), expected);
    }
}

#[test]
fn heading_is_selected_by_its_text_level_or_parent() {
    let text = "# A\n## Use {#use} ##\n# B\n## Use\n\n*Set*\n---\n";
    let resolver = create_resolver(&[("a.md", text)]);
    let rename = |old, new| rename_heading(&resolver, &parse_path("a.md"), text, old, new);
    assert_eq!(rename("A#Use", "Run"), Ok(text.replacen("Use", "Run", 1)));
    assert_eq!(rename("## Set", "## Go"), Ok(text.replace("*Set*", "Go")));
    assert_eq!(rename("Use", "Run"), Err(HeadingError::Ambiguous("2, 4".into())));
    assert_eq!(rename("C", "D"), Err(HeadingError::NotFound("A, Use, B, Use, *Set*".into())));
    for new in ["", "a\nb", "### Deep"] {
        assert_eq!(rename("A", new), Err(HeadingError::InvalidText));
    }
}
