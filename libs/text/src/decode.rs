//! The one place where a file's bytes become text.

use std::borrow::Cow;
use std::fmt;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;

/// The detector is slow, and this much beyond the first accent tells it enough.
const SAMPLE_BYTES: usize = 64 << 10;

/// The bytes are not text, or not all in one encoding.
#[derive(Debug, PartialEq)]
pub struct NotText {
    /// The first line that cannot be read, counted from 1.
    pub line: usize,
}

/// Reads UTF-8, UTF-16 with a byte order mark, or a legacy encoding such as Windows-1252.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, NotText> {
    let sample_end = bytes
        .len()
        .min(Encoding::ascii_valid_up_to(bytes) + SAMPLE_BYTES);
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&bytes[..sample_end], sample_end == bytes.len());
    let (text, _, is_malformed) = detector.guess(None, Utf8Detection::Allow).decode(bytes);
    let fault = if is_malformed {
        text.find(char::REPLACEMENT_CHARACTER)
    } else {
        text.find('\0')
    };
    match fault {
        Some(at) => Err(NotText {
            line: text[..at].matches('\n').count() + 1,
        }),
        None => Ok(text),
    }
}

impl fmt::Display for NotText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "line {} holds bytes that are not text; save the file as UTF-8",
            self.line
        )
    }
}

impl std::error::Error for NotText {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_usual_encoding_gives_the_same_text() {
        let text = "José García, Málaga\nRenée Müller, Zürich";
        let utf16: Vec<u8> = format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        let legacy = encoding_rs::WINDOWS_1252.encode(text).0;
        for bytes in [text.as_bytes(), &utf16, &legacy] {
            assert_eq!(decode(bytes).as_deref(), Ok(text));
        }
        assert_eq!(decode(b"a\nb\0"), Err(NotText { line: 2 }));
    }
}
