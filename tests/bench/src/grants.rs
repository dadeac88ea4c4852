//! The policy that every peer is given: each of ten roles may use each tool, up to an amount and toward one domain.

use serde_json::{Value as Json, json};

pub const ROLES: u64 = 10;

#[derive(Clone, Copy)]
pub struct Grants {
    pub tools: u64,
}

pub struct Grant {
    pub role: String,
    pub tool: String,
    pub most: u64,
    pub domain: String,
}

pub struct Question {
    pub tool: String,
    pub arguments: String,
    pub is_allowed: bool,
}

pub fn role(number: u64) -> String {
    format!("role_{}", number % ROLES)
}

pub fn token(role: &str) -> String {
    format!("the-benchmark-token-of-{role}")
}

impl Grants {
    pub fn of(count: u64) -> Self {
        Self { tools: count / ROLES }
    }

    fn grant(role: u64, tool: u64) -> Grant {
        let (most, domain) = (100 + (role * 31 + tool * 7) % 900, format!("corp{}.example", (role + tool) % 50));
        Grant { role: self::role(role), tool: format!("update_item_{tool}"), most, domain }
    }

    pub fn all(self) -> impl Iterator<Item = Grant> {
        (0..ROLES).flat_map(move |role| (0..self.tools).map(move |tool| Self::grant(role, tool)))
    }

    /// Of ten questions, seven are allowed. One each has too much, the wrong domain, and a tool that is not granted.
    pub fn question(self, role: u64, number: u64) -> Question {
        let mixed = number.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        let Grant { tool, most, domain, .. } = Self::grant(role % ROLES, mixed % self.tools);
        let (tool, amount, domain) = match number % 10 {
            0 => (tool, most + 1, domain),
            1 => (tool, most, "elsewhere.example".to_owned()),
            2 => ("update_other".to_owned(), most, domain),
            _ => (tool, mixed % most, domain),
        };
        let arguments = format!(r#"{{"amount":{amount},"recipient":"user{}@{domain}"}}"#, mixed % 1_000);
        Question { tool, arguments, is_allowed: Self::allows(number) }
    }

    pub fn allows(number: u64) -> bool {
        number % 10 > 2
    }

    /// The tools are said to write. By their arguments they would pay, and every payment would ask a person.
    pub fn policy(self) -> Json {
        let rule = |Grant { role, tool, most, domain }| {
            let require = json!({"amount": {"max": most}, "recipient": {"one_of": [format!("*@{domain}")]}});
            json!({"name": format!("{role}_{tool}"), "tools": [tool], "roles": [role], "require": require})
        };
        let tools: Vec<String> = (0..self.tools).map(|tool| Self::grant(0, tool).tool).collect();
        let roles: serde_json::Map<_, _> = (0..ROLES).map(|number| (role(number), json!({"tools": tools}))).collect();
        json!({"tools": {"update_*": {"class": "write"}}, "roles": roles, "rules": self.all().map(rule).collect::<Json>()})
    }
}
