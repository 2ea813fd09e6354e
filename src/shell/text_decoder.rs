//! Converts a stream of terminal output to plain text.

use super::ansi_filter::AnsiFilter;

/// Decodes UTF-8 and strips escape sequences. A chunk may end inside either.
pub(crate) struct TextDecoder {
    decoder: encoding_rs::Decoder,
    ansi_filter: AnsiFilter,
}

impl Default for TextDecoder {
    fn default() -> Self {
        Self {
            decoder: encoding_rs::UTF_8.new_decoder_without_bom_handling(),
            ansi_filter: AnsiFilter::default(),
        }
    }
}

impl TextDecoder {
    /// Appends the text of `bytes` to `output`. `is_last` marks the end of the stream.
    pub(crate) fn append_decoded(&mut self, output: &mut String, bytes: &[u8], is_last: bool) {
        let capacity = self.decoder.max_utf8_buffer_length(bytes.len());
        let mut decoded = String::with_capacity(capacity.unwrap_or_default());
        // `decoded` has worst-case capacity, so the decoder always consumes all of `bytes`.
        let _ = self.decoder.decode_to_string(bytes, &mut decoded, is_last);
        self.ansi_filter.append_filtered(output, &decoded);
    }
}
