//! Converting an MCP tool result into text and images for the model.

use base64::prelude::{BASE64_STANDARD, Engine};
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde_json::Value;

use crate::model::Image;

/// Each image takes about 1,500 tokens of the context window.
const MAX_IMAGES: usize = 8;

#[derive(Debug, Default)]
pub(crate) struct McpOutput {
    pub text: String,
    pub images: Vec<Image>,
}

impl McpOutput {
    /// Joins the content blocks of `result`, and its structured content unless they repeat it.
    pub(super) fn from_result(result: &CallToolResult) -> Self {
        let mut output = Self::default();
        let mut lines: Vec<_> =
            result.content.iter().map(|block| output.add_block(block)).collect();
        if let Some(structured_content) = &result.structured_content
            && !is_serialized_in(structured_content, &lines)
        {
            lines.push(structured_content.to_string());
        }
        output.text = lines.join("\n");
        if output.text.is_empty() {
            output.text = "The tool returned nothing.".to_owned();
        }
        output
    }

    /// Stores the image in `block`, if any. Returns the text that represents `block`.
    fn add_block(&mut self, block: &ContentBlock) -> String {
        match block {
            ContentBlock::Text(content) => content.text.clone(),
            ContentBlock::Image(content) => self.add_image(&content.data),
            ContentBlock::ResourceLink(link) => format!("[a link to {}]", link.uri),
            ContentBlock::Resource(content) => match &content.resource {
                ResourceContents::TextResourceContents { text, .. } => text.clone(),
                ResourceContents::BlobResourceContents {
                    mime_type: Some(media_type),
                    blob,
                    ..
                } if media_type.starts_with("image/") => self.add_image(blob),
                _ => "[a binary resource, not shown]".to_owned(),
            },
            _ => "[audio, not shown]".to_owned(),
        }
    }

    /// The media type is detected, because a provider rejects one that does not match the data.
    fn add_image(&mut self, base64: &str) -> String {
        if self.images.len() == MAX_IMAGES {
            return format!("[an image, not shown: a result can have at most {MAX_IMAGES}]");
        }
        match BASE64_STANDARD.decode(base64).ok().and_then(|bytes| Image::from_bytes(&bytes)) {
            Some(image) => {
                self.images.push(image);
                format!("[image {}]", self.images.len())
            }
            None => format!(
                "[an image, not shown: it is not a PNG, JPEG, GIF or WebP file of at most {} KiB]",
                Image::MAX_BYTES >> 10
            ),
        }
    }
}

/// Whether `texts` contain all of `value`. Servers should repeat structured content as text. The
/// official SDKs wrap a value that is not an object in `result`, and Python's sends one text for
/// each element of a list.
fn is_serialized_in(value: &Value, texts: &[String]) -> bool {
    let is_serialization = |value: &Value, text: &String| {
        value == text || serde_json::from_str::<Value>(text).is_ok_and(|parsed| parsed == *value)
    };
    texts.iter().any(|text| is_serialization(value, text))
        || match value {
            Value::Object(fields) if fields.len() == 1 => {
                fields.get("result").is_some_and(|result| is_serialized_in(result, texts))
            }
            Value::Array(elements) if !texts.is_empty() && elements.len() == texts.len() => {
                elements.iter().zip(texts).all(|(element, text)| is_serialization(element, text))
            }
            _ => false,
        }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn convert_result(result: Value) -> McpOutput {
        McpOutput::from_result(&serde_json::from_value(result).unwrap())
    }

    #[test]
    fn structured_content_is_appended_unless_the_text_repeats_it() {
        for (texts, structured_content, expected) in [
            (vec!["1 match"], json!({ "id": 17 }), "1 match\n{\"id\":17}"),
            (vec![], json!({ "result": [] }), "{\"result\":[]}"),
            (vec!["{ \"id\": 17 }"], json!({ "id": 17 }), "{ \"id\": 17 }"),
            (vec!["done"], json!({ "result": "done" }), "done"),
            (vec!["a", "2"], json!({ "result": ["a", 2] }), "a\n2"),
        ] {
            let blocks = texts.iter().map(|text| json!({ "type": "text", "text": text }));
            let content = Value::from_iter(blocks);
            let result = json!({ "content": content, "structuredContent": structured_content });
            assert_eq!(convert_result(result).text, expected);
        }
    }

    #[test]
    fn only_valid_images_are_attached_up_to_the_limit() {
        let build_block = |data| json!({ "type": "image", "mimeType": "image/png", "data": data });
        let mut blocks = vec![build_block("not base64"), build_block("PHN2Zz4=")];
        blocks.extend(vec![build_block("R0lGODlh"); MAX_IMAGES + 1]);
        let McpOutput { text, images } = convert_result(json!({ "content": blocks }));
        assert_eq!(images.len(), MAX_IMAGES);
        assert_eq!(images[0].media_type, "image/gif");
        assert_eq!(text.matches("not shown").count(), 3, "{text}");
    }
}
