use proptest::prelude::*;
use serde_json::json;

use crate::sheet::tests::{last_column, read, table};
use crate::tests::seeded;

const SHOPS: &str = "North,412\nSouth,377\nEast,158\nWest,96\n";

#[test]
fn totals_are_left_out_wherever_they_stand() {
    let mut sheets = vec![
        format!("region,n\nTotal,1043\n{SHOPS}"),
        format!("region,n\nIceland,1043\n{SHOPS}"),
        format!("region,n\n{SHOPS}Total,1043\nAverage,260.75\nSource: tills,\n"),
        "region,shop,n\nN,A,412\nN,B,377\nN Total,,789\nS,C,158\nS Total,,158\nW,D,96\nGrand Total,,1043\n".into(),
        "place,n\nUp,789\nA,412\nB,377\nDown,254\nC,158\nD,96\nGrand Total,1043\n".into(),
        "place,n\nA,412\nB,377\nUp,789\nC,158\nD,96\nDown,254\nEverywhere,1043\n".into(),
    ];
    for label in [
        "Total",
        "Total sales",
        "Total Result",
        "Summe",
        "Gesamtergebnis",
        "",
        "Heildin",
    ] {
        sheets.push(format!("region,n\n{SHOPS}{label},1043\n"));
    }
    for sheet in sheets {
        assert_eq!(last_column(&sheet), "[412,377,158,96]", "{sheet}");
    }
    for label in ["Total sales", "Summe", ""] {
        assert_eq!(
            last_column(&format!("a,n\nx,10\ny,20\n{label},30\n")),
            "[10,20]"
        );
    }
}

#[test]
fn the_totals_of_a_long_sheet_are_left_out() {
    let mut sheet = String::from("shop,n\n");
    for shop in 0..3 {
        sheet += &format!("S{shop},1.25\n").repeat(40_000);
        sheet += &format!("S{shop} Total,50000\n");
    }
    assert_eq!(table(&(sheet + "Together,150000\n")).rows.len(), 120_000);
}

#[test]
fn a_row_that_only_looks_like_a_total_is_kept() {
    for sheet in [
        "shop,staff,n\nA,4,412\nTotal Wines,9,377\nC,2,254\n",
        "shop,staff,n\nA,2,412\nB,3,377\nC,5,254\n",
        "shop,n\nA,10\nB,20\nC,30\n",
        "shop,n\nA,377\nTotal Wines,377\nC,5\n",
        "film,year,stars\nUp,2009,4\nJaws,1975,5\nTotal Recall,1990,9\n",
    ] {
        assert_eq!(table(sheet).rows.len(), 3, "{sheet}");
    }
}

/// A sheet from lines that have ` / ` between them.
fn lines(text: &str) -> String {
    text.replace(" / ", "\n")
}

#[test]
fn a_record_is_kept_though_it_equals_a_sum() {
    for sheet in [
        "Invoice,Customer,Amount / INV-1,Acme,1250 / INV-2,Bolt,375 / INV-3,Core,1625",
        "No,Customer,Amount / 1,Acme,1250 / 2,Bolt,375 / 3,Core,1625",
        "Date,Memo,Amount / 2024-01-01,Rent,50.00 / 2024-01-02,Fuel,25.00 / 2024-01-03,,75.00 / 2024-01-04,Food,10.00",
        "Memo,Date,Amount / Rent,30 Jan 2024,120.50 / Fuel,31 Jan 2024,300.25 / Card,1 Feb 2024,420.75",
        "Memo,Amount / Rent,50 / Fuel,25 / ,75 / Food,10 / ,12 / Tea,4 / ,31 / Jam,9",
    ] {
        let sheet = lines(sheet);
        assert_eq!(
            table(&sheet).rows.len(),
            sheet.lines().count() - 1,
            "{sheet}"
        );
    }
}

#[test]
fn a_customer_called_total_is_data() {
    for sheet in [
        "Customer,Amount / Acme,100 / Bolt,250 / Total Energies,900 / Core,40",
        "Customer,Amount / Acme,100 / Bolt,250 / Core,400 / Total Energies,300",
        "Customer,Amount / Total Energies,300 / Acme,100 / Bolt,250 / Core,400",
        "Customer,Amount / Acme,100 / Total Wines,30 / Bolt,250 / Total Energies,45 / Core,400",
        "Id,Customer,Amount / A-1,Acme,100 / A-2,Bolt,250 / A-3,Total Energies,9000",
        "Customer,Amount / Acme,10 / Bolt,20 / Total Energies,30 / Core,4 / Total Energies,7 / Total Energies,9 / Dart,5",
    ] {
        let sheet = lines(sheet);
        assert_eq!(
            table(&sheet).rows.len(),
            sheet.lines().count() - 1,
            "{sheet}"
        );
    }
    let with_total = "Customer,Amount / Acme,100 / Total Energies,45 / Bolt,250 / Total sales,395";
    assert_eq!(last_column(&lines(with_total)), "[100,45,250]");
}

#[test]
fn totals_are_known_despite_rounding_and_unmarked_groups() {
    for (sheet, expected) in [
        (
            "Region,Amount / N,100 / S,201 / W,53 / E,77 / Total revenue,432",
            "[100,201,53,77]",
        ),
        (
            "Region,Amount / N,100.33 / S,201.33 / W,53.33 / ,355.00",
            "[100.33,201.33,53.33]",
        ),
        (
            "Line,Amount / Product,1000.50 / Services,500.25 / Total Revenue,1500.75 / Materials,300.10 / \
             Labour,200.20 / Total COGS,500.30 / Gross Profit,1000.45 / Rent,100.15 / Wages,250.35 / \
             Total Expenses,350.50 / Net Income,649.95",
            "[1000.50,500.25,300.10,200.20,1000.45,100.15,250.35,649.95]",
        ),
        (
            "Customer,Date,Amount / Acme,2024-01-01,100 / Total for Acme,,100 / Bolt,2024-01-02,200 / \
             Bolt,2024-01-03,300 / Total for Bolt,,500 / TOTAL,,600",
            "[100,200,300]",
        ),
        (
            "Month,Shop,Amount / 2024-01,N,10 / 2024-01,S,20 / 2024-01,Total,30",
            "[10,20]",
        ),
        (
            "Quarter,Amount / Q1,412 / Q2,377 / Q3,158 / Q4,96 / FY2024,1043",
            "[412,377,158,96]",
        ),
        (
            "Shop,Amount / A,10 / B,20 / ,30 / C,5 / D,45 / ,50 / Total,80",
            "[10,20,5,45]",
        ),
        (
            "Date,Memo,Amount / 2024-01-01,Opening balance,1000.00 / 2024-01-02,Fee,-12.50 / \
             2024-01-03,Sale,300.25 / 2024-01-31,Closing balance,1287.75",
            "[1000.00,-12.50,300.25]",
        ),
    ] {
        assert_eq!(last_column(&lines(sheet)), expected, "{sheet}");
    }
}

#[test]
fn a_row_that_may_be_a_total_is_refused() {
    for (sheet, line) in [
        ("Customer,Amount / Acme,1250 / Bolt,375 / Core,1625", 4),
        ("Memo,Amount / Rent,50 / Fuel,25 / ,75 / Food,10", 4),
        (
            "Customer,Amount / Acme,100 / Bolt,200 / Total Energies,300 / Core,5",
            4,
        ),
        (
            "Region,Amount / N,100.50 / S,200.25 / W,50.00 / Total sales,360.75",
            5,
        ),
        (
            "Line,Amount / A,10 / B,20 / Total income,30 / C,5 / D,6 / Total costs,14 / Net,16",
            7,
        ),
        (
            "Day,Memo,Amount / 2024-01-01,A,4120.51 / 2024-01-02,B,377.12 / 2024-01-03,C,158.13 / 2024-01-03,,4655.76",
            5,
        ),
    ] {
        let refusal = read(&lines(sheet)).unwrap_err().to_string();
        let names_fix = refusal.contains(&format!("line {line}:")) && refusal.contains("`totals`");
        assert!(names_fix, "{sheet}: {refusal}");
    }
}

/// Memos and round amounts, among which sums by chance are common.
fn entries(rows: std::ops::Range<usize>) -> impl Strategy<Value = Vec<(String, u32)>> {
    let amount = prop::sample::select(vec![25, 50, 75, 100, 125, 150, 175, 250, 375]);
    prop::collection::vec(("Rent|Fuel|Food|Fees|Total Energies|", amount), rows)
}

fn ledger(entries: &[(String, u32)]) -> String {
    let mut sheet = String::from("Date,Memo,Amount\n");
    for (at, (memo, amount)) in entries.iter().enumerate() {
        sheet += &format!("2024-01-{:02},{memo},{amount}.00\n", at % 28 + 1);
    }
    sheet
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_total_under_any_name_is_left_out(numbers in prop::collection::vec(1..100_000_u64, 4..30), name in "[A-Z][a-z]{0,8}") {
        let rows: String = numbers.iter().map(|n| format!("x,{n}\n")).collect();
        let sheet = format!("a,n\n{rows}{name},{}\n", numbers.iter().sum::<u64>());
        prop_assert_eq!(last_column(&sheet), json!(numbers).to_string());
    }

    #[test]
    fn a_long_ledger_without_totals_is_read_whole(entries in entries(50..200)) {
        prop_assert_eq!(table(&ledger(&entries)).rows.len(), entries.len());
    }

    #[test]
    fn a_short_ledger_without_totals_loses_no_row(entries in entries(2..12)) {
        match read(&ledger(&entries)) {
            Ok((table, _)) => prop_assert_eq!(table.rows.len(), entries.len()),
            Err(refusal) => prop_assert!(refusal.to_string().contains("`totals`")),
        }
    }
}
