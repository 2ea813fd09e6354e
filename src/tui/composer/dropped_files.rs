//! Recognizes the paths that a terminal pastes when image files are dropped on it.

use percent_encoding::percent_decode_str;

use crate::conversation::mention::format_mention;

/// Includes formats that no model takes, so that dropping one reports why it is not attached.
const IMAGE_EXTENSIONS: [&str; 8] = ["png", "jpg", "jpeg", "gif", "webp", "heic", "tiff", "bmp"];
const MAX_DROP_BYTES: usize = 16 << 10;

/// Returns a mention for each path in `paste`, or `None` unless it holds only paths of images.
pub(super) fn convert_to_mentions(paste: &str) -> Option<String> {
    if paste.len() > MAX_DROP_BYTES {
        return None;
    }
    let paste = paste.trim().replace('\r', "\n");
    // Most terminals quote each path for a shell. The others paste one path on each line.
    let quoted_paths = shlex::split(&paste).unwrap_or_default();
    format_mentions(quoted_paths.iter().map(String::as_str))
        .or_else(|| format_mentions(paste.lines().filter(|line| !line.is_empty())))
}

fn format_mentions<'a>(words: impl Iterator<Item = &'a str>) -> Option<String> {
    let mentions = words.map(|word| Some(format_mention(&parse_image_path(word)?) + " "));
    mentions.collect::<Option<String>>().filter(|mentions| !mentions.is_empty())
}

fn parse_image_path(word: &str) -> Option<String> {
    let path = match word.strip_prefix("file://") {
        Some(encoded_path) => percent_decode_str(encoded_path).decode_utf8().ok()?.into_owned(),
        None => word.to_owned(),
    };
    let extension = path.rsplit_once('.')?.1.to_ascii_lowercase();
    let is_absolute = path.starts_with('/') || path.starts_with("~/");
    (is_absolute && IMAGE_EXTENSIONS.contains(&extension.as_str())).then_some(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_paste_of_image_paths_becomes_mentions() {
        for paste in ["'/a/b c.PNG' ", r"/a/b\ c.PNG", "/a/b c.PNG", "file:///a/b%20c.PNG\r\n"] {
            assert_eq!(convert_to_mentions(paste).unwrap(), "@\"/a/b c.PNG\" ", "{paste}");
        }
        assert_eq!(convert_to_mentions("/a.png ~/b.jpg").unwrap(), "@/a.png @~/b.jpg ");
        for paste in ["", "logo.png", "/a/b.txt", "rm /a.png", "/a.png is blurry", "/a.png\n/b"] {
            assert_eq!(convert_to_mentions(paste), None, "{paste}");
        }
    }
}
