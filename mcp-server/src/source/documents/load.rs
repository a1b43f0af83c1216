//! Gathers documents from folders, files, URLs and bundles. A bad one is reported and skipped.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{
    File, {self},
};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use flate2::read::GzDecoder;
use reqwest::header::CONTENT_TYPE;
use secrecy::SecretString;
use tokio::runtime::Handle;
use url::Url;

use super::{Library, pdf};
use crate::age::Aged;
use crate::environment::Environment;
use crate::live::Loader;
use crate::source::web;
use crate::unreachable::Unreachable;

pub(super) const MAX_FILE_BYTES: usize = 32 << 20;
const MAX_BUNDLE_BYTES: u64 = 256 << 20;
const MAX_LIBRARY_BYTES: usize = 256 << 20;
const MAX_FILES: usize = 20_000;
/// What a line costs to keep, beyond its text.
const LINE_BYTES: usize = 64;

#[derive(Clone)]
pub(crate) struct DocumentLoader {
    places: Vec<Place>,
    pdf_command: Vec<OsString>,
}

#[derive(Clone)]
enum Place {
    Disk(PathBuf),
    Web(Url, reqwest::Client),
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Text,
    Pdf,
    Bundle,
}

struct Gatherer<'a> {
    library: Library,
    bytes_left: usize,
    pdf_command: &'a [OsString],
    runtime: Handle,
    outage: Option<Unreachable>,
}

impl DocumentLoader {
    pub fn new(
        places: &[String],
        headers: &BTreeMap<String, SecretString>,
        environment: &Environment,
    ) -> Result<Self> {
        ensure!(
            !places.is_empty(),
            "`documents` must list folders, files or URLs"
        );
        let client = || web::client(headers, |first, next| first.origin() == next.origin());
        let client = places
            .iter()
            .any(|place| web::is_url(place))
            .then(client)
            .transpose()?;
        let place = |place: &String| match client.as_ref().filter(|_| web::is_url(place)) {
            Some(client) => Ok(Place::Web(
                place.parse().context("a URL in `documents`")?,
                client.clone(),
            )),
            None => {
                let path = environment.folder.join(place);
                ensure!(
                    path.exists(),
                    "there is no file or folder {}",
                    path.display()
                );
                Ok(Place::Disk(path))
            }
        };
        Ok(Self {
            places: places.iter().map(place).collect::<Result<_>>()?,
            pdf_command: environment.pdf_command.clone(),
        })
    }

    fn gather(&self, runtime: Handle) -> Result<Library> {
        let (library, pdf_command) = (Library::default(), &self.pdf_command[..]);
        let mut gatherer = Gatherer {
            library,
            bytes_left: MAX_LIBRARY_BYTES,
            pdf_command,
            runtime,
            outage: None,
        };
        for place in &self.places {
            match place {
                Place::Disk(path) if path.is_dir() => {
                    gatherer.attempt(&file_name(path), |this| this.folder(path, ""))
                }
                Place::Disk(path) => gatherer.file(path, &file_name(path)),
                Place::Web(url, client) => gatherer.url(url, client),
            }
        }
        match gatherer.outage {
            // With nothing to offer, it is better to fail and be tried again.
            Some(outage) if gatherer.library.documents.is_empty() => Err(outage.into()),
            _ => Ok(gatherer.library),
        }
    }
}

impl Loader for DocumentLoader {
    type Value = Library;

    async fn fingerprint(&self) -> Result<Option<Aged<String>>> {
        Ok(None)
    }

    async fn load(&self) -> Result<Aged<Library>> {
        let (loader, runtime) = (self.clone(), Handle::current());
        tokio::task::spawn_blocking(move || loader.gather(runtime).map(Aged::fresh)).await?
    }
}

impl Gatherer<'_> {
    fn attempt(&mut self, name: &str, read: impl FnOnce(&mut Self) -> Result<()>) {
        let Err(error) = read(self) else { return };
        let reason = format!("{error:#}");
        tracing::warn!(name, reason, "a document was skipped");
        self.library.skipped.push((name.to_owned(), reason));
        self.outage = error.downcast().ok().or(self.outage.take());
    }

    fn count_file(&self) -> Result<()> {
        ensure!(
            self.library.documents.len() + self.library.skipped.len() < MAX_FILES,
            "there are over {MAX_FILES} files"
        );
        Ok(())
    }

    fn folder(&mut self, path: &Path, prefix: &str) -> Result<()> {
        let mut entries: Vec<_> = fs::read_dir(path)?.collect::<Result<_, _>>()?;
        entries.sort_by_key(fs::DirEntry::file_name);
        for entry in entries {
            self.count_file()?;
            let (name, kind) = (
                format!("{prefix}{}", file_name(&entry.path())),
                entry.file_type()?,
            );
            if is_hidden(&name) {
                continue;
            } else if kind.is_dir() {
                self.attempt(&name, |this| {
                    this.folder(&entry.path(), &format!("{name}/"))
                });
            } else if kind.is_file() {
                self.file(&entry.path(), &name);
            } else {
                self.attempt(&name, |_| bail!("links are not followed"));
            }
        }
        Ok(())
    }

    fn file(&mut self, path: &Path, name: &str) {
        self.attempt(name, |this| {
            this.add(name, Format::of(name)?, &mut File::open(path)?)
        });
    }

    fn url(&mut self, url: &Url, client: &reqwest::Client) {
        // Only the last segment, since the rest may hold a key.
        let last = url.path().rsplit('/').find(|segment| !segment.is_empty());
        let name = last.or(url.host_str()).unwrap_or_default();
        self.attempt(name, |this| {
            let response = this.runtime.block_on(web::get(client, url.clone()))?;
            let media_type = response
                .headers()
                .get(CONTENT_TYPE)
                .and_then(|value| value.to_str().ok());
            let format = Format::of(name)
                .or_else(|error| media_type.and_then(Format::of_media_type).ok_or(error));
            let body = this.runtime.block_on(web::body(response, MAX_FILE_BYTES))?;
            this.add(name, format?, &mut &body[..])
        });
    }

    /// Nothing is unpacked to disk, so an entry's name is only a name.
    fn bundle(&mut self, name: &str, content: &mut dyn Read) -> Result<()> {
        let mut archive = tar::Archive::new(GzDecoder::new(content).take(MAX_BUNDLE_BYTES));
        let broken = || {
            format!(
                "it is damaged, or unpacks to over {} MiB",
                MAX_BUNDLE_BYTES >> 20
            )
        };
        for entry in archive.entries().with_context(broken)? {
            self.count_file()?;
            let mut entry = entry.with_context(broken)?;
            let inner = entry
                .path()?
                .to_string_lossy()
                .trim_start_matches("./")
                .to_owned();
            if entry.header().entry_type().is_file() && !is_hidden(&inner) {
                let name = format!("{name}/{inner}");
                self.attempt(&name, |this| match Format::of(&inner)? {
                    Format::Bundle => bail!("a bundle inside a bundle is not opened"),
                    _ if entry.size() > MAX_FILE_BYTES as u64 => {
                        bail!("it is over {} MiB", MAX_FILE_BYTES >> 20)
                    }
                    format => this.add(&name, format, &mut entry),
                });
            }
        }
        ensure!(archive.into_inner().limit() > 0, broken());
        Ok(())
    }

    fn add(&mut self, name: &str, format: Format, content: &mut dyn Read) -> Result<()> {
        if format == Format::Bundle {
            return self.bundle(name, content);
        }
        let mut bytes = Vec::new();
        content
            .take(MAX_FILE_BYTES as u64 + 1)
            .read_to_end(&mut bytes)?;
        ensure!(
            bytes.len() <= MAX_FILE_BYTES,
            "it is over {} MiB",
            MAX_FILE_BYTES >> 20
        );
        if format == Format::Pdf {
            bytes = self.runtime.block_on(pdf::text(self.pdf_command, &bytes))?;
        }
        let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
        ensure!(!malformed && !text.contains('\0'), "it is not UTF-8 text");
        ensure!(!text.trim().is_empty(), "it is empty");
        let cost = text.len() + LINE_BYTES * text.split(['\n', '\r']).count();
        self.bytes_left = (self.bytes_left.checked_sub(cost)).with_context(|| {
            format!(
                "the documents together would be over {} MiB",
                MAX_LIBRARY_BYTES >> 20
            )
        })?;
        self.library.add(name.to_owned(), &text);
        Ok(())
    }
}

impl Format {
    fn of(name: &str) -> Result<Self> {
        let name = name.to_lowercase();
        match name.rsplit_once('.').map_or("", |(_, extension)| extension) {
            "md" | "markdown" | "mdx" | "txt" | "text" | "rst" => Ok(Self::Text),
            "pdf" => Ok(Self::Pdf),
            extension if extension == "tgz" || name.ends_with(".tar.gz") => Ok(Self::Bundle),
            _ => bail!("it is not Markdown, text, PDF or a tgz bundle"),
        }
    }

    fn of_media_type(header: &str) -> Option<Self> {
        match header.split(';').next()?.trim() {
            "text/plain" | "text/markdown" => Some(Self::Text),
            "application/pdf" => Some(Self::Pdf),
            "application/gzip" | "application/x-gzip" => Some(Self::Bundle),
            _ => None,
        }
    }
}

fn file_name(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

fn is_hidden(name: &str) -> bool {
    name.split('/').any(|part| part.starts_with('.'))
}
