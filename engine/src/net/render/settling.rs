//! Decides when a page has stopped gaining content. It has no clock, so each time is given to it.
//!
//! A quiet network does not show that, since a script may add a list's items on a timer, with no request.

use std::time::{Duration, Instant};

use super::driver::NETWORK_IDLE_TIMEOUT;

/// A page that is making requests counts as growing for this long after it has gained content.
const MAX_PAUSE_IN_GROWTH: Duration = Duration::from_secs(2);

/// What has been seen of a page during one wait for it to be quiet.
pub(super) struct Settling {
    start: Instant,
    quiet_period: Duration,
    /// The most content that the page has had. Only more than this is growth, so a slide show does not grow for ever.
    most_content: Option<u64>,
    last_growth: Option<Instant>,
}

impl Settling {
    /// Begins a wait at `start`.
    pub fn new(start: Instant, quiet_period: Duration) -> Self {
        Self { start, quiet_period, most_content: None, last_growth: None }
    }

    /// Notes how much content the page has.
    pub fn note_content(&mut self, amount: u64, now: Instant) {
        if self.most_content.is_some_and(|most| amount > most) {
            self.last_growth = Some(now);
        }
        self.most_content = self.most_content.max(Some(amount));
    }

    /// Returns whether the page has gained no content for the quiet period.
    pub fn is_content_quiet(&self, now: Instant) -> bool {
        self.last_growth.is_none_or(|growth| now >= growth + self.quiet_period)
    }

    /// Returns whether the page has gained content so recently that more is likely to come.
    pub fn is_growing(&self, now: Instant) -> bool {
        self.last_growth.is_some_and(|growth| now <= growth + MAX_PAUSE_IN_GROWTH + self.quiet_period)
    }

    /// Returns whether requests have gone on for too long, and bring no content. `last_activity` is when one last began
    /// or ended, so a single slow request is waited for.
    pub fn is_endless(&self, last_activity: Instant) -> bool {
        last_activity > self.start + NETWORK_IDLE_TIMEOUT + self.quiet_period && !self.is_growing(last_activity)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const QUIET: Duration = Duration::from_millis(300);
    const SECOND: Duration = Duration::from_secs(1);

    /// Returns the wait for a page that has had these amounts of content, a second apart, and the time of the last.
    fn after(amounts: &[u64]) -> (Settling, Instant) {
        let start = Instant::now();
        let mut settling = Settling::new(start, QUIET);
        let mut now = start;
        for &amount in amounts {
            now += SECOND;
            settling.note_content(amount, now);
        }
        (settling, now)
    }

    #[test]
    fn content_is_quiet_once_it_has_not_grown_for_the_quiet_period() {
        let (settling, now) = after(&[1, 2]);
        assert!(!settling.is_content_quiet(now + QUIET / 2));
        assert!(settling.is_content_quiet(now + QUIET));
    }

    #[test]
    fn content_that_is_only_replaced_does_not_prolong_the_wait() {
        for amounts in [&[5][..], &[5, 5], &[5, 3, 5]] {
            let (settling, now) = after(amounts);
            assert!(settling.is_content_quiet(now), "{amounts:?}");
        }
    }

    #[test]
    fn requests_are_waited_for_beyond_their_limit_only_while_they_bring_content() {
        let (settling, now) = after(&[1, 2, 2, 2, 2]);
        assert!(!settling.is_endless(now));
        assert!(settling.is_endless(now + SECOND));

        let (settling, now) = after(&[1, 2, 3, 4, 5, 6, 7, 8]);
        assert!(!settling.is_endless(now + SECOND));
        assert!(settling.is_endless(now + 3 * SECOND));
    }
}
