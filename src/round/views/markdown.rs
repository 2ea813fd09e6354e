//! Renders a document as Markdown for review in a pull request.

use crate::round::{Document, Line, LineMarker};
use crate::text_format::{escape_markdown, escape_markdown_except_code};

impl Document {
    pub fn to_markdown(&self) -> String {
        let mut output = format!("# {}\n", escape_markdown_except_code(&self.title));
        for section in &self.sections {
            output.extend(["\n## ", &escape_markdown_except_code(&section.title), "\n"]);
            for block in section.lines.chunk_by(|a, b| a.is_row() == b.is_row()) {
                output.push('\n');
                match block {
                    [header, rows @ ..] if header.is_row() => {
                        write_table(header, rows, &mut output)
                    }
                    [paragraph] if paragraph.id.is_none() && paragraph.marker.is_none() => {
                        output.extend([&escape_markdown_except_code(&paragraph.text), "\n"]);
                    }
                    entries => entries.iter().for_each(|line| write_list_item(line, &mut output)),
                }
            }
        }
        output
    }
}

fn write_list_item(line: &Line, output: &mut String) {
    output.extend([&" ".repeat(line.indent_width()), "- "]);
    output.push_str(match line.marker {
        Some(LineMarker::Added) => "*Added* ",
        Some(LineMarker::Changed) => "*Changed* ",
        Some(LineMarker::Retired) => "*Retired* ",
        Some(LineMarker::Passed) => "✓ ",
        Some(LineMarker::Failed) => "✗ ",
        Some(LineMarker::Note) | None => "",
    });
    if let Some(id) = &line.id {
        output.extend(["**", &escape_markdown(id), "** "]);
    }
    output.push_str(&escape_markdown_except_code(&line.text));
    output.truncate(output.trim_end().len());
    output.push('\n');
}

fn write_table(header: &Line, rows: &[Line], output: &mut String) {
    // A pipe ends a cell even within a code span.
    let escape_cell = |cell: &String| {
        if cell.contains('|') { escape_markdown(cell) } else { escape_markdown_except_code(cell) }
    };
    let escape_cells = |line: &Line| line.cells.iter().map(escape_cell).collect::<Vec<_>>();
    let delimiter_row = vec!["---".to_owned(); header.cells.len()];
    for cells in
        [escape_cells(header), delimiter_row].into_iter().chain(rows.iter().map(escape_cells))
    {
        output.extend(["| ", &cells.join(" | "), " |\n"]);
    }
}
