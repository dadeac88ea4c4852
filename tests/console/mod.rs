//! The console over plain HTTP. `check` tests it in a browser.

mod access;
mod pages;

use reqwest::{Client, RequestBuilder, Response, Url};

use crate::harness::Installation;

const ASK: &str = "rules: [{name: deploys, tools: [deploy], verdict: ask}]\n";

/// What a browser holds after signing in.
#[derive(Clone, Default)]
pub struct Browser {
    origin: String,
    cookie: String,
    form_token: String,
}

fn client() -> reqwest::ClientBuilder {
    callwarden_runtime::use_ring_for_tls();
    Client::builder().redirect(reqwest::redirect::Policy::none()).no_proxy().tls_certs_only([])
}

async fn fetch(url: &str) -> Response {
    client().build().unwrap().get(url).send().await.unwrap()
}

fn header<'a>(response: &'a Response, name: &str) -> &'a str {
    response.headers().get(name).map_or("", |value| value.to_str().unwrap())
}

fn link(home: &Installation) -> String {
    home.text(&["console"]).trim().to_owned()
}

impl Browser {
    fn after(response: &Response) -> Self {
        let mut cookies = response.headers().get_all("set-cookie").iter();
        let mut next = || cookies.next().unwrap().to_str().unwrap().split(';').next().unwrap().to_owned();
        let (cookie, form_token) = (next(), next().split_once('=').unwrap().1.to_owned());
        Self { origin: response.url().origin().ascii_serialization(), cookie, form_token }
    }

    pub async fn admin(home: &Installation) -> Self {
        Self::after(&fetch(&link(home)).await)
    }

    /// Also returns the token's id.
    async fn with_rights(home: &Installation, rights: &str) -> (Self, String) {
        let made = home.json(&["tokens", "create", "Ida", "--rights", rights]).remove(0);
        let stranger =
            Self { origin: Url::parse(&link(home)).unwrap().origin().ascii_serialization(), ..Self::default() };
        let response = stranger.post("/sign-in", &format!("token={}", made["token"].as_str().unwrap())).await;
        (Self::after(&response), made["id"].as_str().unwrap().to_owned())
    }

    fn request(&self, method: &str, path: &str) -> RequestBuilder {
        let request = client().build().unwrap().request(method.parse().unwrap(), format!("{}{path}", self.origin));
        request.header("cookie", &self.cookie)
    }

    async fn get(&self, path: &str) -> Response {
        self.request("GET", path).send().await.unwrap()
    }

    pub async fn page(&self, path: &str) -> String {
        let response = self.get(path).await;
        assert_eq!(response.status(), 200, "{path}");
        response.text().await.unwrap()
    }

    fn form(&self, path: &str, fields: &str) -> RequestBuilder {
        self.request("POST", path).body(format!("{fields}&form_token={}", self.form_token))
    }

    async fn post(&self, path: &str, fields: &str) -> Response {
        self.form(path, fields).header("origin", &self.origin).send().await.unwrap()
    }
}
