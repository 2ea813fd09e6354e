//! Size limits of a batch, which is planned in memory.

pub(crate) const MAX_BATCH_FILES: usize = 20_000;
pub(crate) const MAX_BATCH_BYTES: usize = 512 << 20;
