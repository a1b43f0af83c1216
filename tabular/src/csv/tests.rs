use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::numbers::Decimal;
use crate::{Cell, Table};

const CLEAN: &str =
    "name,zip,paid,day\nGuðrún,0101,1234.50,2024-02-01\nJón,0220,-7.25,2024-02-13\n";

fn parsed(text: &str) -> Result<Table, CsvError> {
    read(text.as_bytes(), &Options::default())
}

#[test]
fn a_saved_sheet_reads_like_a_clean_file() {
    let clean = parsed(CLEAN).unwrap();
    assert_eq!(
        serde_json::json!(clean.rows[0]).to_string(),
        r#"["Guðrún","0101",1234.50,"2024-02-01"]"#
    );
    for saved in [
        "\u{feff}name;zip;paid;day\r\nGuðrún;0101;1.234,50;01.02.2024\r\nJón;0220;-7,25;13.02.2024\r\n",
        "sep=|\nname|zip|paid|day\nGuðrún|0101|1234.50|1 Feb 2024\nJón|0220|-7.25|13 Feb 2024",
        "Payments,,,,\n,,,,\nname , zip,paid,day,\nGuðrún,0101,\"$1,234.50\",2/1/24,\n,,,,\nJón,0220,(7.25),2/13/24,\n\n",
        "name\tzip\tpaid\tday\rGuðrún\t0101\t1 234,50 €\t01/02/2024\rJón\t0220\t−7,25 €\t13/02/2024\r",
    ] {
        assert_eq!(parsed(saved).as_ref(), Ok(&clean), "{saved}");
    }
    let utf16: Vec<u8> = format!("\u{feff}{CLEAN}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    assert_eq!(read(&utf16, &Options::default()), Ok(clean));
}

#[test]
fn a_doubtful_file_is_refused_with_its_cause() {
    for (file, cause) in [
        (
            "a,day\r\n\r\nx,01/02/2024\r\n",
            "line 3: `01/02/2024` in column `day` may be 2024-02-01 or 2024-01-02",
        ),
        (
            "a;n\nx;1.234\n",
            "line 2: `1.234` in column `n` may be 1.234 or 1234; set `decimal`",
        ),
        ("a,b\n1,2\n3,4,5\n", "line 3: it has 3 fields"),
        ("a,b\n1,\"x\n3,y\n", "line 2: a quotation mark"),
        ("a,b\nx,1\ny,2\nTotal,3\n", "line 4: `Total`"),
        (
            "a,n\nw,1\nx,#DIV/0!\ny,3\nz,4\n",
            "line 3: `#DIV/0!` in column `n` is not a number",
        ),
        (
            "a;n\nx;1.5\ny;2,5\n",
            "line 3: `2,5` in column `n` has a decimal comma",
        ),
        (
            "a,n\nx,$5\ny,7\nz,€5\n",
            "line 4: `€5` in column `n` is in another currency",
        ),
        ("price\n1,5\n2,5\n", "line 2: it looks like data"),
        ("a,b\nx,1\n,\nExported today,\n", "line 4: `Exported today`"),
        ("\n", "no header"),
    ] {
        let message = parsed(file).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    assert_eq!(
        read(b"name\nJ\xf3n\n", &Options::default()),
        Err(CsvError::Encoding)
    );
}

#[test]
fn a_sparse_header_or_last_row_is_still_one() {
    assert_eq!(
        parsed(",price\ntea,1\n").unwrap().columns,
        ["column_1", "price"]
    );
    assert_eq!(
        parsed("name,city,age\nAda,London,36\nBo,,\n")
            .unwrap()
            .rows
            .len(),
        2
    );
}

#[test]
fn an_option_settles_the_doubt() {
    let options = Options {
        decimal: Some(Decimal::Comma),
        dates: Some(DateOrder::Mdy),
        ..Options::default()
    };
    let table = read(b"n;day\n1.234;01/02/2024\n", &options).unwrap();
    assert_eq!(
        serde_json::json!(table.rows).to_string(),
        r#"[[1234,"2024-01-02"]]"#
    );
}

#[test]
fn text_cannot_run_as_a_formula() {
    let rows = vec![vec![
        Cell::Text(" =1+1".into()),
        Cell::Number((-5).into()),
        Cell::Text("-2+A1".into()),
    ]];
    let table = Table {
        columns: vec!["@a".into(), "b".into(), "c".into()],
        rows,
        truncated: false,
    };
    assert_eq!(
        String::from_utf8(write(&table)).unwrap(),
        "\u{feff}'@a,b,c\n' =1+1,-5,'-2+A1\n"
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn what_is_written_reads_back(rows in prop::collection::vec(("x[a-zð,;\"\n ]{0,8}x", any::<i64>()), 1..8)) {
        let rows = rows.into_iter().map(|(text, n)| vec![Cell::Text(text), Cell::Number(n.into())]).collect();
        let table = Table { columns: vec!["text".into(), "n".into()], rows, truncated: false };
        prop_assert_eq!(read(&write(&table), &Options::default()), Ok(table));
    }

    #[test]
    fn any_text_gives_even_rows_or_an_error(text in "[a1é0,;.:/\"\r\n (-]{0,60}") {
        if let Ok(table) = parsed(&text) {
            prop_assert!(table.rows.iter().all(|row| row.len() == table.columns.len()));
        }
    }
}
