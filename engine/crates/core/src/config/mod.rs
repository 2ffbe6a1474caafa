//! Turns a config file and the command line's overrides into checked settings.
//!
//! A config is parsed into a [`RawConfig`], which is then resolved into a [`Config`]. Every mistake is found before any
//! request is made, and all are reported together. Each section of the file has a module with a `read` function.

mod caller;
mod cookies_file;
mod crawl;
mod database_url;
mod downloads;
mod email;
mod extends;
mod fragments;
mod http;
mod input;
mod json;
mod logins;
mod monitor;
mod notify;
mod outputs;
mod plugins;
mod problems;
mod raw;
mod render;
mod revisits;
mod s3;
mod schedule;
mod schemes;
mod secrets;
mod seed_file;
mod seed_list;
pub mod seeds;
mod shared;
mod sites;
mod start;
mod state;
mod steps;
mod survey;
mod table;
mod toml;
mod tree;
mod values;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use caller::{Caller, CallerHeaders, LinkRules};
pub use crawl::CrawlSettings;
pub use database_url::{DatabaseUrl, DatabaseUrlCheck};
pub use downloads::{DOWNLOAD_PLUGIN, DownloadSpec, DownloadTarget, Downloads, FILE_KIND};
pub use email::{Email, Encryption, Mailbox, SmtpServer};
pub use http::HttpSettings;
pub use input::{Input, RowValues, StepText};
pub use logins::{FormLogin, Logins};
pub use monitor::{ChangeFields, Check};
pub use notify::{Destination, Endpoint, Notify, NotifyTopic, Service, Webhook};
pub use outputs::{Format, OutputSpec, Publish, Target};
pub use plugins::{Code, PluginLabels, PluginSpec, SwapPolicy};
pub use problems::{ConfigError, Problem, Problems};
pub use raw::{RawConfig, ResolveOptions};
pub use render::{RenderSpec, When};
pub use revisits::Revisits;
pub use s3::S3Url;
pub use schedule::Schedule;
pub use schemes::{IntendedScheme, Schemes};
pub use sites::{PageLimit, Site, Sites};
pub use start::{SeedLogin, StartUrls};
pub use state::State;
pub use steps::{Action, Key, Step};
pub use survey::{RuleSource, SURVEY_PLUGIN, SurveySettings, parse_whois_server};
pub use table::nearest;
pub use toml::replace_no_break_spaces;
pub use values::{DurationError, MIN_RATE, parse_duration};

use crate::policy::rate::RateLimits;
use crate::policy::retry::RetryPolicy;
use crate::policy::scope::Scope;

/// The checked settings of a crawl, with every default filled in.
#[derive(Debug)]
pub struct Config {
    /// The crawl's name, which by default is the stem of the config's file name.
    pub name: String,
    /// The path of the config's file, as the user gave it.
    pub file: std::path::PathBuf,
    /// Where the crawl's runs are stored.
    pub state: State,
    /// The settings that all workers of a run must agree on. It is empty unless the state is in a database.
    pub shared: BTreeMap<String, String>,
    /// The seeds and sitemaps.
    pub start: StartUrls,
    /// The hosts that belong to the crawl.
    pub scope: Arc<Scope>,
    /// The `[crawl]` settings that apply to every site.
    pub crawl: CrawlSettings,
    /// The `[http]` settings that apply to every site.
    pub http: HttpSettings,
    /// The limit on requests to all hosts together.
    pub global_rate: RateLimits,
    /// When a failed request is tried again.
    pub retry: RetryPolicy,
    /// The settings that can differ between sites.
    pub sites: Sites,
    /// The `[[plugin]]` tables, in the config's order.
    pub plugins: Vec<PluginSpec>,
    /// The browser and the pages that it renders, or `None` if neither a page nor a login needs one.
    pub rendering: Option<render::Rendering>,
    /// The `[[login]]` tables.
    pub logins: Logins,
    /// The `[[revisit]]` tables.
    pub revisits: Revisits,
    /// The `[[download]]` tables.
    pub downloads: Downloads,
    /// The `[survey]` table, if the crawl is a survey.
    pub survey: Option<SurveySettings>,
    /// Where records are written. A config with no `[[output]]` writes to stdout.
    pub outputs: Vec<OutputSpec>,
    /// The fields that are compared between runs.
    pub change_fields: ChangeFields,
    /// The `[[check]]` tables.
    pub checks: Vec<Check>,
    /// The `[[notify]]` tables.
    pub notifications: Vec<Notify>,
    /// The URL that is requested after each good run.
    pub heartbeat: Option<Endpoint>,
    /// When `engine serve` runs the crawl. Without one, it does so only when it is asked to.
    pub schedule: Option<Schedule>,
    /// How many runs are kept, or `None` to keep all.
    pub keep_runs: Option<usize>,
    /// What a caller of the HTTP API has added, if the config is for one.
    pub caller: Option<Arc<Caller>>,
    /// Likely mistakes that do not stop the crawl.
    pub warnings: Vec<String>,
}

impl Config {
    /// Returns the URLs of the webhooks and the heartbeat, each with its proxy.
    pub fn endpoints(&self) -> Vec<&Endpoint> {
        let mut endpoints: Vec<&Endpoint> = self.heartbeat.iter().collect();
        for notify in &self.notifications {
            if let Destination::Webhook(webhook) = &notify.destination {
                endpoints.push(&webhook.endpoint);
            }
        }
        endpoints
    }
}
