//! Which requests are the same. The key ignores the fragment, the case of percent-encoding, and the listed tracking
//! parameters and session ids, and nothing else.

use std::hash::Hasher;

use siphasher::sip::SipHasher13;
use url::{Position, Url};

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

pub struct Fingerprinter {
    /// Random for each run, so that a site cannot craft a URL that hides another.
    key: [u8; 16],
    ignored: Vec<String>,
}

impl Fingerprinter {
    pub fn new(key: [u8; 16], ignored: Vec<String>) -> Self {
        Self { key, ignored }
    }

    /// The fingerprint of a plain GET for a page.
    pub fn for_link(&self, url: &Url) -> Fingerprint {
        Fingerprint(self.hash_url(url).finish())
    }

    /// The fingerprint of `request`, whose URL is `url`. Its method, body and context count; its headers do not.
    pub fn for_request(&self, url: &Url, request: &Request) -> Fingerprint {
        let mut hasher = self.hash_url(url);
        let (method, body) = request.method_and_body();
        if request.source.is_sitemap() {
            hasher.write(b" sitemap");
        } else if request.source == Source::Check {
            hasher.write(b" check");
        } else if method != "GET" || !body.is_empty() || request.context().is_some() {
            for part in [method.as_bytes(), body].into_iter().chain(request.context().map(str::as_bytes)) {
                hasher.write(b" ");
                hasher.write(&(part.len() as u64).to_le_bytes());
                hasher.write(part);
            }
        }
        Fingerprint(hasher.finish())
    }

    /// The fingerprint of one plugin's reading of a page. An error page is not the page that later takes its place.
    pub fn for_plugin_result(&self, page: Fingerprint, status: u16, plugin: &str) -> Fingerprint {
        let mut hasher = SipHasher13::new_with_key(&self.key);
        hasher.write(&[&page.0.to_le_bytes()[..], &[(status / 100) as u8], plugin.as_bytes()].concat());
        Fingerprint(hasher.finish())
    }

    pub fn for_seed_file(&self, digest: u64) -> Fingerprint {
        self.href_hasher(["seeds_file", &self.ignored.join("&")])(&digest.to_string())
    }

    /// A page that is asked for by hand is no duplicate of a link to it, so the crawl itself goes on as it would have.
    pub fn for_manual_request(&self, manual_id: u32, url: &Url) -> Fingerprint {
        let mut hasher = self.hash_url(url);
        hasher.write(format!(" demand {manual_id}").as_bytes());
        Fingerprint(hasher.finish())
    }

    /// Gives fingerprints to texts as they are written in some setting. None is that of a request.
    pub fn href_hasher(&self, setting: [&str; 2]) -> impl Fn(&str) -> Fingerprint + use<> {
        let mut start = SipHasher13::new_with_key(&self.key);
        setting.into_iter().flat_map(|part| [part.as_bytes(), b"\xff"]).for_each(|bytes| start.write(bytes));
        move |text| {
            let mut hasher = start;
            hasher.write(text.as_bytes());
            Fingerprint(hasher.finish())
        }
    }

    fn hash_url(&self, url: &Url) -> SipHasher13 {
        let mut hasher = SipHasher13::new_with_key(&self.key);
        let written = &url[..Position::AfterQuery];
        if written.bytes().any(|byte| matches!(byte, b'%' | b';' | b'?')) {
            hasher.write(&self.duplicate_key(url));
        } else {
            hasher.write(written.as_bytes());
        }
        hasher
    }

    fn duplicate_key(&self, url: &Url) -> Vec<u8> {
        let mut key = url[..Position::BeforePath].to_owned();
        for segment in url.path().split('/').skip(1) {
            let mut parts = segment.split(';');
            key.extend(["/", parts.next().unwrap_or_default()]);
            parts.filter(|part| !(part.contains('=') && self.ignores(part))).for_each(|part| key.extend([";", part]));
        }
        let kept = url.query().into_iter().flat_map(|query| query.split('&')).filter(|pair| !self.ignores(pair));
        for (index, pair) in kept.enumerate() {
            key.extend([if index == 0 { "?" } else { "&" }, pair]);
        }
        let mut key = key.into_bytes();
        for at in 0..key.len() {
            if let [b'%', high, low, ..] = &mut key[at..]
                && high.is_ascii_hexdigit()
                && low.is_ascii_hexdigit()
            {
                high.make_ascii_uppercase();
                low.make_ascii_uppercase();
            }
        }
        key
    }

    fn ignores(&self, pair: &str) -> bool {
        let name = pair.split('=').next().unwrap_or_default();
        self.ignored.iter().any(|pattern| match pattern.strip_suffix('*') {
            Some(prefix) => name.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix)),
            None => name.eq_ignore_ascii_case(pattern),
        })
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
        let of = |path| fingerprinter().for_link(&Url::parse("http://a.example/").unwrap().join(path).unwrap());
        of(a) == of(b)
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
            let (path, first, second) = (format!("/{}/{}", word(), word()), word(), word());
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
        let of = |options: RequestOptions| {
            fingerprinter().for_request(
                &url,
                &Request { options: Some(options.into()), ..Request::new(url.as_str(), Source::Plugin) },
            )
        };
        let post =
            |body: &str| RequestOptions { method: Some("POST".into()), body: body.into(), ..RequestOptions::default() };
        let all = [
            of(RequestOptions::default()),
            of(post("1")),
            of(post("2")),
            of(RequestOptions { context: Some(String::new()), ..post("1") }),
        ];
        assert_eq!(all.iter().collect::<std::collections::HashSet<_>>().len(), all.len());
        assert_eq!(
            of(RequestOptions { headers: vec![("a".into(), "b".into())], ..RequestOptions::default() }),
            fingerprinter().for_link(&url)
        );
    }
}
