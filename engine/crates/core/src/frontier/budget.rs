//! Enforces `max_pages`, for the crawl and for each `[site]` that sets it. The store grants shares of each limit, and
//! the frontier never starts more pages than it has been granted.

use std::collections::HashMap;

use crate::config::PageLimit;

/// This worker's share of each page limit. A limit with no entry has not been asked for.
#[derive(Debug, Default)]
pub struct Budgets(HashMap<PageLimit, Share>);

#[derive(Debug)]
enum Share {
    /// This many granted pages are unspent. At zero, the store may have more.
    Left(u64),
    /// The store has no more pages to grant.
    Exhausted,
}

/// Whether a host's page limits let a new page start.
pub enum BudgetStatus<'a> {
    /// Every limit has a page left.
    Available,
    /// The store must first be asked for a share of this limit.
    NeedsGrant(&'a PageLimit),
    /// One of the limits has been reached.
    Exhausted,
}

impl Budgets {
    /// Returns whether a page that counts against all of `limits` can start.
    pub fn status<'a>(&self, limits: &'a [PageLimit]) -> BudgetStatus<'a> {
        if limits.iter().any(|limit| self.is_exhausted(limit)) {
            return BudgetStatus::Exhausted;
        }
        for limit in limits {
            if matches!(self.0.get(limit), None | Some(Share::Left(0))) {
                return BudgetStatus::NeedsGrant(limit);
            }
        }
        BudgetStatus::Available
    }

    /// Returns whether the store has said that `limit` is reached.
    pub fn is_exhausted(&self, limit: &PageLimit) -> bool {
        matches!(self.0.get(limit), Some(Share::Exhausted))
    }

    /// Records a share that the store has granted. Zero pages means that the limit is reached.
    pub fn grant(&mut self, limit: PageLimit, pages: u64) {
        let share = if pages == 0 { Share::Exhausted } else { Share::Left(pages) };
        self.0.insert(limit, share);
    }

    /// Forgets which limits were exhausted, since another worker may have given a share back, and returns whether any
    /// was. With `drop_shares`, this worker's unspent shares are forgotten too.
    pub fn reopen(&mut self, drop_shares: bool) -> bool {
        let was_exhausted = self.0.values().any(|share| matches!(share, Share::Exhausted));
        if drop_shares {
            self.0.clear();
        } else {
            self.0.retain(|_, share| matches!(share, Share::Left(_)));
        }
        was_exhausted
    }

    /// Counts one page against each of `limits`, whose status must be [`BudgetStatus::Available`].
    pub fn spend(&mut self, limits: &[PageLimit]) {
        for limit in limits {
            if let Some(Share::Left(pages)) = self.0.get_mut(limit) {
                *pages -= 1;
            }
        }
    }

    /// Returns how many of `pages` fit into what is left of every one of `limits`.
    pub fn cap(&self, pages: u64, limits: &[PageLimit]) -> u64 {
        limits.iter().map(|limit| self.pages_left(limit)).fold(pages, u64::min)
    }

    fn pages_left(&self, limit: &PageLimit) -> u64 {
        match self.0.get(limit) {
            Some(Share::Left(pages)) => *pages,
            Some(Share::Exhausted) => 0,
            None => limit.pages,
        }
    }
}
