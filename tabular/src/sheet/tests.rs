use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::Cell;
use crate::tests::seeded;

const CLEAN: &str =
    "name,zip,paid,day\nGuðrún,0101,1234.50,2024-02-01\nJón,0220,-7.25,2024-02-13\n";

fn read_with(
    format: FileFormat,
    bytes: &[u8],
    options: &SheetOptions,
) -> Result<(Table, Vec<String>), SheetError> {
    let sheet = Sheet::read(format.sheets(bytes, options)?.remove(0), options)?;
    let table = sheet.to_table();
    assert_eq!(table.rows.len(), sheet.row_count);
    Ok((table, sheet.notes))
}

pub(super) fn read(text: &str) -> Result<(Table, Vec<String>), SheetError> {
    read_with(
        FileFormat::Delimited,
        text.as_bytes(),
        &SheetOptions::default(),
    )
}

#[track_caller]
pub(super) fn table(text: &str) -> Table {
    read(text).unwrap().0
}

/// The last column, as JSON.
#[track_caller]
pub(super) fn last_column(text: &str) -> String {
    let table = table(text);
    json!(
        table
            .column(table.columns.len() - 1)
            .map(Cell::from)
            .collect::<Vec<_>>()
    )
    .to_string()
}

/// A sheet whose second column has these fields.
fn with_fields(name: &str, fields: &[&str]) -> String {
    let rows: String = fields
        .iter()
        .map(|field| format!("x,\"{field}\"\n"))
        .collect();
    format!("shop,{name}\n{rows}")
}

#[test]
fn a_saved_sheet_reads_like_a_clean_file() {
    let clean = table(CLEAN);
    assert_eq!(
        json!(clean.rows.row(0)).to_string(),
        r#"["Guðrún","0101",1234.50,"2024-02-01"]"#
    );
    for saved in [
        "\u{feff}name;zip;paid;day\r\nGuðrún;0101;1.234,50;01.02.2024\r\nJón;0220;-7,25;13.02.2024\r\n",
        "sep=|\nname|zip|paid|day\nGuðrún|0101|1234.50|1 Feb 2024\nJón|0220|-7.25|13 Feb 2024",
        "Payments,,,,\n,,,,\nname , zip,paid,day,\nGuðrún,0101,\"$1,234.50\",2/1/24,\n,,,,\nJón,0220,(7.25),2/13/24,\n\n",
        "name\tzip\tpaid\tday\rGuðrún\t0101\t1 234,50 €\t01/02/2024\rJón\t0220\t−7,25 €\t13/02/2024\r",
        "\"name\", \"zip\", \"paid\", \"day\"\n\"Guðrún\", \"0101\", \"1,234.50\", 01-Feb-24\nJón, 0220, -7.25, 13-Feb-24",
        &format!("Account,12345678\nCurrency,USD\n\n{CLEAN}\nSource: the bank\n"),
    ] {
        assert_eq!(table(saved), clean, "{saved}");
    }
}

#[test]
fn formatted_amounts_are_numbers() {
    for (fields, expected) in [
        (&["1,200 kr", "950 kr", "12,000 kr"][..], "[1200,950,12000]"),
        (&["1.250 kr.", "900 kr."], "[1250,900]"),
        (&["USD 1200.00", "USD 950.00"], "[1200.00,950.00]"),
        (&["₹1,23,456", "₹9,500"], "[123456,9500]"),
        (&["$1,200.00", "$-", "$85.00"], "[1200.00,0,85.00]"),
        (&["-20", "+5", "1,200"], "[-20,5,1200]"),
        (&["9%", "45%", "0"], "[9,45,0]"),
        (&["$65,548"], "[65548]"),
        (&["1.234", "2.500"], "[1.234,2.500]"),
        (
            &["7", "#DIV/0!", "—", "None", "TBD", "12**"],
            "[7,null,null,null,null,12]",
        ),
    ] {
        assert_eq!(last_column(&with_fields("n", fields)), expected);
    }
}

#[test]
fn what_stays_text_among_amounts_is_announced() {
    for (fields, expected, note) in [
        (
            &["1,001", "1,002", "5k"][..],
            r#"[1001,1002,"5k"]"#,
            "line 4: `5k`",
        ),
        (&["$900", "$300", "71%"], r#"[900,300,"71%"]"#, "two kinds"),
        (&["$5", "7", "€5"], r#"["$5","7","€5"]"#, "line 4: `€5`"),
        (&["1.1", "1.10"], r#"["1.1","1.10"]"#, "told apart"),
        (&["612 345 678"], r#"["612 345 678"]"#, "codes"),
        (&["192.168.100.200"], r#"["192.168.100.200"]"#, "codes"),
        (&["$1.2M", "$800K"], r#"["$1.2M","$800K"]"#, "stays text"),
    ] {
        let sheet = with_fields("n", fields);
        assert_eq!(last_column(&sheet), expected);
        assert!(read(&sheet).unwrap().1[0].contains(note), "{sheet}");
    }
}

#[test]
fn amounts_are_not_taken_for_keys_or_codes() {
    for (name, fields, expected) in [
        ("price", &["12.5", "12.50", "100"][..], "[12.5,12.50,100]"),
        ("n", &["12.5", "12.50", "-1"], "[12.5,12.50,-1]"),
        ("n", &["12.5", "12.50", "$1"], "[12.5,12.50,1]"),
        ("n", &["12.5", "12.50", "1,100.00"], "[12.5,12.50,1100.00]"),
        (
            "Account Code",
            &["4000.1", "4000.10"],
            r#"["4000.1","4000.10"]"#,
        ),
        (
            "Cost Code",
            &["4000.1", "4000.100"],
            r#"["4000.1","4000.100"]"#,
        ),
        (
            "Revenue",
            &["120 500 000", "340 250 000"],
            "[120500000,340250000]",
        ),
        ("Mobile", &["1 250", "950"], "[1250,950]"),
        (
            "Mobile",
            &["612 345 678", "112"],
            r#"["612 345 678","112"]"#,
        ),
        ("Sales Phone", &["612 345 678"], r#"["612 345 678"]"#),
        ("n", &["+1250000", "-300", "+20"], "[1250000,-300,20]"),
        ("n", &["+1250000", "+20"], "[1250000,20]"),
        ("Amount", &["+1250000", "+2250000"], "[1250000,2250000]"),
        (
            "n",
            &["+3545551234", "5551234"],
            r#"["+3545551234","5551234"]"#,
        ),
        ("phone", &["+3545551234", "112"], r#"["+3545551234","112"]"#),
    ] {
        assert_eq!(last_column(&with_fields(name, fields)), expected, "{name}");
    }
}

#[test]
fn points_that_may_group_thousands_are_not_taken_for_decimals() {
    let grouped = ["1.200", "12.500", "950"];
    assert_eq!(
        last_column(&with_fields("Umsatz", &grouped)),
        "[1200,12500,950]"
    );
    for (name, fields) in [
        ("n", &grouped[..]),
        ("n", &["1.234", "12.567", "950"]),
        ("Umsatz", &["1.200", "12.500"]),
    ] {
        let refusal = read(&with_fields(name, fields)).unwrap_err().to_string();
        assert!(refusal.contains("set `decimal`"), "{refusal}");
    }
    for fields in [
        &["0.125", "1.250", "950"][..],
        &["1.125", "1.25", "950"],
        &["1.459", "1.580"],
        &["1.459", "2"],
        &["1.250", "1200"],
    ] {
        let expected = format!("[{}]", fields.join(","));
        assert_eq!(last_column(&with_fields("price", fields)), expected);
    }
}

#[test]
fn the_usual_spellings_of_dates_are_dates() {
    for (field, expected) in [
        ("28.12.25", "2025-12-28"),
        ("12/28/2025, 9:05:00 AM", "2025-12-28 09:05:00"),
        ("12/28/2025 12:05\u{202f}AM", "2025-12-28 00:05:00"),
        ("28.12.2025, 09:05", "2025-12-28 09:05:00"),
        ("28/Dec/25 9:05 PM", "2025-12-28 21:05:00"),
        ("2025-12-28 09:05:00 -0500", "2025-12-28 09:05:00-05:00"),
        ("3/15/2024 10:00:00.123", "2024-03-15 10:00:00.123"),
        (
            "Sunday, December 28th, 2025 at 9:05 am EST",
            "2025-12-28 09:05:00-05:00",
        ),
        (
            "Sun Dec 28 2025 09:05:00 GMT+0100 (CET)",
            "2025-12-28 09:05:00+01:00",
        ),
        ("2025-12-28T09:05:00Z", "2025-12-28T09:05:00Z"),
        ("1. März 2024", "2024-03-01"),
        ("2024年3月1日", "2024-03-01"),
        ("Mar 2024", "2024-03"),
        ("3/15/65", "1965-03-15"),
    ] {
        assert_eq!(
            last_column(&with_fields("born", &[field, "TBD"])),
            json!([expected, null]).to_string()
        );
    }
    assert_eq!(
        last_column(&with_fields("day", &["15-01-24", "28-02-24"])),
        r#"["2024-01-15","2024-02-28"]"#
    );
    assert_eq!(
        last_column(&with_fields("day", &["24-01-15", "24-02-28"])),
        r#"["2024-01-15","2024-02-28"]"#
    );
}

#[test]
fn no_row_is_lost_to_the_header_or_to_a_quote() {
    for (sheet, columns) in [
        (
            "2026-01-15,-12.50,Tea\n2026-01-16,-3.00,Bus\n2026-01-17,8.25,Jam\n",
            "column_1|column_2|column_3",
        ),
        (
            "Account,12345678\n\nregion,n\nNorth,10\nSouth,20\nWest,5\n",
            "region|n",
        ),
        (
            "name,,,notes\nAda,1,2,x\nBen,3,4,y\nCy,5,7,z\n",
            "name|column_2|column_3|notes",
        ),
        (
            "id\ttitle\n1\t\"Open late\n2\t12\" pizza\n4\tLast\n",
            "id|title",
        ),
        ("id\ttitle\n1\t\"Open late\n2\tPlain\n4\t12\"\n", "id|title"),
        ("shop,2023,2024\nA,1,2\nB,3,9\nC,7,1\n", "shop|2023|2024"),
        (",price\ntea,1\njam,5\nrye,2\n", "column_1|price"),
        (
            "name,city,age\nAda,Hull,36\nCy,York,3\nBo,,\n",
            "name|city|age",
        ),
        (
            ",Spring,,Summer,\nshop,in,out,in,out\nA,1,2,3,4\nB,5,9,7,8\nC,1,1,1,1\n",
            "shop|Spring in|Spring out|Summer in|Summer out",
        ),
        ("item,weight\n,kg\nA,1\nB,5\nC,2\n", "item|weight kg"),
    ] {
        let table = table(sheet);
        assert_eq!(
            (table.rows.len(), table.columns.join("|").as_str()),
            (3, columns),
            "{sheet}"
        );
    }
}

#[test]
fn a_doubtful_file_is_refused_with_its_cause() {
    for (file, cause) in [
        (
            "a,day\r\n\r\nx,01/02/2024\r\n",
            "line 3: `01/02/2024` in column `day` may be 2024-02-01 or 2024-01-02",
        ),
        (
            "a,day\nx,13/02/2024\ny,02/13/2024\n",
            "line 3: `02/13/2024`",
        ),
        (
            "a;n\nx;1.234\n",
            "line 2: `1.234` in column `n` may be 1.234 or 1234; set `decimal`",
        ),
        ("a,b\n1,2\n3,4,5\n", "line 3: it has 3 fields"),
        ("a,b\n1,\"x\n3,y\n", "line 2: a quotation mark"),
        ("a,b\n1,\"x\n3,12\" pie\n4,z\n", "line 2: a quotation mark"),
        (
            "a,b\n\"x\ny\",1\nz,2\nTotal,9\n",
            "line 5: it is called a total",
        ),
        (
            "a;n\nx;1.5\ny;2,5\n",
            "line 3: `2,5` in column `n` has a decimal comma",
        ),
        ("price\n1,5\n2,5\n", "line 2: it looks like data"),
        ("\n", "no header"),
    ] {
        let message = read(file).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn an_option_settles_the_doubt() {
    let options = SheetOptions {
        decimal: Some(Decimal::Comma),
        dates: Some(DateOrder::Mdy),
        totals: Some(TotalRows::Drop),
        ..SheetOptions::default()
    };
    let (table, _) = read_with(
        FileFormat::Delimited,
        b"n;day\n1.234;01/02/2024\n9;Total\n",
        &options,
    )
    .unwrap();
    assert_eq!(json!(table.rows).to_string(), r#"[[1234,"2024-01-02"]]"#);
}

#[test]
fn json_lines_are_a_table() {
    let lines = br#"{"a": "x,\ny", "n": 1e3}

{"n": 1.10, "more": [1]}"#;
    let (table, _) = read_with(FileFormat::JsonLines, lines, &SheetOptions::default()).unwrap();
    assert_eq!(
        json!(table.rows).to_string(),
        r#"[["x,\ny",1000,null],[null,1.1,"[1]"]]"#
    );
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn what_is_written_reads_back(rows in prop::collection::vec(("x[a-zð,;\"\n ]{0,8}x", any::<i64>()), 1..8)) {
        let rows = rows.into_iter().map(|(text, n)| vec![Cell::Text(text), Cell::Number(n.into())]).collect();
        let written = Table { columns: vec!["text".into(), "n".into()], rows, truncated: false };
        prop_assert_eq!(table(&String::from_utf8(crate::csv::write(&written)).unwrap()), written);
    }

    #[test]
    fn any_text_gives_even_rows_or_an_error(text in "([a1é0,,;.:/\"\r\n\n (%$-]|Total|Mar|\t){0,60}") {
        if let Ok((table, _)) = read(&text) {
            prop_assert!(table.rows.is_empty() || table.rows.width() == table.columns.len());
        }
    }
}
