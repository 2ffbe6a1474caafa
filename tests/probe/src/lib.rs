//! A plugin for the tests. It emits each page's title, and then performs the action in the page's `<meta name="do">`.
//!
//! Some actions exercise the SDK. The others misbehave on purpose, so that the tests can check the sandbox's limits.

use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering};

use scrape_plugin_sdk::prelude::*;
use scrape_plugin_sdk::{Level, Node, Priority, log};

// The SDK offers no way to sleep or to read the environment, so those parts of WASI are imported directly.
wit_bindgen::generate!({
    inline: "
        package test:probe;
        package wasi:io@0.2.0 { interface poll { resource pollable { block: func(); } } }
        package wasi:clocks@0.2.0 {
            interface monotonic-clock {
                use wasi:io/poll@0.2.0.{pollable};
                subscribe-duration: func(when: u64) -> pollable;
            }
        }
        package wasi:cli@0.2.0 { interface environment { get-environment: func() -> list<tuple<string, string>>; } }
        world probe { import wasi:clocks/monotonic-clock@0.2.0; import wasi:cli/environment@0.2.0; }
    ",
    generate_all,
});

const MEBIBYTE: usize = 1 << 20;
const NANOS_PER_MILLISECOND: u64 = 1_000_000;

/// The number of calls that this instance has had, which shows whether state survives from one page to the next.
static CALLS: AtomicU32 = AtomicU32::new(0);

#[extractor]
fn extract(page: &Page, out: &Output) -> Result<()> {
    let calls = CALLS.fetch_add(1, Ordering::Relaxed) + 1;
    let context: Option<String> = page.context()?;
    out.emit("page", &json!({ "title": page.text_of("title")?, "calls": calls, "context": context }))?;

    let action = page.select_first("meta[name=do]")?.and_then(|meta| meta.attr("content"));
    match action.as_deref().unwrap_or_default() {
        // These actions succeed.
        "describe" => out.emit("description", &describe(page)?)?,
        "follow" => follow(out)?,
        "log" => log(Level::Warn, "odd \u{1b}[2Jpage"),
        "nap" => sleep(NANOS_PER_MILLISECOND),

        // These fail by themselves.
        "fail" => return Err(Error::new("no price here")),
        "panic" => panic!("out of cheese"),

        // These run until a limit on time, stack, memory or output stops them.
        "loop" => while black_box(true) {},
        "sleep" => sleep(u64::MAX),
        "busy the host" => while page.select("*").is_ok() {},
        "recurse" => {
            recurse(0);
        }
        "hoard" => while black_box(vec![1_u8; MEBIBYTE]).leak().len() > 1 {},
        "flood" => while out.emit("junk", &json!({ "text": "x".repeat(MEBIBYTE) })).is_ok() {},

        // These give output that the engine must reject.
        "forge" => out.emit("page", &json!({ "_url": "http://forged.example/" }))?,
        "emit a list" => out.emit("page", &[1, 2])?,
        "split a header" => out.follow(Request::get("/x").header("x-a", "1\r\nx-b: 2")),

        _ => {}
    }
    Ok(())
}

fn sleep(nanoseconds: u64) {
    wasi::clocks::monotonic_clock::subscribe_duration(nanoseconds).block();
}

/// Overflows the stack. `black_box` keeps the optimiser from turning the recursion into a loop.
fn recurse(depth: u64) -> u64 {
    if depth == u64::MAX { 0 } else { black_box(recurse(black_box(depth + 1))) + 1 }
}

/// Makes requests of each kind, including a duplicate and one for another site.
fn follow(out: &Output) -> Result<()> {
    for page_number in [1, 2, 2] {
        out.follow(Request::post("/api").json(&json!({ "page": page_number }))?.header("X-Token", "t"));
    }
    out.follow(Request::get("/last").priority(Priority::Low));
    out.follow(Request::get("/detail").context(&"from the list")?.priority(Priority::High));
    out.follow("http://elsewhere.example/");
    Ok(())
}

/// Reports what the SDK's accessors return for the page and for its `li.b` element.
fn describe(page: &Page) -> Result<impl Serialize> {
    let item = page.select_first("li.b")?.ok_or_else(|| Error::new("no item"))?;
    Ok(json!({
        "response": [
            page.url(),
            page.requested_url(),
            page.depth(),
            page.status(),
            page.media_type(),
            page.header("X-NOTE"),
        ],
        "has": [page.headers().len() > 1, page.fetched_at().ends_with('Z'), page.text().len() - page.bytes().len()],
        "link": page.resolve("../up"),
        "item": [item.text(), item.raw_text(), item.html(), item.inner_html(), item.attributes(), item.text_of("i")?],
        "family": [
            item.previous_sibling().map(|sibling| sibling.text()),
            item.next_sibling().map(|sibling| sibling.text()),
            item.parent().map(|list| list.children().len()),
        ],
        "nodes": item.child_nodes().into_iter().map(describe_node).collect::<Vec<_>>(),
        "tests": [
            item.matches("ul > .b")?,
            page.select("li")?[1] == item,
            page.root().parent().is_none(),
            page.select("[[").is_err(),
        ],
        "environment": wasi::cli::environment::get_environment().len(),
    }))
}

fn describe_node(node: Node) -> String {
    match node {
        Node::Element(element) => format!("<{}>", element.tag()),
        Node::Text(text) => text,
    }
}
