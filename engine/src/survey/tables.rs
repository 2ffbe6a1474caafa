//! The tables that a survey has in a database from the start, so that a query works on a list with nothing to report.
//!
//! They list the fields that [`super::records`] sets, in the same order.

use scrape_core::config::Config;
use scrape_core::model::fields::Type::{Boolean, Integer, Json, Null, Text};

use super::FAILURE_KIND;
use crate::output::DeclaredTable;

/// This has the columns of every part, so that a query about sites does not depend on which parts are on.
const SITE: DeclaredTable = DeclaredTable {
    kind: "site",
    fields: &[
        ("host", Text),
        ("domain", Text),
        ("status", Integer),
        ("error", Text),
        ("final_url", Text),
        ("final_domain", Text),
        ("redirect_count", Integer),
        ("response_ms", Integer),
        ("http_version", Text),
        ("content_type", Text),
        ("server", Text),
        ("hsts", Text),
        ("title", Text),
        ("description", Text),
        ("keywords", Json),
        ("canonical", Text),
        ("language", Text),
        ("mobile", Boolean),
        ("ip", Text),
        ("reverse_dns", Text),
        ("spf", Text),
        ("dmarc", Text),
        ("country", Text),
        ("region", Text),
        ("city", Text),
        // Some GeoIP databases have these two as numbers, and others as text.
        ("latitude", Null),
        ("longitude", Null),
        ("asn", Integer),
        ("as_name", Text),
        ("tls_version", Text),
        ("certificate_trusted", Boolean),
        ("certificate_issuer", Text),
        ("certificate_expires_at", Text),
        ("registered", Boolean),
        ("registrar", Text),
        ("registered_on", Text),
        ("expires_on", Text),
        ("domain_status", Json),
        ("registration_source", Text),
    ],
};

const FAILURE: DeclaredTable =
    DeclaredTable { kind: FAILURE_KIND, fields: &[("part", Text), ("subject", Text), ("detail", Text)] };

const HTTP: &[DeclaredTable] = &[
    DeclaredTable {
        kind: "redirect",
        fields: &[("step", Integer), ("status", Integer), ("url", Text), ("location", Text)],
    },
    DeclaredTable { kind: "header", fields: &[("name", Text), ("value", Text)] },
    DeclaredTable {
        kind: "cookie",
        fields: &[
            ("name", Text),
            ("domain", Text),
            ("path", Text),
            ("secure", Boolean),
            ("http_only", Boolean),
            ("same_site", Text),
            ("persistent", Boolean),
        ],
    },
];

const PAGE: &[DeclaredTable] = &[
    DeclaredTable { kind: "structured_data", fields: &[("syntax", Text), ("type", Text), ("data", Json)] },
    DeclaredTable { kind: "social_link", fields: &[("network", Text), ("url", Text)] },
    DeclaredTable { kind: "analytics_id", fields: &[("service", Text), ("id", Text)] },
];

const TECHNOLOGIES: &[DeclaredTable] = &[DeclaredTable {
    kind: "technology",
    fields: &[("name", Text), ("version", Text), ("category", Text), ("categories", Json), ("confidence", Integer)],
}];

const DNS: &[DeclaredTable] =
    &[DeclaredTable { kind: "dns", fields: &[("name", Text), ("type", Text), ("value", Text), ("priority", Integer)] }];

const TLS: &[DeclaredTable] = &[
    DeclaredTable {
        kind: "certificate",
        fields: &[
            ("endpoint", Text),
            ("version", Text),
            ("cipher", Text),
            ("key", Text),
            ("subject", Text),
            ("issuer", Text),
            ("not_before", Text),
            ("not_after", Text),
            ("trusted", Boolean),
            ("problem", Text),
            ("sha256", Text),
        ],
    },
    DeclaredTable { kind: "certificate_name", fields: &[("endpoint", Text), ("name", Text)] },
    DeclaredTable { kind: "certificate_policy", fields: &[("endpoint", Text), ("policy", Text)] },
];

const FINDINGS: &[DeclaredTable] =
    &[DeclaredTable { kind: "finding", fields: &[("finding", Text), ("subject", Text), ("detail", Text)] }];

/// Returns the tables of the parts that the config's survey has turned on. There are none if it has no survey.
pub fn declared_tables(config: &Config) -> Vec<DeclaredTable> {
    let Some(settings) = &config.survey else { return Vec::new() };
    let parts = [
        (settings.http, HTTP),
        (settings.page, PAGE),
        (settings.technologies, TECHNOLOGIES),
        (settings.dns, DNS),
        (settings.tls, TLS),
        (settings.findings, FINDINGS),
    ];

    let mut tables = vec![SITE, FAILURE];
    for (is_on, part_tables) in parts {
        if is_on {
            tables.extend(part_tables);
        }
    }
    tables
}
