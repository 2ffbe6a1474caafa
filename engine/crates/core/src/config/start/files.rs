//! Checks every line of the seed file and of the inputs' files, and adds their hosts to the crawl's scope.

use std::collections::HashSet;
use std::io;
use std::path::Path;

use url::Url;

use super::StartSettings;
use crate::config::input::{Input, InputSpec};
use crate::config::problems::{Problem, Problems};
use crate::config::seed_file::{self, SeedFile};
use crate::config::seed_list::{Entry, List};
use crate::config::tree::Node;
use crate::config::{seeds, values};
use crate::policy::domain::{host_of, is_address, is_localhost};
use crate::policy::traps::MAX_URL_BYTES;
use crate::text;

/// How many of a file's bad lines get a warning each.
const MAX_BAD_LINES_SHOWN: usize = 10;
/// How many characters of a bad line its warning shows.
const MAX_BAD_LINE_WIDTH: usize = 80;
/// How many valid origins are remembered while a seed file is checked.
const MAX_CACHED_ORIGINS: usize = 200_000;

/// The result of checking the lines of a file.
#[derive(Default)]
struct FileReport {
    good_lines: u64,
    bad_lines: u64,
    /// A warning for each of the first bad lines.
    bad_line_warnings: Vec<String>,
    /// A warning about a column, which may not hold what the user means.
    column_warning: Option<String>,
}

impl FileReport {
    /// Counts a line that is skipped. `describe` gives its place and its text.
    fn add_bad_line(&mut self, reason: &str, describe: impl FnOnce() -> (String, String)) {
        self.bad_lines += 1;
        if self.bad_line_warnings.len() < MAX_BAD_LINES_SHOWN {
            let (place, text) = describe();
            let excerpt = text::clip(&text, MAX_BAD_LINE_WIDTH);
            self.bad_line_warnings.push(format!("{place}: skipped `{excerpt}`: {reason}"));
        }
    }

    /// Returns the first bad line's warning, in a form that can end a sentence.
    fn example(&self) -> String {
        self.bad_line_warnings.first().map(|warning| format!(" ({warning})")).unwrap_or_default()
    }

    fn into_warnings(self, name: &str) -> Vec<String> {
        let mut warnings = self.bad_line_warnings;
        if self.bad_lines > MAX_BAD_LINES_SHOWN as u64 {
            warnings.push(format!("{name}: skipped {} in all", text::counted(self.bad_lines, "bad line")));
        }
        if let Some(warning) = self.column_warning {
            warnings.push(format!("{name}: {warning}"));
        }
        warnings
    }
}

impl StartSettings {
    /// Opens and checks the seed file and the inputs. Bad lines are only warnings, unless no start URL is left.
    pub(super) fn add_files(
        &mut self,
        seed_file: Option<&Node>,
        inputs: Vec<InputSpec>,
        folder: &Path,
        problems: &Problems,
    ) {
        let mut empty_files = Vec::new();
        if let Some(node) = seed_file {
            problems.ok_or_record(self.add_seed_file(node, folder, &mut empty_files));
        }
        for spec in inputs {
            problems.ok_or_record(self.add_input(spec, &mut empty_files));
        }

        if self.urls.is_empty() {
            for problem in empty_files {
                problems.add(problem);
            }
        }
    }

    /// Adds the seed file that `node` names. If it has no URL, that is added to `empty_files`.
    fn add_seed_file(&mut self, node: &Node, folder: &Path, empty_files: &mut Vec<Problem>) -> Result<(), Problem> {
        let path = values::path("seeds_file", node, folder)?;
        let name = path.display().to_string();
        let file = SeedFile::open(&path, node)?;
        let report = file.read(|list| self.scan_seed_list(list, &name)).flatten();
        let report = report.map_err(|error| seed_file::bad_content(&path, node, &error))?;

        self.urls.file = Some(file);
        self.urls.seed_count += report.good_lines;
        if report.good_lines == 0 {
            let problem = Problem::at(&node.location, format_args!("{name} lists no URL{}", report.example()));
            empty_files
                .push(problem.help("write one URL or domain on each line, or give the table a column named url"));
        }
        self.warnings.extend(report.into_warnings(&name));
        Ok(())
    }

    /// Checks every line of the seed file `name`, and adds the host and login of each good one.
    fn scan_seed_list(&mut self, list: List, name: &str) -> io::Result<FileReport> {
        let List { entries, column_warning } = list;
        let mut report = FileReport { column_warning, ..FileReport::default() };

        // Parsing every URL would be most of the time that a resume takes, so each origin is parsed only once.
        let mut valid_origins: HashSet<Box<str>> = HashSet::new();
        for entry in entries {
            let Entry { line, text } = entry?;
            let origin = simple_origin(&text);
            if origin.is_some_and(|origin| valid_origins.contains(origin)) {
                report.good_lines += 1;
                continue;
            }

            match seeds::parse_url(&text) {
                Ok(url) => {
                    report.good_lines += 1;
                    self.add_host_from_file(url);
                    if let Some(origin) = origin
                        && valid_origins.len() < MAX_CACHED_ORIGINS
                    {
                        valid_origins.insert(origin.into());
                    }
                }
                Err(reason) => report.add_bad_line(reason, || (format!("{name}:{line}"), text)),
            }
        }
        Ok(report)
    }

    /// Adds an input. If it makes no request, that is added to `empty_files`.
    fn add_input(&mut self, spec: InputSpec, empty_files: &mut Vec<Problem>) -> Result<(), Problem> {
        let node = spec.node;
        let has_fixed_host = spec.fixed_origin().is_some();
        let input = spec.open(&self.urls.inputs)?;
        let report = self.scan_input(&input, has_fixed_host);
        let report = report.map_err(|error| Problem::at(&node.location, format_args!("{error:#}")))?;

        let name = input.name().to_owned();
        let file_warnings = input.file_warnings();
        if report.good_lines == 0 {
            let message = format!("{name} has no row that makes a request");
            let problem = Problem::at(&node.location, format_args!("{message}{}", report.example()));
            empty_files.push(problem.maybe_help(file_warnings.last()));
            self.warnings.push(message);
        }
        self.warnings.extend(file_warnings);
        self.urls.input_row_count += report.good_lines;
        self.urls.inputs.push(input);
        self.warnings.extend(report.into_warnings(&name));
        Ok(())
    }

    /// Checks every row of an input, and adds the host and login of each good one.
    fn scan_input(&mut self, input: &Input, has_fixed_host: bool) -> anyhow::Result<FileReport> {
        let mut report = FileReport::default();
        input.each_row(|row| {
            match row.url_with_login() {
                Ok(url) => {
                    report.good_lines += 1;
                    if !has_fixed_host {
                        self.add_host_from_file(url);
                    }
                }
                Err(reason) => report.add_bad_line(&reason, || (row.place(), row.excerpt())),
            }
            if report.column_warning.is_none() {
                report.column_warning = row.lost_digits_warning();
            }
            Ok(())
        })?;
        Ok(report)
    }

    /// Adds the host of a URL from a file to the scope. It counts as named only if it is an IP address or localhost,
    /// because a domain in a long list could resolve to a private address without the user knowing.
    fn add_host_from_file(&mut self, mut url: Url) {
        self.urls.take_login(&mut url);
        self.urls.schemes.add_listed_seed(&url);
        let host = host_of(&url);
        self.scope.starting.insert(host);
        if is_address(host) || is_localhost(host) {
            self.named_hosts.insert(host);
        }
    }
}

/// Returns the part of `text` before its path, if `text` is so simple that it is a valid seed whenever that part is.
fn simple_origin(text: &str) -> Option<&str> {
    let after_scheme = text.strip_prefix("https://").or_else(|| text.strip_prefix("http://"))?;
    // A space or a comma may be the start of a second URL.
    if text.len() > MAX_URL_BYTES || memchr::memchr2(b' ', b',', after_scheme.as_bytes()).is_some() {
        return None;
    }

    let authority_length = after_scheme.find('/')?;
    if authority_length == 0 {
        return None;
    }
    let scheme_length = text.len() - after_scheme.len();
    Some(&text[..scheme_length + authority_length])
}
