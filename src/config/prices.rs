//! The `prices` table of a profile.

use serde::{Deserialize, Serialize};

/// In US dollars per million tokens.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Prices {
    pub input: f64,
    pub output: f64,
    /// For input that is read from the prompt cache. The default is `input`.
    pub cache_read: Option<f64>,
    /// For input that is written to the prompt cache. The default is `input`.
    pub cache_write: Option<f64>,
}

impl Prices {
    pub(super) fn is_valid(&self) -> bool {
        let prices = [Some(self.input), Some(self.output), self.cache_read, self.cache_write];
        prices.into_iter().flatten().all(|price| price.is_finite() && price >= 0.0)
    }
}
