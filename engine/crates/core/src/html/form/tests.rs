//! Fills in and submits the first form of small pages.

use http::HeaderMap;
use url::Url;

use super::{Controls, Form, Method};
use crate::model::{Request, Source};
use crate::page::{Download, Page};

/// Fills in the first form of `html` with fields that are written as a query.
fn fill(html: &str, given: &str) -> Form {
    let url = Url::parse("http://a/page?own=1").unwrap();
    let request = Request::new(url.as_str(), Source::Seed);
    let page = Page::new(Download::new(url, &request, 200, HeaderMap::new(), html.into()));
    let dom = page.dom().unwrap();
    let element = dom.elements(None).find(|&id| dom.tag(id) == "form").unwrap();
    let given: Vec<_> = url::form_urlencoded::parse(given.as_bytes()).into_owned().collect();
    Form::fill(&page, dom, &Controls::new(dom), element, &given).unwrap()
}

fn query(html: &str, given: &str) -> String {
    fill(html, given).get_url().query().unwrap().to_owned()
}

#[test]
fn each_control_sends_what_it_does_in_a_browser() {
    for (controls, expected) in [
        ("<input name=a value='1\n2'><input name=b type=email value=' x '><input value=nameless>", "a=12&b=x"),
        ("<textarea name=a>\n1\n2</textarea><input name=b dirname=b.dir>", "a=1%0D%0A2&b=&b.dir=ltr"),
        ("<input type=checkbox name=a><input type=checkbox name=b checked>", "b=on"),
        ("<input type=radio name=a value=1 checked><input type=radio name=a value=2 checked>", "a=2"),
        ("<select name=a><option disabled>0<option> x  y <option>2</select><select name=b size=2><option>1", "a=x+y"),
        ("<select name=a><option selected>1<option selected>2</select>", "a=2"),
        ("<select name=a><option selected disabled>Choose<option>1</select>", ""),
        ("<select name=a multiple><option selected>1<option>2<option selected>3</select>", "a=1&a=3"),
        ("<fieldset disabled><legend><input name=a></legend><legend><input name=b></legend><input name=c>", "a="),
        ("<datalist><select name=a><option>1</select></datalist><input name=b disabled>", ""),
        ("<input type=file name=a><input type=reset name=b><input type=range name=c max=5>", "a=&c=3"),
        ("<input type=hidden name=_charset_>", "_charset_=UTF-8"),
    ] {
        assert_eq!(query(&format!("<form>{controls}"), ""), expected, "{controls}");
    }
}

#[test]
fn a_control_belongs_to_the_form_that_it_names_or_else_to_the_one_around_it_in_the_source() {
    for (html, expected) in [
        ("<input name=a form=f><form id=f><input name=b form=g><input name=c></form><form id=g></form>", "a=&c="),
        ("<p id=f><form id=f><input name=a form=f><input name=b></form>", "b="),
        ("<table><form><tr><td><input name=a></tr></form><form><tr><td><input name=b></table>", "a="),
        ("<div><form><input name=a></div><input name=b></form><input name=c>", "a=&b="),
    ] {
        assert_eq!(query(html, ""), expected, "{html}");
    }
}

#[test]
fn exactly_one_button_is_pressed_and_given_values_keep_the_places_of_their_controls() {
    let html = "<form><input type=hidden name=keep value=0><input type=checkbox name=keep checked><input name=q>\
                <button type=button name=no>x</button><button name=no disabled>x</button>\
                <button type=odd name=do value=find>x</button><button name=do value=all formaction=/all>x</button>\
                <input type=image name=map>";

    assert_eq!(query(html, "new=1&q=x&keep=1"), "keep=1&q=x&do=find&new=1");
    assert_eq!(fill(html, "keep=1&do=all").get_url().as_str(), "http://a/all?keep=1&q=&do=all");
    assert_eq!(query(html, "keep=1&map.x=7"), "keep=1&q=&map.x=7&map.y=0");

    let waiting = fill("<form action=/in><button disabled>Enter</button><button name=a formaction=/cancel>", "");
    assert_eq!(waiting.get_url().as_str(), "http://a/in?");
}

#[test]
fn the_pressed_button_overrides_the_action_the_method_and_the_format() {
    let html = "<base href=/base/><form action=go method=GET enctype=multipart/form-data><input name=a value='1 2'>\
                <button>x</button><button name=b formaction='' formmethod=post formenctype=text/plain>x</button>";

    let by_default = fill(html, "");
    assert_eq!((by_default.action.as_str(), by_default.method()), ("http://a/base/go", Some(Method::Get)));

    let named = fill(html, "b=3");
    assert_eq!((named.action.as_str(), named.method()), ("http://a/page?own=1", Some(Method::Post)));
    assert_eq!(named.post_body().bytes, b"a=1 2\r\nb=3\r\n");
}

#[test]
fn a_multipart_body_is_in_the_forms_encoding_and_its_names_cannot_end_a_header() {
    let html = "<form enctype=MULTIPART/form-data accept-charset=latin1><input name='a\"\nb' value='üЖ'>\
                <input type=file name=f>";

    let body = fill(html, "").post_body();

    let boundary = body.content_type.strip_prefix("multipart/form-data; boundary=").unwrap();
    let text: String = body.bytes.iter().map(|&byte| char::from(byte)).collect();
    let expected = "--B\r\nContent-Disposition: form-data; name=\"a%22%0D%0Ab\"\r\n\r\nü&#1046;\r\n\
                    --B\r\nContent-Disposition: form-data; name=\"f\"; filename=\"\"\r\n\
                    Content-Type: application/octet-stream\r\n\r\n\r\n--B--\r\n";
    assert_eq!(text.replace(boundary, "B"), expected);
}

#[test]
fn a_multipart_boundary_is_the_same_each_time_and_is_in_no_value() {
    let html = "<form enctype=multipart/form-data><textarea name=a></textarea>";
    let content_type = |given: &str| fill(html, given).post_body().content_type;

    let usual = content_type("a=1");
    assert_eq!(usual, content_type("a=1"));

    let (_, boundary) = usual.split_once('=').unwrap();
    assert_ne!(usual, content_type(&format!("a=%0A--{boundary}--")));
}

#[test]
fn another_origin_learns_no_path_and_plain_http_learns_nothing() {
    for (action, expected) in [
        ("/in", "origin: https://a, referer: https://a/page?own=1"),
        ("https://b/in", "origin: https://a, referer: https://a/"),
        ("http://a/in", "origin: null"),
    ] {
        let form = fill(&format!("<form method=post action={action}><base href=https://a/>"), "");

        let (_, options) = form.into_request(&Url::parse("https://me:secret@a/page?own=1#top").unwrap());

        let sources = options.headers.iter().filter(|(name, _)| name != "content-type");
        let sources: Vec<String> = sources.map(|(name, value)| format!("{name}: {value}")).collect();
        assert_eq!(sources.join(", "), expected);
    }
}
