//! A PDF's text, extracted in a child process, since a bad file can make the parser panic, loop or balloon.

use std::ffi::OsString;
use std::io::{Read, Write};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::load::MAX_FILE_BYTES;

const TIME: Duration = Duration::from_secs(120);

/// The child's whole job: reads a PDF from stdin, and writes its text to stdout with a line before each page.
pub fn extract_pdf() -> Result<()> {
    #[cfg(unix)]
    for (resource, most) in [
        (libc::RLIMIT_DATA, 2 << 30),
        (libc::RLIMIT_CPU, TIME.as_secs()),
        (libc::RLIMIT_CORE, 0),
    ] {
        // SAFETY: the pointer is to a live value. The call fails only where the limit is lower already.
        unsafe {
            libc::setrlimit(
                resource,
                &libc::rlimit {
                    rlim_cur: most,
                    rlim_max: most,
                },
            )
        };
    }
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes)?;
    let document = pdf_extract::Document::load_mem(&bytes)?;
    ensure!(!document.is_encrypted(), "it needs a password");
    let (mut all, mut has_text) = (String::new(), false);
    for number in document.get_pages().into_keys() {
        let mut page = String::new();
        pdf_extract::output_doc_page(
            &document,
            &mut pdf_extract::PlainTextOutput::new(&mut page),
            number,
        )?;
        all += &format!("[page {number}]\n");
        for line in page.lines().map(str::trim).filter(|line| !line.is_empty()) {
            all += &format!("{}\n", line.replace('\0', ""));
            has_text = true;
        }
        ensure!(
            all.len() <= MAX_FILE_BYTES,
            "its text is over {} MiB",
            MAX_FILE_BYTES >> 20
        );
    }
    ensure!(has_text, "it holds no text; a scan needs OCR first");
    Ok(std::io::stdout().write_all(all.as_bytes())?)
}

/// Runs `command`, which calls [`extract_pdf`].
pub(super) async fn text(command: &[OsString], pdf: &[u8]) -> Result<Vec<u8>> {
    let (program, arguments) = command
        .split_first()
        .context("there is no command to read PDFs with")?;
    let mut command = Command::new(program);
    command.args(arguments).env_clear().kill_on_drop(true);
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let mut stdin = child.stdin.take().context("the child has no stdin")?;
    let exchange = async {
        tokio::join!(
            async move { stdin.write_all(pdf).await },
            child.wait_with_output()
        )
        .1
    };
    let output = tokio::time::timeout(TIME, exchange)
        .await
        .context("reading the PDF took too long")??;
    let complaint = String::from_utf8_lossy(&output.stderr);
    let reason = complaint
        .lines()
        .last()
        .filter(|_| output.status.code() == Some(1))
        .unwrap_or("it is damaged");
    ensure!(
        output.status.success(),
        "the PDF cannot be read: {reason:.200}"
    );
    Ok(output.stdout)
}
