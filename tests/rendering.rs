//! Tests `[[render]]` in a real Chromium.

mod applications;
mod growing;
mod logins;
mod needed;
mod steps;

use std::fs;

use serde_json::{Value, json};

use crate::harness::{
    Gate, ReceivedRequest, Reply, Site, Workspace, assert_contains_all, html, json_lines, plugin_fields, repository,
    select, tools, wait_until,
};

/// Returns a page that is empty, and titled `shell`, until its `script` has run.
fn scripted_page(script: &str) -> Reply {
    format!("<!doctype html><title>shell</title><body><script type=module>{script}</script>").into()
}

/// Returns a workspace with these `[[render]]` tables, or `None` if Chromium is unavailable.
fn workspace_with_rendering(site: &Site, render_tables: Value, mut config: Value) -> Option<Workspace> {
    tools("chromium")?;
    config["render"] = render_tables;
    Some(Workspace::new(&site.url("/"), config))
}

/// Returns the ids of the browser processes whose profile is in the workspace's folder.
fn browser_pids(workspace: &Workspace) -> Vec<String> {
    let profile_flag = format!("--user-data-dir={}", workspace.path("").display());
    let mut pids = Vec::new();
    for entry in fs::read_dir("/proc").unwrap().flatten() {
        let Ok(command_line) = fs::read(entry.path().join("cmdline")) else { continue };
        if String::from_utf8_lossy(&command_line).contains(&profile_flag) {
            pids.push(entry.file_name().to_string_lossy().into_owned());
        }
    }
    pids
}

/// Serves a shop whose links and titles exist only after its scripts have run. Each product's title comes from an API,
/// and shows the product's number, the body of the API request, and the cookie that the front page's script has set.
fn client_rendered_shop(request: &ReceivedRequest) -> Reply {
    const FRONT_SCRIPT: &str = "document.body.innerHTML = \
        '<a href=/app/1></a><a href=/app/2></a><a href=/plain></a><a href=/app/moved></a>'; document.cookie = 'js=1'";
    // The `alert` must not block the page.
    const PRODUCT_SCRIPT: &str = "
        const answer = await fetch('/api' + location.pathname, { method: 'POST', body: 'é' });
        alert(1);
        document.title = (await answer.json()).name;
        document.body.innerHTML = '<img src=/i.png><h1>Ready</h1>';";

    match request.path.as_str() {
        "/" => scripted_page(FRONT_SCRIPT),
        "/app/moved" => scripted_page("location = '/app/3'"),
        "/code.js" => Reply::new(200, "text/javascript", PRODUCT_SCRIPT),
        path if path.starts_with("/api") => {
            let number = &path["/api/app/".len()..];
            let name = format!("{number} {} {}", request.body, request.header("cookie").unwrap());
            Reply::new(200, "application/json", json!({ "name": name }).to_string())
        }
        "/robots.txt" => Reply::status(404),
        _ => scripted_page("import '/code.js'"),
    }
}

#[test]
fn a_client_rendered_shop_gives_its_links_records_and_json_also_on_replay() {
    let site = Site::new(client_rendered_shop);
    // The pattern matches every page but `/plain`.
    let render = json!([{ "match": r"\d/(app/.*)?$", "quiet": "1s", "screenshots": "shots" }]);
    let config = json!({
        "crawl": { "archive": true },
        "browser": { "tabs": 1 },
        "plugin": [select(json!({ "title": "title" })), { "path": "p.js" }],
    });
    let Some(workspace) = workspace_with_rendering(&site, render, config) else { return };
    let script = "function extract(page, out) { for (const { json } of page.responses) out.emit('json', json) }";
    workspace.write("p.js", script);

    for command in ["run job.toml", "replay job.toml"] {
        workspace.run_command(command, 0);
        assert_eq!(workspace.titles(), ["1 é js=1", "2 é js=1", "3 é js=1", "shell", "shell"]);
        assert_eq!(workspace.records().iter().filter(|record| record["name"] == "3 é js=1").count(), 1);
    }

    // The browser does not fetch a page again, caches the script, and loads no images.
    let fetched = site.fetched();
    let requests_for = |path: &str| fetched.iter().filter(|fetched_path| *fetched_path == path).count();
    assert_eq!(requests_for("/app/1"), 1);
    assert_eq!(requests_for("/code.js"), 1);
    assert_eq!(requests_for("/i.png"), 0);

    let screenshot_signatures = workspace.shell("for shot in shots/*.png; do head -c 4 $shot | tail -c 3; done");
    assert_eq!(screenshot_signatures, "PNG".repeat(4));

    // The shop's API needs some cookie, and `try` does not visit the front page that sets one.
    let tried =
        workspace.run_command(&format!("try --render --css h1 {} --set http.headers.cookie=a", site.url("/plain")), 0);
    assert_eq!(json_lines(&tried.stdout)[0]["text"], "Ready");
}

#[test]
fn an_endless_list_is_scrolled_a_bounded_number_of_times() {
    // The page starts with one paragraph, and adds another whenever it is scrolled to the bottom.
    let script = "
        const more = async () => {
            await fetch('/more');
            document.body.insertAdjacentHTML('beforeend', '<p style=height:2000px>x')
        };
        await more();
        onscroll = () => innerHeight + scrollY >= document.body.scrollHeight - 5 && more();";
    let site = Site::new(move |_| scripted_page(script));
    let render = json!([{ "wait_for": "p", "max_scrolls": 3, "quiet": "1500ms", "timeout": "2m" }]);
    let config = json!({ "plugin": [select(json!({ "all": { "css": "p", "all": true } }))] });
    let Some(workspace) = workspace_with_rendering(&site, render, config) else { return };

    workspace.run();

    assert_eq!(plugin_fields(&workspace.records()[0]), json!({ "all": ["x", "x", "x", "x"] }));
}

#[test]
fn the_example_config_renders_the_demo_shop_and_setup_mistakes_are_explained() {
    if tools("chromium").is_none() {
        return;
    }
    let workspace = Workspace::empty();
    fs::copy(repository().join("configs/render.toml"), workspace.path("job.toml")).unwrap();

    workspace.run_command("run job.toml --set render.0.timeout=2m --set render.0.quiet=1s", 0);
    assert_eq!(workspace.status("records"), json!([240]));

    let no_match = workspace.run_command("run job.toml --set render.0.match=nothing", 0);
    assert_contains_all(&no_match.stderr, &["No [[render]] table's `match`"]);

    let no_table = workspace.run_command("run job.toml --set render=[]", 0);
    assert_contains_all(&no_table.stderr, &["add a [[render]] table"]);

    let no_browser = workspace.start_with_setup("PATH=/nowhere", "check job.toml").expect(2);
    assert_contains_all(&no_browser.stderr, &["neither is on the PATH", "apt-get install chromium"]);

    let broken_browser = workspace.run_command("run job.toml --set browser.path=/bin/false", 1);
    assert_contains_all(&broken_browser.stderr, &["cannot start", "false"]);
}

#[test]
fn a_rendered_page_reaches_no_disallowed_address_and_sends_no_credentials_to_another_host() {
    // Both sites are on loopback. The config names only the second, so the first is disallowed.
    let disallowed_site = Site::from_pages(&[]);
    let named_site = Site::new(|_| Reply::status(200));
    let by_name = disallowed_site.url("/");
    let by_address = format!("127.0.0.1:{}", disallowed_site.port);
    let named_url = named_site.url("/x");
    // The title gets one letter for each of the last four fetches: `r` if it is rejected and `f` if it is fulfilled.
    let script = format!(
        "new WebSocket('ws://{by_address}/');
         new Worker(URL.createObjectURL(new Blob([`fetch('http://{by_address}/')`])));
         open('{by_name}');
         document.body.innerHTML =
             '<iframe src={by_name}></iframe><img src=http://{by_address}/><link rel=preconnect href={by_name}>';
         const tries = ['{by_name}', 'http://{by_address}/', '/bounce', '{named_url}']
             .map((url) => fetch(url, {{ mode: 'no-cors' }}));
         document.title = (await Promise.allSettled(tries)).map((done) => done.status[0]).join('');"
    );
    let site = Site::new(move |request| match request.path.as_str() {
        "/bounce" => Reply::redirect(&by_name),
        _ => scripted_page(&script),
    });
    let render = json!([{ "load_media": true, "quiet": "1s" }]);
    let config = json!({ "crawl": { "follow_links": false }, "login": [{ "host": named_site.host, "bearer": "t" }] });
    let Some(workspace) = workspace_with_rendering(&site, render, config) else { return };

    workspace.run();

    assert_eq!(workspace.titles(), ["rrrf"]);
    assert_eq!(disallowed_site.request_count(), 0);
    assert_eq!(named_site.requests()[0].header("authorization"), None);
}

#[test]
fn a_script_that_was_fetched_with_one_sites_session_does_not_run_in_another_sites_page() {
    let bank = Site::new(|request| match request.path.as_str() {
        "/account.js" => {
            let script = format!("document.title = '{}'", request.header("cookie").unwrap_or("anonymous"));
            Reply::new(200, "text/javascript", script)
        }
        "/robots.txt" => Reply::status(404),
        _ => Reply::from("<script src=/account.js></script>".to_owned()).header("Set-Cookie", "session=1; HttpOnly"),
    });
    let other_page = format!("<script src={}></script>", bank.url("/account.js"));
    let other = Site::new(move |_| other_page.clone().into());
    // Each page is requested from the one before, so the bank's script has been cached when the other site asks for it.
    let config = json!({ "crawl": { "allowed_domains": [bank.host, other.host] }, "plugin": [
        select(json!({ "title": "title" })),
        { "path": "next.js", "config": { bank.url("/"): bank.url("/again"), bank.url("/again"): other.url("/") } },
    ] });
    let Some(workspace) = workspace_with_rendering(&bank, json!([{}]), config) else { return };
    workspace.write("next.js", "function extract(page, out, next) { if (next[page.url]) out.follow(next[page.url]); }");

    workspace.run();

    assert_eq!(workspace.titles(), ["anonymous", "session=1", "session=1"]);
    assert_eq!(bank.fetched(), ["/", "/account.js", "/account.js", "/again"]);
}

#[test]
fn a_tab_that_hangs_fails_only_its_own_page() {
    let site = Site::new(|request| match request.path.as_str() {
        "/" => (html("front", &["/hang", "/never", "/fine"]) + "<h1>x</h1>").into(),
        "/hang" => scripted_page("for (;;);"),
        "/never" => scripted_page(""),
        _ => scripted_page("document.body.innerHTML = '<h1>x</h1>'; document.title = 'fine'"),
    });
    // Only the two bad pages have the short timeout, so that a slow machine does not fail the good ones.
    let render = json!([{ "match": "/(hang|never)", "wait_for": "h1", "timeout": "8s" }, { "wait_for": "h1" }]);
    let Some(workspace) = workspace_with_rendering(&site, render, json!({ "browser": { "tabs": 1 } })) else { return };

    workspace.run();

    assert_eq!(workspace.titles(), ["fine", "front"]);
    assert_eq!(workspace.page(&site.url("/hang"))["error"], "timeout");
    assert_eq!(workspace.page(&site.url("/never"))["error"], "timeout");
}

#[test]
fn a_browser_that_crashes_is_restarted_and_none_outlives_the_engine() {
    let gate = Gate::default();
    let site_gate = gate.clone();
    let site = Site::new(move |request| {
        if request.path == "/api" {
            site_gate.wait();
        }
        scripted_page("await fetch('/api'); document.title = 'done'")
    });
    let Some(workspace) = workspace_with_rendering(&site, json!([{ "timeout": "2m" }]), json!({})) else { return };
    // This puts the browser's profile in the workspace's folder, by which `browser_pids` recognises it.
    let start_engine = || workspace.start_with_setup("export TMPDIR=$PWD", "run job.toml");

    // Killing the engine, by dropping it, ends its browser and removes the profile.
    let engine = start_engine();
    wait_until("the page is being rendered", || gate.arrivals() == 1);
    drop(engine);
    wait_until("the browser has gone", || {
        browser_pids(&workspace).is_empty() && !workspace.shell("ls").contains("engine-")
    });

    // Killing the browser makes the engine start another. Some of its processes may be gone before they are signalled.
    let engine = start_engine();
    wait_until("the page is being rendered again", || gate.arrivals() == 2);
    workspace.shell(&format!("kill -9 {} || true", browser_pids(&workspace).join(" ")));
    wait_until("another browser has the page", || gate.arrivals() == 3);

    gate.open();
    engine.expect(0);
    assert_eq!(workspace.titles(), ["done"]);
    wait_until("the last browser has gone", || browser_pids(&workspace).is_empty());
}

#[test]
fn a_page_is_retried_if_its_api_fails_and_logs_in_again_if_its_script_goes_to_the_login_page() {
    let script = "if ((await fetch('/api')).status == 401) location = '/login'; else document.title = 'in'";
    // The API first fails, then reports an expired session, and then succeeds.
    let site = Site::new(move |request| match request.path.as_str() {
        "/login" if request.body.is_empty() => "<form><input name=pass type=password></form>".to_owned().into(),
        "/api" if request.earlier_requests == 0 => Reply::status(503),
        "/api" if request.earlier_requests == 1 => Reply::status(401),
        "/" => scripted_page(script),
        _ => Reply::status(200),
    });
    let config = json!({ "login": [{ "url": site.url("/login"), "fields": { "pass": "x" } }] });
    let Some(workspace) = workspace_with_rendering(&site, json!([{ "quiet": "1s" }]), config) else { return };

    workspace.run();

    assert_eq!(workspace.titles(), ["in"]);
    assert_eq!(workspace.page(&site.url("/"))["attempts"], 2);
    let logins = site.requests().iter().filter(|request| request.body == "pass=x").count();
    assert_eq!(logins, 2);
}
