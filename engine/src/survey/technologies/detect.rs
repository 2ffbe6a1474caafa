//! Matches a site against the rules, and then applies `requires`, `excludes` and `implies`.

use std::collections::{BTreeMap, HashSet, VecDeque};

use cookie_store::RawCookie;
use scrape_core::html::{Dom, NodeId};
use scrape_core::page::Page;
use scrape_core::response::media;
use serde::Serialize;

use super::pattern::{MAX_CONFIDENCE, Pattern};
use super::rules::{Rules, Technology};
use crate::survey::lookup::SiteInfo;

/// Everything about a site that the rules are matched against.
pub struct Evidence<'a> {
    /// The site's URL after any redirects.
    pub url: &'a str,
    /// The site's headers, DNS records and certificates.
    pub info: &'a SiteInfo,
    /// The cookies that the response set.
    pub cookies: &'a [RawCookie<'a>],
    /// The site's page, if one was read.
    pub page: Option<&'a Page>,
}

/// A technology that a site uses: the fields of a `technology` record.
#[derive(Serialize)]
pub struct Detection<'a> {
    /// The technology's name.
    pub name: &'a str,
    version: Option<String>,
    /// The first of `categories`.
    category: Option<&'a str>,
    categories: &'a [String],
    confidence: u32,
}

impl<'a> Detection<'a> {
    fn new(technology: &'a Technology, score: Score) -> Self {
        Self {
            name: &technology.name,
            version: if score.version.is_empty() { None } else { Some(score.version) },
            category: technology.categories.first().map(String::as_str),
            categories: &technology.categories,
            confidence: score.confidence,
        }
    }
}

/// The evidence so far for one technology.
#[derive(Default)]
struct Score {
    confidence: u32,
    /// The longest version that was found, or an empty string.
    version: String,
}

/// Scores by the index of their technology.
type Scores = BTreeMap<usize, Score>;

impl Rules {
    /// Returns the technologies that a site uses, in the order of their names.
    pub fn detect(&self, evidence: &Evidence) -> Vec<Detection<'_>> {
        let mut scorer = Scorer { rules: self, scores: Scores::new(), counted_patterns: HashSet::new() };
        scorer.match_site(evidence);

        let detected = self.apply_relations(scorer.scores);
        detected.into_iter().map(|(index, score)| Detection::new(&self.technologies[index], score)).collect()
    }

    /// Returns the matched technologies whose requirements are met, plus those they imply, less those they exclude.
    ///
    /// It works in rounds, because the technologies that one round accepts may meet the requirements of others.
    fn apply_relations(&self, mut matched: Scores) -> Scores {
        // A pattern with no confidence only supplies a version.
        matched.retain(|_, score| score.confidence > 0);

        let mut accepted = Scores::new();
        let mut excluded = HashSet::new();
        loop {
            let ready: VecDeque<_> =
                matched.extract_if(.., |&index, _| self.requirements_are_met(index, &accepted)).collect();
            if ready.is_empty() {
                break;
            }
            for (index, _) in &ready {
                if !excluded.contains(index) {
                    excluded.extend(&self.technologies[*index].excludes);
                }
            }
            self.accept_with_implied(ready, &excluded, &mut accepted);
        }

        accepted.retain(|index, _| !excluded.contains(index));
        accepted
    }

    /// Returns whether a technology requires nothing, or one technology or category that it requires is accepted.
    fn requirements_are_met(&self, index: usize, accepted: &Scores) -> bool {
        let technology = &self.technologies[index];
        if technology.requires.is_none() && technology.required_categories.is_empty() {
            return true;
        }
        if let Some(required) = &technology.requires
            && required.iter().any(|other| accepted.contains_key(other))
        {
            return true;
        }
        let has_category =
            |category: &String| accepted.keys().any(|&other| self.technologies[other].categories.contains(category));
        technology.required_categories.iter().any(has_category)
    }

    /// Adds the technologies in `queue` to `accepted`, along with all that they imply, directly or not.
    ///
    /// Implied technologies go to the back of the queue, so a version that was matched wins over one that is implied.
    fn accept_with_implied(
        &self,
        mut queue: VecDeque<(usize, Score)>,
        excluded: &HashSet<usize>,
        accepted: &mut Scores,
    ) {
        while let Some((index, score)) = queue.pop_front() {
            let best = accepted.entry(index).or_default();
            if best.version.is_empty() {
                best.version = score.version;
            }
            // Implications are followed only when the confidence rises, so a cycle of them ends.
            if score.confidence <= best.confidence || excluded.contains(&index) {
                continue;
            }
            best.confidence = score.confidence;

            for implied in &self.technologies[index].implies {
                let confidence = score.confidence.min(implied.confidence);
                queue.push_back((implied.technology, Score { confidence, version: implied.version.clone() }));
            }
        }
        accepted.retain(|_, score| score.confidence > 0);
    }
}

/// Adds up the matches of the rules' patterns on one site.
struct Scorer<'a> {
    rules: &'a Rules,
    scores: Scores,
    /// The addresses of the patterns that have matched. A pattern adds its confidence once, however often it matches.
    counted_patterns: HashSet<*const Pattern>,
}

impl Scorer<'_> {
    fn match_site(&mut self, evidence: &Evidence) {
        let info = evidence.info;
        // The URL of a site that never responded is no evidence.
        if info.http_version.is_some() {
            self.match_text("url", evidence.url);
        }
        for (name, value) in &info.headers {
            self.match_named("headers", name.as_str(), &String::from_utf8_lossy(value.as_bytes()));
        }
        for cookie in evidence.cookies {
            self.match_cookie(cookie);
        }
        if let Some(dns) = &info.dns {
            for record in &dns.records {
                self.match_named("dns", record.kind, &record.value);
            }
        }
        for probe in &info.tls_probes {
            if let Ok(handshake) = &probe.handshake {
                self.match_text("certIssuer", &handshake.issuer);
            }
        }
        if let Some(page) = evidence.page
            && media::is_html(&page.media_type)
        {
            self.match_page(page);
        }
    }

    /// Matches a cookie's value against the patterns for the wildcards that cover its name, and for the name itself.
    fn match_cookie(&mut self, cookie: &RawCookie) {
        let name = cookie.name().to_ascii_lowercase();
        for wildcard in &self.rules.cookie_wildcards {
            if name.starts_with(wildcard.trim_end_matches('*')) {
                self.match_named("cookies", wildcard, cookie.value());
            }
        }
        self.match_named("cookies", &name, cookie.value());
    }

    fn match_page(&mut self, page: &Page) {
        let source = page.text();
        self.match_text("html", &source);

        // A page that cannot be parsed is judged by its source alone.
        let Ok(dom) = page.dom() else { return };
        self.match_text("text", &dom.text(dom.root()));
        for element in dom.elements(None) {
            self.match_element(page, dom, element);
        }
        self.rules.dom_rules.visit_texts(dom, &source, |pattern, text| self.match_pattern(pattern, text));
    }

    /// Matches a `script`, `style` or `meta` element. Other elements are left to the selectors.
    fn match_element(&mut self, page: &Page, dom: &Dom, element: NodeId) {
        let attribute = |name| dom.attribute(element, name);
        match dom.tag(element) {
            "script" => match attribute("src") {
                Some(link) => {
                    let resolved = page.resolve(link);
                    self.match_text("scriptSrc", resolved.as_ref().map_or(link, |url| url.as_str()));
                }
                None => self.match_text("scripts", &dom.raw_text(element)),
            },
            "style" => self.match_text("css", &dom.raw_text(element)),
            "meta" => {
                if let Some(name) = attribute("name").or_else(|| attribute("property")) {
                    self.match_named("meta", name, attribute("content").unwrap_or_default());
                }
            }
            _ => {}
        }
    }

    /// Matches `text` against the patterns under a key such as `html`.
    fn match_text(&mut self, key: &str, text: &str) {
        for pattern in self.rules.text_patterns[key].candidates(text) {
            self.match_pattern(pattern, text);
        }
    }

    /// Matches `text` against the patterns for `name` under a key such as `headers`.
    fn match_named(&mut self, key: &'static str, name: &str, text: &str) {
        let Some(patterns) = self.rules.named_patterns.get(&(key, name.to_ascii_lowercase())) else { return };
        for pattern in patterns {
            self.match_pattern(pattern, text);
        }
    }

    /// Updates the score of the pattern's technology, if the pattern matches `text`.
    fn match_pattern(&mut self, pattern: &Pattern, text: &str) {
        let Some(version) = pattern.match_version(text) else { return };
        let score = self.scores.entry(pattern.technology).or_default();

        let is_first_match = self.counted_patterns.insert(pattern);
        if is_first_match {
            score.confidence = score.confidence.saturating_add(pattern.confidence).min(MAX_CONFIDENCE);
        }
        if version.len() > score.version.len() {
            score.version = version;
        }
    }
}
