//! Emits each page's title, and then does what the page's `<meta name="do">` says.

use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering};

use scrape_plugin_sdk::prelude::*;
use scrape_plugin_sdk::{Level, Node, Priority, log};

wit_bindgen::generate!({
    inline: "
        package test:probe;
        package wasi:io@0.2.0 { interface poll { resource pollable { block: func(); } } }
        package wasi:clocks@0.2.0 {
            interface monotonic-clock { use wasi:io/poll@0.2.0.{pollable}; subscribe-duration: func(when: u64) -> pollable; }
        }
        package wasi:cli@0.2.0 { interface environment { get-environment: func() -> list<tuple<string, string>>; } }
        world probe { import wasi:clocks/monotonic-clock@0.2.0; import wasi:cli/environment@0.2.0; }
    ",
    generate_all,
});

static CALLS: AtomicU32 = AtomicU32::new(0);

#[extractor]
fn extract(page: &Page, out: &Output) -> Result<()> {
    let calls = CALLS.fetch_add(1, Ordering::Relaxed) + 1;
    let context: Option<String> = page.context()?;
    out.emit("page", &json!({ "title": page.text_of("title")?, "calls": calls, "context": context }))?;
    let order = page.select_first("meta[name=do]")?.and_then(|meta| meta.attr("content"));
    match order.as_deref().unwrap_or_default() {
        "describe" => out.emit("description", &describe(page)?)?,
        "follow" => follow(out)?,
        "log" => log(Level::Warn, "odd \u{1b}[2Jpage"),
        "nap" => wasi::clocks::monotonic_clock::subscribe_duration(1_000_000).block(),
        "fail" => return Err(Error::new("no price here")),
        "panic" => panic!("out of cheese"),
        "loop" => while black_box(true) {},
        "sleep" => wasi::clocks::monotonic_clock::subscribe_duration(u64::MAX).block(),
        "busy the host" => while page.select("*").is_ok() {},
        "recurse" => _ = recurse(0),
        "hoard" => while black_box(vec![1_u8; 1 << 20]).leak().len() > 1 {},
        "flood" => while out.emit("junk", &json!({ "text": "x".repeat(1 << 20) })).is_ok() {},
        "forge" => out.emit("page", &json!({ "_url": "http://forged.example/" }))?,
        "emit a list" => out.emit("page", &[1, 2])?,
        "split a header" => out.follow(Request::get("/x").header("x-a", "1\r\nx-b: 2")),
        _ => {}
    }
    Ok(())
}

fn recurse(depth: u64) -> u64 {
    if depth == u64::MAX { 0 } else { black_box(recurse(black_box(depth + 1))) + 1 }
}

fn follow(out: &Output) -> Result<()> {
    for body in [1, 2, 2] {
        out.follow(Request::post("/api").json(&json!({ "page": body }))?.header("X-Token", "t"));
    }
    out.follow(Request::get("/last").priority(Priority::Low));
    out.follow(Request::get("/detail").context(&"from the list")?.priority(Priority::High));
    out.follow("http://elsewhere.example/");
    Ok(())
}

fn describe(page: &Page) -> Result<impl Serialize> {
    let item = page.select_first("li.b")?.ok_or_else(|| Error::new("no item"))?;
    let text = |element: Option<Element>| element.map(|element| element.text());
    let node = |node| match node {
        Node::Element(element) => format!("<{}>", element.tag()),
        Node::Text(text) => text,
    };
    Ok(json!({
        "response": [page.url(), page.requested_url(), page.depth(), page.status(), page.media_type(), page.header("X-NOTE")],
        "has": [page.headers().len() > 1, page.fetched_at().ends_with('Z'), page.text().len() - page.bytes().len()],
        "link": page.resolve("../up"),
        "item": [item.text(), item.raw_text(), item.html(), item.inner_html(), item.attributes(), item.text_of("i")?],
        "family": [text(item.previous_sibling()), text(item.next_sibling()), item.parent().map(|list| list.children().len())],
        "nodes": item.child_nodes().into_iter().map(node).collect::<Vec<_>>(),
        "tests": [item.matches("ul > .b")?, page.select("li")?[1] == item, page.root().parent().is_none(), page.select("[[").is_err()],
        "environment": wasi::cli::environment::get_environment().len(),
    }))
}
