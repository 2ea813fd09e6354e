//! Finds the URLs and IDs in HTML or JSX.

use std::ops::Range;

use regex::regex;

use super::Reference;
use super::anchors::Anchors;
use super::reference::{Role, Syntax};
use super::slug::SlugGenerator;

/// Returns the references in `range` of `text`, and adds the element IDs to `anchors`.
pub(crate) fn scan_html(text: &str, range: Range<usize>, anchors: &mut Anchors) -> Vec<Reference> {
    // The first two alternatives consume a comment and literal content, which hold no tags.
    let tag_pattern = regex!(
        r#"(?is-u)<!--(?u:.)*?(?:-->|\z)|<(?:pre|code|textarea|style)\b(?u:.)*?</(?:pre|code|textarea|style)>|<([a-z][a-z0-9.-]*)((?u:"[^"]*"|'[^']*'|[^<>"'])*)>"#
    );
    let attribute_pattern = regex!(r#"([^\s=/]+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s"']+))"#);
    let html = &text[range];
    let mut references = Vec::new();
    for tag in tag_pattern.captures_iter(html) {
        let Some((element, attributes)) = tag.get(1).zip(tag.get(2)) else { continue };
        let element = element.as_str();
        // A capitalized element is a JSX component, which can give an attribute any meaning.
        let is_component =
            element.starts_with(char::is_uppercase) && element.contains(char::is_lowercase);
        let role = if is_component { Role::Optional } else { Role::Required };
        for attribute in attribute_pattern.captures_iter(attributes.as_str()) {
            let (_, [name, value]) = attribute.extract();
            let urls = match name.to_ascii_lowercase().as_str() {
                "href" | "src" | "poster" => vec![value.trim()],
                "srcset" if !value.contains("data:") => value
                    .split(',')
                    .filter_map(|candidate| candidate.split_whitespace().next())
                    .collect(),
                "id" | "name" => {
                    anchors.ids.push(value.into());
                    continue;
                }
                _ => continue,
            };
            // A value in braces is a JSX expression.
            let urls = urls.into_iter().filter(|url| !url.starts_with('{'));
            references.extend(urls.filter_map(|url| Some(parse_url(text, url)?.with_role(role))));
        }
    }
    if !anchors.dialect.is_generator() {
        add_heading_ids(html, anchors);
    }
    references
}

/// `url` must be a substring of `text`.
fn parse_url(text: &str, url: &str) -> Option<Reference> {
    let range = Range::from(text.substr_range(url)?);
    let reference = Reference::from_url(Syntax::Html, range.start, &url.replace("&amp;", "&"))?;
    Some(reference.with_url_range(text, range))
}

/// GitHub gives a slug to a heading that is written in HTML.
fn add_heading_ids(html: &str, anchors: &mut Anchors) {
    for heading in regex!(r"(?s)<[hH][1-6][^<>]*>(.*?)</[hH][1-6]>").captures_iter(html) {
        let text = regex!(r"<[^<>]*>|&[#a-zA-Z0-9]+;").replace_all(&heading[1], "");
        anchors.ids.push(SlugGenerator::new(anchors.dialect).generate_slug(&text).into());
    }
}
