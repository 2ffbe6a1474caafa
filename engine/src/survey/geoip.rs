//! Finds where an IP address is and whose network it is on, in the user's MaxMind-format databases.

use std::net::IpAddr;
use std::path::PathBuf;

use anyhow::{Context, Result};
use maxminddb::Reader;
use serde_json::{Map, Value};

/// A field of the `site` record that comes from a GeoIP database.
struct GeoField {
    name: &'static str,
    /// The JSON pointers at which the databases of MaxMind, DB-IP and IPinfo have the field.
    pointers: &'static [&'static str],
}

const FIELDS: [GeoField; 7] = [
    GeoField { name: "country", pointers: &["/country/iso_code", "/registered_country/iso_code", "/country_code"] },
    GeoField { name: "region", pointers: &["/subdivisions/0/names/en", "/region"] },
    GeoField { name: "city", pointers: &["/city/names/en", "/city"] },
    GeoField { name: "latitude", pointers: &["/location/latitude", "/latitude"] },
    GeoField { name: "longitude", pointers: &["/location/longitude", "/longitude"] },
    GeoField { name: "asn", pointers: &["/autonomous_system_number", "/traits/autonomous_system_number", "/asn"] },
    GeoField {
        name: "as_name",
        pointers: &["/autonomous_system_organization", "/traits/autonomous_system_organization", "/as_name"],
    },
];

impl GeoField {
    /// Returns the field's value in the first of `entries` that has it, or null.
    fn value_in(&self, entries: &[Value]) -> Value {
        for entry in entries {
            for pointer in self.pointers {
                if let Some(value) = entry.pointer(pointer)
                    && !value.is_object()
                {
                    return self.normalize(value);
                }
            }
        }
        Value::Null
    }

    /// Turns an ASN that is written as text, such as `AS64496`, into a number. Other values are unchanged.
    fn normalize(&self, value: &Value) -> Value {
        if self.name == "asn"
            && let Some(text) = value.as_str()
            && let Some(digits) = text.strip_prefix("AS")
            && let Ok(number) = digits.parse::<u64>()
        {
            return Value::from(number);
        }
        value.clone()
    }
}

/// The user's GeoIP databases, held in memory, in the order of the config.
pub struct GeoDatabases {
    readers: Vec<Reader<Vec<u8>>>,
}

impl GeoDatabases {
    /// Reads the databases at `paths`.
    pub fn open(paths: &[PathBuf]) -> Result<Self> {
        let mut readers = Vec::new();
        for path in paths {
            let reader = Reader::open_readfile(path)
                .with_context(|| format!("cannot read {} as a MaxMind database", path.display()))?;
            readers.push(reader);
        }
        Ok(Self { readers })
    }

    /// Returns every GeoIP field, each from the first database that has it, or else null.
    ///
    /// With no databases, it returns no fields.
    pub fn locate(&self, address: Option<IpAddr>) -> Result<Map<String, Value>> {
        if self.readers.is_empty() {
            return Ok(Map::new());
        }
        let entries = match address {
            Some(address) => self.entries_for(address)?,
            None => Vec::new(),
        };
        Ok(FIELDS.iter().map(|field| (field.name.to_owned(), field.value_in(&entries))).collect())
    }

    /// Returns the entry for `address` from each database that has one.
    fn entries_for(&self, address: IpAddr) -> Result<Vec<Value>> {
        let mut entries = Vec::new();
        for reader in &self.readers {
            let covers_address = address.is_ipv4() || reader.metadata().ip_version == 6;
            if covers_address && let Some(entry) = reader.lookup(address)?.decode()? {
                entries.push(entry);
            }
        }
        Ok(entries)
    }
}
