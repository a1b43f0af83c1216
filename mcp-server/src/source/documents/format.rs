//! The files that can be read as documents.

use anyhow::{Result, bail};

/// The cap on one file, and on the text that comes out of a PDF.
pub(super) const MAX_FILE_BYTES: usize = 32 << 20;

/// How a file is read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum DocumentFormat {
    Text,
    Pdf,
    /// A gzipped tar archive of other files.
    Bundle,
}

impl DocumentFormat {
    pub fn of_name(name: &str) -> Result<Self> {
        let name = name.to_lowercase();
        let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
        match extension {
            "md" | "markdown" | "mdx" | "txt" | "text" | "rst" => Ok(Self::Text),
            "pdf" => Ok(Self::Pdf),
            "tgz" => Ok(Self::Bundle),
            "gz" if name.ends_with(".tar.gz") => Ok(Self::Bundle),
            _ => bail!("it is not Markdown, text, PDF or a tgz bundle"),
        }
    }

    pub fn of_content_type(header: &str) -> Option<Self> {
        match header.split(';').next()?.trim() {
            "text/plain" | "text/markdown" => Some(Self::Text),
            "application/pdf" => Some(Self::Pdf),
            "application/gzip" | "application/x-gzip" => Some(Self::Bundle),
            _ => None,
        }
    }
}
