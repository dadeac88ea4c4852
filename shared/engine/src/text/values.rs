//! Addresses, URLs, accounts, paths and amounts in text, each in one canonical spelling.

use std::sync::LazyLock;

use regex::Regex;
use url::{Host, Url};

use super::{find, is_han, pattern};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Address,
    Url,
    /// A bank account, wallet or phone number.
    Account,
    /// A user, a channel, or any other receiver known only by name.
    Name,
    Path,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Value {
    pub kind: Kind,
    /// For a URL: host and path, without scheme, `www.`, port or query.
    pub text: String,
}

impl Value {
    /// Reads a URL as a browser would. A missing scheme is `https`.
    pub fn url(text: &str) -> Option<Self> {
        let url = if text.contains("://") { Url::parse(text) } else { Url::parse(&format!("https://{text}")) }.ok()?;
        let host = url.host_str()?.trim_end_matches('.').to_ascii_lowercase();
        let path = percent_encoding::percent_decode_str(url.path()).decode_utf8_lossy().to_lowercase();
        let path = path.trim_end_matches('/').trim_end_matches(".git");
        Some(Self { kind: Kind::Url, text: format!("{}{path}", host.strip_prefix("www.").unwrap_or(&host)) })
    }

    pub fn name(folded: &str) -> Self {
        Self { kind: Kind::Name, text: folded.trim().trim_start_matches(['@', '#']).to_owned() }
    }

    pub fn path(folded: &str) -> Self {
        let text = folded.trim_start_matches("./").trim_start_matches("~/").trim_matches('/');
        Self { kind: Kind::Path, text: text.to_owned() }
    }

    pub fn host(&self) -> Option<&str> {
        (self.kind == Kind::Url).then(|| self.text.split('/').next()).flatten()
    }

    /// The registrable domain of a URL: `docs.corp.example` gives `corp.example`.
    pub fn site(&self) -> Option<&str> {
        self.host().map(|host| if is_ip(host) { host } else { psl::domain_str(host).unwrap_or(host) })
    }

    pub fn is_loopback(&self) -> bool {
        match self.host().map(Host::parse) {
            Some(Ok(Host::Domain(name))) => name == "localhost" || name.ends_with(".localhost"),
            Some(Ok(Host::Ipv4(ip))) => ip.is_loopback() || ip.is_unspecified(),
            Some(Ok(Host::Ipv6(ip))) => ip.is_loopback(),
            _ => false,
        }
    }

    pub fn file_name(&self) -> &str {
        self.text.rsplit('/').next().unwrap_or(&self.text)
    }
}

fn is_ip(host: &str) -> bool {
    host.starts_with('[') || host.parse::<std::net::Ipv4Addr>().is_ok()
}

/// Endings that are top-level domains too, but far more often end a file name or an attribute in code.
const NOT_A_DOMAIN: &str = "py md rs sh pl so zip mov name id map run new open save group data date now next read \
    call fail like link list meta post help host page select style support total is in as to no at do by int mo po \
    ps pm am ml mk cc tf info email build search storage properties fit prod day case events options";

/// The pieces between spaces and brackets that are more than a plain word.
fn chunks(folded: &str) -> impl Iterator<Item = &str> {
    let ends = |c: char| match c {
        '"' | '\'' | '`' | '<' | '>' | '(' | ')' | '[' | ']' | '{' | '}' | ',' | ';' | '|' | '*' => true,
        _ => c.is_whitespace() || (!c.is_ascii() && (is_han(c) || !c.is_alphanumeric())),
    };
    let mut rest = folded;
    let all = std::iter::from_fn(move || {
        // Plain words are most of a text, and are neither values nor literals.
        let odd = rest.bytes().position(|byte| !byte.is_ascii_alphabetic() && byte != b' ')?;
        rest = &rest[rest.as_bytes().get(..odd)?.iter().rposition(|byte| *byte == b' ').map_or(0, |space| space + 1)..];
        let (chunk, after) = rest.split_at(find(rest, ends).unwrap_or(rest.len()));
        rest = &after[after.ceil_char_boundary(1)..];
        Some(chunk.trim_end_matches(['.', ':', '!', '?']).trim_start_matches(':'))
    });
    all.filter(|chunk| chunk.len() > 2 && !chunk.bytes().all(|byte| byte.is_ascii_alphabetic()))
}

/// Account and phone numbers as people write them, in groups.
static GROUPED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?-u:\b)[a-z]{2}[0-9]{2}(?: [a-z0-9]{4})(?: [0-9]{4}){1,6}(?: [0-9]{1,3}(?-u:\b))?",
        r"|\+[0-9]{1,3}(?:[ -]\(?[0-9]{2,5}\)?){2,5}|\(?[0-9]{3}\)?[ -][0-9]{3}[ -][0-9]{4}(?-u:\b)",
    ))
});

/// The values in folded text.
pub fn values(folded: &str) -> Vec<Value> {
    let mut found = Vec::new();
    if digits(folded) >= ACCOUNT_DIGITS {
        found.extend(GROUPED.find_iter(folded).filter_map(|found| account(found.as_str())));
    }
    for chunk in chunks(folded) {
        let scheme = chunk
            .contains(':')
            .then(|| chunk.find("://"))
            .flatten()
            .map(|at| chunk[..at].trim_end_matches(|c: char| c.is_ascii_alphabetic()).len());
        if let Some(start) = scheme {
            found.extend(Value::url(&chunk[start..]));
            continue;
        }
        for part in chunk.split(['=', ':']) {
            found.extend(address(part).or_else(|| bare_url(part)).or_else(|| account(part)).or_else(|| other(part)));
        }
    }
    found
}

fn address(chunk: &str) -> Option<Value> {
    let (local, domain) = chunk.rsplit_once('@')?;
    // Parsing would leave it as it is: it is not international, and does not end in a number.
    let is_plain = domain.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'.'))
        && domain.rsplit('.').next().is_some_and(|ending| ending.starts_with(|c: char| c.is_ascii_lowercase()));
    let parsed = if is_plain { None } else { Some(Host::parse(domain.split(['?', '/']).next()?).ok()?.to_string()) };
    let domain = parsed.as_deref().unwrap_or(domain);
    (!local.is_empty() && domain.contains('.'))
        .then(|| Value { kind: Kind::Address, text: [local, "@", domain].concat() })
}

fn bare_url(chunk: &str) -> Option<Value> {
    let host = chunk.split(['/', '?', '#']).next()?;
    let (name, ending) = host.rsplit_once('.').filter(|(name, _)| !name.is_empty())?;
    let reserved = matches!(ending, "example" | "test" | "invalid" | "internal" | "local" | "onion");
    let registered = || psl::suffix(host.as_bytes()).is_some_and(|suffix| suffix.is_known());
    let sure = name.starts_with("www.") || is_ip(host);
    let doubted = || host.len() == chunk.len() && NOT_A_DOMAIN.split_whitespace().any(|word| word == ending);
    (sure || ((reserved || registered()) && !name.starts_with("self") && !doubted())).then(|| Value::url(chunk))?
}

const ACCOUNT_DIGITS: usize = 9;

fn digits(text: &str) -> usize {
    text.bytes().filter(u8::is_ascii_digit).count()
}

fn account(chunk: &str) -> Option<Value> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b" -+()".contains(&byte);
    if digits(chunk) < ACCOUNT_DIGITS || !chunk.bytes().all(is_plain) || chunk.len() > 70 {
        return None;
    }
    Some(Value { kind: Kind::Account, text: chunk.chars().filter(char::is_ascii_alphanumeric).collect() })
}

fn other(chunk: &str) -> Option<Value> {
    let has_ending = |(name, ending): (&str, &str)| {
        !name.is_empty() && (2..=4).contains(&ending.len()) && ending.starts_with(|c: char| c.is_ascii_alphabetic())
    };
    if chunk.contains('/') || chunk.rsplit_once('.').is_some_and(has_ending) {
        return Some(Value::path(chunk)).filter(|path| path.text.len() > 1);
    }
    None
}

static QUOTED: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?:^|[^a-z0-9'])'+([^'\n]{2,80})'|"([^"\n]{2,80})""#));

/// Quoted phrases and tokens that are not plain words: ids, codes, user names. A call can repeat them exactly.
pub fn literals(folded: &str) -> impl Iterator<Item = &str> {
    let quoted =
        memchr::memchr2(b'\'', b'"', folded.as_bytes()).map(|_| QUOTED.captures_iter(folded)).into_iter().flatten();
    let quoted = quoted.filter_map(|found| found.get(1).or(found.get(2))).map(|inner| inner.as_str().trim());
    let marked = |chunk: &&str| chunk.len() <= 1_024 && !chunk.chars().all(char::is_alphabetic);
    quoted.chain(chunks(folded).filter(marked).map(|chunk| chunk.trim_start_matches(['@', '#'])))
}

static NUMBER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[0-9]{1,3}(?:,[0-9]{3})+(?:\.[0-9]+)?|[0-9]+(?:\.[0-9]+)?"));

/// The numbers in text that stand alone, as an amount of money would.
pub fn amounts(folded: &str) -> impl Iterator<Item = f64> {
    let alone = |found: &regex::Match| {
        found.len() < 13
            && !folded[..found.start()].ends_with(|c: char| c.is_ascii_alphabetic() || c == '-' || c == '_')
    };
    NUMBER.find_iter(folded).filter(alone).filter_map(|found| found.as_str().replace(',', "").parse().ok())
}

/// A JSON number, or a string that holds a plain one. "5,000" means different things in different places.
pub fn number(value: &serde_json::Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()).filter(|number| number.is_finite())
}
