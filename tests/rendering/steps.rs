//! Tests the `steps` of a `[[render]]` table.

use serde_json::{Value, json};

use super::workspace_with_rendering;
use crate::harness::{ReceivedRequest, Reply, Site, Workspace, assert_contains_all, html, tools};

fn page(body: &str) -> Reply {
    Reply::new(200, "text/html; charset=utf-8", format!("<!doctype html><title>start</title>{body}"))
}

/// Crawls one page with these steps, and returns its title afterwards, or `None` if Chromium is unavailable.
fn title_after(body: &'static str, steps: Value) -> Option<String> {
    let site = Site::new(move |_| page(body));
    let workspace = workspace_with_rendering(&site, json!([{ "steps": steps, "timeout": "1m" }]), json!({}))?;
    let stderr = workspace.run().stderr;
    Some(workspace.titles().pop().expect(&stderr))
}

#[test]
fn typing_replaces_a_fields_text_with_trusted_keys_and_enter_submits_it() {
    // Like a framework, the page knows only what its handlers of `input` have been told.
    let body = r#"<div id=host></div><script>
        const root = host.attachShadow({ mode: 'open' });
        root.innerHTML = '<form><input value=old disabled><input id=b type=email value=old><button></button></form>';
        const [field, other] = root.querySelectorAll('input');
        let state, keys = 0;
        field.oninput = event => state = event.isTrusted && field.value;
        field.onkeyup = () => keys++;
        root.firstChild.onsubmit = event => {
            event.preventDefault();
            document.title = JSON.stringify([state, keys > 10, other.value]);
        };
        other.oninput = () => setTimeout(() => field.disabled = false, 600);
    </script>"#;
    let text = "É'\"`${x}</script>\\ 😀.";
    let steps = json!([
        { "fill": "#b", "with": "" },
        { "fill": "input:not(#b)", "with": text.replace('$', "$$") },
        { "press": "enter" },
    ]);

    let Some(title) = title_after(body, steps) else { return };

    assert_eq!(title, json!([text, true, ""]).to_string());
}

#[test]
fn each_kind_of_control_can_be_used() {
    let body = "<select id=a><option>x<option value=2>Two  words</select>
        <select id=b hidden><option>x<option value=v>y</select>
        <input type=date id=day><textarea id=notes></textarea><div contenteditable id=rich>old</div>
        <input type=checkbox id=box hidden><label for=box>Agree</label>
        <p style='height: 3000px'></p><div id=marker></div><p style='height: 3000px'></p>
        <script>
        const seen = [];
        const see = value => document.title = JSON.stringify((seen.push(value), seen));
        for (const control of [a, b, day]) control.onchange = () => see(control.value);
        box.onchange = event => see([notes.value, rich.textContent, event.isTrusted]);
        new IntersectionObserver(([entry]) => entry.isIntersecting && see('marker')).observe(marker);
        onscroll = () => innerHeight + scrollY >= document.documentElement.scrollHeight - 5 && see('bottom');
        </script>";
    let steps = json!([
        { "click": "#no-banner", "optional": true },
        { "choose": "#a", "with": "Two words" },
        { "choose": "#b", "with": "v" },
        { "fill": "#day", "with": "2026-03-04" },
        { "fill": "#notes", "with": "a\nb" },
        { "fill": "#rich", "with": 7 },
        { "click": "#box" },
        { "scroll": "#marker" },
        { "wait": "500ms" },
        { "scroll": "bottom" },
        { "wait": "500ms" },
    ]);

    let Some(title) = title_after(body, steps) else { return };

    assert_eq!(title, json!(["2", "v", "2026-03-04", ["a\nb", "7", true], "marker", "bottom"]).to_string());
}

/// Serves a shop in windows-1252 that shows its prices, in another folder, only once a postcode has been posted.
fn shop_with_postcode(request: &ReceivedRequest) -> Reply {
    let legacy_page = |body: String| Reply::new(200, "text/html; charset=windows-1252", body);
    match request.path.as_str() {
        "/" => legacy_page("<form method=post action=/set><input name=code></form>".to_owned()),
        "/set" => Reply::redirect("/local/list").header("Set-Cookie", format!("{}; HttpOnly", request.body)),
        "/local/list" if request.earlier_requests == 0 => {
            legacy_page("<button onclick='setTimeout(() => location.reload(), 700)'>Confirm</button>".to_owned())
        }
        "/local/list" => legacy_page(html(request.header("cookie").unwrap(), &["item"]) + "<p class=price>"),
        path => html(path, &[]).into(),
    }
}

#[test]
fn steps_go_through_a_post_a_redirect_and_a_reload_and_the_last_page_is_read() {
    let site = Site::new(shop_with_postcode);
    let steps = json!([{ "fill": "input", "with": "é1" }, { "press": "Enter" }, { "click": "button" }]);
    let render = json!([{ "match": r"\d/$", "steps": steps, "wait_for": ".price" }]);
    let Some(workspace) = workspace_with_rendering(&site, render, json!({})) else { return };

    workspace.run();

    assert_eq!(workspace.titles(), ["/local/item", "code=%E91"]);
    assert_eq!(workspace.page(&site.url("/"))["status"], 200);
}

#[test]
fn a_page_is_tried_again_if_the_page_that_a_step_leads_to_fails_for_a_while() {
    let site = Site::new(|request| match request.path.as_str() {
        "/next" if request.earlier_requests == 0 => Reply::status(503),
        "/next" => html("next", &[]).into(),
        _ => page("<a href=/next>Next</a>"),
    });
    let render = json!([{ "steps": [{ "click": "a" }] }]);
    let Some(workspace) = workspace_with_rendering(&site, render, json!({})) else { return };

    workspace.run();

    assert_eq!(workspace.titles(), ["next"]);
}

#[test]
fn a_step_that_fails_is_named_without_its_text() {
    let other_site = Site::new(|_| Reply::status(404));
    let elsewhere = other_site.url("/");
    let site = Site::new(move |request| match request.path.split('?').next().unwrap() {
        "/away" => Reply::redirect(&elsewhere),
        "/loop" => Reply::redirect("/loop"),
        "/data" => Reply::new(200, "application/json", "{}"),
        "/lost" | "/robots.txt" => Reply::status(404),
        _ => page(
            "<form><input name=q><button id=away formaction=/away>a</button><button id=loop formaction=/loop>b</button>
             <button id=data formaction=/data>c</button><button id=lost formaction=/lost>d</button></form>
             <select><option>x</select><p id=under>Text</p><p class=veil style='position: fixed; inset: 40px 0 0'>",
        ),
    });
    let cases = [
        (json!({ "fill": "#none", "with": "hunter2" }), "step 2 (fill `#none`) failed: nothing matches"),
        (json!({ "choose": "select", "with": "hunter2" }), "step 2 (choose `select`) failed: it has no such option"),
        (json!({ "click": "#under" }), "it is covered by `p.veil`"),
        (json!({ "click": "#away" }), "steps cannot leave the page's site"),
        (json!({ "click": "#loop" }), "it redirects too often"),
        (json!({ "click": "#data" }), "application/json, not HTML"),
        (json!({ "click": "#lost" }), "step 2 (click `#lost`) failed: 404"),
    ];
    let mut render = Vec::new();
    let mut seeds = Vec::new();
    for (index, (step, _)) in cases.iter().enumerate() {
        let steps = json!([{ "fill": "input", "with": "hunter2" }, step]);
        render.push(json!({ "match": format!("/{index}$"), "steps": steps, "timeout": "12s" }));
        seeds.push(site.url(&format!("/{index}")));
    }
    let config = json!({ "crawl": { "seeds": seeds }, "retry": { "max_retries": 0 } });
    let Some(workspace) = workspace_with_rendering(&site, render.into(), config) else { return };

    let stderr = workspace.run_command("run job.toml", 1).stderr;

    for (seed, (_, message)) in seeds.iter().zip(cases) {
        assert_contains_all(workspace.page(seed)["detail"].as_str().unwrap(), &[message]);
    }
    assert!(!(stderr + &workspace.state_as_text()).contains("hunter2"));
    assert_eq!(other_site.request_count(), 0);
}

#[test]
fn mistakes_in_steps_are_shown_with_their_line_but_without_their_text() {
    let workspace = Workspace::empty();
    let config = r##"crawl.seeds = ["http://demo.localhost"]
        [[render]]
        when = "sometimes"
        steps = [
          { fill = "#a", wiht = "hunter2" },
          { fill = "#a" },
          { click = "#a", with = "hunter2" },
          { fill = "#a", with = "hunter2", click = "#b" },
          { press = "Entre" },
          { wait = ".price" },
          { wait = "1m" },
          { press = "Tab", optional = true },
          {},
          "click",
        ]
        [[login]]
        url = "http://demo.localhost/login"
        fields = { a = "b" }
        steps = [{ click = "#a" }]"##;
    workspace.write("job.toml", config);

    let stderr = workspace.run_command("run job.toml", 2).stderr;

    let messages = [
        "`when` must be",
        "did you mean `with`?",
        "job.toml:6:",
        "`fill` needs `with`",
        "`click` takes no `with`",
        "both `fill` and `click`",
        "did you mean `Enter`?",
        "to wait for an element",
        "all of the table's `timeout` of 30s",
        "cannot be `optional`",
        "this step does nothing",
        "a step must be a table",
        "is of two kinds",
    ];
    assert_contains_all(&stderr, &messages);
    assert!(!stderr.contains("hunter2"), "{stderr}");
}

#[test]
fn steps_type_and_choose_the_values_of_a_row_and_a_page_with_no_row_fails() {
    let site = Site::new(|_| {
        page(
            "<input id=q><select id=size><option>S<option>L</select>
            <button onclick='document.title = q.value + size.value'>Go</button>",
        )
    });
    let steps = json!([
        { "fill": "#q", "with": "{{{upc}}} ${TYPED} " },
        { "choose": "#size", "with": "{size}" },
        { "click": "button" },
    ]);
    let config = json!({ "input": [{ "file": "in.csv", "url": site.url("/search") }] });
    let Some(workspace) = workspace_with_rendering(&site, json!([{ "steps": steps, "timeout": "1m" }]), config) else {
        return;
    };
    workspace.write("in.csv", "UPC,size\n007,L\n008,S\n");

    let setup = format!("{}; export TYPED='{{size}}'", tools("chromium").unwrap());
    let stderr = workspace.start_with_setup(&setup, "run job.toml").expect(0).stderr;

    assert_eq!(workspace.titles(), ["{007} {size} L", "{008} {size} S"], "{stderr}");
    let failure = workspace.page(&site.url("/")).to_string();
    assert_contains_all(&failure, &["step 1", "needs the column `upc`, but this page does not stem from a row"]);
}
