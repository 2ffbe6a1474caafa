//! The demo shop's journal. It has one article for each category, surrounded by the usual boilerplate, and an RSS feed.

use serde_json::json;

use super::DEMO_HOST;
use super::catalogue::CATEGORIES;
use super::response::{json_ld_script, layout};

/// The two sentences that differ from one article to the next.
struct Advice {
    paragraph: &'static str,
    list_item: &'static str,
}

/// The advice for each category, in the order of [`CATEGORIES`].
const ADVICE: [Advice; CATEGORIES.len()] = [
    Advice {
        paragraph: "Descale a kettle with one part of white vinegar to three of water, and let it stand for an hour",
        list_item: "Dry a steel pan at once",
    },
    Advice {
        paragraph: "Water early in the morning, when little is lost to the sun and the leaves have all day to dry",
        list_item: "Oil wooden handles in autumn",
    },
    Advice {
        paragraph: "Put the lamp on the side of the hand that you do not write with, so that it casts no shadow",
        list_item: "Clear the desk each Friday",
    },
    Advice {
        paragraph: "Roll your clothes, and pack the heaviest things nearest to your back or to the wheels",
        list_item: "Air a flask with its lid off",
    },
    Advice {
        paragraph: "Wash wool in cool water and dry it flat, since hanging it wet stretches it out of shape",
        list_item: "Turn a rug twice a year",
    },
    Advice {
        paragraph: "Check a spirit level by turning it end for end, when the bubble should come to the same place",
        list_item: "Wax the threads of a clamp",
    },
];

/// Returns the page that links to all the articles.
pub(super) fn index() -> String {
    let mut items = String::new();
    for category in &CATEGORIES {
        let title = article_title(category.name);
        items += &format!("<li><a href=\"/news/{}\">{title}</a></li>\n", category.name);
    }
    layout("Journal", "", &format!("<h1>Journal</h1>\n<ul>\n{items}</ul>"))
}

/// Returns the RSS feed of all the articles.
pub(super) fn feed() -> String {
    let mut items = String::new();
    for category in &CATEGORIES {
        let title = article_title(category.name);
        let link = format!("http://{DEMO_HOST}/news/{}", category.name);
        items += &format!("<item><title>{title}</title><link>{link}</link></item>\n");
    }
    format!("<rss version=\"2.0\"><channel><title>Journal</title>\n{items}</channel></rss>\n")
}

/// Returns the page of a category's article, or `None` if there is no such category.
pub(super) fn article(category: &str) -> Option<String> {
    let index = CATEGORIES.iter().position(|known| known.name == category)?;
    let Advice { paragraph, list_item } = ADVICE[index];
    let title = article_title(category);
    // The articles are four days apart.
    let date = format!("2026-03-{:02}", 2 + 4 * index);

    let metadata = json!({
        "@context": "https://schema.org",
        "@type": "Article",
        "headline": title,
        "datePublished": date,
        "author": { "@type": "Organization", "name": "Demo Shop" },
    });
    let main = format!(
        "<article>\n<h1>{title}</h1>\n<p class=\"byline\">By Demo Shop, <time>{date}</time></p>\n\
         <p>Most of what we sell for the <a href=\"/c/{category}\">{category}</a> will outlast its guarantee, \
         given a little care.</p>\n\
         <div class=\"share\">Share this with a friend</div>\n<h2>Two habits</h2>\n\
         <p>{paragraph}. It takes <em>minutes</em>, and saves buying the same thing twice.</p>\n\
         <ul><li>{list_item}.</li><li>Keep the receipt.</li></ul>\n</article>\n\
         <aside><a href=\"/news/\">More from the journal</a></aside>\n\
         <section class=\"comments\"><p>I tried this at the weekend, \
         and it worked far better than I had dared to hope.</p></section>"
    );
    Some(layout(&format!("{title} | Demo Shop"), &json_ld_script(&metadata), &main))
}

fn article_title(category: &str) -> String {
    format!("Looking after your {category} things")
}
