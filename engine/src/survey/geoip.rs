//! Where an address is and whose network it is on, from the user's MaxMind-format files.

use std::net::IpAddr;
use std::path::PathBuf;

use anyhow::{Context, Result};
use maxminddb::Reader;
use serde_json::{Map, Value};

/// Each field, and where the files of MaxMind, DB-IP and IPinfo have it.
const FIELDS: [(&str, &[&str]); 7] = [
    ("country", &["/country/iso_code", "/registered_country/iso_code", "/country_code"]),
    ("region", &["/subdivisions/0/names/en", "/region"]),
    ("city", &["/city/names/en", "/city"]),
    ("latitude", &["/location/latitude", "/latitude"]),
    ("longitude", &["/location/longitude", "/longitude"]),
    ("asn", &["/autonomous_system_number", "/traits/autonomous_system_number", "/asn"]),
    ("as_name", &["/autonomous_system_organization", "/traits/autonomous_system_organization", "/as_name"]),
];

pub struct Maps(Vec<Reader<Vec<u8>>>);

impl Maps {
    pub fn open(paths: &[PathBuf]) -> Result<Self> {
        let open = |path: &PathBuf| {
            Reader::open_readfile(path).with_context(|| format!("cannot read {} as a MaxMind database", path.display()))
        };
        paths.iter().map(open).collect::<Result<_>>().map(Self)
    }

    /// Every field, from the first file that has it. With no file, none.
    pub fn locate(&self, address: Option<IpAddr>) -> Result<Map<String, Value>> {
        let mut entries: Vec<Value> = Vec::new();
        for map in &self.0 {
            if let Some(address) = address.filter(|address| address.is_ipv4() || map.metadata().ip_version == 6) {
                entries.extend(map.lookup(address)?.decode()?);
            }
        }
        let field = |(name, places): &(&str, &[&str])| {
            let mut found = entries.iter().flat_map(|entry| places.iter().filter_map(|place| entry.pointer(place)));
            let value = found.find(|value| !value.is_object()).cloned().unwrap_or_default();
            let number =
                value.as_str().filter(|_| *name == "asn").and_then(|text| text.strip_prefix("AS")?.parse::<u64>().ok());
            (name.to_string(), number.map_or(value, Value::from))
        };
        Ok(FIELDS.iter().filter(|_| !self.0.is_empty()).map(field).collect())
    }
}
