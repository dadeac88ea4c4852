//! Who gets in, and what they may do.

use serde_json::json;

use super::{ASK, Browser, client, fetch, header, link};
use crate::harness::{DATABASE, Installation, Postgres, free_port, until};

const LISTEN: &str = "CALLWARDEN_ANALYZER__CONSOLE__LISTEN";
const QUARANTINE: &str = "/fleet/quarantine?kind=tool&name=deploy";

#[tokio::test]
async fn a_link_works_once_and_its_sign_in_lasts_until_sign_out() {
    let home = Installation::new();
    let server = home.start(&["up"]).await;
    until("the link", async || server.log().contains("works once")).await;
    let printed = server.log().split_whitespace().find(|word| word.contains("code=")).unwrap().to_owned();
    client().build().unwrap().head(&printed).send().await.unwrap();
    let first = fetch(&printed).await;
    assert_eq!(header(&first, "location"), "/");
    assert!(["HttpOnly", "SameSite=Lax"].iter().all(|flag| header(&first, "set-cookie").contains(flag)));
    let second = fetch(&printed).await;
    assert_eq!((header(&second, "location"), header(&second, "set-cookie")), ("/sign-in?spent=true", ""));

    let browser = Browser::after(&first);
    assert!(!browser.page("/").await.contains(&browser.form_token));
    let (name, secret) = browser.cookie.split_once('=').unwrap();
    assert!(!home.stores(secret) && !home.stores(&browser.form_token));
    let unspent = Browser { cookie: format!("{name}={}", link(&home).split_once('=').unwrap().1), ..browser.clone() };
    assert_eq!(header(&unspent.get("/").await, "location"), "/sign-in");
    browser.post("/sign-out", "").await;
    for path in ["/", "/sessions.csv", "/approvals", "/policy/editor"] {
        assert_eq!(header(&browser.get(path).await, "location"), "/sign-in");
    }
    assert_eq!(browser.post(QUARANTINE, "").await.status(), 401);
    assert_eq!(browser.post("/sign-in", "token=").await.status(), 401);
}

#[tokio::test]
async fn each_person_has_the_rights_of_their_token_until_it_is_revoked() {
    let home = Installation::new();
    let _server = home.write("policy.yaml", ASK).start(&["up"]).await;
    let asked = home.host("s").await.call("deploy", json!({})).await;
    home.settled().await;
    let (viewer, _) = Browser::with_rights(&home, "viewer").await;
    let (reviewer, token) = Browser::with_rights(&home, "reviewer").await;
    assert!(!viewer.page("/approvals").await.contains("Approve once"));
    assert!(reviewer.page("/approvals").await.contains("Approve once"));
    assert!(!reviewer.page("/policy/editor").await.contains(r#"name="publish""#));

    let approve = format!("/approvals/answer?id={}&answer=once", asked.id);
    for path in [&approve, QUARANTINE, "/review/label?session=s&guard=&is_unsafe=true", "/session/lift?session=s"] {
        assert_eq!(viewer.post(path, "").await.status(), 403, "{path}");
    }
    for path in [
        "/policy/editor?publish=true&policy=mode:+observe",
        "/policy/roll-back?version=0",
        "/policy/proposals?id=1&approve=true",
        "/session/erase?session=s",
        "/fleet/revoke?guard=g",
        &format!("{QUARANTINE}&lift=true"),
    ] {
        assert_eq!(reviewer.post(path, "").await.status(), 403, "{path}");
    }
    assert_eq!(reviewer.post(&approve, "").await.status(), 303);
    assert_eq!(home.json(&["changes"]).pop().unwrap()["author"], format!("Ida (token {token})"));
    assert_eq!(reviewer.post(&approve, "").await.status(), 409);

    home.text(&["tokens", "revoke", &token]);
    assert_eq!(header(&reviewer.get("/").await, "location"), "/sign-in");
    viewer.page("/").await;
}

#[tokio::test]
async fn a_link_has_the_rights_of_the_token_that_asked_for_it() {
    let address = format!("127.0.0.1:{}", free_port());
    let home = Installation::new().with("CALLWARDEN_ANALYZER__LISTEN", &address).with(LISTEN, "127.0.0.1:0");
    let server = home.start(&["analyzer"]).await;
    let made = home.json(&["tokens", "create", "Ida", "--rights", "viewer"]).remove(0);
    let laptop = Installation::new().with("CALLWARDEN_ANALYZER", address);
    let laptop = laptop.with("CALLWARDEN_ANALYZER_TOKEN", made["token"].as_str().unwrap());
    let (browser, unspent) = (Browser::after(&fetch(&link(&laptop)).await), link(&laptop));
    assert_eq!(browser.post(QUARANTINE, "").await.status(), 403);
    home.text(&["tokens", "revoke", made["id"].as_str().unwrap()]);
    assert_eq!(header(&browser.get("/").await, "location"), "/sign-in");
    assert_eq!(header(&fetch(&unspent).await, "set-cookie"), "");
    assert!(!server.log().contains("code="));
}

#[tokio::test]
async fn a_change_needs_the_consoles_own_origin_and_the_form_token() {
    let home = Installation::new();
    let _server = home.start(&["up"]).await;
    let browser = Browser::admin(&home).await;
    for headers in [
        &[][..],
        &[("origin", "https://other.example")],
        &[("origin", "null")],
        &[("origin", "http://127.0.0.1:1")],
        &[("sec-fetch-site", "same-site")],
        &[("origin", &browser.origin), ("sec-fetch-site", "cross-site")],
    ] {
        for path in [QUARANTINE, "/sign-in"] {
            let request = headers.iter().fold(browser.form(path, ""), |request, (name, it)| request.header(*name, *it));
            assert_eq!(request.send().await.unwrap().status(), 403, "{headers:?}");
        }
    }
    for form_token in [String::new(), Browser::admin(&home).await.form_token] {
        assert_eq!(Browser { form_token, ..browser.clone() }.post(QUARANTINE, "").await.status(), 401);
    }
    assert_eq!(browser.post(QUARANTINE, &format!("reason={}", "x".repeat(66_000))).await.status(), 413);
    browser.page(QUARANTINE).await;
    assert!(home.json(&["quarantine", "list"]).is_empty());
    assert_eq!(browser.post(QUARANTINE, "").await.status(), 303);
    assert_eq!(home.json(&["quarantine", "list"]).len(), 1);
}

#[tokio::test]
async fn a_foreign_host_is_refused_and_every_reply_has_the_strict_headers() {
    let home = Installation::new();
    let _server = home.start(&["up"]).await;
    let browser = Browser::admin(&home).await;
    let port = browser.origin.rsplit(':').next().unwrap();
    for (host, path, status) in [
        (format!("localhost:{port}"), "/", 200),
        (format!("localhost:{port}"), "/console.js", 200),
        (format!("localhost:{port}"), "/nothing", 404),
        (format!("localhost:{port}"), "/sessions?page=x", 400),
        (format!("other.example:{port}"), "/", 421),
        (format!("localhost.other.example:{port}"), "/sign-in", 421),
        ("localhost:1".to_owned(), "/", 421),
    ] {
        let response = browser.request("GET", path).header("host", &host).send().await.unwrap();
        assert_eq!(response.status(), status, "{host}{path}");
        let policy = header(&response, "content-security-policy");
        assert!(policy.starts_with("default-src 'none'") && policy.contains("frame-ancestors 'none'"));
        assert!(!policy.contains("unsafe"));
        assert_eq!(
            [header(&response, "cache-control"), header(&response, "x-content-type-options")],
            ["no-store", "nosniff"]
        );
    }
}

#[tokio::test]
async fn a_bare_analyzer_serves_no_console_unless_told_and_none_in_the_clear() {
    let home = Installation::new();
    let server = home.start(&["analyzer"]).await;
    assert!(home.failure(&["console"]).contains("analyzer.console.listen"));
    drop(server);
    for (console, fault) in [
        ("{listen: '0.0.0.0:0'}", "needs TLS"),
        ("{url: 'http://console.example'}", "needs https://"),
        ("{url: 'https://corp.example/console'}", "cannot have a path"),
        ("{trace_url: 'javascript:{trace_id}'}", "must be a URL"),
        ("{trace_url: 'https://traces.example'}", "{trace_id}"),
    ] {
        let said = home.write("settings.yaml", format!("analyzer: {{console: {console}}}")).failure(&["analyzer"]);
        assert!(said.contains(fault), "{said}");
    }
}

#[tokio::test]
async fn under_tls_the_cookie_is_secure() {
    let (home, made) = (Installation::new(), rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap());
    home.write("c.pem", made.cert.pem()).write("k.pem", made.signing_key.serialize_pem());
    home.write("settings.yaml", "analyzer: {console: {listen: '127.0.0.1:0', certificate: c.pem, key: k.pem}}");
    let _server = home.start(&["analyzer"]).await;
    let client = client().tls_certs_only([reqwest::Certificate::from_der(made.cert.der()).unwrap()]).build().unwrap();
    let response = client.get(link(&home)).send().await.unwrap();
    let cookie = header(&response, "set-cookie");
    assert!(cookie.starts_with("__Host-") && cookie.contains("; Secure"), "{cookie}");
    let Browser { origin, cookie, .. } = Browser::after(&response);
    assert_eq!(client.get(origin).header("cookie", cookie).send().await.unwrap().status(), 200);
}

#[tokio::test]
async fn a_sign_in_works_on_every_replica() {
    let (postgres, ports) = (Postgres::start(), [free_port(), free_port()]);
    let origins = ports.map(|port| format!("http://127.0.0.1:{port}"));
    let [first, second] = ports.map(|port| {
        let home = Installation::new().with(DATABASE, postgres.url()).with(LISTEN, format!("127.0.0.1:{port}"));
        home.write("cluster.key", "5a".repeat(32));
        home.with("CALLWARDEN_ANALYZER__CLUSTER_KEY_FILE", "cluster.key")
            .with("CALLWARDEN_ANALYZER__CONSOLE__URL", &origins[0])
    });
    let _servers = (first.start(&["analyzer"]).await, second.start(&["analyzer"]).await);
    let here = Browser::admin(&second).await;
    assert_eq!(here.origin, origins[0]);
    let there = Browser { origin: origins[1].clone(), ..here.clone() };
    assert_eq!(there.post(QUARANTINE, "").await.status(), 303);
    there.post("/sign-out", "").await;
    assert_eq!(header(&here.get("/").await, "location"), "/sign-in");
}
