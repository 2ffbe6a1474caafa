//! Tells a page that its scripts have yet to build from one that is complete as it was fetched.
//!
//! Only a page's content counts. Its navigation, footer, cookie banner and `noscript` text are there in either case.

use super::{Child, Dom, NodeId};

/// A page with this much text is complete, unless an application's root in it is empty.
const SHORT_PAGE_BYTES: usize = 250;
/// A page with this much text is complete in any case. An empty root in it is taken for a widget.
const LONG_PAGE_BYTES: usize = 1000;
/// A longer text is content, whatever words it has.
const MAX_PLACEHOLDER_BYTES: usize = 200;

/// The ids of the elements into which frameworks draw an application.
const ROOT_IDS: [&str; 9] =
    ["root", "app", "__next", "__nuxt", "___gatsby", "svelte", "q-app", "react-root", "application"];
/// The elements whose text is never a page's content.
const IGNORED_TAGS: [&str; 12] =
    ["head", "script", "style", "noscript", "template", "svg", "iframe", "nav", "header", "footer", "aside", "dialog"];
const IGNORED_ROLES: [&str; 5] = ["navigation", "banner", "contentinfo", "dialog", "alertdialog"];
/// Parts of the ids and classes of cookie banners, and of navigation and footers that are plain `div` elements.
const IGNORED_NAMES: [&str; 6] = ["cookie", "consent", "gdpr", "onetrust", "navbar", "footer"];
/// Words which show that a name such as `not-footer` or `has-navbar` belongs to something else than what it mentions.
const RELATION_WORDS: [&str; 9] = ["no", "not", "non", "has", "with", "without", "above", "below", "except"];
/// Parts of the ids of elements that stay empty on a complete page, until it has something to pop up or to report.
const SPARE_CONTAINER_NAMES: [&str; 17] = [
    "fb-root",
    "modal",
    "overlay",
    "portal",
    "popup",
    "tooltip",
    "captcha",
    "gpt-ad",
    "toast",
    "message",
    "alert",
    "notice",
    "notification",
    "flashes",
    "error",
    "warning",
    "suggestion",
];
/// The elements into which a script is likely to put HTML, if they are empty.
const FILLABLE_TAGS: [&str; 10] = ["div", "section", "article", "ul", "ol", "dl", "table", "p", "pre", "span"];
/// Parts of the texts that stand in for content.
const PLACEHOLDERS: [&str; 6] =
    ["loading", "please wait", "enable javascript", "requires javascript", "javascript enabled", "{{"];

/// Returns whether the page has scripts, and lacks the content that they would draw.
pub fn is_empty_shell(dom: &Dom) -> bool {
    let content = Content::read(dom);
    if content.text_bytes >= LONG_PAGE_BYTES {
        return false;
    }

    let scripts: Vec<NodeId> = dom.elements(None).filter(|&id| is_executable_script(dom, id)).collect();
    if scripts.is_empty() {
        return false;
    }
    if content.has_empty_root {
        return true;
    }

    let is_blank = content.text_bytes == 0 && !content.has_picture_or_field;
    let has_drawing_script = || scripts.iter().any(|&script| draws_content(&dom.raw_text(script), &content));
    content.text_bytes < SHORT_PAGE_BYTES && (is_blank || content.has_empty_container || has_drawing_script())
}

/// What a page has besides its navigation, banners and placeholders.
#[derive(Default)]
struct Content {
    text_bytes: usize,
    has_picture_or_field: bool,
    /// Whether the root of an application has no text.
    has_empty_root: bool,
    /// Whether an element that a script could find by its name has nothing in it.
    has_empty_container: bool,
    /// Whether any element that could hold content has nothing in it, with or without a name.
    has_empty_element: bool,
}

/// A piece of work in the walk through the tree.
enum Visit {
    Enter(NodeId),
    /// The end of a root, with the amount of text that came before it.
    LeaveRoot(usize),
}

impl Content {
    /// Walks the tree until it has found that the page is long.
    fn read(dom: &Dom) -> Self {
        let mut content = Self::default();
        let mut visits = vec![Visit::Enter(dom.root())];
        while content.text_bytes < LONG_PAGE_BYTES
            && let Some(visit) = visits.pop()
        {
            match visit {
                Visit::Enter(id) if is_ignored(dom, id) => {}
                Visit::Enter(id) => content.enter(dom, id, &mut visits),
                Visit::LeaveRoot(bytes_before) => content.has_empty_root |= content.text_bytes == bytes_before,
            }
        }
        content
    }

    fn enter(&mut self, dom: &Dom, id: NodeId, visits: &mut Vec<Visit>) {
        if is_application_root(dom, id) {
            visits.push(Visit::LeaveRoot(self.text_bytes));
        }
        self.has_picture_or_field |= matches!(dom.tag(id), "img" | "video" | "audio" | "input" | "textarea");

        let bytes_before = self.text_bytes;
        let mut has_elements = false;
        for child in dom.child_nodes(id) {
            match child {
                Child::Text(text) => self.text_bytes += content_bytes(&text),
                Child::Element(child) => {
                    has_elements = true;
                    visits.push(Visit::Enter(child));
                }
            }
        }
        let is_empty = !has_elements && self.text_bytes == bytes_before;
        if is_empty && !is_spare_container(dom, id) {
            self.has_empty_container |= is_named_container(dom, id);
            self.has_empty_element |= FILLABLE_TAGS.contains(&dom.tag(id));
        }
    }
}

/// Returns the length of a text with its white space collapsed, or zero if it is only a placeholder.
fn content_bytes(text: &str) -> usize {
    let bytes: usize = text.split_whitespace().map(|word| word.len() + 1).sum();
    if bytes <= MAX_PLACEHOLDER_BYTES && contains_any(text, &PLACEHOLDERS) { 0 } else { bytes }
}

fn contains_any(text: &str, parts: &[&str]) -> bool {
    let text = text.to_ascii_lowercase();
    parts.iter().any(|part| text.contains(part))
}

fn is_ignored(dom: &Dom, id: NodeId) -> bool {
    // Their classes often describe the state of the whole page, as `cookies-not-set` does.
    if matches!(dom.tag(id), "html" | "body" | "main") || is_application_root(dom, id) {
        return false;
    }
    let has_ignored_name =
        |name| dom.attribute(id, name).is_some_and(|names| names.split_whitespace().any(is_ignored_name));
    IGNORED_TAGS.contains(&dom.tag(id))
        || dom.attribute(id, "hidden").is_some()
        || dom.attribute(id, "role").is_some_and(|role| IGNORED_ROLES.contains(&role))
        || ((has_ignored_name("id") || has_ignored_name("class")) && !wraps_main(dom, id))
}

fn is_ignored_name(name: &str) -> bool {
    // Only the words before the mention count, since `cookie-banner-with-links` is still a banner.
    let mut words_before = name.split(['-', '_']).take_while(|word| !contains_any(word, &IGNORED_NAMES));
    contains_any(name, &IGNORED_NAMES) && !words_before.any(|word| RELATION_WORDS.contains(&word))
}

/// Returns whether the page's main content is inside an element, as it is in a `sticky-footer-layout`.
fn wraps_main(dom: &Dom, id: NodeId) -> bool {
    dom.elements(Some(id)).any(|inner| dom.tag(inner) == "main" || dom.attribute(inner, "role") == Some("main"))
}

fn is_application_root(dom: &Dom, id: NodeId) -> bool {
    let tag = dom.tag(id);
    let has = |name| dom.attribute(id, name).is_some();
    dom.attribute(id, "id").is_some_and(|name| ROOT_IDS.contains(&name))
        || tag.ends_with("-root")
        || matches!(tag, "ng-view" | "ui-view" | "router-view")
        || has("ng-view")
        || has("ui-view")
}

fn is_spare_container(dom: &Dom, id: NodeId) -> bool {
    let is_for_notices = dom.attribute(id, "role").is_some_and(|role| matches!(role, "alert" | "status"));
    is_for_notices || dom.attribute(id, "id").is_some_and(|name| contains_any(name, &SPARE_CONTAINER_NAMES))
}

/// Returns whether an element is of a kind that holds content, and has an id or a tag of its own.
fn is_named_container(dom: &Dom, id: NodeId) -> bool {
    match dom.tag(id) {
        "main" | "tbody" => true,
        "div" | "section" | "article" | "ul" | "ol" | "table" => dom.attribute(id, "id").is_some(),
        tag => tag.contains('-'),
    }
}

/// Returns whether an element is a `<script>` that holds code, and not data such as JSON-LD.
fn is_executable_script(dom: &Dom, id: NodeId) -> bool {
    dom.tag(id) == "script" && dom.attribute(id, "type").is_none_or(|kind| !kind.contains("json"))
}

/// Returns whether a script seems to add content. One that sets HTML needs a place for it, unless that is the body.
fn draws_content(code: &str, content: &Content) -> bool {
    let has_any = |names: [&str; 2]| names.iter().any(|name| code.contains(name));
    code.split("document.write").skip(1).any(|call| !writes_script_tag(call))
        || has_any(["body.innerHTML", "body.insertAdjacentHTML"])
        || (content.has_empty_element && has_any(["innerHTML", "insertAdjacentHTML"]))
}

/// Returns whether the code after `document.write` only loads another script, as a fallback for a library does.
fn writes_script_tag(call: &str) -> bool {
    let Some((_, argument)) = call.split_once(['\'', '"', '`']) else { return false };
    // The tag's name is often written in two parts, or escaped.
    ["<scr", "%3Cscr", "\\x3Cscr"].iter().any(|start| argument.starts_with(start))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SCRIPT: &str = "<script src=/main.js></script>";

    fn is_shell(body: &str) -> bool {
        let html = format!("<!doctype html><title>A shop for tea, pots and cups</title><body>{body}");
        is_empty_shell(&Dom::parse_as(&html, "text/html").unwrap())
    }

    /// Returns about this many bytes of words.
    fn words(bytes: usize) -> String {
        "some words ".repeat(bytes / 11)
    }

    #[test]
    fn the_shells_of_frameworks_are_empty_whatever_surrounds_them() {
        let text = words(600);
        let surroundings = [
            String::new(),
            format!("<noscript>{text}</noscript><nav><a href=/a>{text}</a></nav><footer>{text}</footer>"),
            format!("<div class=CookieBanner>{text}{text}</div><div role=navigation>{text}</div>"),
            format!("<div class=notice>{text}</div>"),
        ];
        for shell in [
            "<div id=root></div>",
            "<div id=app><img src=spinner.gif><p>Loading...</p></div>",
            "<div id=__next><header><h1>Shop</h1></header><main><div class=skeleton></div></main></div>",
            "<app-root><div class=spinner></div></app-root>",
            "<div ng-app=shop><div ng-view></div></div>",
            "<div id=app><h2>{{ product.name }}</h2></div>",
        ] {
            for around in &surroundings {
                assert!(is_shell(&format!("{around}{shell}{SCRIPT}")), "{around}{shell}");
            }
        }
    }

    #[test]
    fn a_short_page_is_a_shell_if_it_is_blank_or_has_a_place_for_a_script_to_fill() {
        for body in [
            "",
            "<div style='display: contents'></div>",
            "<h1>Teas</h1><ul id=products></ul>",
            "<h1>Teas</h1><product-list></product-list>",
            "<h1>Quotes</h1><script>document.write(quotes)</script>",
            "<h1>Quotes</h1><script>document.body.innerHTML += quotes</script>",
            "<h1>Quotes</h1><div class=list></div><script>list.innerHTML = quotes</script>",
            "<h1>Search</h1><div id=messages></div><form><input name=q></form><div id=search-results> </div>",
            "<div class='site-footer has-links'><p>About us</p></div><div class=cookie-bar-with-text>Accept</div>",
        ] {
            assert!(is_shell(&format!("{body}{SCRIPT}")), "{body}");
        }
    }

    #[test]
    fn a_short_page_is_complete_if_its_empty_places_are_for_notices() {
        for place in ["<div id=messages> </div>", "<ul id=form-errors></ul>", "<div id=live role=status></div>"] {
            assert!(!is_shell(&format!("<h1>Cart</h1>{place}<p>Your cart is empty.</p>{SCRIPT}")), "{place}");
        }
    }

    #[test]
    fn a_script_that_loads_a_library_or_has_no_place_to_fill_draws_no_content() {
        for code in [
            r#"window.jQuery || document.write('<script src="/jquery.js"><\/script>')"#,
            "document.write(unescape('%3Cscript src=/count.js%3E%3C/script%3E'))",
            "button.onclick = () => query.innerHTML = format(query.innerHTML)",
        ] {
            assert!(!is_shell(&format!("<h1>Search</h1><p>Found 0 results.</p><script>{code}</script>")), "{code}");
        }
    }

    #[test]
    fn a_wrapper_that_is_named_after_the_footer_or_the_navigation_holds_content() {
        for body in [
            "<div class=not-footer><h1>Tables</h1></div>",
            "<div class='page has-navbar'><h1>Tables</h1></div>",
            "<div id=sticky-footer-layout><div><main><h1>Tables</h1></main></div></div>",
        ] {
            assert!(!is_shell(&format!("{body}{SCRIPT}")), "{body}");
        }
    }

    #[test]
    fn ordinary_pages_are_complete_even_if_they_are_short_and_have_scripts() {
        for body in [
            "<h1>Contact</h1><p>Call 555 0100.</p><div id=fb-root></div><div class=clear></div>".to_owned(),
            "<img src=photo.jpg>".to_owned(),
            "<form><input name=q></form>".to_owned(),
            "<div id=__next><h1>Kettle</h1><p>$20</p></div><div id=modal-root></div>".to_owned(),
            format!("<p>{}</p><div id=comments></div>", words(300)),
            format!("<article>{}</article><div id=app></div>", words(1500)),
        ] {
            assert!(!is_shell(&format!("{body}{SCRIPT}")), "{body}");
        }
        assert!(!is_shell("<div id=root></div><script type=application/ld+json>{}</script>"));
    }
}
