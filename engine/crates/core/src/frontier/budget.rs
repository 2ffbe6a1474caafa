//! `max_pages`, for the crawl and for each `[site]` that sets it. The store grants shares, and they are spent here.

use std::collections::HashMap;

use crate::config::PageLimit;

#[derive(Debug, Default)]
pub struct Budgets(HashMap<PageLimit, Share>);

#[derive(Debug)]
enum Share {
    Left(u64),
    Exhausted,
}

pub enum Allowance<'a> {
    Open,
    Ask(&'a PageLimit),
    Closed,
}

impl Budgets {
    pub fn allowance<'a>(&self, limits: &'a [PageLimit]) -> Allowance<'a> {
        if limits.iter().any(|limit| self.is_exhausted(limit)) {
            return Allowance::Closed;
        }
        let is_empty = |limit: &&PageLimit| matches!(self.0.get(limit), None | Some(Share::Left(0)));
        limits.iter().find(is_empty).map_or(Allowance::Open, Allowance::Ask)
    }

    pub fn is_exhausted(&self, limit: &PageLimit) -> bool {
        matches!(self.0.get(limit), Some(Share::Exhausted))
    }

    pub fn grant(&mut self, limit: PageLimit, pages: u64) {
        self.0.insert(limit, if pages == 0 { Share::Exhausted } else { Share::Left(pages) });
    }

    /// Forgets that limits were used up, since another worker may have given a share back. With `and_shares`, these are
    /// given back too. Returns whether any had been.
    pub fn reopen(&mut self, and_shares: bool) -> bool {
        let any = self.0.values().any(|share| matches!(share, Share::Exhausted));
        self.0.retain(|_, share| !and_shares && matches!(share, Share::Left(_)));
        any
    }

    pub fn spend(&mut self, limits: &[PageLimit]) {
        for limit in limits {
            if let Some(Share::Left(pages)) = self.0.get_mut(limit) {
                *pages -= 1;
            }
        }
    }

    /// The fewest pages left under any of these limits.
    pub fn left(&self, limits: &[PageLimit]) -> Option<u64> {
        let left = |limit: &PageLimit| match self.0.get(limit) {
            Some(Share::Left(pages)) => *pages,
            Some(Share::Exhausted) => 0,
            None => limit.pages,
        };
        limits.iter().map(left).min()
    }
}
