//! Tracks the unsaved buffers of an attached editor.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::path::Path;

use parking_lot::Mutex;

use super::{Hash, RelPath, text};

/// The editor did not respond to a query.
#[derive(Debug)]
pub(crate) struct EditorTimeout;

type BufferQuery = dyn Fn(&Path) -> Result<Option<String>, EditorTimeout> + Send + Sync;

/// A connection to an editor, with a cache of its unsaved buffers.
pub(crate) struct Editor {
    query_buffer: Box<BufferQuery>,
    buffers: Mutex<Buffers>,
}

#[derive(Default)]
struct Buffers {
    unsaved: BTreeMap<RelPath, String>,
    /// Every version that was seen on disk. A buffer that matches one is stale, not unsaved.
    saved_hashes: HashSet<(RelPath, Hash)>,
}

impl Editor {
    /// `query_buffer` returns the editor's text for an absolute path, or `None` if it has none.
    pub(crate) fn new(
        query_buffer: impl Fn(&Path) -> Result<Option<String>, EditorTimeout> + Send + Sync + 'static,
    ) -> Self {
        Self { query_buffer: Box::new(query_buffer), buffers: Mutex::default() }
    }

    /// Queries the buffer for `path` and caches it if it is unsaved. Skips the query unless
    /// `disk_content` is valid text.
    pub(super) fn refresh_buffer(
        &self,
        path: RelPath,
        absolute_path: &Path,
        disk_content: Option<&[u8]>,
    ) -> Result<(), EditorTimeout> {
        self.buffers.lock().unsaved.remove(&path);
        let saved = disk_content.filter(|content| !text::is_binary(content)).map(text::decode);
        // The editor may support an encoding that Surety does not, so the texts would differ.
        let Some(saved) = saved.filter(|decoded| !decoded.is_lossy) else { return Ok(()) };
        let buffer = (self.query_buffer)(absolute_path)?;
        let mut buffers = self.buffers.lock();
        buffers.saved_hashes.insert((path.clone(), hash_normalized_text(&saved.text)));
        if let Some(buffer) = buffer
            && !buffers.saved_hashes.contains(&(path.clone(), hash_normalized_text(&buffer)))
        {
            buffers.unsaved.insert(path, buffer);
        }
        Ok(())
    }

    pub(super) fn list_unsaved_paths(&self) -> Vec<RelPath> {
        self.buffers.lock().unsaved.keys().cloned().collect()
    }

    pub(super) fn get_unsaved_text(&self, path: &RelPath) -> Option<String> {
        self.buffers.lock().unsaved.get(path).cloned()
    }
}

impl fmt::Debug for Editor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Editor")
    }
}

/// Hashes `text` without what editors alter: the byte order mark, the line ending style and
/// trailing line feeds.
fn hash_normalized_text(text: &str) -> Hash {
    let normalized = text.trim_start_matches('\u{FEFF}').replace("\r\n", "\n");
    Hash::from_content(normalized.trim_end_matches('\n'))
}
