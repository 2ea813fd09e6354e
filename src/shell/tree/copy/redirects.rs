//! Rewrites absolute paths of the originals to those of their copies.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use crate::shell::tree::roots::TreeRoots;

/// Apart from whitespace, the bytes that can precede an absolute path.
const DELIMITERS: &[u8] = b"\"'`=:,;([{>|&@!";

const QUOTES: &[u8] = b"\"'`";

pub(crate) struct Redirects {
    prefix: PathBuf,
    /// Each spelling of a root, with its canonical path.
    aliases: Vec<(PathBuf, PathBuf)>,
}

impl Redirects {
    pub(crate) fn new(prefix: &Path, roots: &TreeRoots, workspace_root: &Path) -> Self {
        let mut aliases = Vec::from_iter(roots.paths().map(|root| (root.into(), root.into())));
        let cargo_outputs = roots.cargo_outputs.iter().cloned();
        aliases.extend(cargo_outputs.map(|root| (root.alias, root.canonical_path)));
        // The user's shell may have entered the workspace through a symlink.
        if let Some(logical_path) = std::env::var_os("PWD").map(PathBuf::from)
            && logical_path.is_absolute()
            && logical_path.canonicalize().is_ok_and(|path| path == workspace_root)
        {
            aliases.push((logical_path, workspace_root.to_owned()));
        }
        aliases.sort_unstable();
        aliases.dedup();
        Self { prefix: prefix.to_owned(), aliases }
    }

    pub(crate) fn prefix(&self) -> &Path {
        &self.prefix
    }

    /// Returns the path of the copy of `path`, or `path` itself if it is not below a root.
    pub(crate) fn redirect_path(&self, path: &Path) -> PathBuf {
        let redirected = self.aliases.iter().find_map(|(alias, root)| {
            let mut copy_path = add_prefix(&self.prefix, root);
            copy_path.extend(path.strip_prefix(alias).ok()?);
            Some(copy_path)
        });
        redirected.unwrap_or_else(|| path.to_owned())
    }

    /// Redirects the paths in a command or a variable, including those that start with `~` or
    /// `$HOME`. Returns `None` if `text` has none.
    pub(crate) fn redirect_text(&self, text: &[u8]) -> Option<Vec<u8>> {
        let home = std::env::home_dir();
        let home_aliases = self.aliases.iter().flat_map(|(alias, root)| {
            let relative_path = home.as_ref().and_then(|home| alias.strip_prefix(home).ok());
            let spellings = relative_path.into_iter().flat_map(|relative_path| {
                ["~", "$HOME", "${HOME}"].map(|home| Path::new(home).join(relative_path))
            });
            spellings.map(move |spelling| (spelling, root.clone()))
        });
        let aliases = Vec::from_iter(self.aliases.iter().cloned().chain(home_aliases));
        self.replace_aliases(text, &aliases, |_, _| true)
    }

    /// Redirects the paths in the `content` of a file. Returns `None` if it is binary or has none.
    pub(crate) fn redirect_file(&self, content: &[u8]) -> Option<Vec<u8>> {
        if content.contains(&0) {
            return None;
        }
        self.replace_aliases(content, &self.aliases, is_unambiguous)
    }

    /// `accepts` receives an alias that occurs in `text`, and the text that follows it.
    fn replace_aliases(
        &self,
        text: &[u8],
        aliases: &[(PathBuf, PathBuf)],
        accepts: impl Fn(&Path, &[u8]) -> bool,
    ) -> Option<Vec<u8>> {
        let mut matches = Vec::new();
        for (alias, root) in aliases {
            let pattern = alias.as_os_str().as_bytes();
            for start in text.find_iter(pattern) {
                let end = start + pattern.len();
                let suffix = &text[end..];
                let is_name_continued = suffix.first().copied().is_some_and(is_name_byte);
                if is_path_start(&text[..start]) && !is_name_continued && accepts(alias, suffix) {
                    matches.push((start, end, root));
                }
            }
        }
        if matches.is_empty() {
            return None;
        }
        matches.sort_unstable();
        let mut output = Vec::with_capacity(text.len());
        let mut offset = 0;
        for (start, end, root) in matches {
            if start >= offset {
                output.extend_from_slice(&text[offset..start]);
                output.extend_from_slice(add_prefix(&self.prefix, root).as_os_str().as_bytes());
                offset = end;
            }
        }
        output.extend_from_slice(&text[offset..]);
        Some(output)
    }
}

/// Returns the absolute `path` below `prefix`.
pub(crate) fn add_prefix(prefix: &Path, path: &Path) -> PathBuf {
    prefix.components().chain(path.components().skip(1)).collect()
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"._-+@~".contains(&byte)
}

/// Whether an absolute path can start after `text`: after a delimiter, an option such as `-I`, or
/// the slashes of a `file://` URL.
fn is_path_start(text: &[u8]) -> bool {
    let ends_with_delimiter = |text: &[u8]| {
        text.last().is_none_or(|byte| byte.is_ascii_whitespace() || DELIMITERS.contains(byte))
    };
    let letter_count = text.iter().rev().take_while(|byte| byte.is_ascii_alphabetic()).count();
    let before_option = text[..text.len() - letter_count].strip_suffix(b"-");
    ends_with_delimiter(text)
        || text.ends_with(b"//")
        || before_option.is_some_and(ends_with_delimiter)
}

/// In source code, a root such as `/app` is more often a URL or the end of a concatenated path. It
/// counts as a path only if `suffix` names an entry of it, or if it is not a whole string literal.
fn is_unambiguous(root: &Path, suffix: &[u8]) -> bool {
    if root.components().count() > 2 {
        return true;
    }
    match suffix {
        [b'/', rest @ ..] => {
            let name = rest.split(|&byte| !is_name_byte(byte)).next().unwrap_or_default();
            !name.is_empty() && root.join(OsStr::from_bytes(name)).exists()
        }
        [byte, ..] => !QUOTES.contains(byte),
        [] => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn redirect_file(root: &str, content: &str) -> String {
        let redirects =
            Redirects { prefix: "/P".into(), aliases: vec![(root.into(), root.into())] };
        redirects
            .redirect_file(content.as_bytes())
            .map_or(content.into(), |bytes| String::from_utf8(bytes).unwrap())
    }

    #[test]
    fn only_whole_absolute_paths_are_redirected() {
        for (content, expected) in [
            ("/a/b", "/P/a/b"),
            ("#!/a/b/python", "#!/P/a/b/python"),
            ("PATH=/a/b/c:/a/b", "PATH=/P/a/b/c:/P/a/b"),
            ("cc -I/a/b/include '/a/b'", "cc -I/P/a/b/include '/P/a/b'"),
            ("file:///a/b", "file:///P/a/b"),
        ] {
            assert_eq!(redirect_file("/a/b", content), expected);
        }
        for content in
            ["/a/b2", "/a/b.old", "/x/a/b", "${x}/a/b", "http://a/b", "x-y/a/b", "\0 /a/b"]
        {
            assert_eq!(redirect_file("/a/b", content), content);
        }
    }

    #[test]
    fn top_level_root_is_redirected_only_where_it_is_a_path() {
        assert_eq!(redirect_file("/usr", "cd /usr; '/usr/bin/x'"), "cd /P/usr; '/P/usr/bin/x'");
        for content in ["base + '/usr'", "get('/usr/settings')", "</usr>"] {
            assert_eq!(redirect_file("/usr", content), content);
        }
    }
}
