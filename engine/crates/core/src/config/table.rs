//! Reads a table key by key. A key that no reader asks for is reported as unknown, so there is no separate schema.

use super::problems::{Problem, Problems};
use super::tree::{Entry, Node, Value};
use super::values;

/// A word is taken for a misspelling of another if their Jaro-Winkler similarity is above this.
const SIMILARITY_THRESHOLD: f64 = 0.85;

/// The advice for keys that are written in the wrong table: where they belong, and then the keys.
const KEYS_BY_TABLE: &[(&str, &str)] = &[
    ("at the top of the file, before any [table]", "extends name state schedule timezone keep_runs heartbeat"),
    (
        "under [crawl]",
        "seeds seeds_file sitemaps discover_sitemaps allowed_domains include exclude ignore_params max_depth max_pages \
         max_duration resume_within robots follow_links archive keep_links check_links",
    ),
    (
        "under [http]",
        "concurrency connect_timeout timeout max_body max_redirects user_agent headers proxies cookies ca_file \
         allow_private",
    ),
    ("under [rate]", "per_host burst host_concurrency global adaptive max_per_host"),
    ("under [retry]", "max_retries initial_backoff max_backoff give_up_after"),
    ("under [survey]", "technologies rules resolvers geoip registration rdap whois registration_rate expiry_warning"),
    ("under [plugin.config]", "fields each kind"),
];

/// A table that is being read. It remembers which keys were asked for, so that [`Table::finish`] can report the others.
pub struct Table<'a> {
    entries: &'a [Entry],
    known_keys: Vec<&'static str>,
    /// Where this table's problems are recorded.
    pub problems: &'a Problems,
}

impl<'a> Table<'a> {
    /// Starts to read `node`. A node that is not a table is read as an empty one.
    pub fn new(node: &'a Node, problems: &'a Problems) -> Self {
        Self { entries: node.entries(), known_keys: Vec::new(), problems }
    }

    /// Returns a table with no keys, from which every setting gets its default.
    pub fn empty(problems: &'a Problems) -> Self {
        Self { entries: &[], known_keys: Vec::new(), problems }
    }

    /// Marks `key` as known, and returns its unchecked value if it is present.
    pub fn node(&mut self, key: &'static str) -> Option<&'a Node> {
        self.known_keys.push(key);
        self.peek(key)
    }

    /// Returns the unchecked value of a key that another reader is responsible for.
    pub fn peek(&self, key: &str) -> Option<&'a Node> {
        self.entries.iter().find(|entry| entry.key == key).map(|entry| &entry.node)
    }

    /// Reads a key's value with `read`. It returns `None` if the key is absent, or if the value has a problem, which is
    /// then recorded.
    pub fn get<T>(&mut self, key: &'static str, read: impl FnOnce(&str, &'a Node) -> Result<T, Problem>) -> Option<T> {
        let node = self.node(key)?;
        self.problems.ok_or_record(read(key, node))
    }

    /// Overwrites `setting` if the key is present and its value is valid.
    pub fn read_into<T>(
        &mut self,
        key: &'static str,
        setting: &mut T,
        read: impl FnOnce(&str, &'a Node) -> Result<T, Problem>,
    ) {
        if let Some(value) = self.get(key, read) {
            *setting = value;
        }
    }

    /// Reads each item of a list with `read`, and leaves out those with problems. A single value is a list of one.
    pub fn list<T>(
        &mut self,
        key: &'static str,
        mut read: impl FnMut(&str, &'a Node) -> Result<T, Problem>,
    ) -> Option<Vec<T>> {
        let node = self.node(key)?;
        let items = match &node.value {
            Value::Array(items) => items.as_slice(),
            _ => std::slice::from_ref(node),
        };
        Some(items.iter().filter_map(|item| self.problems.ok_or_record(read(key, item))).collect())
    }

    /// Reads a table whose keys the user chooses. Each value is read with `read`, and those with problems are left out.
    pub fn pairs<T>(
        &mut self,
        key: &'static str,
        read: impl Fn(&str, &Node) -> Result<T, Problem>,
    ) -> Vec<(String, T)> {
        let mut pairs = Vec::new();
        for entry in self.table(key).entries {
            if let Some(value) = self.problems.ok_or_record(read(&entry.key, &entry.node)) {
                pairs.push((entry.key.clone(), value));
            }
        }
        pairs
    }

    /// Returns a table inside this one, or an empty table if the key is absent.
    pub fn table(&mut self, key: &'static str) -> Table<'a> {
        match self.get(key, values::table) {
            Some(node) => Self::new(node, self.problems),
            None => Self::empty(self.problems),
        }
    }

    /// Returns the node of each table in an array of tables, such as `[[plugin]]`.
    pub fn table_nodes(&mut self, key: &'static str) -> Vec<&'a Node> {
        self.list(key, values::table).unwrap_or_default()
    }

    /// Reports the keys that were not asked for.
    pub fn finish(self) {
        self.report_unknown_keys(|key, right_table| format!("`{key}` belongs {right_table}"));
    }

    /// Reports the keys that were not asked for, with advice that suits a `[site]` or a table inside one.
    pub fn finish_site(self) {
        let keys = self.known_keys.join(", ");
        self.report_unknown_keys(|key, right_table| {
            format!("here a [site] takes {keys}; for the whole crawl, `{key}` belongs {right_table}")
        });
    }

    /// Records a problem for each unknown key. `misplaced_help` gives the advice for a key that belongs elsewhere.
    fn report_unknown_keys(&self, misplaced_help: impl Fn(&str, &str) -> String) {
        for Entry { key, key_location, .. } in self.entries {
            if self.known_keys.contains(&key.as_str()) {
                continue;
            }

            let help = if let Some(right_table) = table_with_key(key) {
                misplaced_help(key, right_table)
            } else if let Some(similar_key) = nearest(key, self.known_keys.iter().copied()) {
                format!("did you mean `{similar_key}`?")
            } else {
                format!("the keys here are {}", self.known_keys.join(", "))
            };
            self.problems.add(Problem::at(key_location, format_args!("unknown key `{key}`")).help(help));
        }
    }
}

/// Returns a phrase that says where `key` belongs, such as "under [crawl]".
fn table_with_key(key: &str) -> Option<&'static str> {
    for (table, keys) in KEYS_BY_TABLE {
        if keys.split_whitespace().any(|known| known == key) {
            return Some(table);
        }
    }
    None
}

/// Returns the known word that `word` is most likely a misspelling of, if any is similar enough.
pub fn nearest<'a>(word: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase().replace('-', "_");
    let mut best_candidate = None;
    let mut best_similarity = 0.0;
    for candidate in known {
        let similarity = strsim::jaro_winkler(&word, candidate);
        if similarity > SIMILARITY_THRESHOLD && similarity >= best_similarity {
            best_candidate = Some(candidate);
            best_similarity = similarity;
        }
    }
    best_candidate
}
