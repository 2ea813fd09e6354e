//! Parses the arguments of `/require`.

use crate::verify::Criterion;

/// One valid input for each criterion kind, one per line.
pub(super) const CRITERION_EXAMPLES: &str = r#"present "17 May" in plan.md
absent "3 May"
card "Rebook hall" in Done of board.md done
exists logo.png
structure *.md
command cargo test"#;

/// Parses `KIND TEXT`. A quoted `TEXT` may be followed by a location clause such as `in FILE`. An
/// unquoted `TEXT` extends to the end of `line`.
pub(super) fn parse_criterion(line: &str) -> Option<Criterion> {
    let (kind, arguments) = line.trim_start_matches("--").split_once(char::is_whitespace)?;
    let arguments = arguments.trim();
    let is_quoted = arguments.starts_with(['"', '\'']);
    let words = if is_quoted { shlex::split(arguments)? } else { vec![arguments.to_owned()] };
    let (text, location) = words.split_first()?;
    let text = text.clone();
    let location: Vec<&str> = location.iter().map(String::as_str).collect();
    let join_path =
        |words: &[&str]| if words.is_empty() { "*".to_owned() } else { words.join(" ") };
    Some(match (kind, location.as_slice()) {
        ("present", path_words @ [] | ["in", path_words @ ..]) => {
            Criterion::Present { file: join_path(path_words), text }
        }
        ("absent", path_words @ [] | ["in", path_words @ ..]) => {
            Criterion::Absent { file: join_path(path_words), text }
        }
        ("exists", []) => Criterion::Exists { file: text },
        ("structure", []) => Criterion::Structure { file: text },
        ("command", []) => Criterion::from_command(text),
        ("command", _) => Criterion::from_command(arguments),
        ("card" | "kanban", ["in", list, "of", file, suffix @ ..])
            if matches!(suffix, [] | ["done"]) =>
        {
            Criterion::Kanban {
                file: file.to_string(),
                card: text,
                list: list.to_string(),
                done: !suffix.is_empty(),
            }
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn criteria_parse_from_their_display_syntax() {
        for (input, expected) in [
            ("absent it's in May", Some("absent \"it's in May\" in *")),
            ("--present '17 May' in my plan.md", Some("present \"17 May\" in my plan.md")),
            ("command cargo test -p 'a b'", Some("command cargo test -p 'a b'")),
            ("card \"Dig\" in \"To do\" of b.md", Some("kanban \"Dig\" open in To do of b.md")),
            ("absent \"a\" b", None),
            ("absent \"a", None),
            ("absent", None),
            ("gone x", None),
        ] {
            let actual = parse_criterion(input).map(|criterion| criterion.to_string());
            assert_eq!(actual.as_deref(), expected, "{input}");
        }
        assert!(CRITERION_EXAMPLES.lines().all(|example| parse_criterion(example).is_some()));
    }
}
