//! The picker, in which a user clicks the values on a page to make a config. It is a view of a crawl's dashboard, and
//! all that `engine learn` serves. Every route needs the token, since most make requests.

mod embedded;

use std::sync::{Arc, OnceLock};

use anyhow::{Result, anyhow, ensure};
use parking_lot::Mutex;
use scrape_core::config::seeds;
use scrape_core::page::Page;
use scrape_core::policy::domain::{host_of, strip_login};
use scrape_learn::{Given, pointing};
use serde::Deserialize;
use serde_json::{Value, json};

use super::api::{ApiError, ApiRequest, ApiResponse};
use super::preview;
use super::query::parse_body;
use crate::Engine;
use crate::job::{PageFetcher, on_plugin_thread};
use crate::learn::{Draft, DraftOptions, Sample, starter};

/// The start of the paths of the picker's routes.
pub const PATH_PREFIX: &str = "/api/picker/";
/// How many of a page's records are sent.
const MAX_SHOWN_RECORDS: usize = 50;

/// Makes the fetcher for the pages that are opened.
pub type MakeFetcher = Box<dyn Fn() -> Result<PageFetcher> + Send + Sync>;
/// Stores a config, and returns a sentence that says where.
pub type Save = Box<dyn Fn(&Draft) -> Result<String> + Send + Sync>;

/// One picker. It has one set of pages open at a time.
pub struct Picker {
    /// It is `None` if the pages were chosen on the command line.
    make_fetcher: Option<MakeFetcher>,
    /// With `None`, the browser downloads the config.
    save: Option<Save>,
    open: Mutex<Option<Arc<OpenPages>>>,
}

/// The pages that are open.
pub struct OpenPages {
    engine: Engine,
    /// It is `None` if the pages are files.
    fetcher: Option<PageFetcher>,
    /// The pages that the user has named.
    named: Sample,
    /// The options that the user has stated.
    options: DraftOptions,
    /// The named pages with others like them, and with the pages that follow them. Each is found when it is first
    /// needed.
    samples: [OnceLock<Sample>; 2],
}

#[derive(Deserialize)]
struct OpenBody {
    url: String,
}

#[derive(Deserialize)]
struct LessonBody {
    /// The first page's URL. Another tab may have opened another page since.
    url: String,
    has_rows: bool,
    given: Vec<Given>,
}

impl OpenPages {
    /// Opens the named pages. Others are looked for only if there is just one, and a fetcher.
    pub fn new(engine: &Engine, named: Sample, fetcher: Option<PageFetcher>, options: DraftOptions) -> Self {
        Self { engine: engine.clone(), fetcher, named, options, samples: Default::default() }
    }

    fn sample(&self, has_rows: bool) -> &Sample {
        let Some(fetcher) = self.fetcher.as_ref().filter(|_| self.named.pages.len() == 1) else { return &self.named };
        self.samples[usize::from(has_rows)].get_or_init(|| self.named.clone().extended(fetcher, has_rows))
    }

    /// Returns the page that the parameters `rows` and `page` name.
    fn page(&self, request: &ApiRequest) -> Result<&Arc<Page>> {
        let position = request.query.number("page")?.unwrap_or(0);
        let sample = if position == 0 { &self.named } else { self.sample(request.query.get("rows") == Some("true")) };
        Ok(sample.pages.get(position).ok_or_else(|| ApiError::not_found("there is no such page"))?)
    }
}

impl Picker {
    /// Returns the picker of a crawl's dashboard, in which the user opens any page of the crawl's sites.
    pub fn for_crawl(make_fetcher: MakeFetcher) -> Self {
        Self { make_fetcher: Some(make_fetcher), save: None, open: Mutex::default() }
    }

    /// Returns a picker for just these pages.
    pub fn for_pages(pages: OpenPages, save: Save) -> Self {
        Self { make_fetcher: None, save: Some(save), open: Mutex::new(Some(Arc::new(pages))) }
    }

    /// Answers a request whose path starts with [`PATH_PREFIX`].
    pub fn handle(&self, request: &ApiRequest) -> Result<ApiResponse> {
        if !request.access.may_command {
            return Err(ApiError::forbidden("this needs the token: open the whole URL that the engine printed").into());
        }
        let response = on_plugin_thread("picker", || self.route(request))?;
        // What fails here is the page or the values that the user has chosen.
        response.map_err(|error| {
            error.downcast().unwrap_or_else(|error| ApiError::bad_request(format!("{error:#}"))).into()
        })
    }

    fn route(&self, request: &ApiRequest) -> Result<ApiResponse> {
        let route = request.path.strip_prefix(PATH_PREFIX).unwrap_or_default();
        let json = match (request.method.as_str(), route) {
            ("GET", "state") => self.state(),
            ("POST", "open") => self.open(parse_body(&request.body)?)?,
            ("GET", "page") => return show_page(&*self.open_pages()?, request),
            ("GET", "offers") => {
                let element = request.query.number("element")?.unwrap_or(0);
                json!({ "offers": pointing::offers(self.open_pages()?.page(request)?, element)? })
            }
            ("POST", "learn" | "save") => self.learn(parse_body(&request.body)?, route == "save")?,
            _ => return Err(ApiError::not_found("there is no such page").into()),
        };
        Ok(json.into())
    }

    fn open_pages(&self) -> Result<Arc<OpenPages>> {
        Ok(self.open.lock().clone().ok_or_else(|| ApiError::not_found("no page is open"))?)
    }

    fn state(&self) -> Value {
        let open = self.open.lock().clone();
        json!({
            "url": open.as_ref().map(|open| open.named.pages[0].url.as_str()),
            "file_name": open.as_ref().map(|open| starter::default_path(&open.named.pages[0].url)),
            "has_rows": open.is_some_and(|open| open.options.has_rows),
            "can_open": self.make_fetcher.is_some(),
            "can_save": self.save.is_some(),
        })
    }

    fn open(&self, OpenBody { url }: OpenBody) -> Result<Value> {
        let make_fetcher =
            self.make_fetcher.as_ref().ok_or_else(|| ApiError::bad_request("no other page can be opened"))?;
        let mut url =
            seeds::parse_with_fragment(url.trim()).map_err(|reason| anyhow!("that is no address: {reason}"))?;
        strip_login(&mut url);
        let fetcher = make_fetcher()?;
        // The request has the crawl's headers and cookies.
        ensure!(fetcher.config().scope.covers(host_of(&url)), "{url} is not on one of this crawl's sites");

        let page = Page::new(fetcher.fetch(url)?);
        let output = starter::output_name(&starter::default_path(&page.url));
        let options = DraftOptions { has_rows: false, renders: page.responses.is_some(), output };
        let engine = fetcher.engine().clone();
        let pages = OpenPages::new(&engine, Sample::new(vec![Arc::new(page)], true), Some(fetcher), options);
        *self.open.lock() = Some(Arc::new(pages));
        Ok(self.state())
    }

    fn learn(&self, LessonBody { url, has_rows, given }: LessonBody, saves: bool) -> Result<Value> {
        let open = self.open_pages()?;
        ensure!(open.named.pages[0].url.as_str() == url, "another page has been opened since; open this one again");
        let sample = open.sample(has_rows);
        let draft =
            Draft::learn(sample, &given, &DraftOptions { has_rows, ..open.options.clone() }, open.engine.sandbox())?;
        let message = self.save.as_ref().filter(|_| saves).map(|save| save(&draft)).transpose()?;

        let describe_page = |(page, records): (&Arc<Page>, &Vec<_>)| {
            let shown = &records[..records.len().min(MAX_SHOWN_RECORDS)];
            json!({ "url": page.url.as_str(), "count": records.len(), "records": shown })
        };
        let pages: Vec<Value> = sample.pages.iter().zip(&draft.records).map(describe_page).collect();
        Ok(json!({ "config": draft.text, "pages": pages, "doubts": draft.doubts, "message": message }))
    }
}

fn show_page(open: &OpenPages, request: &ApiRequest) -> Result<ApiResponse> {
    let page = open.page(request)?;
    // The links in a file are relative to no real address.
    let fetcher = open.fetcher.as_ref().filter(|_| open.named.has_urls);
    preview::render_for_picker(page, &fetcher.map(|fetcher| embedded::fetch(page, fetcher)).unwrap_or_default())
}
