//! `[[render]]`, in real Chromium.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{
    Gate, Reply, Site, Trial, assert_has, html, json_lines, own_fields, repository, select, tools, wait_until,
};

fn page(script: &str) -> Reply {
    format!("<!doctype html><title>shell</title><body><script type=module>{script}</script>").into()
}

/// None if there is no browser to be had.
fn rendering(site: &Site, render: Value, mut changes: Value) -> Option<Trial> {
    changes["render"] = json!([render]);
    tools("chromium").map(|_| Trial::new(&site.url("/"), changes))
}

/// The ids of the browser's processes, which have their profile in the trial's folder.
fn browsers(trial: &Trial) -> Vec<String> {
    let (mark, processes) =
        (format!("--user-data-dir={}", trial.path("").display()), fs::read_dir("/proc").unwrap().flatten());
    let is_one = |entry: &fs::DirEntry| {
        fs::read(entry.path().join("cmdline")).is_ok_and(|line| String::from_utf8_lossy(&line).contains(&mark))
    };
    processes.filter(is_one).map(|entry| entry.file_name().to_string_lossy().into_owned()).collect()
}

#[test]
fn a_client_rendered_shop_gives_its_links_records_and_json_also_on_replay() {
    let site = Site::new(|hit| match &*hit.path {
        "/" => page(
            "document.body.innerHTML = '<a href=/app/1></a><a href=/app/2></a><a href=/plain></a><a href=/app/moved></a>'; document.cookie = 'js=1'",
        ),
        "/app/moved" => page("location = '/app/3'"),
        "/code.js" => {
            let code = "const answer = await fetch('/api' + location.pathname, { method: 'POST', body: 'é' }); alert(1);
                document.title = (await answer.json()).name; document.body.innerHTML = '<img src=/i.png><h1>Ready</h1>';";
            Reply::new(200, "text/javascript", code)
        }
        path if path.starts_with("/api") => Reply::new(
            200,
            "application/json",
            json!({ "name": format!("{} {} {}", &path[9..], hit.body, hit.header("cookie").unwrap()) }).to_string(),
        ),
        "/robots.txt" => Reply::status(404),
        _ => page("import '/code.js'"),
    });
    let changes = json!({ "crawl": { "archive": true }, "browser": { "tabs": 1 }, "plugin": [select(json!({ "title": "title" })), { "path": "p.js" }] });
    let Some(trial) =
        rendering(&site, json!({ "match": r"\d/(app/.*)?$", "quiet": "1s", "screenshots": "shots" }), changes)
    else {
        return;
    };
    trial
        .write("p.js", "function extract(page, out) { for (const { json } of page.responses) out.emit('json', json) }");
    for command in ["run job.toml", "replay job.toml"] {
        trial.engine(command, 0);
        assert_eq!(trial.titles(), ["1 é js=1", "2 é js=1", "3 é js=1", "shell", "shell"]);
        assert_eq!(trial.records().iter().filter(|record| record["name"] == "3 é js=1").count(), 1);
    }
    let fetched = site.fetched();
    assert_eq!(
        ["/app/1", "/code.js", "/i.png"].map(|path| fetched.iter().filter(|other| *other == path).count()),
        [1, 1, 0]
    );
    assert_eq!(trial.shell("for shot in shots/*.png; do head -c 4 $shot | tail -c 3; done"), "PNG".repeat(4));
    let tried = trial.engine(&format!("try --render --css h1 {} --set http.headers.cookie=a", site.url("/plain")), 0);
    assert_eq!(json_lines(&tried.stdout)[0]["text"], "Ready");
}

#[test]
fn an_endless_list_is_scrolled_a_bounded_number_of_times() {
    let site = Site::new(|_| {
        page("const more = async () => { await fetch('/more'); document.body.insertAdjacentHTML('beforeend', '<p style=height:2000px>x') };
            await more(); onscroll = () => innerHeight + scrollY >= document.body.scrollHeight - 5 && more();")
    });
    let changes = json!({ "plugin": [select(json!({ "all": { "css": "p", "all": true } }))] });
    let Some(trial) =
        rendering(&site, json!({ "wait_for": "p", "max_scrolls": 3, "quiet": "1500ms", "timeout": "2m" }), changes)
    else {
        return;
    };
    trial.run();
    assert_eq!(own_fields(&trial.records()[0]), json!({ "all": ["x", "x", "x", "x"] }));
}

#[test]
fn the_example_clicks_through_the_demo_shop_and_a_plain_fetch_suggests_that() {
    let (Some(_), trial) = (tools("chromium"), Trial::empty()) else { return };
    fs::copy(repository().join("configs/render.toml"), trial.path("job.toml")).unwrap();
    trial.engine("run job.toml --set render.0.timeout=2m --set render.0.quiet=1s", 0);
    assert_eq!(trial.status("records"), json!([240]));
    assert_has(
        &trial.engine("run job.toml --set render.0.match=nothing", 0).stderr,
        &["No [[render]] table's `match`"],
    );
    assert_has(&trial.engine("run job.toml --set render=[]", 0).stderr, &["add a [[render]] table"]);
    let missing = trial.start_after("PATH=/nowhere", "check job.toml").expect(2).stderr;
    assert_has(&missing, &["neither is on the PATH", "apt-get install chromium"]);
    assert_has(&trial.engine("run job.toml --set browser.path=/bin/false", 1).stderr, &["cannot start", "false"]);
}

#[test]
fn a_page_reaches_no_address_that_the_guard_bars_and_takes_no_secret_elsewhere() {
    let (barred, named) = (Site::of(&[]), Site::new(|_| Reply::status(200)));
    let (inner, literal, other) = (barred.url("/"), format!("127.0.0.1:{}", barred.port), named.url("/x"));
    let script = format!(
        "new WebSocket('ws://{literal}/'); new Worker(URL.createObjectURL(new Blob([`fetch('http://{literal}/')`]))); open('{inner}');
         document.body.innerHTML = '<iframe src={inner}></iframe><img src=http://{literal}/><link rel=preconnect href={inner}>';
         const tries = ['{inner}', 'http://{literal}/', '/bounce', '{other}'].map((url) => fetch(url, {{ mode: 'no-cors' }}));
         document.title = (await Promise.allSettled(tries)).map((done) => done.status[0]).join('');"
    );
    let site = Site::new(move |hit| if hit.path == "/bounce" { Reply::redirect(&inner) } else { page(&script) });
    let changes = json!({ "crawl": { "follow_links": false }, "login": [{ "host": named.host, "bearer": "t" }] });
    let Some(trial) = rendering(&site, json!({ "load_media": true, "quiet": "1s" }), changes) else { return };
    trial.run();
    assert_eq!((trial.titles(), barred.hit_count()), (vec!["rrrf".to_owned()], 0));
    assert_eq!(named.hits()[0].header("authorization"), None);
}

#[test]
fn a_tab_that_hangs_costs_one_page() {
    let site = Site::new(|hit| match &*hit.path {
        "/" => (html("front", &["/hang", "/never", "/fine"]) + "<h1>x</h1>").into(),
        "/hang" => page("for (;;);"),
        "/never" => page(""),
        _ => page("document.body.innerHTML = '<h1>x</h1>'; document.title = 'fine'"),
    });
    let Some(trial) = rendering(
        &site,
        json!({ "match": "/(hang|never)", "wait_for": "h1", "timeout": "8s" }),
        json!({ "browser": { "tabs": 1 } }),
    ) else {
        return;
    };
    trial.write("job.toml", trial.read("job.toml").replace("\"8s\" }]", "\"8s\" }, { wait_for = 'h1' }]"));
    trial.run();
    assert_eq!(trial.titles(), ["fine", "front"]);
    assert_eq!(["/hang", "/never"].map(|path| trial.page(&site.url(path))["error"].clone()), ["timeout", "timeout"]);
}

#[test]
fn a_browser_that_crashes_is_restarted_and_none_outlives_the_engine() {
    let gate = Gate::default();
    let held = gate.clone();
    let site = Site::new(move |hit| {
        (hit.path == "/api").then(|| held.wait());
        page("await fetch('/api'); document.title = 'done'")
    });
    let Some(trial) = rendering(&site, json!({ "timeout": "2m" }), json!({})) else { return };
    let start = || trial.start_after("export TMPDIR=$PWD", "run job.toml");
    let engine = start();
    wait_until("the page is being rendered", || gate.arrivals() == 1);
    drop(engine);
    wait_until("the browser has gone", || browsers(&trial).is_empty() && !trial.shell("ls").contains("engine-"));

    let engine = start();
    wait_until("it is again", || gate.arrivals() == 2);
    trial.shell(&format!("kill -9 {} || true", browsers(&trial).join(" ")));
    wait_until("another browser has the page", || gate.arrivals() == 3);
    gate.open();
    engine.expect(0);
    assert_eq!(trial.titles(), ["done"]);
    wait_until("that has gone too", || browsers(&trial).is_empty());
}

#[test]
fn a_page_whose_data_fails_is_retried_and_one_whose_script_finds_the_session_over_logs_in_again() {
    let site = Site::new(|hit| match (&*hit.path, hit.turn) {
        ("/login", _) if hit.body.is_empty() => "<form><input name=pass type=password></form>".to_owned().into(),
        ("/api", 0) => Reply::status(503),
        ("/api", 1) => Reply::status(401),
        ("/", _) => page("if ((await fetch('/api')).status == 401) location = '/login'; else document.title = 'in'"),
        _ => Reply::status(200),
    });
    let changes = json!({ "login": [{ "url": site.url("/login"), "fields": { "pass": "x" } }] });
    let Some(trial) = rendering(&site, json!({ "quiet": "1s" }), changes) else { return };
    trial.run();
    let logins = site.hits().iter().filter(|hit| hit.body == "pass=x").count();
    assert_eq!(
        (trial.titles(), trial.page(&site.url("/"))["attempts"].clone(), logins),
        (vec!["in".to_owned()], json!(2), 2)
    );
}
