//! Gathers documents from folders, files, URLs and bundles. A bad one is reported and skipped.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use flate2::read::GzDecoder;
use reqwest::Client;
use reqwest::header::CONTENT_TYPE;
use secrecy::SecretString;
use tokio::runtime::Handle;
use url::Url;

use super::format::{DocumentFormat, MAX_FILE_BYTES};
use super::library::Library;
use super::pdf;
use crate::age::Aged;
use crate::environment::Environment;
use crate::live::Loader;
use crate::source::web;
use crate::unreachable::Unreachable;

const MAX_BUNDLE_BYTES: u64 = 256 << 20;
const MAX_LIBRARY_BYTES: usize = 256 << 20;
const MAX_FILES: usize = 20_000;
/// What a line costs to keep, beyond its text.
const LINE_OVERHEAD_BYTES: usize = 64;

/// Reads everything that one source's `documents` lists.
#[derive(Clone)]
pub(crate) struct DocumentLoader {
    locations: Vec<DocumentLocation>,
    pdf_command: Vec<OsString>,
}

#[derive(Clone)]
enum DocumentLocation {
    Disk(PathBuf),
    Web(Url, Client),
}

/// One load in progress. It runs on a blocking thread.
struct LibraryBuilder<'a> {
    library: Library,
    bytes_left: usize,
    pdf_command: &'a [OsString],
    runtime: Handle,
    /// The latest failure of a URL that was down.
    outage: Option<Unreachable>,
}

impl DocumentLoader {
    pub fn new(
        listed: &[String],
        headers: &BTreeMap<String, SecretString>,
        environment: &Environment,
    ) -> Result<Self> {
        ensure!(
            !listed.is_empty(),
            "`documents` must list folders, files or URLs"
        );
        let client = if listed.iter().any(|location| web::is_url(location)) {
            Some(web::client(headers, |first, next| {
                first.origin() == next.origin()
            })?)
        } else {
            None
        };
        let mut locations = Vec::new();
        for location in listed {
            if web::is_url(location)
                && let Some(client) = &client
            {
                let url = location.parse().context("a URL in `documents`")?;
                locations.push(DocumentLocation::Web(url, client.clone()));
            } else {
                let path = environment.folder.join(location);
                ensure!(
                    path.exists(),
                    "there is no file or folder {}",
                    path.display()
                );
                locations.push(DocumentLocation::Disk(path));
            }
        }
        Ok(Self {
            locations,
            pdf_command: environment.pdf_command.clone(),
        })
    }

    fn read_all(&self, runtime: Handle) -> Result<Library> {
        let mut builder = LibraryBuilder {
            library: Library::default(),
            bytes_left: MAX_LIBRARY_BYTES,
            pdf_command: &self.pdf_command,
            runtime,
            outage: None,
        };
        for location in &self.locations {
            let name = location.name();
            let result = match location {
                DocumentLocation::Disk(path) if path.is_dir() => builder.add_folder(path, ""),
                DocumentLocation::Disk(path) => builder.add_file(&name, path),
                DocumentLocation::Web(url, client) => builder.add_url(&name, url, client),
            };
            builder.skip_if_failed(name, result);
        }
        match builder.outage {
            // With nothing to offer, it is better to fail and be tried again.
            Some(outage) if builder.library.documents().is_empty() => Err(outage.into()),
            _ => Ok(builder.library),
        }
    }
}

impl Loader for DocumentLoader {
    type Value = Library;

    async fn fingerprint(&self) -> Result<Option<Aged<String>>> {
        Ok(None)
    }

    async fn load(&self) -> Result<Aged<Library>> {
        let loader = self.clone();
        let runtime = Handle::current();
        tokio::task::spawn_blocking(move || loader.read_all(runtime).map(Aged::fresh)).await?
    }
}

impl DocumentLocation {
    fn name(&self) -> String {
        match self {
            Self::Disk(path) => file_name(path),
            // Only a URL's last segment is shown, since the rest may hold a key.
            Self::Web(url, _) => {
                let last = url.path().rsplit('/').find(|segment| !segment.is_empty());
                last.or(url.host_str()).unwrap_or_default().to_owned()
            }
        }
    }
}

impl LibraryBuilder<'_> {
    fn skip_if_failed(&mut self, name: String, result: Result<()>) {
        let Err(error) = result else { return };
        let reason = format!("{error:#}");
        tracing::warn!(name, reason, "a document was skipped");
        self.library.skip(name, reason);
        if let Ok(outage) = error.downcast() {
            self.outage = Some(outage);
        }
    }

    fn check_file_count(&self) -> Result<()> {
        let files = self.library.documents().len() + self.library.skipped().len();
        ensure!(files < MAX_FILES, "there are over {MAX_FILES} files");
        Ok(())
    }

    /// Each document's name starts with `prefix`.
    fn add_folder(&mut self, folder: &Path, prefix: &str) -> Result<()> {
        let mut entries: Vec<_> = fs::read_dir(folder)?.collect::<Result<_, _>>()?;
        entries.sort_by_key(fs::DirEntry::file_name);
        for entry in entries {
            self.check_file_count()?;
            let path = entry.path();
            let name = format!("{prefix}{}", file_name(&path));
            let file_type = entry.file_type()?;
            if is_hidden(&name) {
                continue;
            }
            let result = if file_type.is_dir() {
                self.add_folder(&path, &format!("{name}/"))
            } else if file_type.is_file() {
                self.add_file(&name, &path)
            } else {
                Err(anyhow!("links are not followed"))
            };
            self.skip_if_failed(name, result);
        }
        Ok(())
    }

    fn add_file(&mut self, name: &str, path: &Path) -> Result<()> {
        let format = DocumentFormat::of_name(name)?;
        self.add(name, format, &mut File::open(path)?)
    }

    fn add_url(&mut self, name: &str, url: &Url, client: &Client) -> Result<()> {
        let response = self.runtime.block_on(web::get(client, url.clone()))?;
        let declared_format = response
            .headers()
            .get(CONTENT_TYPE)
            .and_then(|value| value.to_str().ok())
            .and_then(DocumentFormat::of_content_type);
        let body = self.runtime.block_on(web::body(response, MAX_FILE_BYTES))?;
        let format = DocumentFormat::of_name(name).or_else(|error| declared_format.ok_or(error))?;
        self.add(name, format, &mut body.as_slice())
    }

    fn add(&mut self, name: &str, format: DocumentFormat, content: &mut dyn Read) -> Result<()> {
        match format {
            DocumentFormat::Text => self.add_text(name, &read_capped(content)?),
            DocumentFormat::Pdf => {
                let pdf = read_capped(content)?;
                let text = self.runtime.block_on(pdf::text(self.pdf_command, &pdf))?;
                self.add_text(name, &text)
            }
            DocumentFormat::Bundle => self.add_bundle(name, content),
        }
    }

    /// Nothing is unpacked to disk, so an entry's path is only a name.
    fn add_bundle(&mut self, bundle_name: &str, content: &mut dyn Read) -> Result<()> {
        let mut archive = tar::Archive::new(GzDecoder::new(content).take(MAX_BUNDLE_BYTES));
        let damaged = || {
            format!(
                "it is damaged, or unpacks to over {} MiB",
                MAX_BUNDLE_BYTES >> 20
            )
        };
        for entry in archive.entries().with_context(damaged)? {
            self.check_file_count()?;
            let mut entry = entry.with_context(damaged)?;
            let path = entry.path()?.to_string_lossy().into_owned();
            let path = path.trim_start_matches("./");
            if entry.header().entry_type().is_file() && !is_hidden(path) {
                let name = format!("{bundle_name}/{path}");
                let result = self.add_bundle_entry(&name, path, &mut entry);
                self.skip_if_failed(name, result);
            }
        }
        ensure!(archive.into_inner().limit() > 0, damaged());
        Ok(())
    }

    fn add_bundle_entry(
        &mut self,
        name: &str,
        path: &str,
        entry: &mut tar::Entry<'_, impl Read>,
    ) -> Result<()> {
        let format = DocumentFormat::of_name(path)?;
        if format == DocumentFormat::Bundle {
            bail!("a bundle inside a bundle is not opened");
        }
        check_file_size(entry.size())?;
        self.add(name, format, entry)
    }

    fn add_text(&mut self, name: &str, bytes: &[u8]) -> Result<()> {
        let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
        ensure!(!malformed && !text.contains('\0'), "it is not UTF-8 text");
        ensure!(!text.trim().is_empty(), "it is empty");
        let cost = text.len() + LINE_OVERHEAD_BYTES * text.split(['\n', '\r']).count();
        ensure!(
            cost <= self.bytes_left,
            "the documents together would be over {} MiB",
            MAX_LIBRARY_BYTES >> 20
        );
        self.bytes_left -= cost;
        self.library.add(name.to_owned(), &text);
        Ok(())
    }
}

fn read_capped(content: &mut dyn Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    content
        .take(MAX_FILE_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?;
    check_file_size(bytes.len() as u64)?;
    Ok(bytes)
}

fn check_file_size(bytes: u64) -> Result<()> {
    ensure!(
        bytes <= MAX_FILE_BYTES as u64,
        "it is over {} MiB",
        MAX_FILE_BYTES >> 20
    );
    Ok(())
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
