//! Redirects, broken links and hubs, as the graph, the report and the export give them.

use serde_json::json;
use tokio::runtime::Runtime;

use super::{Dashboard, run_in_report};
use crate::audits::section;
use crate::harness::tls::{add_tls, authority, issue, server};
use crate::harness::{Reply, Site, Workspace, assert_contains_all, html, json_lines};

/// A finished audit.
struct Audit {
    site: Site,
    /// The other host, which the site links to over HTTPS.
    partner: Site,
    workspace: Workspace,
    _runtime: Runtime,
}

/// Answers for a site in which 25 pages link to `/footer`, which is one of 38 broken links. Five of those pages also
/// have an old address.
fn answer(path: &str, origin: &str, partner_url: &str) -> Reply {
    let numbered = |prefix: &'static str, count| (0..count).map(move |number| format!("{prefix}{number}"));
    match path {
        "/" => {
            let named = ["/docs", "/go/partner", "/moved", "/print"].map(str::to_owned);
            let external = ["/403", "/429"].map(|path| format!("{partner_url}{path}"));
            let internal = numbered("/old/", 5).chain(numbered("/page/", 25)).chain(numbered("/dead/", 36));
            let links: Vec<String> = internal.chain(named).chain(external).collect();
            html("Home", &Vec::from_iter(links.iter().map(String::as_str))).into()
        }
        "/docs" => Reply::redirect("/docs/"),
        "/docs/" => html("Docs", &["/page/1", "/page/2", "/page/3"]).into(),
        "/print" => (html("Docs", &[]) + "<link rel=canonical href=/docs/>").into(),
        "/go/partner" => Reply::redirect(&format!("{partner_url}/200")),
        "/moved" => Reply::redirect("/nowhere"),
        "/lonely" => html("Lonely", &["/lonely-old"]).into(),
        "/lonely-old" => Reply::redirect("/lonely"),
        "/sitemap.xml" => Reply::new(200, "text/plain", format!("{origin}/lonely\n{origin}/docs/")),
        _ if path.starts_with("/old/") => Reply::redirect(&path.replace("old", "page")),
        _ if path.starts_with("/page/") => html(path, &["/footer"]).into(),
        _ => Reply::status(404),
    }
}

/// Audits the site of [`answer`]. `flags` are added to the command.
fn audited_site(flags: &str) -> Audit {
    let runtime = Runtime::new().unwrap();
    let partner = Site::new(|request| Reply::status(request.path[1..].parse().unwrap_or(404)));
    let authority = authority("ours");
    let port = add_tls(&runtime, server(issue(&authority, &partner.host, (2000, 2200))), &partner);
    let partner_url = format!("https://{}:{port}", partner.host);
    let site =
        Site::new(move |request| answer(&request.path, &format!("http://{}", request.headers["host"]), &partner_url));

    let config = json!({
        "crawl": { "check_links": true, "discover_sitemaps": true },
        "http": { "allow_private": true, "ca_file": "ca.pem" },
        "plugin": [{ "path": "builtin:seo" }],
    });
    let workspace = Workspace::new(&site.url("/"), config);
    workspace.write("ca.pem", authority.pem());
    workspace.run_command(&format!("run job.toml{flags}"), 0);
    Audit { site, partner, workspace, _runtime: runtime }
}

impl Audit {
    fn report(&self) -> String {
        self.workspace.run_command("report job.toml --to -", 0).stdout
    }

    fn run_in_dashboard(&self, scenario: &str) {
        Dashboard::start(&self.workspace, "ui job.toml 0").run_in_browser(&self.workspace, scenario, &self.site);
    }
}

#[test]
fn a_page_has_its_links_once_under_its_final_url() {
    let audit = audited_site("");

    let links = json_lines(&audit.workspace.run_command("export job.toml --links --where to~/footer", 0).stdout);
    assert_eq!(links.len(), 25);
    assert!(links.iter().all(|link| link["from"].as_str().unwrap().contains("/page/")), "{links:?}");

    let report = audit.report();
    assert!(!section(&report, "Broken links").contains("/old/"));
    let orphans = section(&report, "Orphan pages");
    assert!(orphans.contains("/lonely<") && !orphans.contains("/docs"), "{orphans}");
    assert_contains_all(section(&report, "Click depth"), &[">27<"]);
}

#[test]
fn the_report_tells_broken_links_from_redirects_and_from_links_that_could_not_be_checked() {
    // With this plugin, only the stored links can say which URL is canonical.
    let audit = audited_site(" --set plugin=[{path='builtin:page'}]");
    let report = audit.report();

    let broken = section(&report, "Broken links");
    assert!(!broken.contains("/go/partner") && !broken.contains(&audit.partner.host), "{broken}");
    assert_contains_all(broken, &["/moved<", "/nowhere<"]);
    assert_contains_all(section(&report, "Links that could not be checked"), &["/403<", "/429<"]);

    let row_of = |path: &str| section(&report, "Redirects").split("<tr").find(|row| row.contains(path)).unwrap();
    assert_contains_all(row_of("/go/partner<"), &["/200<", "200 OK"]);
    assert_contains_all(row_of("/moved<"), &["404 Not Found"]);
    assert_eq!(audit.partner.fetched().iter().filter(|path| *path == "/200").count(), 1);
    assert_contains_all(section(&report, "Duplicate titles"), &["Every page has a title of its own."]);
}

#[test]
fn without_link_checks_a_redirect_to_another_host_is_not_followed_and_not_broken() {
    let audit = audited_site(" --set crawl.check_links=false");
    let report = audit.report();

    assert_eq!(audit.partner.request_count(), 0);
    assert!(!section(&report, "Broken links").contains("/go/partner"));
    assert_contains_all(section(&report, "Links that could not be checked"), &["/go/partner<"]);
    audit.run_in_dashboard("links.run_without_links_says_so");
}

#[test]
fn the_report_claims_no_orphans_after_a_limit_and_gives_no_advice_that_is_followed_already() {
    let report = audited_site(" --set crawl.max_pages=5").report();
    let orphans = section(&report, "Orphan pages");
    assert!(orphans.contains("max_pages cut the run short") && !orphans.contains("/lonely"), "{orphans}");

    let site = Site::new(|request| match request.path.as_str() {
        "/" => html("Home", &["/301", "/302"]).into(),
        "/301" | "/302" => Reply::status(request.path[1..].parse().unwrap()).header("location", request.path.as_str()),
        _ => Reply::status(404),
    });
    let workspace =
        Workspace::new(&site.url("/"), json!({ "crawl": { "keep_links": true, "discover_sitemaps": true } }));
    workspace.run();
    let report = workspace.run_command("report job.toml --to -", 0).stdout;
    assert_contains_all(section(&report, "Orphan pages"), &["found no sitemap"]);
    assert_eq!(report.matches("Failed: redirect").count(), 1);
    assert_contains_all(section(&report, "Broken links"), &["/301<", "/302<"]);
}

#[test]
fn in_a_browser_the_graph_follows_redirects_and_lists_broken_links_and_hubs() {
    audited_site("").run_in_dashboard("links.graph_follows_redirects_and_lists_broken_links_and_hubs");
}

#[test]
fn in_a_browser_the_graph_fits_a_phone() {
    audited_site("").run_in_dashboard("links.graph_fits_a_phone");
}

#[test]
fn in_a_browser_the_report_lists_everything_on_screen_on_paper_and_on_a_phone() {
    let audit = audited_site("");
    run_in_report(&audit.workspace, "links.report_lists_everything_on_screen_on_paper_and_on_a_phone", &audit.site);
}
