//! A run at a glance: its state, figures, hosts and plugins.

use std::cmp::Reverse;

use anyhow::Result;
use serde_json::{Value, json};

use super::Crawl;
use super::log::{LogBuffer, Topic};
use super::view::View;
use crate::job::status;
use crate::store::StoredRun;
use scrape_core::model::PluginStats;

const HOSTS_SHOWN: usize = 100;
const LINES_SHOWN: usize = 100;

pub fn state(crawl: &Crawl, stored: &StoredRun, has_token: bool) -> Result<Value> {
    let mut state = status::describe(&crawl.name, stored)?;
    state["runs"] = stored.runs().numbers()?.into();
    state["is_paused"] = crawl.is_paused().into();
    state["has_helm"] = crawl.job.is_some().into();
    state["has_token"] = has_token.into();
    Ok(state)
}

pub fn figures(crawl: &Crawl, stored: &StoredRun, view: &View) -> Result<Value> {
    let (stats, live) =
        (&stored.run().stats, crawl.snapshot(view.run).map(|snapshot| snapshot.hosts).unwrap_or_default());
    let mut others: Vec<_> = view.hosts.iter().collect();
    others.sort_unstable_by_key(|(name, counts)| (Reverse(counts.fetched + counts.failed), *name));
    let others = others.into_iter().filter(|(name, _)| live.iter().all(|host| host.host != **name));
    let mut busy: Vec<_> = live.iter().collect();
    busy.sort_by_key(|host| (host.queued == 0, &host.host));
    let rows = busy.into_iter().map(|host| (&host.host, Some(host))).chain(others.map(|(name, _)| (name, None)));
    let row = |(name, live)| {
        let counts = view.hosts.get(name).copied().unwrap_or_default();
        json!({ "host": name, "fetched": counts.fetched, "failed": counts.failed, "live": live })
    };
    Ok(json!({ "is_behind": view.is_behind, "workers": crawl.runs.workers(view.run)?, "fetched": stats.fetched,
        "failed": stats.failed(),
        "queued": stats.queued(),
        "records": stats.records,
        "failures": stats.failures,
        "mean": view.timeline.times.mean(),
        "p95": view.timeline.times.p95(),
        "steps": view.timeline.steps(),
        "hosts": rows.take(HOSTS_SHOWN).map(row).collect::<Value>(),
        "host_count": view.hosts.len() }))
}

pub fn plugins(stored: &StoredRun, view: &View, log: &LogBuffer) -> Value {
    let run = stored.run();
    let lines = |topic: Topic| {
        let lines = log.lines(|line| {
            line.topic == topic && line.time >= run.started_at && run.finished.is_none_or(|(end, _)| line.time <= end)
        });
        json!(lines.iter().rev().take(LINES_SHOWN).collect::<Vec<_>>())
    };
    let plugin = |(name, stats): (&String, &PluginStats)| json!({ "name": name, "tally": stats, "log": lines(Topic::Log(name.clone())), "swaps": lines(Topic::Swap(name.clone())) });
    let pages = view.feed.pages().filter(|page| !page.source.is_sitemap()).take(50);
    json!({
        "is_behind": view.is_behind,
        "plugins": run.stats.plugins.iter().map(plugin).collect::<Value>(),
        "pages": pages.map(|page| &page.url).collect::<Vec<_>>(),
    })
}
