//! Removes a copy's path prefix from a stream of output, so that it shows the workspace's paths.

use std::borrow::Cow;
use std::mem::take;

use bstr::ByteSlice;

/// The default filter changes nothing.
#[derive(Debug, Default)]
pub(crate) struct PrefixFilter {
    prefix: Vec<u8>,
    /// A suffix of the input that may be the start of `prefix`.
    pending_bytes: Vec<u8>,
}

impl PrefixFilter {
    pub(crate) fn new(prefix: &[u8]) -> Self {
        Self { prefix: prefix.to_vec(), pending_bytes: Vec::new() }
    }

    /// Returns the filtered output that is complete after `chunk`.
    pub(crate) fn filter_chunk<'a>(&mut self, chunk: &'a [u8]) -> Cow<'a, [u8]> {
        if self.prefix.is_empty() {
            return chunk.into();
        }
        self.pending_bytes.extend_from_slice(chunk);
        let mut output = self.pending_bytes.replace(&self.prefix, "");
        let pending_length =
            (1..self.prefix.len()).rfind(|&length| output.ends_with(&self.prefix[..length]));
        self.pending_bytes = output.split_off(output.len() - pending_length.unwrap_or_default());
        output.into()
    }

    /// Ends the stream, and returns the remaining output.
    pub(crate) fn finish(&mut self) -> Vec<u8> {
        take(&mut self.pending_bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_is_independent_of_chunk_size() {
        let input = b"/t/root/a.py:1 /t/t/root/b /t/ro";
        for chunk_size in 1..=input.len() {
            let mut filter = PrefixFilter::new(b"/t/root");
            let mut output = Vec::new();
            for chunk in input.chunks(chunk_size) {
                output.extend_from_slice(&filter.filter_chunk(chunk));
            }
            output.extend(filter.finish());
            assert_eq!(output.as_bstr(), "/a.py:1 /t/b /t/ro", "chunk size {chunk_size}");
        }
    }
}
