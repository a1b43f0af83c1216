//! Times the whole figure check (reading a result, writing the model's view of it, and checking an answer).
//!
//! `cargo run --release -p harness --example evidence_bench [MEGABYTES...]`

use std::fmt::Write;
use std::time::{Duration, Instant};

use harness::evidence::{Evidence, ToolResult};
use serde_json::json;

const STAMP: &str = "[Monday 2026-03-02 11:50, week 2026-W10, Europe/London. Asked by Alice]";
const ANSWER: &str = "Order ORD-004417 is out for delivery, tracking code TRK9F3A61C20B. It was picked up at \
    11:46 on 2 March and is about 9 minutes away. The food came to £127.15 and delivery to £3.50, so £130.65.";

fn main() -> anyhow::Result<()> {
    let sizes = std::env::args()
        .skip(1)
        .map(|size| size.parse())
        .collect::<Result<Vec<f64>, _>>()?;
    println!(
        "{:<8} {:>10} {:>10} {:>10}",
        "result", "bytes", "median ms", "ms per MB"
    );
    report("record", order());
    for megabytes in if sizes.is_empty() {
        vec![1.0, 3.0, 10.0]
    } else {
        sizes
    } {
        let fill = |head: &str, line: fn(usize) -> String| {
            let mut text = head.to_owned();
            let mut row = 0;
            while (text.len() as f64) < megabytes * 1e6 {
                let _ = writeln!(text, "{}", line(row));
                row += 1;
            }
            text
        };
        let object = |n| {
            format!(
                r#"{{"invoice":"INV-{n}","company":"Harbour","day":"2026-03-02","amount":{n}.25}},"#
            )
        };
        report(
            "JSON",
            fill("[", object)
                .trim_end()
                .trim_end_matches(',')
                .to_owned()
                + "]",
        );
        report(
            "CSV",
            fill("invoice,company,day,amount\n", |n| {
                format!("INV-{n},Harbour,2026-03-02,{n}.25")
            }),
        );
        report(
            "prose",
            fill("", |n| {
                format!("On 2 March invoice INV-{n} was sent to Harbour for ${n}.25.")
            }),
        );
    }
    Ok(())
}

fn report(name: &str, result: String) {
    let arguments = json!({"order_id": "ORD-004417"});
    let found = ToolResult {
        tool: "find_order",
        arguments: &arguments,
        text: &result,
        structured: None,
    };
    let mut times = Vec::new();
    let began = Instant::now();
    while times.len() < 5 || began.elapsed() < Duration::from_millis(500) {
        let started = Instant::now();
        let mut evidence = Evidence::default();
        evidence.given(STAMP);
        evidence.given("Where is order ORD-004417?");
        std::hint::black_box((evidence.add(found).text, evidence.check(ANSWER)));
        drop(evidence);
        times.push(started.elapsed());
    }
    times.sort();
    let bytes = result.len();
    let median = times[times.len() / 2].as_secs_f64() * 1e3;
    println!(
        "{name:<8} {bytes:>10} {median:>10.3} {:>10.1}",
        median * 1e6 / bytes as f64
    );
}

/// One order, of about 2 KB.
fn order() -> String {
    let item = |n: u32| {
        json!({"item_id": format!("dish_{}", 310 + n), "name": "Falafel wrap", "quantity": 1 + n % 3,
            "price_pence": 850 + 45 * n, "allergens": ["gluten", "sesame"], "note": "no onion"})
    };
    let step = |n: u32| json!({"event": "accepted", "at": format!("2026-03-02T11:{}:00Z", 10 + 6 * n), "by": "system"});
    let order = json!({
        "order_id": "ORD-004417", "status": "out_for_delivery", "tracking_code": "TRK9F3A61C20B",
        "customer": {"id": "cus_48213", "name": "Sample Customer", "company": "Harbour Analytics"},
        "restaurant": {"id": "res_207", "name": "Green Spoon Kitchen", "zone": "EC1"},
        "courier": {"id": "cou_88", "name": "Sample Courier", "vehicle": "cargo bike", "eta_minutes": 9},
        "address": "4th floor, 18 Example Street, London EC1A 1AA; leave with reception",
        "items": (0..9).map(item).collect::<Vec<_>>(), "timeline": (0..7).map(step).collect::<Vec<_>>(),
        "totals": {"food_pence": 12715, "delivery_pence": 350, "tax_pence": 2613},
    });
    order.to_string()
}
