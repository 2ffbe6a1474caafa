//! Implements the host functions that belong to no resource, which `wit/plugin.wit` documents. An error from one ends
//! the call.

use scrape_core::html::{self, Selector, XPath};
use scrape_values::{Locale, Price, date, signing};
use url::Url;
use wasmtime::Result;

use super::call::Call;
use super::scrape::plugin::host::{self, Level};

/// Only this much of a text is searched for a date.
const MAX_DATE_TEXT_BYTES: usize = 1 << 20;

impl host::Host for Call {
    fn config(&mut self) -> Result<String> {
        Ok(self.plugin.config.clone())
    }

    fn check_selector(&mut self, css: String) -> Result<Result<(), String>> {
        Ok(Selector::parse(&css).map(drop))
    }

    fn check_xpath(&mut self, expression: String) -> Result<Result<(), String>> {
        Ok(XPath::parse(&expression).map(drop))
    }

    fn find_all(&mut self, pattern: String, text: String) -> Result<Result<Vec<String>, String>> {
        let found = self.time.search(|deadline| html::find_all(&pattern, &text, deadline));
        found.map_err(|error| self.search_error(error))
    }

    fn parse_url(&mut self, url: String, base: Option<String>) -> Result<Option<String>> {
        let parsed = match base {
            Some(base) => Url::parse(&base).and_then(|base| base.join(&url)),
            None => Url::parse(&url),
        };
        Ok(parsed.ok().map(String::from))
    }

    fn parse_price(&mut self, text: String, locale: Option<String>) -> Result<Option<f64>> {
        let price = Price::parse(&text, locale.as_deref().and_then(Locale::new));
        Ok(price.map(|price| price.amount))
    }

    fn parse_number(&mut self, text: String, locale: Option<String>) -> Result<Option<f64>> {
        match locale.as_deref().and_then(Locale::new) {
            Some(locale) => Ok(locale.parse_number(&text)),
            None => Ok(scrape_values::parse_number(&text)),
        }
    }

    fn parse_date(&mut self, text: String, locale: Option<String>) -> Result<Option<String>> {
        // The reader keeps a token for each word, in memory that the plugin's limit does not count.
        let start = &text[..text.floor_char_boundary(MAX_DATE_TEXT_BYTES)];
        Ok(date::parse(start, locale.as_deref(), &self.subject.time().to_string()))
    }

    fn sha256(&mut self, data: Vec<u8>) -> Result<Vec<u8>> {
        Ok(signing::sha256(&data))
    }

    fn hmac_sha256(&mut self, key: Vec<u8>, data: Vec<u8>) -> Result<Vec<u8>> {
        Ok(signing::hmac_sha256(&key, &data))
    }

    fn to_base64(&mut self, data: Vec<u8>) -> Result<String> {
        Ok(signing::to_base64(&data))
    }

    fn from_base64(&mut self, text: String) -> Result<Option<Vec<u8>>> {
        Ok(signing::from_base64(&text))
    }

    fn log(&mut self, level: Level, message: String) -> Result<()> {
        self.log_message(level, &message);
        Ok(())
    }
}
