//! Tests of the commands that read a site with no selectors: `scrape`, `init --detect` and `try --requests`.

use serde_json::json;

use crate::harness::{EditedSite, Reply, Workspace, assert_contains_all, json_lines};

#[test]
fn scrape_prints_only_a_pages_markdown_and_fails_on_a_page_that_has_none() {
    let site = EditedSite::new();
    let text = "Herbs keep their flavour best when they are cut in the morning, after the dew has gone.";
    site.serve("/", move |_| format!("<nav><a href=/>Home</a></nav><article><p>{text} <b>Really.</b>").into());
    site.serve("/shell", |_| "<div id=app></div>".to_owned().into());
    site.serve("/gone", |_| Reply::status(404));
    let workspace = Workspace::empty();
    let scrape = |path: &str, status| workspace.run_command(&format!("scrape {}", site.url(path)), status);

    let finished = scrape("/", 0);

    assert_eq!([finished.stdout, finished.stderr], [format!("{text} **Really.**\n"), String::new()]);
    assert_contains_all(&scrape("/shell", 1).stderr, &["no text", "--render"]);
    assert_contains_all(&scrape("/gone", 1).stderr, &["404"]);
    assert_contains_all(&workspace.run_command("scrape missing.pdf", 2).stderr, &["there is no file"]);
}

#[test]
fn a_thread_gives_every_post_and_the_author_and_date_of_the_first() {
    let post = |number: usize| {
        format!(
            "<article class=message><div class=message-user><a class=username href=/members/{number}>user{number}</a>\
             </div><time datetime=2026-03-{number:02}>then</time><div class=message-body><p>In answer {number}, I \
             would descale the kettle with vinegar, and rinse it twice before using it again.</div>\
             <footer><a href=/reply>Reply</a></footer></article>"
        )
    };
    let workspace = Workspace::empty();
    workspace.write("thread.html", format!("<h1>Limescale</h1>{}", (1..=25).map(post).collect::<String>()));

    let printed = workspace.run_command("try builtin:content thread.html --url https://a.example/forum/threads/1", 0);

    let record = &json_lines(&printed.stdout)[0];
    assert_eq!([&record["type"], &record["published"]], ["forum", "2026-03-01"]);
    assert_eq!(record["authors"], json!(["user1"]));
    let text = record["text"].as_str().unwrap();
    assert_eq!([text.matches("descale").count(), text.matches("Reply").count()], [25, 0]);
}

#[test]
fn try_prints_requests_in_place_of_records() {
    let workspace = Workspace::empty();

    let printed = workspace.run_command("try builtin:list demo.localhost/c/kitchen --requests", 0).stdout;

    assert_eq!(json_lines(&printed), [json!({ "url": "http://demo.localhost/c/kitchen?page=2", "method": "GET" })]);
}

#[test]
fn detect_chooses_the_plugin_that_suits_a_shop_a_blog_or_a_list_of_other_sites() {
    let site = EditedSite::new();
    let row = |number| format!("<li><h3><a href=https://{number}.example/>Supplier {number}</a></h3> From $1{number}");
    let suppliers = format!("<h1>Suppliers</h1><ul>{}</ul>", (1..=6).map(row).collect::<String>());
    site.serve("/", move |_| suppliers.clone().into());
    let workspace = Workspace::empty();

    for (name, url, expected) in [
        ("shop", "demo.localhost/c/kitchen", ["builtin:product", "match = \"/p/\""]),
        ("home", "demo.localhost", ["builtin:product", "match = \"/p/\""]),
        ("blog", "demo.localhost/news/", ["builtin:content", "match = \"/news/\""]),
        ("list", &site.url("/"), ["builtin:list", "follow_links = false"]),
    ] {
        workspace.run_command(&format!("init {url} {name}.toml --detect"), 0);
        assert_contains_all(&workspace.read(&format!("{name}.toml")), &expected);
        workspace.run_command(&format!("check {name}.toml"), 0);
    }

    workspace.run_command("run list.toml", 0);
    assert_eq!(json_lines(&workspace.read("list.jsonl")).len(), 6);
}
