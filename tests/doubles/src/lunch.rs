//! The default scenario: a lunch-delivery firm's tools, and questions that only a lookup can answer.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Value, json};

/// A question for the default script. Only a real lookup can put `code` in the answer.
#[derive(Clone, Debug)]
pub struct Order {
    pub id: String,
    pub question: String,
    pub code: String,
}

impl Order {
    pub fn new(number: usize) -> Self {
        let id = format!("ORD-{number:06}");
        Self {
            question: format!("Where is order {id}?"),
            code: tracking_code(&id),
            id,
        }
    }
}

/// Five tools that read, and `cancel_order`, which says that it writes.
pub fn tools() -> Vec<Value> {
    let mut cancel = taking("cancel_order", "Cancel an order.", &["order_id"]);
    cancel["annotations"] = json!({"readOnlyHint": false, "destructiveHint": true});
    vec![
        taking(
            "find_order",
            "Look up one order, with its dishes and courier.",
            &["order_id"],
        ),
        taking("track_delivery", "Where a delivery is now.", &["order_id"]),
        taking(
            "get_menu",
            "A restaurant's dishes and prices.",
            &["restaurant_id"],
        ),
        taking("search_customers", "Find customers by name.", &["query"]),
        tool("list_late_orders"),
        cancel,
    ]
}

/// `count` tools that read, of a usual size, `find_order` first.
pub fn catalog(count: usize) -> Vec<Value> {
    let report = |number| {
        let description = "Get one of the daily reports on deliveries, newest row first.";
        taking(
            &format!("get_report_{number}"),
            description,
            &["date", "zone"],
        )
    };
    tools()
        .into_iter()
        .take(1)
        .chain((1..count).map(report))
        .collect()
}

/// A tool that needs no argument and says that it only reads.
pub fn tool(name: &str) -> Value {
    taking(name, &format!("About {name}."), &[])
}

/// An order's record, as JSON text. Ten dishes make about 2 KB.
pub fn record(order_id: &str, dishes: usize) -> String {
    let dish = |n| {
        format!(
            r#"{{"dish_id":"dish-{n}","name":"Lentil soup with rye bread","quantity":{},"price":{}.50,"allergens":"celery, gluten","note":"Leave at the front desk, and ring the bell on the way out"}}"#,
            1 + n % 3,
            7 + n % 11
        )
    };
    let order = Value::from(order_id);
    let code = tracking_code(order_id);
    let dishes = (0..dishes).map(dish).collect::<Vec<_>>().join(",");
    format!(
        r#"{{"order_id":{order},"status":"out for delivery","tracking_code":"{code}","dishes":[{dishes}]}}"#
    )
}

/// The last order id in `text`.
pub fn order_in(text: &str) -> Option<&str> {
    text.rfind("ORD-")
        .and_then(|start| text.get(start..start + 10))
}

/// The first tracking code in `text`.
pub fn code_in(text: &str) -> Option<&str> {
    text.find("TRK")
        .and_then(|start| text.get(start..start + 13))
}

/// The code has only letters, so that the figure check passes over it.
fn tracking_code(order_id: &str) -> String {
    let mut hasher = DefaultHasher::new();
    order_id.hash(&mut hasher);
    let letters =
        (0..10).map(|place| char::from(b'A' + (hasher.finish() >> (4 * place) & 15) as u8));
    "TRK".chars().chain(letters).collect()
}

fn taking(name: &str, description: &str, arguments: &[&str]) -> Value {
    let schema = |name| json!({"type": "string", "description": format!("The {name}, as the back office shows it.")});
    let properties: Value = arguments.iter().map(|name| (*name, schema(name))).collect();
    json!({
        "name": name,
        "description": description,
        "inputSchema": {"type": "object", "properties": properties, "required": arguments[..arguments.len().min(1)]},
        "annotations": {"readOnlyHint": true},
    })
}
