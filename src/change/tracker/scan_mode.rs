//! How much a scan of the workspace reads and stores.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ScanMode {
    /// Hash the visible files. The other entries of the result may be stale.
    HashOnly,
    /// Scan every entry, and store each content that has no copy yet.
    StoreContent,
}
