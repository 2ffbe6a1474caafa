//! Firecrawl's routes and the MCP server. This file has what their tests share, and the tests of single pages.

mod clients;
mod jobs;
mod trust;

use serde_json::{Value, json};

use super::Server;
use crate::harness::{EditedSite, Reply, Site, Workspace, assert_contains_all, tools, wait_until};

/// The flags of a server that may fetch from loopback, without waiting.
const OPEN: &str = "--set http.allow_private=true --set rate.per_host=0 --set retry.initial_backoff=10ms";
const PROSE: &str = "Season a new pan by rubbing it with oil and heating it until the smoke has stopped rising. ";

fn start_server(workspace: &Workspace, flags: &str) -> Server {
    Server::start_with_setup(workspace, "", format!("serve --listen 0 {flags}").trim())
}

/// Returns an article with a menu, and with links to these paths in its footer.
fn article(title: &str, links: &[&str]) -> String {
    let links: String = links.iter().map(|link| format!("<a href='{link}'>More</a>")).collect();
    format!(
        "<html lang=en><title>{title}</title><nav><a href=/>Start page</a></nav><main><h1>{title}</h1>\
         <p class=lead onclick=steal()>{}</p><p>Costs <b class=price>$12.50</b>. {}</p></main><footer>{links}</footer>",
        PROSE.repeat(4),
        PROSE.repeat(3)
    )
}

/// Returns a site whose home page links to the given paths, each of which is an article.
fn site_with(paths: &[&str]) -> EditedSite {
    let site = EditedSite::new();
    let home = article("Home", paths);
    site.serve("/", move |_| home.clone().into());
    for path in paths {
        let page = article(&format!("Pans {path}"), &[]);
        site.serve(path, move |_| page.clone().into());
    }
    site
}

impl Server {
    /// Sends a request, checks the status of the answer, and returns its JSON.
    #[track_caller]
    fn call(&self, route: &str, body: Value, status: u16) -> Value {
        let response = self.send(route, &body.to_string());
        assert_eq!(response.status, status, "{route} {body:.300}: {}", response.body);
        serde_json::from_str(&response.body).unwrap()
    }

    #[track_caller]
    fn scrape(&self, request: Value) -> Value {
        self.call("POST /v2/scrape", request, 200)["data"].take()
    }

    /// Returns the message of a call that must fail.
    #[track_caller]
    fn refusal(&self, route: &str, body: Value, status: u16) -> String {
        let reply = self.call(&format!("POST /v2/{route}"), body, status);
        assert_eq!(reply["success"], false);
        reply["error"].as_str().unwrap().to_owned()
    }

    /// Starts a job, and returns the path of its status.
    #[track_caller]
    fn start_job(&self, route: &str, request: Value) -> String {
        let started = self.call(&format!("POST /v2/{route}"), request, 200);
        format!("/v2/{route}/{}", started["id"].as_str().unwrap())
    }

    fn job(&self, path: &str) -> Value {
        serde_json::from_str(&self.get(path)).unwrap()
    }

    /// Waits until a job has ended, and returns its status with the documents of all its parts.
    fn ended_job(&self, path: &str) -> Value {
        wait_until("the job has ended", || self.job(&format!("{path}?skip=99999"))["status"] != "scraping");
        let mut job = self.job(path);
        let mut next = job["next"].take();
        while let Some(url) = next.as_str() {
            let mut part = self.job(url.strip_prefix("http://localhost").unwrap());
            job["data"].as_array_mut().unwrap().append(part["data"].as_array_mut().unwrap());
            next = part["next"].take();
        }
        job
    }
}

#[test]
fn a_scrape_gives_each_format_of_the_part_that_is_asked_for() {
    let site = site_with(&["/pans"]);
    let workspace = Workspace::empty();
    let server = start_server(&workspace, OPEN);
    let formats = json!(["markdown", "html", "links", { "type": "rawHtml" }]);

    let main = server.scrape(json!({ "url": site.url("/"), "formats": formats }));
    assert_contains_all(main["markdown"].as_str().unwrap(), &["Costs **$12.50**"]);
    assert_contains_all(main["html"].as_str().unwrap(), &["<p class=\"lead\">Season"]);
    assert_eq!([&main["links"], &main["rawHtml"]], [&json!([]), &json!(article("Home", &["/pans"]))]);
    assert_eq!([&main["metadata"]["title"], &main["metadata"]["statusCode"]], [&json!("Home"), &json!(200)]);

    let whole = server.scrape(json!({ "url": site.url("/"), "formats": ["links"], "onlyMainContent": false }));
    assert_eq!(whole["links"], json!([site.url("/"), site.url("/pans")]));
    let part = server.scrape(json!({ "url": site.url("/"), "includeTags": ["nav", "p"], "excludeTags": ["p"] }));
    assert_eq!(part["markdown"].as_str().unwrap().trim(), format!("[Start page]({})", site.url("/")));
}

#[test]
fn a_scrape_gives_records_by_selector_or_from_a_built_in() {
    let site = site_with(&[]);
    let workspace = Workspace::empty();
    let server = start_server(&workspace, OPEN);
    let records_of =
        |format: Value| server.scrape(json!({ "url": site.url("/"), "formats": [format] }))["records"].take();

    let fields = json!({ "price": { "css": ".price", "type": "price" } });
    assert_eq!(records_of(json!({ "type": "records", "fields": fields })), json!([{ "price": 12.5 }]));
    assert_eq!(records_of(json!({ "type": "records", "builtin": "article" }))[0]["title"], "Home");
}

#[test]
fn a_scrape_retries_reads_text_files_and_names_each_kind_of_failure() {
    let site = Site::new(|request| match request.path.as_str() {
        "/flaky" if request.earlier_requests < 2 => Reply::status(503),
        "/flaky" => article("Back", &[]).into(),
        "/data" => Reply::new(200, "application/json", "{\"a\": \"```\"}"),
        "/photo" => Reply::new(200, "image/png", "PNG"),
        "/broken" => Reply::new(200, "application/pdf", "%PDF-1.7"),
        "/endless" => Reply { endless: true, ..Reply::new(200, "text/html", PROSE.repeat(1000)) },
        _ => Reply::status(404),
    });
    let workspace = Workspace::empty();
    let server = start_server(&workspace, OPEN);
    let request = |path| json!({ "url": site.url(path) });

    assert_eq!(server.scrape(request("/flaky"))["metadata"]["title"], "Back");
    assert_eq!(server.scrape(request("/data"))["markdown"], "````\n{\"a\": \"```\"}\n````");
    assert_eq!(server.scrape(request("/gone"))["metadata"]["statusCode"], 404);
    assert_contains_all(&server.refusal("scrape", request("/photo"), 422), &["image/png"]);
    assert_contains_all(&server.refusal("scrape", request("/broken"), 422), &["PDF"]);
    assert_contains_all(&server.refusal("scrape", request("/endless"), 413), &["http.max_body"]);
    site.set_down(true);
    server.refusal("scrape", request("/data"), 500);
}

#[test]
fn a_page_is_rendered_if_it_is_empty_without_its_scripts_or_if_the_caller_asks() {
    let Some(setup) = tools("chromium") else { return };
    let site = EditedSite::new();
    let shell = format!("<div id=root></div><script>root.innerHTML = '<p>Built. {PROSE}'</script>");
    site.serve("/shell", move |_| shell.clone().into());
    let form = format!("<p>{PROSE}<input id=q><button onclick=\"this.outerHTML = 'Found ' + q.value\">Go</button>");
    site.serve("/form", move |_| form.clone().into());
    let workspace = Workspace::empty();
    let server = Server::start_with_setup(&workspace, &setup, &format!("serve --listen 0 {OPEN}"));

    let built = server.scrape(json!({ "url": site.url("/shell"), "timeout": 120_000 }));
    assert_contains_all(&built.to_string(), &["Built."]);
    let actions = json!([
        { "type": "click", "selector": "#q" },
        { "type": "write", "text": "{wok}${HOME}" },
        { "type": "click", "selector": "button" },
    ]);
    let request = json!({ "url": site.url("/form"), "waitFor": 10, "actions": actions, "formats": ["rawHtml"] });
    assert_contains_all(&server.scrape(request).to_string(), &["Found {wok}${HOME}"]);
}

#[test]
fn a_map_lists_the_links_and_nested_sitemaps_of_one_site() {
    let site = site_with(&["/a", "/b#top", "http://elsewhere.example/", "mailto:a@b.example"]);
    let index = format!("<sitemapindex><sitemap><loc>{}</loc></sitemap></sitemapindex>", site.url("/part.xml"));
    site.serve("/sitemap.xml", move |_| index.clone().into());
    let part = format!("<urlset><url><loc>{}</loc></url></urlset>", site.url("/Woks"));
    site.serve("/part.xml", move |_| part.clone().into());
    let workspace = Workspace::empty();
    let server = start_server(&workspace, OPEN);

    let all = server.call("POST /v1/map", json!({ "url": site.url("/") }), 200);
    assert_eq!(all["links"], json!(["/", "/a", "/b", "/Woks"].map(|path| site.url(path))));
    let found = server.call("POST /v2/map", json!({ "url": site.url("/"), "search": "wok" }), 200);
    assert_eq!(found["links"], json!([{ "url": site.url("/Woks") }]));
    assert_contains_all(&server.refusal("map", json!({ "url": site.url("/gone"), "sitemap": "skip" }), 500), &["404"]);

    site.serve("/sitemap.xml", |_| Reply::status(403));
    assert_contains_all(&server.refusal("map", json!({ "url": site.url("/"), "sitemap": "only" }), 500), &["403"]);
}

#[test]
fn a_mistake_or_an_option_that_cannot_be_honoured_is_named_before_any_request() {
    let site = site_with(&[]);
    let workspace = Workspace::empty();
    let server = start_server(&workspace, OPEN);
    for (route, mut request, status, named) in [
        ("scrape", json!({ "mobile": true }), 400, "`mobile`"),
        ("scrape", json!({ "formats": ["screenshot"] }), 400, "`screenshot`"),
        ("scrape", json!({ "actions": [{ "type": "executeJavascript" }] }), 400, "executeJavascript"),
        ("scrape", json!({ "excludeTags": ["p["] }), 400, "p["),
        ("scrape", json!({ "timeout": 1000, "waitFor": 501 }), 400, "`waitFor`"),
        ("scrape", json!({ "headers": { "Host": "a" } }), 400, "`Host`"),
        ("scrape", json!({ "formats": [{ "type": "records", "builtin": "../x.wasm" }] }), 400, "built-in"),
        ("crawl", json!({ "includePaths": ["("] }), 400, "`includePaths`"),
        ("crawl", json!({ "scrapeOptions": { "location": { "country": "DE" } } }), 400, "`location`"),
        ("crawl", json!({ "webhook": "http://hook.example/" }), 400, "`webhook`"),
        ("crawl", json!({ "limit": 100_001 }), 413, "`limit`"),
        ("batch/scrape", json!({ "urls": vec!["a.example"; 10_001] }), 413, "`urls`"),
    ] {
        request["url"] = site.url("/").into();
        assert_contains_all(&server.refusal(route, request, status), &[named]);
    }
    assert_eq!(site.site.request_count(), 0);

    server.scrape(json!({ "url": site.url("/"), "mobile": false, "location": {}, "maxAge": 5, "origin": "test" }));
    assert_contains_all(&workspace.run_command("serve --set plugin.0.path=x", 2).stderr, &["cannot be set"]);
}
