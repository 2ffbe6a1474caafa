//! Headers, cookies, proxies and outages.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::harness::{Gate, Reply, Site, Trial, assert_has, html, numbered_tree, numbers, wait_until};
use crate::runs::gated_tree;

/// A loopback port that nothing listens on, for as long as the socket is kept.
fn closed_port() -> (tokio::net::TcpSocket, u16) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
    let port = socket.local_addr().unwrap().port();
    (socket, port)
}

#[test]
fn configured_headers_reach_only_named_hosts_and_are_never_stored_or_shown() {
    let stranger = Site::of(&[("/", &[])]);
    let target = stranger.url("/");
    let named = Site::new(move |hit| if hit.path == "/" { Reply::redirect(&target) } else { Reply::status(404) });
    let special = Site::of(&[("/", &[])]);
    let config = json!({
        "crawl": { "seeds": [named.url("/"), special.url("/").replace("://", "://me:p%40ss-hunter2@")] },
        "http": { "allow_private": true, "headers": { "X-Api-Key": "${SECRET}", "Accept-Language": "fr" } },
        "site": { &special.host: { "http": { "user_agent": "Special/1", "headers": { "X-Own": "own-${SECRET}" } } } },
    });
    let trial = Trial::new("", config);
    let stderr = trial.start_after("export SECRET=hunter2", "run job.toml").expect(0).stderr;
    let seen = |site: &Site| {
        let hit = site.hits().pop().unwrap();
        ["x-api-key", "x-own", "accept-language", "authorization", "user-agent"]
            .map(|name| hit.header(name).unwrap_or("-").to_owned())
            .join(" ")
    };
    assert_eq!(seen(&named), concat!("hunter2 - fr - engine/", env!("CARGO_PKG_VERSION")));
    assert_eq!(seen(&stranger), concat!("- - fr - engine/", env!("CARGO_PKG_VERSION")));
    assert_eq!(seen(&special), "hunter2 own-hunter2 fr Basic bWU6cEBzcy1odW50ZXIy Special/1");
    assert_has(&stderr, &["`x-api-key` header", "all 2 sites"]);
    assert!(![stderr, trial.state_as_text(), trial.read("out.jsonl")].concat().contains("hunter2"));
    assert_eq!(trial.status("fetched"), json!([2]), "status needs no secret");
}

#[test]
fn cookies_survive_a_kill_in_a_private_file_and_a_new_run_starts_without_them() {
    let gate = Gate::default();
    let held = gate.clone();
    let site = Site::new(move |hit| match hit.path.as_str() {
        "/" => Reply::from(html("/", &["/members"])).header("Set-Cookie", format!("session=s{}; HttpOnly", hit.turn)),
        "/members" => {
            held.wait();
            html(hit.header("cookie").unwrap_or("none"), &[]).into()
        }
        _ => Reply::status(404),
    });
    let trial = Trial::new(&site.url("/"), json!({ "http": { "headers": { "Cookie": "session=old; theme=dark" } } }));
    let process = trial.start();
    wait_until("the second page is asked for", || gate.arrivals() == 1);
    drop(process);
    gate.open();
    trial.run();
    assert_eq!(trial.titles(), ["/", "theme=dark; session=s0"]);
    assert_eq!(trial.path(".engine/job/runs/1/cookies").metadata().unwrap().permissions().mode() & 0o777, 0o600);

    trial.configure(&site.url("/"), json!({ "http": { "cookies": false } }));
    trial.run();
    assert_eq!(trial.titles(), ["/", "none"]);
    trial.configure(&site.url("/members"), json!({}));
    trial.run();
    assert_eq!(trial.titles(), ["none"]);
}

#[test]
fn proxies_are_used_in_turn_and_their_passwords_are_kept_out_of_sight() {
    let site = Site::of(&[]);
    let proxies = [(); 2]
        .map(|()| Site::new(|hit| html(hit.header("proxy-authorization").unwrap_or("open"), &["/a", "/b"]).into()));
    let urls = [proxies[0].url("").replace("://", "://me:hunter2@"), proxies[1].url("")];
    let trial = Trial::new(&site.url("/"), json!({ "http": { "proxies": urls } }));
    trial.run();
    assert_eq!((site.hit_count(), proxies.each_ref().map(Site::hit_count)), (0, [2, 2]));
    assert_eq!(trial.titles(), ["Basic bWU6aHVudGVyMg==", "open", "open"]);

    let (_socket, port) = closed_port();
    trial.configure(&site.url("/"), json!({ "http": { "proxies": [format!("http://me:hunter2@127.0.0.1:{port}")] } }));
    let stderr = trial.engine("run job.toml", 1).stderr;
    assert_has(&stderr, &[&format!("through the proxy at 127.0.0.1:{port}")]);
    assert!(!(stderr + &trial.state_as_text()).contains("hunter2") && site.hit_count() == 0);
    trial.engine("run job.toml --seed demo.localhost --set crawl.max_pages=1", 0);
}

#[test]
fn a_socks5_proxy_carries_the_crawl() {
    let (site, proxy) = (Site::of(&[("/", &[])]), TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap());
    let (address, port) = (proxy.local_addr().unwrap(), site.port);
    std::thread::spawn(move || {
        for mut client in proxy.incoming().flatten() {
            // Accept the greeting and then the request, and join the client to the site whatever it asked for.
            for answer in [&[5, 0][..], &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]] {
                assert!(client.read(&mut [0; 512]).unwrap() > 0);
                client.write_all(answer).unwrap();
            }
            let server = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
            for (mut from, mut to) in [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)] {
                std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            }
        }
    });
    let (_socket, unreachable) = closed_port();
    for scheme in ["socks5", "socks5h"] {
        let trial = Trial::new(
            &format!("http://shop.localhost:{unreachable}/"),
            json!({ "http": { "proxies": [format!("{scheme}://{address}")] } }),
        );
        trial.run();
        assert_eq!(trial.titles(), ["/"]);
    }
}

#[test]
fn a_host_that_cannot_be_reached_fails_with_its_cause() {
    let (_socket, port) = closed_port();
    // A label this long is refused by the resolver without a query being sent.
    let seeds = [format!("http://127.0.0.1:{port}/"), format!("http://{}.invalid/", "x".repeat(70))];
    let trial = Trial::new("", json!({ "crawl": { "seeds": seeds } }));
    assert_has(&trial.engine("run job.toml", 1).stderr, &["Connection refused", "cannot find xxx"]);
    assert_eq!(seeds.map(|seed| trial.page(&seed)["error"].clone()), ["connect", "dns"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_connection_that_is_never_accepted_ends_at_connect_timeout() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let _entered = runtime.enter();
    let (socket, port) = closed_port();
    // Linux drops further handshakes once the backlog is full.
    let _listener = socket.listen(0).unwrap();
    let _filler = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
    let seed = format!("http://127.0.0.1:{port}/");
    let trial = Trial::new(&seed, json!({ "http": { "connect_timeout": "100ms", "timeout": "1h" } }));
    assert_has(&trial.engine("run job.toml", 1).stderr, &["no connection within 100ms"]);
    assert_eq!(trial.page(&seed)["error"], "timeout");
}

#[test]
fn an_outage_that_outlasts_every_retry_loses_no_page_even_across_a_restart() {
    let (site, gate) = gated_tree();
    let trial = Trial::new(&site.url("/"), json!({}));
    let process = trial.start();
    wait_until("the crawl is midway", || gate.arrivals() == 2);
    site.set_down(true);
    gate.open();
    let probed = |times: usize| {
        let goal = site.hit_count() + times;
        wait_until("the site has been probed", || site.hit_count() >= goal);
    };
    // More than all the retries of all the pages that are left.
    probed(4 * 70 + 10);
    drop(process);
    let process = trial.start();
    probed(20);
    site.set_down(false);
    process.expect(0);
    assert_eq!(trial.titles(), numbers(100));
}

#[test]
fn a_dead_port_is_no_outage_of_its_host_after_a_resume() {
    let (_socket, port) = closed_port();
    let site = Site::new(move |hit| match (hit.path.as_str(), hit.turn) {
        ("/", _) => html("/", &[&format!("//{}:{port}/", hit.headers["host"].split(':').next().unwrap()), "/a"]).into(),
        ("/a", 0) => Reply::status(404),
        (path, _) => html(path, &[]).into(),
    });
    let trial = Trial::new(&site.url("/"), json!({}));
    trial.run();
    trial.engine("run job.toml --retry-failed", 0);
    assert_eq!(trial.titles(), ["/", "/a"]);
}

#[test]
fn robots_txt_files_that_redirect_to_one_host_keep_to_its_rate() {
    let shared = Site::of(&[]);
    let target = shared.url("/robots.txt");
    let sites = [(); 4].map(|()| target.clone()).map(|target| {
        Site::new(move |hit| if hit.path == "/" { Reply::status(204) } else { Reply::redirect(&target) })
    });
    let config = json!({
        "crawl": { "seeds": sites.each_ref().map(|site| site.url("/")) },
        "site": { &shared.host: { "rate": { "per_host": 0.001, "burst": 1 } } },
    });
    let trial = Trial::new("", config);
    let process = trial.start();
    wait_until("a progress line is printed", || process.stderr().contains("queued"));
    assert!(shared.hit_count() == 1 && sites.iter().all(|site| site.hit_count() > 0));
}

#[test]
fn the_rate_adapts_to_a_server_that_sheds_load() {
    let site =
        Site::new(|hit| if hit.turn == 0 && hit.path != "/" { Reply::status(429) } else { numbered_tree(hit, 500) });
    let trial = Trial::new(&site.url("/"), json!({ "rate": { "per_host": 200 }, "crawl": { "robots": false } }));
    let process = trial.start();
    wait_until("progress says that the rate has come down", || {
        process.stderr().contains("limited by rate.adaptive (slowed to")
    });
}

#[test]
fn a_low_limit_on_open_files_fails_no_page() {
    let site = Site::new(|hit| html(&hit.path, &[]).into());
    let changes =
        json!({ "crawl": { "seeds_file": "seeds" }, "http": { "concurrency": 500 }, "retry": { "max_retries": 0 } });
    let trial = Trial::new("", changes);
    trial.write(
        "seeds",
        (0..1200).map(|n| format!("http://h{}.localhost:{}/{n}\n", n % 400, site.port)).collect::<String>(),
    );
    assert_has(&trial.start_after("ulimit -n 100", "run job.toml").expect(0).stderr, &["room for only 48 requests"]);
    trial.start_after("ulimit -n 200", "run job.toml --set http.concurrency=50").expect(0);
    let raised = trial.start_after("ulimit -Sn 100", "run job.toml").expect(0);
    assert!(!raised.stderr.contains("open files"));
    for run in 1..=3 {
        assert_eq!(trial.engine(&format!("export job.toml --run {run}"), 0).stdout.lines().count(), 1200);
    }
}
