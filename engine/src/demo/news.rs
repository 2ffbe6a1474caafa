//! The demo shop's journal: articles among the usual clutter, and a feed of them.

use serde_json::json;

use super::DEMO_HOST;
use super::catalogue::CATEGORIES;
use super::shop::layout;

const ADVICE: [[&str; 2]; 6] = [
    [
        "Descale a kettle with one part of white vinegar to three of water, and let it stand for an hour",
        "Dry a steel pan at once",
    ],
    [
        "Water early in the morning, when little is lost to the sun and the leaves have all day to dry",
        "Oil wooden handles in autumn",
    ],
    [
        "Put the lamp on the side of the hand that you do not write with, so that it casts no shadow",
        "Clear the desk each Friday",
    ],
    [
        "Roll your clothes, and pack the heaviest things nearest to your back or to the wheels",
        "Air a flask with its lid off",
    ],
    [
        "Wash wool in cool water and dry it flat, since hanging it wet stretches it out of shape",
        "Turn a rug twice a year",
    ],
    [
        "Check a spirit level by turning it end for end, when the bubble should come to the same place",
        "Wax the threads of a clamp",
    ],
];

fn title(category: &str) -> String {
    format!("Looking after your {category} things")
}

pub fn index() -> String {
    let item = |(name, _): &(&str, _)| format!("<li><a href=\"/news/{name}\">{}</a></li>\n", title(name));
    layout("Journal", "", &format!("<h1>Journal</h1>\n<ul>\n{}</ul>", CATEGORIES.iter().map(item).collect::<String>()))
}

pub fn feed() -> String {
    let item = |(name, _): &(&str, _)| {
        format!("<item><title>{}</title><link>http://{DEMO_HOST}/news/{name}</link></item>\n", title(name))
    };
    format!(
        "<rss version=\"2.0\"><channel><title>Journal</title>\n{}</channel></rss>\n",
        CATEGORIES.iter().map(item).collect::<String>()
    )
}

pub fn article(category: &str) -> Option<String> {
    let index = CATEGORIES.iter().position(|(name, _)| *name == category)?;
    let (title, [first, second], date) = (title(category), ADVICE[index], format!("2026-03-{:02}", 2 + 4 * index));
    let item = json!({
        "@context": "https://schema.org", "@type": "Article", "headline": title, "datePublished": date,
        "author": { "@type": "Organization", "name": "Demo Shop" },
    });
    let main = format!(
        "<article>\n<h1>{title}</h1>\n<p class=\"byline\">By Demo Shop, <time>{date}</time></p>\n\
         <p>Most of what we sell for the <a href=\"/c/{category}\">{category}</a> will outlast its guarantee, given a little care.</p>\n\
         <div class=\"share\">Share this with a friend</div>\n<h2>Two habits</h2>\n\
         <p>{first}. It takes <em>minutes</em>, and saves buying the same thing twice.</p>\n\
         <ul><li>{second}.</li><li>Keep the receipt.</li></ul>\n</article>\n\
         <aside><a href=\"/news/\">More from the journal</a></aside>\n\
         <section class=\"comments\"><p>I tried this at the weekend, and it worked far better than I had dared to hope.</p></section>"
    );
    Some(layout(
        &format!("{title} | Demo Shop"),
        &format!("<script type=\"application/ld+json\">{item}</script>\n"),
        &main,
    ))
}
