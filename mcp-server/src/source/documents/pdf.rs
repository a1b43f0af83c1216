//! A PDF's text, extracted in a child process, since a bad file can make the parser panic, loop or balloon.

use std::ffi::OsString;
use std::io::{Read, Write};
use std::process::{Output, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use pdf_extract::{Document, PlainTextOutput, output_doc_page};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::format::MAX_FILE_BYTES;

const TIME_LIMIT: Duration = Duration::from_secs(120);
const MAX_REASON_CHARS: usize = 200;

/// The child's whole job: reads a PDF from stdin, and writes its text to stdout with a line before each page.
pub fn extract_pdf() -> Result<()> {
    #[cfg(unix)]
    limit_this_process();
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes)?;
    let document = Document::load_mem(&bytes)?;
    ensure!(!document.is_encrypted(), "it needs a password");

    let mut text = String::new();
    let mut has_text = false;
    for number in document.get_pages().into_keys() {
        let mut page = String::new();
        output_doc_page(&document, &mut PlainTextOutput::new(&mut page), number)?;
        text += &format!("[page {number}]\n");
        for line in page.lines().map(str::trim).filter(|line| !line.is_empty()) {
            text += &line.replace('\0', "");
            text.push('\n');
            has_text = true;
        }
        ensure!(
            text.len() <= MAX_FILE_BYTES,
            "its text is over {} MiB",
            MAX_FILE_BYTES >> 20
        );
    }
    ensure!(has_text, "it holds no text; a scan needs OCR first");
    std::io::stdout().write_all(text.as_bytes())?;
    Ok(())
}

/// The text of `pdf`, from running `command`, which calls [`extract_pdf`].
pub(super) async fn text(command: &[OsString], pdf: &[u8]) -> Result<Vec<u8>> {
    let (program, arguments) = command
        .split_first()
        .context("there is no command to read PDFs with")?;
    let mut child = Command::new(program)
        .args(arguments)
        .env_clear()
        .kill_on_drop(true)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let mut stdin = child.stdin.take().context("the child has no stdin")?;
    let write_and_close = async move { stdin.write_all(pdf).await };
    let run = async {
        // If the write fails, the child has ended early, and its output says why.
        let (_, output) = tokio::join!(write_and_close, child.wait_with_output());
        output
    };
    let output = tokio::time::timeout(TIME_LIMIT, run)
        .await
        .context("reading the PDF took too long")??;
    ensure!(
        output.status.success(),
        "the PDF cannot be read: {:.MAX_REASON_CHARS$}",
        failure_reason(&output)
    );
    Ok(output.stdout)
}

/// The child exits with 1 after it has printed an error. Any other failure is a crash.
fn failure_reason(output: &Output) -> String {
    match String::from_utf8_lossy(&output.stderr).lines().last() {
        Some(error) if output.status.code() == Some(1) => error.to_owned(),
        _ => "it is damaged".to_owned(),
    }
}

#[cfg(unix)]
fn limit_this_process() {
    const MAX_MEMORY_BYTES: u64 = 2 << 30;
    for (resource, most) in [
        (libc::RLIMIT_DATA, MAX_MEMORY_BYTES),
        (libc::RLIMIT_CPU, TIME_LIMIT.as_secs()),
        (libc::RLIMIT_CORE, 0),
    ] {
        let limit = libc::rlimit {
            rlim_cur: most,
            rlim_max: most,
        };
        // SAFETY: the pointer is to a live value. The call fails only where the limit is lower already.
        unsafe { libc::setrlimit(resource, &limit) };
    }
}
