//! Folders, URLs and bundles of documents.

use axum::response::IntoResponse;

use super::api::Site;
use super::*;
use crate::support::*;

fn config(places: &str) -> String {
    format!(
        "sources.docs.documents = [{places}]
        tools.docs = {{ kind = 'documents', source = 'docs', description = 'The handbook.', limits.time = '1m' }}"
    )
}

/// One line on each page.
fn pdf(pages: &[&str]) -> Vec<u8> {
    let kids: String = (0..pages.len())
        .map(|page| format!("{} 0 R ", 4 + 2 * page))
        .collect();
    let mut objects = vec![
        "<< /Type /Catalog /Pages 2 0 R >>".to_owned(),
        format!(
            "<< /Type /Pages /Kids [{kids}] /Count {} /MediaBox [0 0 612 792] >>",
            pages.len()
        ),
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>".to_owned(),
    ];
    for line in pages {
        let (stream, next) = (
            format!("BT /F 12 Tf 72 720 Td ({line}) Tj ET"),
            objects.len() + 2,
        );
        objects.push(format!(
            "<< /Type /Page /Parent 2 0 R /Resources << /Font << /F 3 0 R >> >> /Contents {next} 0 R >>"
        ));
        objects.push(format!(
            "<< /Length {} >>\nstream\n{stream}\nendstream",
            stream.len()
        ));
    }
    let (mut file, size) = ("%PDF-1.4\n".to_owned(), objects.len() + 1);
    let mut table = format!("xref\n0 {size}\n0000000000 65535 f \n");
    for (number, object) in (1..).zip(objects) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    format!(
        "{file}{table}trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{}\n%%EOF\n",
        file.len()
    )
    .into()
}

fn bundle(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut tar = tar::Builder::new(flate2::write::GzEncoder::new(
        Vec::new(),
        flate2::Compression::fast(),
    ));
    for (name, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        tar.append_data(&mut header, name, *content).unwrap();
    }
    tar.into_inner().unwrap().finish().unwrap()
}

#[test]
fn documents_are_fetched_once_then_searched_and_read() {
    let home = Home::new();
    home.write(
        "docs/hr/Leave.md",
        "\u{feff}# Leave\r\nAsk Guðrún about parental\r\nleave, form HR-204.\r\n",
    );
    let manual = pdf(&["Refunds take five days", "Leave the receipt, form FI-7"]);
    let site = Site::new(move |_| {
        bundle(&[("./manual.pdf", &manual), ("._manual.pdf", b"junk")]).into_response()
    });
    let mut data = home.serve(&config(&format!(
        "'docs', '{}/all.tgz?key=sesame'",
        site.origin
    )));

    let listed = json!([
        ["hr-leave-md", "hr/Leave.md", 3, null],
        ["all-tgz-manual-pdf", "all.tgz/manual.pdf", 4, null]
    ]);
    assert_eq!(data.rows("list_docs", json!({})), listed);
    let by_words = data.rows("search_docs", json!({"words": "GUDRUN parent leave"}));
    assert_eq!(
        by_words[0],
        json!(["hr-leave-md", 2, "Ask Guðrún about parental"])
    );
    let by_regex = |data: &mut Data, limit: u8| {
        data.call(
            "search_docs",
            json!({"regex": r"[a-z]{2}-\d+", "limit": limit}),
        )
        .unwrap()
    };
    assert_eq!(
        by_regex(&mut data, 2)["rows"][1],
        json!(["all-tgz-manual-pdf", 4, "Leave the receipt, form FI-7"])
    );
    assert_eq!(
        [
            &by_regex(&mut data, 2)["truncated"],
            &by_regex(&mut data, 1)["truncated"]
        ],
        [false, true]
    );
    let range = data.rows(
        "read_docs",
        json!({"id": "all-tgz-manual-pdf", "from_line": 2, "lines": 2}),
    );
    assert_eq!(
        range,
        json!([[2, "Refunds take five days"], [3, "[page 2]"]])
    );
    assert_eq!(site.asked().len(), 1);

    assert_has(
        &data
            .call("read_docs", json!({"id": "../data.toml"}))
            .unwrap_err(),
        "no document has that id",
    );
    assert_has(
        &data
            .call("read_docs", json!({"id": "hr-leave-md", "from_line": 4}))
            .unwrap_err(),
        "only 3 lines",
    );
    assert_has(
        &data
            .call("search_docs", json!({"regex": "(a{999}){999}"}))
            .unwrap_err(),
        "size limit",
    );
}

#[test]
fn a_bad_file_is_reported_and_skipped() {
    let home = Home::new();
    home.write("docs/good.txt", "Fine.");
    home.write("docs/broken.pdf", &pdf(&["Half"])[..200]);
    home.write(
        "docs/fontless.pdf",
        String::from_utf8(pdf(&["Text"]))
            .unwrap()
            .replace("/F 12", "/G 12"),
    );
    home.write("docs/scan.pdf", pdf(&[""]));
    home.write("docs/cut.tgz", &bundle(&[("a.md", b"text")])[..20]);
    home.write("docs/latin.txt", b"J\xf3n");
    home.write("docs/photo.png", "");
    std::fs::File::create(home.path("docs/huge.txt"))
        .unwrap()
        .set_len(33 << 20)
        .unwrap();
    std::os::unix::fs::symlink(home.path("data.toml"), home.path("docs/link.txt")).unwrap();
    let mut data = home.serve(&config("'docs'"));

    let listed = data.rows("list_docs", json!({}));

    let (good, skipped) = items(&listed).split_first().unwrap();
    assert_eq!(*good, json!(["good-txt", "good.txt", 1, null]));
    let reasons = [
        ("broken.pdf", "the PDF cannot be read"),
        ("cut.tgz", "damaged"),
        ("fontless.pdf", "the PDF cannot be read"),
        ("huge.txt", "over 32 MiB"),
        ("latin.txt", "not UTF-8"),
        ("link.txt", "links are not followed"),
        ("photo.png", "not Markdown"),
        ("scan.pdf", "no text"),
    ];
    assert_eq!(skipped.len(), reasons.len());
    for (row, (name, reason)) in skipped.iter().zip(reasons) {
        assert_eq!(row[1], name);
        assert_has(text(&row[3]), reason);
        assert_has(&data.log(), name);
    }
}
