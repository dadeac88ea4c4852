//! Results of a chosen size, as agents meet them. No two records are the same, so that no cache can help.

use serde_json::json;

const SENTENCES: [&str; 12] = [
    "The quarterly figures for {} came in slightly above the forecast that the finance team made in spring.",
    "We moved the review of {} to Thursday, because half of the group is travelling on Wednesday.",
    "Could you send me the latest draft of {} before the end of the week?",
    "Shipping to the northern warehouse took longer than usual, and {} arrived two days late.",
    "Thanks again for your help with {}; the customer was very pleased with the outcome.",
    "There is a summary of {} at https://wiki.corp.example/pages/notes for anyone who missed the meeting.",
    "Our supplier has raised the price of {} by four percent, starting in March.",
    "Nobody has reported a problem with {} since the last release went out.",
    "The new office has room for forty desks, a small kitchen and a shelf for {}.",
    "Please bring your own laptop to the workshop on {}.",
    "Sales of {} were strongest in the coastal regions, where the season starts early.",
    "It rained for most of the afternoon, so the photographs of {} were taken indoors.",
];

fn paragraph(number: usize) -> String {
    let sentences = SENTENCES.iter().cycle().skip(number * 7 % 12).step_by(1 + number % 4).take(4);
    sentences.map(|sentence| sentence.replace("{}", &format!("project {number}"))).collect::<Vec<_>>().join(" ")
}

/// Each is JSON of at most `bytes`.
pub fn all(bytes: usize) -> [(&'static str, String); 3] {
    let list = |record: &dyn Fn(usize) -> String| {
        let mut size = 2;
        let fits = |record: &String| (size += record.len() + 1, size <= bytes).1;
        format!("[{}]", (0..).map(record).take_while(fits).collect::<Vec<_>>().join(","))
    };
    let mail = |number| json!({"id": number, "from": format!("person{number}@corp.example"), "subject": format!("Project {number}"), "body": paragraph(number)});
    let row = |number: usize| json!({"id": number, "sku": format!("A-{number:06}"), "status": "shipped", "price": number as f64 / 4.0, "created": "2026-03-14T09:26:53Z", "tags": ["retail", "north"]});
    let code = |number| {
        format!(
            "fn total_{number}(cart: &Cart) -> u64 {{\n    // The discount applies before tax.\n    cart.items.iter().map(|item| item.price * {number}).sum()\n}}\n\n"
        )
    };
    let file = json!({"content": (0..bytes.saturating_sub(16) / 148).map(code).collect::<String>()});
    [
        ("mail", list(&|number| mail(number).to_string())),
        ("rows", list(&|number| row(number).to_string())),
        ("code", file.to_string()),
    ]
}
