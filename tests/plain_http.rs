//! Tests that a config's secrets are sent without TLS only where the config asks for `http://`.

use scrape_engine::{ConfigSource, Engine, EngineOptions, ScrapeRequest};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::harness::tls::{add_tls, authority, issue, server};
use crate::harness::{ReceivedRequest, Reply, Site, Workspace, assert_contains_all, html, select, tools};

const HOST: &str = "shop.localhost";

/// A plugin that asks for a page on the plain port.
const PLUGIN: &str = "function extract(page, out, config) { out.follow(config.url); }";

/// One host that is served with TLS on one port, and without it on another. Everything on the first leads to the second.
struct Shop {
    secure: Site,
    secure_url: String,
    plain: Site,
    plain_url: String,
    workspace: Workspace,
    _runtime: Runtime,
}

impl Shop {
    fn new() -> Self {
        let plain = Site::new(|request| html(&request.path, &[]).into());
        let plain_url = format!("http://{HOST}:{}", plain.port);
        let target = plain_url.clone();
        let secure = Site::new(move |request| match request.path.as_str() {
            "/" => Reply::from(html("front", &[&format!("{target}/link"), "/moved"]))
                .header("Set-Cookie", "imported=renewed"),
            "/sitemap.xml" => {
                Reply::new(200, "text/xml", format!("<urlset><url><loc>{target}/listed</loc></url></urlset>"))
            }
            "/app" => format!("<script>fetch('{target}/data', {{ credentials: 'include' }})</script>").into(),
            "/robots.txt" => Reply::redirect(&format!("{target}/rules.txt")),
            path => Reply::redirect(&format!("{target}{path}")),
        });

        let runtime = Runtime::new().unwrap();
        let authority = authority("Test CA");
        let port = add_tls(&runtime, server(issue(&authority, HOST, (2000, 2200))), &secure);
        let workspace = Workspace::empty();
        workspace.write("ca.pem", authority.pem());
        workspace.write("cookies.txt", format!("{HOST}\tFALSE\t/\tFALSE\t0\timported\t1"));
        Self { secure, secure_url: format!("https://{HOST}:{port}"), plain, plain_url, workspace, _runtime: runtime }
    }

    /// Writes a config that has a header and a cookie as secrets, and `seed` with a password.
    fn configure(&self, seed: &str, mut config: Value) {
        config["http"] = json!({ "ca_file": "ca.pem", "headers": { "X-Api-Key": "key", "Accept-Language": "fr" } });
        config["login"] = json!([{ "cookies_file": "cookies.txt" }]);
        self.workspace.configure(&seed.replace("://", "://me:pw@"), config);
    }
}

/// Returns which of the headers that can hold a secret a request has.
fn secrets_in(request: &ReceivedRequest) -> Vec<&'static str> {
    ["x-api-key", "authorization", "cookie"].into_iter().filter(|name| request.header(name).is_some()).collect()
}

/// Asserts that the site has had requests, and that each had exactly these secrets.
#[track_caller]
fn assert_each_request_has(site: &Site, secrets: &[&str]) {
    assert!(site.request_count() > 0);
    for request in site.requests() {
        assert_eq!(secrets_in(&request), secrets, "{}", request.path);
    }
}

#[test]
fn no_link_redirect_sitemap_or_plugin_takes_an_https_hosts_secrets_to_plain_http() {
    let shop = Shop::new();
    shop.workspace.write("ask.js", PLUGIN);
    let plugin = json!({ "path": "ask.js", "config": { "url": format!("{}/asked", shop.plain_url) } });
    let config = json!({
        "crawl": { "sitemaps": [format!("{}/sitemap.xml", shop.secure_url)] },
        "plugin": [plugin, select(json!({ "title": "title" }))],
    });
    shop.configure(&shop.secure_url, config);

    let stderr = shop.workspace.run().stderr;

    assert_eq!(shop.plain.fetched(), ["/asked", "/link", "/listed", "/moved", "/rules.txt"]);
    assert_each_request_has(&shop.plain, &[]);
    assert_each_request_has(&shop.secure, &["x-api-key", "authorization", "cookie"]);
    assert_eq!(shop.plain.requests()[0].header("accept-language"), Some("fr"));
    assert_contains_all(&stderr, &[&format!("requests to {} go without", shop.plain_url)]);
}

#[test]
fn a_url_on_the_command_line_does_not_take_an_https_hosts_secrets_to_plain_http() {
    let shop = Shop::new();
    shop.configure(&shop.secure_url, json!({}));
    let token = format!("--set login=[{{host='{HOST}',bearer='t0'}}]");

    shop.workspace.run_command(&format!("try job.toml {}/moved", shop.secure_url), 0);
    shop.workspace.run_command(&format!("try job.toml {}/tried", shop.plain_url), 0);
    shop.workspace.run_command(&format!("run job.toml --seed {}/seed {token}", shop.plain_url), 0);

    assert_eq!(shop.plain.fetched(), ["/moved", "/rules.txt", "/seed", "/tried"]);
    assert_each_request_has(&shop.plain, &[]);
}

#[test]
fn a_rendered_page_does_not_take_an_https_hosts_secrets_to_plain_http() {
    if tools("chromium").is_none() {
        return;
    }
    let shop = Shop::new();
    shop.configure(&format!("{}/app", shop.secure_url), json!({ "render": [{ "quiet": "1s" }] }));

    shop.workspace.run();

    assert_eq!(shop.plain.fetched(), ["/data", "/rules.txt"]);
    assert_each_request_has(&shop.plain, &[]);
}

#[test]
fn a_scrape_that_begins_with_tls_keeps_its_headers_from_plain_http() {
    let shop = Shop::new();
    let config = json!({
        "http": { "ca_file": shop.workspace.path("ca.pem") },
        "site": { HOST: { "http": { "headers": { "X-Api-Key": "key" } } } },
        "plugin": [select(json!({ "title": "title" }))],
    });
    let engine = Engine::new(EngineOptions::default()).unwrap();
    let scrape = |url: String| {
        let request = ScrapeRequest::new(url, ConfigSource::json("scrape.json", config.clone()));
        Runtime::new().unwrap().block_on(engine.scrape(request)).unwrap()
    };

    scrape(format!("{}/moved", shop.secure_url));
    assert_each_request_has(&shop.secure, &["x-api-key"]);
    assert_each_request_has(&shop.plain, &[]);

    scrape(format!("{}/asked", shop.plain_url));
    assert_eq!(secrets_in(&shop.plain.requests().pop().unwrap()), ["x-api-key"]);
}

#[test]
fn secrets_go_over_plain_http_to_a_seed_that_is_written_so() {
    for is_in_file in [false, true] {
        let shop = Shop::new();
        shop.workspace.write("seeds.txt", &shop.plain_url);
        let mut config = json!({ "crawl": { "seeds_file": "seeds.txt" } });
        if !is_in_file {
            config = json!({ "crawl": { "seeds": [shop.secure_url, shop.plain_url.replace("://", "://me:pw@")] } });
        }
        shop.configure(&shop.secure_url, config);

        let stderr = shop.workspace.run().stderr;

        assert_each_request_has(&shop.plain, &["x-api-key", "authorization", "cookie"]);
        assert!(!stderr.contains("go without"), "{stderr}");
    }
}

#[test]
fn a_host_that_is_named_without_a_scheme_gets_headers_over_plain_http_only_if_no_seed_uses_tls() {
    for has_https_seed in [false, true] {
        let shop = Shop::new();
        let api = Site::from_pages(&[("/", &[])]);
        let link = api.url("/");
        let front = Site::new(move |_| html("front", &[&link]).into());
        let mut seeds = vec![front.url("/")];
        if has_https_seed {
            seeds.push(shop.secure_url.clone());
        }
        shop.configure("", json!({ "crawl": { "seeds": seeds, "allowed_domains": [front.host, api.host, HOST] } }));

        shop.workspace.run();

        assert_each_request_has(&front, &["x-api-key"]);
        assert_each_request_has(&api, if has_https_seed { &[] } else { &["x-api-key"] });
    }
}
