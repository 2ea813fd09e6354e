//! Parses the front matter of a skill or a custom command.

use serde::Deserialize;

#[derive(Deserialize)]
struct FrontMatter {
    description: String,
}

/// Splits `text` into its front matter, which may be empty, and its body.
pub(crate) fn split_front_matter(text: &str) -> (&str, &str) {
    let parts = text.trim_start().strip_prefix("---").and_then(|rest| rest.split_once("\n---"));
    parts.unwrap_or(("", text))
}

/// Returns the `description` on one line. Skills often have an unquoted colon there, which is
/// invalid YAML, so the rest of that line is then taken literally.
pub(crate) fn parse_description(text: &str) -> Option<String> {
    let (yaml, _) = split_front_matter(text);
    let description = match serde_saphyr::from_str(yaml) {
        Ok(FrontMatter { description }) => description,
        Err(_) => yaml.lines().find_map(|line| line.strip_prefix("description:"))?.to_owned(),
    };
    Some(description.trim().replace('\n', " "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn description_is_parsed_from_valid_and_invalid_yaml() {
        for (text, expected) in [
            ("---\ndescription: >\n  Ties\n  knots\n---\nBody", Some("Ties knots")),
            ("---\ndescription: Sorts: by age\n---\n", Some("Sorts: by age")),
            ("---\nname: knots\n---\ndescription: body", None),
            ("No front matter", None),
        ] {
            assert_eq!(parse_description(text).as_deref(), expected, "{text}");
        }
    }
}
