//! What an element's tag and names say about whether it belongs to an article.

use reading::tree::Tree;
use reading::words::Lexicon;

/// Never read, whatever it holds.
pub const UNREAD: u32 = 1;
/// Not the article, unless it turns out to hold it.
pub const FURNITURE: u32 = 1 << 1;
/// Other people's prose, which may well be longer than the article.
pub const COMMENTS: u32 = 1 << 2;
pub const CONTENT: u32 = 1 << 3;
pub const BYLINE: u32 = 1 << 4;
pub const DATE: u32 = 1 << 5;
/// A post quoted from a social network, whose names would otherwise make it furniture.
pub const EMBED: u32 = 1 << 6;

const WORDS: &[(u32, &str)] = &[
    (
        FURNITURE,
        "ad ads adv advert* adsense adslot adunit dfp sponsor* promo promos promoted banner outbrain taboola \
        nav navbar navigation menu breadcrumb* pagination pager toolbar sidebar aside rail widget widgets footer masthead complementary \
        contentinfo share sharing shares sharedaddy sharebar addthis social follow like likes related* recommend* recirc* popular trending \
        readmore readnext morestories mostread teaser* upnext newsletter* subscri* signup optin cta paywall donate donation \
        cookie* consent gdpr modal popup overlay dialog search login print caption* credit credits copyright gallery slideshow carousel \
        meta metadata tags tagcloud categories topics byline author authors bio dateline timestamp date posted published \
        disclaimer disclosure toc skip sronly screenreader visuallyhidden rating poll button btn videoplayer jwplayer nocontent noprint tooltip rollover hovercard popover",
    ),
    (COMMENTS, "comment comments commentlist disqus replies respond discussion kommentar* comentario* commentaire*"),
    (
        CONTENT,
        "articlebody articlecontent articletext entrycontent entrybody postcontent postbody posttext storybody storycontent \
        storytext contentbody bodycontent bodytext newsbody newscontent blogcontent",
    ),
    (BYLINE, "byline author authors authorname autor auteur"),
    (DATE, "date datepublished published pubdate posted timestamp time"),
    (EMBED, "twittertweet twittervideo instagrammedia tiktokembed blueskyembed"),
];

pub fn names(tree: &Tree) -> Vec<u32> {
    let lexicon = Lexicon::new(WORDS);
    let of_tag = |node: &reading::tree::Node| match &*node.tag {
        _ if node.is_unread() => UNREAD,
        "button" | "select" | "textarea" | "label" | "video" | "audio" | "object" | "canvas" | "dialog" => UNREAD,
        "nav" | "aside" | "footer" | "header" | "figcaption" | "form" | "noscript" | "menu" => FURNITURE,
        _ if node.is_hidden() => FURNITURE,
        _ => 0,
    };
    // The classes of these describe the page, and a heading's id repeats its words.
    let has_names = |node: &reading::tree::Node| {
        !matches!(&*node.tag, "html" | "body" | "code" | "tr")
            && (node.heading_level().is_none() || node.attr("class").is_some())
    };
    tree.iter().map(|node| of_tag(node) | if has_names(node) { lexicon.of(node) } else { 0 }).collect()
}
