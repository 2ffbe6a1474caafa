//! Decides which requests are duplicates. A fingerprint ignores the case of percent-encoding, the listed tracking
//! parameters and session ids, and a link's fragment unless that is a route. It ignores nothing else.
//!
//! Fingerprints are stored, so the bytes that are hashed are part of the state format.

use std::hash::Hasher;

use siphasher::sip::SipHasher13;
use url::{Position, Url};

use super::traps::is_route;
use crate::model::{Fingerprint, Request, Source};

/// The default of `crawl.ignore_params`.
pub const TRACKING_AND_SESSION_PARAMS: &[&str] = &[
    "utm_*",
    "gclid",
    "gclsrc",
    "dclid",
    "gbraid",
    "wbraid",
    "gad_source",
    "srsltid",
    "fbclid",
    "msclkid",
    "yclid",
    "twclid",
    "ttclid",
    "igshid",
    "mc_cid",
    "mc_eid",
    "mkt_tok",
    "_ga",
    "_gl",
    "_hsenc",
    "_hsmi",
    "jsessionid",
    "phpsessid",
    "aspsessionid*",
    "sessionid",
    "oscsid",
    "zenid",
    "cfid",
    "cftoken",
];

/// Ends each part of a hashed context. UTF-8 never contains this byte.
const PART_TERMINATOR: &[u8] = b"\xff";

/// Computes the fingerprints of one run.
pub struct Fingerprinter {
    /// The hash key. It is random for each run, so that a site cannot craft a URL that hides another.
    key: [u8; 16],
    /// The names of the parameters to ignore. A trailing `*` matches any ending.
    ignored_params: Vec<String>,
    /// Those of the names that end in `*`, without it.
    ignored_prefixes: Vec<String>,
}

impl Fingerprinter {
    /// Returns a fingerprinter that hashes with the run's `key` and leaves `ignored_params` out of URLs.
    pub fn new(key: [u8; 16], ignored_params: Vec<String>) -> Self {
        let prefixes = ignored_params.iter().filter_map(|name| name.strip_suffix('*'));
        Self { key, ignored_prefixes: prefixes.map(str::to_owned).collect(), ignored_params }
    }

    /// Returns the fingerprint of a plain GET for a page.
    pub fn for_link(&self, url: &Url) -> Fingerprint {
        Fingerprint(self.hash_url(url).finish())
    }

    /// Returns the fingerprint of `request`, whose URL is `url`. Its method, body, context and input row count, but
    /// not its headers.
    pub fn for_request(&self, url: &Url, request: &Request) -> Fingerprint {
        let mut hasher = self.hash_url(url);
        // Only a rendered seed is requested with a fragment that is not a route.
        if let Some(fragment) = url.fragment().filter(|fragment| !is_route(fragment)) {
            write_fragment(&mut hasher, fragment);
        }
        let (method, body) = request.method_and_body();
        if request.source.is_sitemap() {
            hasher.write(b" sitemap");
        } else if request.source == Source::Check {
            hasher.write(b" check");
        } else if let Source::Download { table } = request.source {
            hasher.write(b" download");
            hasher.write(&table.to_le_bytes());
        } else if method != "GET" || !body.is_empty() || request.context().is_some() {
            write_with_length(&mut hasher, method.as_bytes());
            write_with_length(&mut hasher, body);
            if let Some(context) = request.context() {
                write_with_length(&mut hasher, context.as_bytes());
            }
        }
        if let Some(row) = &request.input {
            hasher.write(b" input");
            hasher.write(&row.id.to_le_bytes());
        }
        Fingerprint(hasher.finish())
    }

    /// Returns the fingerprint of one plugin's result for a page. The class of the status counts, so that an error
    /// page does not hide the page that later takes its place.
    pub fn for_plugin_result(&self, page: Fingerprint, status: u16, plugin: &str) -> Fingerprint {
        let status_class = (status / 100) as u8;
        let mut hasher = SipHasher13::new_with_key(&self.key);
        hasher.write(&[&page.0.to_le_bytes()[..], &[status_class], plugin.as_bytes()].concat());
        Fingerprint(hasher.finish())
    }

    /// Returns the fingerprint of a seeds file whose contents have this digest. It changes with the ignored parameters.
    pub fn for_seed_file(&self, digest: u64) -> Fingerprint {
        let ignored_params = self.ignored_params.join("&");
        let hash = self.href_hasher(["seeds_file", &ignored_params]);
        hash(&digest.to_string())
    }

    /// Returns the fingerprint that shows that a plugin's `start` has given the run its requests.
    pub fn for_start_hook(&self, plugin: &str) -> Fingerprint {
        let hash = self.href_hasher(["start", "plugin"]);
        hash(plugin)
    }

    /// Returns the fingerprint of a page that a user has requested by hand. It differs from that of a link to the
    /// page, so the crawl itself goes on as it would have.
    pub fn for_manual_request(&self, manual_id: u32, url: &Url) -> Fingerprint {
        let mut hasher = self.hash_url(url);
        hasher.write(format!(" demand {manual_id}").as_bytes());
        Fingerprint(hasher.finish())
    }

    /// Returns a function that fingerprints unparsed text, such as an `href`, together with the `context` that gives
    /// the text its meaning. No such fingerprint is that of a request.
    pub fn href_hasher(&self, context: [&str; 2]) -> impl Fn(&str) -> Fingerprint + use<> {
        let mut context_hasher = SipHasher13::new_with_key(&self.key);
        for part in context {
            context_hasher.write(part.as_bytes());
            context_hasher.write(PART_TERMINATOR);
        }
        move |text| {
            let mut hasher = context_hasher;
            hasher.write(text.as_bytes());
            Fingerprint(hasher.finish())
        }
    }

    /// Returns a hasher that has been given the canonical form of `url`.
    fn hash_url(&self, url: &Url) -> SipHasher13 {
        let mut hasher = SipHasher13::new_with_key(&self.key);
        let without_fragment = &url[..Position::AfterQuery];
        // A URL with no escapes and no parameters is canonical already, and needs no copy.
        if memchr::memchr3(b'%', b';', b'?', without_fragment.as_bytes()).is_some() {
            hasher.write(&self.canonical_form(url));
        } else {
            hasher.write(without_fragment.as_bytes());
        }
        if let Some(route) = url.fragment().filter(|fragment| is_route(fragment)) {
            write_fragment(&mut hasher, route);
        }
        hasher
    }

    /// Returns the URL without its fragment and ignored parameters, and with its escapes in upper case.
    fn canonical_form(&self, url: &Url) -> Vec<u8> {
        let mut canonical = url[..Position::BeforePath].to_owned();
        for segment in url.path().split('/').skip(1) {
            self.push_segment(&mut canonical, segment);
        }
        if let Some(query) = url.query() {
            self.push_query(&mut canonical, query);
        }

        let mut canonical = canonical.into_bytes();
        uppercase_escapes(&mut canonical);
        canonical
    }

    /// Appends a path segment, without ignored parameters such as `;jsessionid=1`.
    fn push_segment(&self, canonical: &mut String, segment: &str) {
        let mut parts = segment.split(';');
        canonical.push('/');
        canonical.push_str(parts.next().unwrap_or_default());
        for parameter in parts {
            let is_ignored = parameter.contains('=') && self.ignores(parameter);
            if !is_ignored {
                canonical.push(';');
                canonical.push_str(parameter);
            }
        }
    }

    /// Appends the pairs of a query that are not ignored.
    fn push_query(&self, canonical: &mut String, query: &str) {
        let kept_pairs = query.split('&').filter(|pair| !self.ignores(pair));
        for (index, pair) in kept_pairs.enumerate() {
            canonical.push(if index == 0 { '?' } else { '&' });
            canonical.push_str(pair);
        }
    }

    /// Returns whether a `name=value` pair is one of the ignored parameters, in any letter case.
    fn ignores(&self, pair: &str) -> bool {
        let length = pair.bytes().position(|byte| byte == b'=').unwrap_or(pair.len());
        let name = &pair.as_bytes()[..length];
        let is_prefix = |prefix: &String| {
            name.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix.as_bytes()))
        };
        self.ignored_params.iter().any(|ignored| name.eq_ignore_ascii_case(ignored.as_bytes()))
            || self.ignored_prefixes.iter().any(is_prefix)
    }
}

fn write_fragment(hasher: &mut SipHasher13, fragment: &str) {
    hasher.write(b"#");
    hasher.write(fragment.as_bytes());
}

/// Hashes one part of a request after its length, so that no part can run into the next.
fn write_with_length(hasher: &mut SipHasher13, part: &[u8]) {
    hasher.write(b" ");
    hasher.write(&(part.len() as u64).to_le_bytes());
    hasher.write(part);
}

fn uppercase_escapes(text: &mut [u8]) {
    for index in 0..text.len() {
        if let [b'%', high, low, ..] = &mut text[index..]
            && high.is_ascii_hexdigit()
            && low.is_ascii_hexdigit()
        {
            high.make_ascii_uppercase();
            low.make_ascii_uppercase();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::RequestOptions;

    fn fingerprinter() -> Fingerprinter {
        Fingerprinter::new([7; 16], TRACKING_AND_SESSION_PARAMS.iter().map(ToString::to_string).collect())
    }

    fn same(a: &str, b: &str) -> bool {
        let base = Url::parse("http://a.example/").unwrap();
        let fingerprint = |path| fingerprinter().for_link(&base.join(path).unwrap());
        fingerprint(a) == fingerprint(b)
    }

    #[test]
    fn only_the_listed_differences_are_ignored() {
        for (a, b) in [
            ("/x", "/x#part"),
            ("/%c3%a9", "/é"),
            ("/x?a=1", "/x?UTM_medium=m&a=1&fbclid=2"),
            ("/x/y", "/x;JSESSIONID=9/y?PHPSESSID=1"),
            ("/x", "HTTP://A.example:80/x"),
        ] {
            assert!(same(a, b), "{a} {b}");
        }
        for (a, b) in [
            ("/x", "/X"),
            ("/x", "/x#/route"),
            ("/x#!a", "/x#!b"),
            ("/x", "/x/"),
            ("/x", "/x?"),
            ("/a/b", "/a%2Fb"),
            ("/~", "/%7E"),
            ("/x?a=1&b=2", "/x?b=2&a=1"),
            ("/x", "/x?sid=4"),
            ("/x", "/x;v=2"),
            ("/x", "/x?not_gclid=1"),
            ("/x", "https://a.example/x"),
        ] {
            assert!(!same(a, b), "{a} {b}");
        }
    }

    #[test]
    fn noise_never_changes_a_fingerprint_and_any_other_edit_does() {
        let mut rng = fastrand::Rng::with_seed(1);
        let pieces = ["a", "B", "7", "%C3", "%2F", "-", "x;v=1"];
        for _ in 0..2000 {
            let mut word = || (0..rng.usize(1..4)).map(|_| pieces[rng.usize(..pieces.len())]).collect::<String>();
            let path = format!("/{}/{}", word(), word());
            let first = word();
            let second = word();
            let clean = format!("{path}?p={first}&q={second}");
            let noisy =
                format!("{path};jsessionid=0F?utm_{}=1&p={first}&gclid={}&q={second}#{}", word(), word(), word());
            assert!(same(&clean, &noisy.replace("%C3", "%c3").replace("%2F", "%2f")), "{noisy}");
            let mut edited = clean.clone();
            edited.insert(rng.usize(1..=clean.len()), 'z');
            assert!(!same(&clean, &edited), "{edited}");
        }
    }

    #[test]
    fn method_body_and_context_are_part_of_a_request_and_headers_are_not() {
        let url = Url::parse("http://a.example/api").unwrap();
        let fingerprint = |options: RequestOptions| {
            let request = Request { options: Some(options.into()), ..Request::new(url.as_str(), Source::Plugin) };
            fingerprinter().for_request(&url, &request)
        };
        let post =
            |body: &str| RequestOptions { method: Some("POST".into()), body: body.into(), ..RequestOptions::default() };
        let all = [
            fingerprint(RequestOptions::default()),
            fingerprint(post("1")),
            fingerprint(post("2")),
            fingerprint(RequestOptions { context: Some(String::new()), ..post("1") }),
        ];
        assert_eq!(all.iter().collect::<std::collections::HashSet<_>>().len(), all.len());
        assert_eq!(
            fingerprint(RequestOptions { headers: vec![("a".into(), "b".into())], ..RequestOptions::default() }),
            fingerprinter().for_link(&url)
        );
    }
}
