//! Tests pages that use a browser as applications do: routes, shadow trees, virtual lists, workers and cookies.

use serde_json::{Value, json};

use super::{scripted_page, workspace_with_rendering};
use crate::harness::{Reply, Site, json_lines, select};

/// Returns a config whose one record for each page has the text of every match of `css`, in the field `found`.
fn finding(css: &str) -> Value {
    json!({ "plugin": [select(json!({ "found": { "css": css, "all": true } }))] })
}

/// Serves an application that shows its fragment as its title, and links to two routes and to a place on the page.
fn router() -> Reply {
    scripted_page(
        "document.title = location.hash || 'home';
         document.body.innerHTML = '<a href=#/a></a><a href=/app#!b></a><a href=#/></a><a href=#top></a>'",
    )
}

#[test]
fn routes_are_pages_that_survive_a_redirect_and_a_replay() {
    let site = Site::new(|request| match request.path.as_str() {
        "/" => Reply::redirect("/app"),
        "/robots.txt" => Reply::status(404),
        _ => router(),
    });
    let config = json!({ "crawl": { "archive": true, "seeds": [site.url("/#start")] } });
    let Some(workspace) = workspace_with_rendering(&site, json!([{ "match": "/(app)?$" }]), config) else { return };

    for command in ["run job.toml", "replay job.toml"] {
        workspace.run_command(command, 0);
        assert_eq!(workspace.titles(), ["#!b", "#/a", "#start", "home"], "{command}");
        assert!(workspace.records().iter().any(|record| record["_url"] == site.url("/app#/a")));
    }
    assert!(site.requests().iter().all(|request| !request.path.contains('#')));

    let tried = workspace.run_command(&format!("try --render --css title {}", site.url("/app#/c")), 0);
    assert_eq!(json_lines(&tried.stdout)[0]["text"], "#/c");
}

#[test]
fn shadow_trees_are_read_as_they_are_shown_and_can_be_waited_for_and_clicked() {
    let script = "
        Object.assign(window, { Map: 1, Text: 1, Element: 1 });
        document.body.innerHTML = '<x-card><b slot=name>Pot &lt;</b>body<i slot=unused>spare</i></x-card>';
        const root = document.querySelector('x-card').attachShadow({ mode: 'open' });
        root.innerHTML = '<h2><slot name=name></slot></h2><p><slot></slot> <slot name=no>default</slot></p><p>a<span></span>b';
        const inner = root.querySelector('span').attachShadow({ mode: 'open' });
        inner.innerHTML = '<button>more</button>';
        inner.firstChild.onclick = () => inner.innerHTML = '<div>clicked</div>';";
    let site = Site::new(move |_| scripted_page(script));
    let render = json!([{ "wait_for": "button", "click": "button" }]);
    let Some(workspace) = workspace_with_rendering(&site, render, finding("x-card > h2 > b, p, [hidden]")) else {
        return;
    };

    workspace.run();

    assert_eq!(workspace.records()[0]["found"], json!(["Pot <", "body default", "a clicked b", "spare"]));
}

#[test]
fn every_row_of_a_virtual_list_is_read_once_and_in_order() {
    // Rows 7 and 8 have the same text. `draw` is given the numbers of the rows that are in view.
    const LIST: &str = "
        document.body.style.margin = 0;
        const label = (n) => n == 8 ? 'row 7' : 'row ' + n;
        const watch = (target, box, height, draw) => (target.onscroll = () => {
            const first = Math.floor(box.scrollTop / 50);
            draw(Array.from({ length: height / 50 + 1 }, (_, n) => first + n).filter((n) => n < 60));
        })();
        const inBox = (html) => document.body.innerHTML = `<div id=box style='height:300px;overflow:auto'>${html}</div>`;
        const item = (text) => `<p class=row style='height:50px;margin:0'>${text}</p>`;";
    let site = Site::new(|request| {
        let script = match request.path.as_str() {
            "/" => "document.body.innerHTML = '<a href=/window></a><a href=/table></a><a href=/loading></a><a href=/sticky></a>'",
            // The window scrolls, and the whole list is drawn again.
            "/window" => {
                "watch(window, document.scrollingElement, 900, (rows) => document.body.innerHTML =
                    `<div style='height:3000px'><div style='transform:translateY(${rows[0] * 50}px)'>
                     ${rows.map((n) => item(label(n))).join('')}</div></div>`)"
            }
            // Empty rows hold the place of those that are out of view.
            "/table" => {
                "inBox('<table style=border-spacing:0><tbody id=list></table>');
                 box.style.overflowAnchor = 'none';
                 const row = (height, cell) => `<tr style=height:${height}px>${cell}</tr>`;
                 watch(box, box, 300, (rows) => list.innerHTML = row(rows[0] * 50, '')
                    + rows.map((n) => row(50, '<td class=row>' + label(n))).join('') + row((59 - rows.at(-1)) * 50, ''))"
            }
            // The rows stay in one place on the screen, each in a wrapper that has no size.
            "/sticky" => {
                "inBox('<div style=height:3000px><div id=list style=position:sticky;top:0;height:300px;overflow:hidden>');
                 watch(box, box, 300, (rows) =>
                    list.innerHTML = rows.map((n) => `<div style=display:contents>${item(label(n))}</div>`).join(''))"
            }
            // Placeholders are shown until a request has been answered.
            "/loading" => {
                "inBox('<div id=list style=height:3000px;box-sizing:border-box></div>');
                 let latest;
                 watch(box, box, 300, async (rows) => {
                    latest = rows;
                    list.style.paddingTop = rows[0] * 50 + 'px';
                    list.innerHTML = rows.map(() => item('Loading')).join('');
                    await fetch('/data');
                    if (latest == rows) list.innerHTML = rows.map((n) => item(label(n))).join('');
                 })"
            }
            _ => return Reply::status(404),
        };
        scripted_page(&format!("{LIST}{script}"))
    });
    let render = json!([{ "max_scrolls": 1, "quiet": "1s", "timeout": "2m" }]);
    let Some(workspace) = workspace_with_rendering(&site, render, finding(".row")) else { return };

    workspace.run();

    let expected: Vec<String> = (0..60).map(|n| format!("row {}", if n == 8 { 7 } else { n })).collect();
    assert_eq!(workspace.records().len(), 4);
    for record in workspace.records() {
        assert_eq!(record["found"], json!(expected), "{}", record["_url"]);
    }
}

#[test]
fn preloaded_data_and_workers_are_served() {
    const PAGE: &str = "<!doctype html><link rel=preload href=/data as=fetch crossorigin><script type=module>
        const data = await (await fetch('/data')).text();
        new Worker('/worker.js').onmessage = (event) => document.body.innerHTML = `<h1>${data} ${event.data}</h1>`;
        </script>";
    let site = Site::new(|request| match request.path.as_str() {
        "/" => PAGE.to_owned().into(),
        "/worker.js" => Reply::new(200, "text/javascript", "importScripts('/more.js')"),
        "/more.js" => Reply::new(200, "text/javascript", "fetch('/sum').then((r) => r.text()).then(postMessage)"),
        path => Reply::new(200, "text/plain", path),
    });
    let Some(workspace) = workspace_with_rendering(&site, json!([{ "wait_for": "h1" }]), finding("h1")) else { return };

    workspace.run();

    assert_eq!(workspace.records()[0]["found"], json!(["/data /sum"]));
    assert_eq!(site.fetched(), ["/", "/data", "/more.js", "/sum", "/worker.js"]);
}

#[test]
fn the_latest_write_to_a_cookie_wins_whether_a_script_or_a_response_made_it() {
    const SCRIPT: &str = "
        document.cookie = 'changed=new; path=/';
        document.cookie = 'deleted=; path=/; max-age=0';
        document.cookie = 'secret=script; path=/';
        document.cookie = 'api=1; path=/api';
        document.cookie = 'late=script; path=/';
        await fetch('/api');
        document.cookie = 'last=1; path=/';
        document.cookie = 'flash=; path=/; max-age=0';
        document.cookie = 'changed=new; path=/';
        document.body.innerHTML = '<a href=/next></a>'";
    let site = Site::new(|request| match request.path.as_str() {
        "/" => ["changed=old", "deleted=1", "secret=1; HttpOnly"]
            .into_iter()
            .fold(scripted_page(SCRIPT), |page, cookie| page.header("Set-Cookie", cookie)),
        "/api" => ["late=response", "flash=1", "changed=response"]
            .into_iter()
            .fold(Reply::status(200), |reply, cookie| reply.header("Set-Cookie", cookie)),
        _ => {
            scripted_page("document.title = document.cookie.split('; ').sort().join(); document.body.innerHTML = '<a>'")
        }
    });
    let Some(workspace) = workspace_with_rendering(&site, json!([{ "wait_for": "a" }]), json!({})) else { return };

    workspace.run();

    let sent_to = |path: &str| {
        let request = site.requests().into_iter().find(|request| request.path == path).unwrap();
        request.header("cookie").unwrap().to_owned()
    };
    assert_eq!(sent_to("/api"), "api=1; changed=new; late=script; secret=1");
    assert_eq!(sent_to("/next"), "changed=new; last=1; late=response; secret=1");
    assert_eq!(workspace.titles(), ["changed=new,last=1,late=response", "shell"]);
}

#[test]
fn links_are_resolved_against_the_url_that_a_script_has_set_also_in_xhtml() {
    const PAGE: &str = "<html xmlns='http://www.w3.org/1999/xhtml'><head><title/><script src='/none'/></head><body>
        <a href='next'/><script><![CDATA[ if (1 < 2) history.replaceState(null, '', '/shop/pots/') ]]></script>
        </body></html>";
    let site = Site::new(|request| match request.path.as_str() {
        "/" => Reply::new(200, "application/xhtml+xml", PAGE),
        _ => Reply::status(404),
    });
    let Some(workspace) = workspace_with_rendering(&site, json!([{}]), json!({})) else { return };

    workspace.run();

    assert_eq!(site.fetched(), ["/", "/none", "/shop/pots/next"]);
}
