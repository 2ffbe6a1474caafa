//! Tests the engine's use of the network: headers, cookies, proxies, unreachable hosts and outages.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::thread;

use serde_json::json;
use tokio::net::TcpSocket;

use crate::harness::{
    Gate, ReceivedRequest, Reply, Site, Workspace, assert_contains_all, html, numbered_tree, numbers, wait_until,
};
use crate::runs::gated_tree;

/// Reserves a loopback port that nothing listens on. It stays reserved for as long as the socket is kept.
fn closed_port() -> (TcpSocket, u16) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
    let port = socket.local_addr().unwrap().port();
    (socket, port)
}

/// Returns the values of five headers in the site's last request, separated by spaces. A missing header is `-`.
fn last_request_headers(site: &Site) -> String {
    let request = site.requests().pop().unwrap();
    let names = ["x-api-key", "x-own", "accept-language", "authorization", "user-agent"];
    let values: Vec<&str> = names.iter().map(|name| request.header(name).unwrap_or("-")).collect();
    values.join(" ")
}

#[test]
fn configured_headers_reach_only_named_hosts_and_are_never_stored_or_shown() {
    // The config does not name this site. The crawl reaches it through a redirect.
    let unnamed = Site::from_pages(&[("/", &[])]);
    let unnamed_url = unnamed.url("/");
    let named =
        Site::new(move |request| if request.path == "/" { Reply::redirect(&unnamed_url) } else { Reply::status(404) });
    // This site has a `[site]` table of its own, and a password in its URL.
    let special = Site::from_pages(&[("/", &[])]);
    let config = json!({
        "crawl": { "seeds": [named.url("/"), special.url("/").replace("://", "://me:p%40ss-hunter2@")] },
        "http": { "allow_private": true, "headers": { "X-Api-Key": "${SECRET}", "Accept-Language": "fr" } },
        "site": { &special.host: { "http": { "user_agent": "Special/1", "headers": { "X-Own": "own-${SECRET}" } } } },
    });
    let workspace = Workspace::new("", config);

    let stderr = workspace.start_with_setup("export SECRET=hunter2", "run job.toml").expect(0).stderr;

    assert_eq!(last_request_headers(&named), concat!("hunter2 - fr - engine/", env!("CARGO_PKG_VERSION")));
    assert_eq!(last_request_headers(&unnamed), concat!("- - fr - engine/", env!("CARGO_PKG_VERSION")));
    assert_eq!(last_request_headers(&special), "hunter2 own-hunter2 fr Basic bWU6cEBzcy1odW50ZXIy Special/1");
    assert_contains_all(&stderr, &["`x-api-key` header", "all 2 sites"]);

    assert!(!stderr.contains("hunter2"));
    assert!(!workspace.state_as_text().contains("hunter2"));
    assert!(!workspace.read("out.jsonl").contains("hunter2"));
    assert_eq!(workspace.status("fetched"), json!([2]), "status needs no secret");
}

#[test]
fn cookies_survive_a_kill_in_a_private_file_and_a_new_run_starts_without_them() {
    let gate = Gate::default();
    let site_gate = gate.clone();
    let site = Site::new(move |request| match request.path.as_str() {
        "/" => Reply::from(html("/", &["/members"]))
            .header("Set-Cookie", format!("session=s{}; HttpOnly", request.earlier_requests)),
        "/members" => {
            site_gate.wait();
            html(request.header("cookie").unwrap_or("none"), &[]).into()
        }
        _ => Reply::status(404),
    });
    let workspace =
        Workspace::new(&site.url("/"), json!({ "http": { "headers": { "Cookie": "session=old; theme=dark" } } }));

    // Dropping the process kills it, after the first page has set its cookie.
    let process = workspace.start();
    wait_until("the second page is asked for", || gate.arrivals() == 1);
    drop(process);
    gate.open();
    workspace.run();
    assert_eq!(workspace.titles(), ["/", "theme=dark; session=s0"]);
    let cookie_file = workspace.path(".engine/job/runs/1/cookies").metadata().unwrap();
    assert_eq!(cookie_file.permissions().mode() & 0o777, 0o600);

    workspace.configure(&site.url("/"), json!({ "http": { "cookies": false } }));
    workspace.run();
    assert_eq!(workspace.titles(), ["/", "none"]);

    // This run skips the page that sets the cookie, so any cookie would have to come from an earlier run.
    workspace.configure(&site.url("/members"), json!({}));
    workspace.run();
    assert_eq!(workspace.titles(), ["none"]);
}

/// Acts as a proxy that answers by itself, with a page whose title is the request's `Proxy-Authorization` header.
fn echo_proxy_authorization(request: &ReceivedRequest) -> Reply {
    html(request.header("proxy-authorization").unwrap_or("open"), &["/a", "/b"]).into()
}

#[test]
fn proxies_are_used_in_turn_and_their_passwords_are_never_stored_or_shown() {
    let site = Site::from_pages(&[]);
    let proxy_with_password = Site::new(echo_proxy_authorization);
    let open_proxy = Site::new(echo_proxy_authorization);
    let proxies = [proxy_with_password.url("").replace("://", "://me:hunter2@"), open_proxy.url("")];
    let workspace = Workspace::new(&site.url("/"), json!({ "http": { "proxies": proxies } }));

    workspace.run();
    assert_eq!(site.request_count(), 0);
    assert_eq!(proxy_with_password.request_count(), 2);
    assert_eq!(open_proxy.request_count(), 2);
    assert_eq!(workspace.titles(), ["Basic bWU6aHVudGVyMg==", "open", "open"]);

    // If the proxy is down, the run fails and does not fall back to a direct connection.
    let (_socket, port) = closed_port();
    workspace
        .configure(&site.url("/"), json!({ "http": { "proxies": [format!("http://me:hunter2@127.0.0.1:{port}")] } }));
    let stderr = workspace.run_command("run job.toml", 1).stderr;
    assert_contains_all(&stderr, &[&format!("through the proxy at 127.0.0.1:{port}")]);
    assert!(!stderr.contains("hunter2"));
    assert!(!workspace.state_as_text().contains("hunter2"));
    assert_eq!(site.request_count(), 0);

    // The built-in demo site needs no proxy.
    workspace.run_command("run job.toml --seed demo.localhost --set crawl.max_pages=1", 0);
}

#[test]
fn a_proxy_that_refuses_its_credentials_is_passed_over_and_its_answer_is_never_the_sites() {
    let site = Site::from_pages(&[]);
    let refusing = Site::new(|_| Reply::status(407));
    let working = Site::new(|request| match request.path.ends_with("/robots.txt") {
        true => Reply::new(200, "text/plain", "User-agent: *\nDisallow: /b"),
        false => echo_proxy_authorization(request),
    });
    let config = |proxies: &[&Site]| {
        let urls: Vec<String> = proxies.iter().map(|proxy| proxy.url("")).collect();
        json!({ "http": { "proxies": urls }, "retry": { "max_retries": 0 } })
    };

    let workspace = Workspace::new(&site.url("/"), config(&[&refusing, &working]));
    workspace.run();
    assert_eq!(workspace.titles(), ["open", "open"]);
    assert_eq!(workspace.page(&site.url("/b"))["error"], "robots");

    // For HTTPS, it is the tunnel that is refused.
    for seed in [site.url("/"), site.url("/").replace("http:", "https:")] {
        let workspace = Workspace::new(&seed, config(&[&refusing]));
        let stderr = workspace.run_command("run job.toml", 1).stderr;
        assert_contains_all(&stderr, &["proxy authentication required (407)", "asking for robots.txt"]);
        assert_eq!(workspace.page(&seed)["error"], "connect");
    }
}

/// Starts a SOCKS5 proxy that connects each client to `target_port` on loopback, whatever the client asks for.
fn start_socks5_proxy(target_port: u16) -> SocketAddr {
    const NO_AUTHENTICATION: &[u8] = &[5, 0];
    const CONNECTED: &[u8] = &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0];

    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            // Accept the greeting, and then the request.
            for answer in [NO_AUTHENTICATION, CONNECTED] {
                assert!(client.read(&mut [0; 512]).unwrap() > 0);
                client.write_all(answer).unwrap();
            }
            let server = TcpStream::connect((Ipv4Addr::LOCALHOST, target_port)).unwrap();
            copy_in_background(client.try_clone().unwrap(), server.try_clone().unwrap());
            copy_in_background(server, client);
        }
    });
    address
}

fn copy_in_background(mut from: TcpStream, mut to: TcpStream) {
    thread::spawn(move || io::copy(&mut from, &mut to));
}

#[test]
fn a_crawl_goes_through_a_socks5_proxy() {
    let site = Site::from_pages(&[("/", &[])]);
    let address = start_socks5_proxy(site.port);
    // The seed's port is closed, so only the proxy can deliver the page.
    let (_socket, unreachable) = closed_port();
    let seed = format!("http://shop.localhost:{unreachable}/");

    for scheme in ["socks5", "socks5h"] {
        let workspace = Workspace::new(&seed, json!({ "http": { "proxies": [format!("{scheme}://{address}")] } }));
        workspace.run();
        assert_eq!(workspace.titles(), ["/"]);
    }
}

#[test]
fn a_host_that_cannot_be_reached_fails_with_its_cause() {
    let (_socket, port) = closed_port();
    let refusing_seed = format!("http://127.0.0.1:{port}/");
    // The resolver refuses a label this long without sending a query.
    let unresolvable_seed = format!("http://{}.invalid/", "x".repeat(70));
    let workspace = Workspace::new("", json!({ "crawl": { "seeds": [refusing_seed, unresolvable_seed] } }));

    let stderr = workspace.run_command("run job.toml", 1).stderr;

    assert_contains_all(&stderr, &["Connection refused", "cannot find xxx"]);
    assert_eq!(workspace.page(&refusing_seed)["error"], "connect");
    assert_eq!(workspace.page(&unresolvable_seed)["error"], "dns");
}

#[cfg(target_os = "linux")]
#[test]
fn a_connection_that_is_never_accepted_ends_at_connect_timeout() {
    // Tokio's `listen`, which can set the backlog, needs a runtime.
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let _runtime_guard = runtime.enter();
    let (socket, port) = closed_port();
    // Linux drops further handshakes once the backlog is full.
    let _listener = socket.listen(0).unwrap();
    let _backlog_filler = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
    let seed = format!("http://127.0.0.1:{port}/");
    let workspace = Workspace::new(&seed, json!({ "http": { "connect_timeout": "100ms", "timeout": "1h" } }));

    let stderr = workspace.run_command("run job.toml", 1).stderr;

    assert_contains_all(&stderr, &["no connection within 100ms"]);
    assert_eq!(workspace.page(&seed)["error"], "timeout");
}

/// Returns once the site has received `count` more requests.
fn wait_for_more_requests(site: &Site, count: usize) {
    let target_requests = site.request_count() + count;
    wait_until("the site has been probed", || site.request_count() >= target_requests);
}

#[test]
fn an_outage_that_outlasts_every_retry_loses_no_page_even_across_a_restart() {
    let (site, gate) = gated_tree();
    let workspace = Workspace::new(&site.url("/"), json!({}));
    let process = workspace.start();
    wait_until("the crawl is midway", || gate.arrivals() == 2);

    site.set_down(true);
    gate.open();
    // This is more than all the attempts that the 70 remaining pages are allowed.
    wait_for_more_requests(&site, 4 * 70 + 10);

    // The engine is killed and started again while the site is still down.
    drop(process);
    let process = workspace.start();
    wait_for_more_requests(&site, 20);

    site.set_down(false);
    process.expect(0);
    assert_eq!(workspace.titles(), numbers(100));
}

#[test]
fn a_closed_port_does_not_count_as_an_outage_of_its_host_after_a_resume() {
    let (_socket, port) = closed_port();
    let site = Site::new(move |request| match request.path.as_str() {
        "/" => {
            let host = request.headers["host"].split(':').next().unwrap();
            html("/", &[&format!("//{host}:{port}/"), "/a"]).into()
        }
        "/a" if request.earlier_requests == 0 => Reply::status(404),
        path => html(path, &[]).into(),
    });
    let workspace = Workspace::new(&site.url("/"), json!({}));
    workspace.run();

    workspace.run_command("run job.toml --retry-failed", 0);

    assert_eq!(workspace.titles(), ["/", "/a"]);
}

#[test]
fn robots_txt_files_that_redirect_to_one_host_keep_to_its_rate() {
    let shared_site = Site::from_pages(&[]);
    let mut sites = Vec::new();
    for _ in 0..4 {
        let target = shared_site.url("/robots.txt");
        sites.push(Site::new(
            move |request| if request.path == "/" { Reply::status(204) } else { Reply::redirect(&target) },
        ));
    }
    let seeds: Vec<String> = sites.iter().map(|site| site.url("/")).collect();
    // This rate allows only one request while the test lasts.
    let config = json!({
        "crawl": { "seeds": seeds },
        "site": { &shared_site.host: { "rate": { "per_host": 0.001, "burst": 1 } } },
    });
    let workspace = Workspace::new("", config);

    let process = workspace.start();
    // By then the engine has had time for any request that it was going to make.
    wait_until("a progress line is printed", || process.stderr().contains("queued"));

    assert_eq!(shared_site.request_count(), 1);
    assert!(sites.iter().all(|site| site.request_count() > 0));
}

#[test]
fn the_rate_adapts_to_a_server_that_sheds_load() {
    let site = Site::new(|request| {
        let is_first_attempt = request.earlier_requests == 0;
        if is_first_attempt && request.path != "/" { Reply::status(429) } else { numbered_tree(request, 500) }
    });
    let workspace =
        Workspace::new(&site.url("/"), json!({ "rate": { "per_host": 200 }, "crawl": { "robots": false } }));

    let process = workspace.start();

    wait_until("progress says that the rate has come down", || {
        process.stderr().contains("limited by rate.adaptive (slowed to")
    });
}

#[test]
fn a_low_limit_on_open_files_fails_no_page() {
    let site = Site::new(|request| html(&request.path, &[]).into());
    let config =
        json!({ "crawl": { "seeds_file": "seeds" }, "http": { "concurrency": 500 }, "retry": { "max_retries": 0 } });
    let workspace = Workspace::new("", config);
    // One server has 400 host names, and each of them needs a connection of its own.
    let seeds: String = (0..1200).map(|n| format!("http://h{}.localhost:{}/{n}\n", n % 400, site.port)).collect();
    workspace.write("seeds", seeds);

    let low_hard_limit = workspace.start_with_setup("ulimit -n 100", "run job.toml").expect(0);
    assert_contains_all(&low_hard_limit.stderr, &["room for only 48 requests"]);

    // The requests fit within this limit, but an idle connection to every host would not.
    workspace.start_with_setup("ulimit -n 200", "run job.toml --set http.concurrency=50").expect(0);

    // The engine raises a soft limit by itself.
    let low_soft_limit = workspace.start_with_setup("ulimit -Sn 100", "run job.toml").expect(0);
    assert!(!low_soft_limit.stderr.contains("open files"));

    for run in 1..=3 {
        let records = workspace.run_command(&format!("export job.toml --run {run}"), 0).stdout;
        assert_eq!(records.lines().count(), 1200);
    }
}
