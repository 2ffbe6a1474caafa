//! Reads a table key by key. Whatever is never asked for is an unknown key.

use super::problems::{Problem, Problems};
use super::tree::{Entry, Node, Value};

/// Where keys live, for those written in the wrong table.
const HOMES: &[(&str, &str)] = &[
    ("at the top of the file, before any [table]", "name state keep_runs"),
    (
        "under [crawl]",
        "seeds seeds_file sitemaps discover_sitemaps allowed_domains include exclude ignore_params max_depth max_pages \
         max_duration resume_within robots follow_links archive keep_links check_links",
    ),
    (
        "under [http]",
        "concurrency connect_timeout timeout max_body max_redirects user_agent headers proxies cookies ca_file allow_private",
    ),
    ("under [rate]", "per_host burst host_concurrency global adaptive max_per_host"),
    ("under [retry]", "max_retries initial_backoff max_backoff give_up_after"),
    ("under [survey]", "technologies rules resolvers geoip registration rdap whois registration_rate expiry_warning"),
    ("under [plugin.config]", "fields each kind"),
];

pub struct Table<'a> {
    entries: &'a [Entry],
    asked: Vec<&'static str>,
    pub problems: &'a Problems,
}

impl<'a> Table<'a> {
    pub fn new(node: &'a Node, problems: &'a Problems) -> Self {
        Self { entries: node.entries(), asked: Vec::new(), problems }
    }

    pub fn empty(problems: &'a Problems) -> Self {
        Self { entries: &[], asked: Vec::new(), problems }
    }

    pub fn node(&mut self, key: &'static str) -> Option<&'a Node> {
        self.asked.push(key);
        self.entries.iter().find(|entry| entry.key == key).map(|entry| &entry.node)
    }

    /// None if the key is absent or its value is wrong.
    pub fn get<T>(&mut self, key: &'static str, read: impl FnOnce(&str, &'a Node) -> Result<T, Problem>) -> Option<T> {
        let node = self.node(key)?;
        self.problems.keep(read(key, node))
    }

    /// Overwrites a default if the key is there.
    pub fn read<T>(
        &mut self,
        key: &'static str,
        into: &mut T,
        read: impl FnOnce(&str, &'a Node) -> Result<T, Problem>,
    ) {
        if let Some(value) = self.get(key, read) {
            *into = value;
        }
    }

    /// A list, less its wrong items. One value stands for a list of one.
    pub fn list<T>(
        &mut self,
        key: &'static str,
        mut read: impl FnMut(&str, &'a Node) -> Result<T, Problem>,
    ) -> Option<Vec<T>> {
        let node = self.node(key)?;
        let items = if let Value::Array(items) = &node.value { items.as_slice() } else { std::slice::from_ref(node) };
        Some(items.iter().filter_map(|item| self.problems.keep(read(key, item))).collect())
    }

    /// A table inside this one. If it is absent, an empty one.
    pub fn table(&mut self, key: &'static str) -> Table<'a> {
        let entries = self.get(key, super::values::table).map_or(&[][..], Node::entries);
        Self { entries, asked: Vec::new(), problems: self.problems }
    }

    /// Reports the keys that were not asked for.
    pub fn finish(self) {
        self.report_unknown(|key, home| format!("`{key}` belongs {home}"));
    }

    /// The same, for a `[site]` and the tables in it.
    pub fn finish_site(self) {
        let keys = self.asked.join(", ");
        self.report_unknown(|key, home| {
            format!("here a [site] takes {keys}; for the whole crawl, `{key}` belongs {home}")
        });
    }

    fn report_unknown(&self, misplaced: impl Fn(&str, &str) -> String) {
        for Entry { key, key_place, .. } in
            self.entries.iter().filter(|entry| !self.asked.contains(&entry.key.as_str()))
        {
            let home = HOMES.iter().find(|(_, keys)| keys.split_whitespace().any(|known| known == key));
            let help = match (home, nearest(key, self.asked.iter().copied())) {
                (Some((home, _)), _) => misplaced(key, home),
                (None, Some(known)) => format!("did you mean `{known}`?"),
                (None, None) => format!("the keys here are {}", self.asked.join(", ")),
            };
            self.problems.add(Problem::at(key_place, format_args!("unknown key `{key}`")).help(help));
        }
    }
}

/// The known word that `word` is most likely a slip for.
pub fn nearest<'a>(word: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase().replace('-', "_");
    let scored = known.map(|candidate| (strsim::jaro_winkler(&word, candidate), candidate));
    scored.filter(|(score, _)| *score > 0.85).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, candidate)| candidate)
}
