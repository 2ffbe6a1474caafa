//! Matching a site against the rules, and following `requires`, `excludes` and `implies`.

use std::collections::{BTreeMap, HashSet};

use cookie_store::RawCookie;
use serde::Serialize;

use super::pattern::Pattern;
use super::rules::Rules;
use crate::survey::SiteInfo;
use scrape_core::page::Page;
use scrape_core::response::media;

pub struct Evidence<'a> {
    pub url: &'a str,
    pub notes: &'a SiteInfo,
    pub cookies: &'a [RawCookie<'a>],
    pub page: Option<&'a Page>,
}

#[derive(Serialize)]
pub struct Detected<'a> {
    pub name: &'a str,
    version: Option<String>,
    category: Option<&'a str>,
    categories: &'a [String],
    confidence: u32,
}

/// By technology: its confidence and its fullest version.
type Scores = BTreeMap<usize, (u32, String)>;

struct Matches<'a> {
    rules: &'a Rules,
    scores: Scores,
    /// A pattern adds its confidence once, however often it matches.
    counted: HashSet<*const Pattern>,
}

impl Matches<'_> {
    fn test(&mut self, pattern: &Pattern, text: &str) {
        let Some(version) = pattern.test(text) else { return };
        let (confidence, known) = self.scores.entry(pattern.technology).or_default();
        if self.counted.insert(pattern) {
            *confidence = confidence.saturating_add(pattern.confidence).min(100);
        }
        if version.len() > known.len() {
            *known = version;
        }
    }

    fn text(&mut self, key: &str, text: &str) {
        let rules = self.rules;
        rules.texts[key].candidates(text).for_each(|pattern| self.test(pattern, text));
    }

    fn named(&mut self, key: &'static str, name: &str, text: &str) {
        let rules = self.rules;
        rules
            .named
            .get(&(key, name.to_ascii_lowercase()))
            .into_iter()
            .flatten()
            .for_each(|pattern| self.test(pattern, text));
    }

    fn page(&mut self, page: &Page) {
        let (source, rules) = (page.text(), self.rules);
        self.text("html", &source);
        let Ok(dom) = page.dom() else { return };
        self.text("text", &dom.text(dom.root()));
        for id in dom.elements(None) {
            let attribute = |name| dom.attribute(id, name);
            match (dom.tag(id), attribute("src")) {
                ("script", Some(link)) => {
                    self.text("scriptSrc", page.resolve(link).as_ref().map_or(link, |url| url.as_str()))
                }
                ("script", None) => self.text("scripts", &dom.raw_text(id)),
                ("style", _) => self.text("css", &dom.raw_text(id)),
                ("meta", _) if let Some(name) = attribute("name").or(attribute("property")) => {
                    self.named("meta", name, attribute("content").unwrap_or_default())
                }
                _ => {}
            }
        }
        rules.dom.probe(dom, &source, |pattern, text| self.test(pattern, text));
    }
}

impl Rules {
    pub fn detect(&self, Evidence { url, notes, cookies, page }: &Evidence) -> Vec<Detected<'_>> {
        let mut matches = Matches { rules: self, scores: Scores::new(), counted: HashSet::new() };
        notes.version.into_iter().for_each(|_| matches.text("url", url));
        notes.headers.iter().for_each(|(name, value)| {
            matches.named("headers", name.as_str(), &String::from_utf8_lossy(value.as_bytes()))
        });
        for cookie in *cookies {
            let name = cookie.name().to_ascii_lowercase();
            let families = self.cookie_prefixes.iter().filter(|prefix| name.starts_with(prefix.trim_end_matches('*')));
            families.chain([&name]).for_each(|name| matches.named("cookies", name, cookie.value()));
        }
        notes
            .dns
            .iter()
            .flat_map(|dns| &dns.records)
            .for_each(|record| matches.named("dns", record.kind, &record.value));
        notes
            .handshakes
            .iter()
            .flat_map(|(_, handshake)| handshake)
            .for_each(|handshake| matches.text("certIssuer", &handshake.issuer));
        page.iter().filter(|page| media::is_html(&page.media_type)).for_each(|page| matches.page(page));

        let detected = |(place, (confidence, version)): (usize, (u32, String))| {
            let (technology, version) =
                (&self.technologies[place], Some(version).filter(|version| !version.is_empty()));
            let categories = &technology.categories;
            Detected {
                name: &technology.name,
                version,
                category: categories.first().map(String::as_str),
                categories,
                confidence,
            }
        };
        self.resolve(matches.scores).into_iter().map(detected).collect()
    }

    fn resolve(&self, mut waiting: Scores) -> Scores {
        // A pattern with no confidence only supplies a version.
        waiting.retain(|_, (confidence, _)| *confidence > 0);
        let (mut found, mut excluded) = (Scores::new(), HashSet::<usize>::new());
        loop {
            let is_supported = |place: &usize| {
                let (technology, has_category) = (&self.technologies[*place], |wanted| {
                    found.keys().any(|other| self.technologies[*other].categories.contains(wanted))
                });
                (technology.requires.is_none() && technology.required_categories.is_empty())
                    || technology.requires.iter().flatten().any(|other| found.contains_key(other))
                    || technology.required_categories.iter().any(has_category)
            };
            let mut pending: Vec<_> = waiting.extract_if(.., |place, _| is_supported(place)).collect();
            if pending.is_empty() {
                found.retain(|place, _| !excluded.contains(place));
                return found;
            }
            for (place, _) in &pending {
                if !excluded.contains(place) {
                    excluded.extend(&self.technologies[*place].excludes);
                }
            }
            // What is matched comes first, so that its version stands.
            let mut next = 0;
            while let Some((place, (confidence, version))) = pending.get(next).cloned() {
                next += 1;
                let known = found.entry(place).or_default();
                if known.1.is_empty() {
                    known.1 = version;
                }
                if confidence > known.0 && !excluded.contains(&place) {
                    known.0 = confidence;
                    let implied = self.technologies[place].implies.iter();
                    pending.extend(
                        implied.map(|(other, most, version)| (*other, (confidence.min(*most), version.clone()))),
                    );
                }
            }
            found.retain(|_, (confidence, _)| *confidence > 0);
        }
    }
}
