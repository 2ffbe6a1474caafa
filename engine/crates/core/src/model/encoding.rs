//! The stored form of the types that have gained fields since the first release.
//!
//! A value that uses none of the later fields is stored exactly as that release stored it. Any other has a mark that
//! the first release never wrote, so both kinds can be read.

use bincode::de::Decoder;
use bincode::enc::Encoder;
use bincode::error::{DecodeError, EncodeError};
use bincode::{Decode, Encode, impl_borrow_decode};

use super::{Request, Reuse, Stats};

/// The flags of a request say which of its optional parts follow. The first alone is how bincode stores an `Option`.
const HAS_OPTIONS: u8 = 1;
const HAS_INPUT: u8 = 2;
const HAS_REUSE: u8 = 4;

/// Comes in place of the first count, and says that a list of later counts precedes it.
const LATER_COUNTS_MARK: u64 = u64::MAX;

impl Encode for Request {
    fn encode<E: Encoder>(&self, encoder: &mut E) -> Result<(), EncodeError> {
        self.url.encode(encoder)?;
        self.source.encode(encoder)?;
        self.priority.encode(encoder)?;
        self.depth.encode(encoder)?;
        self.parent.encode(encoder)?;
        self.growth.encode(encoder)?;

        let has_reuse = self.reuse != Reuse::default();
        let flags = (u8::from(self.options.is_some()) * HAS_OPTIONS)
            | (u8::from(self.input.is_some()) * HAS_INPUT)
            | (u8::from(has_reuse) * HAS_REUSE);
        flags.encode(encoder)?;
        if let Some(options) = &self.options {
            options.encode(encoder)?;
        }
        if let Some(input) = &self.input {
            input.encode(encoder)?;
        }
        if has_reuse {
            self.reuse.encode(encoder)?;
        }
        self.redirects.encode(encoder)
    }
}

impl<Context> Decode<Context> for Request {
    fn decode<D: Decoder<Context = Context>>(decoder: &mut D) -> Result<Self, DecodeError> {
        let mut request = Self::new(String::decode(decoder)?, Decode::decode(decoder)?);
        request.priority = Decode::decode(decoder)?;
        request.depth = Decode::decode(decoder)?;
        request.parent = Decode::decode(decoder)?;
        request.growth = Decode::decode(decoder)?;

        let flags = u8::decode(decoder)?;
        if flags & HAS_OPTIONS != 0 {
            request.options = Some(Decode::decode(decoder)?);
        }
        if flags & HAS_INPUT != 0 {
            request.input = Some(Decode::decode(decoder)?);
        }
        if flags & HAS_REUSE != 0 {
            request.reuse = Decode::decode(decoder)?;
        }
        request.redirects = Decode::decode(decoder)?;
        Ok(request)
    }
}

impl_borrow_decode!(Request);

impl Encode for Stats {
    fn encode<E: Encoder>(&self, encoder: &mut E) -> Result<(), EncodeError> {
        // A new count goes at the end of this list.
        let later_counts = [self.reused, self.rendered, self.unchanged_files];
        if later_counts.iter().any(|&count| count > 0) {
            LATER_COUNTS_MARK.encode(encoder)?;
            later_counts.as_slice().encode(encoder)?;
        }

        self.fetched.encode(encoder)?;
        self.records.encode(encoder)?;
        self.enqueued.encode(encoder)?;
        self.dequeued.encode(encoder)?;
        self.responses.encode(encoder)?;
        self.response_ms.encode(encoder)?;
        self.active_ms.encode(encoder)?;
        self.failures.encode(encoder)?;
        self.skipped_links.encode(encoder)?;
        self.script_only_pages.encode(encoder)?;
        self.plugins.encode(encoder)?;
        self.kinds.encode(encoder)
    }
}

impl<Context> Decode<Context> for Stats {
    fn decode<D: Decoder<Context = Context>>(decoder: &mut D) -> Result<Self, DecodeError> {
        let mut later_counts = Vec::<u64>::new();
        let mut fetched = u64::decode(decoder)?;
        if fetched == LATER_COUNTS_MARK {
            later_counts = Decode::decode(decoder)?;
            fetched = Decode::decode(decoder)?;
        }
        let later_count = |index: usize| later_counts.get(index).copied().unwrap_or(0);

        Ok(Self {
            fetched,
            records: Decode::decode(decoder)?,
            enqueued: Decode::decode(decoder)?,
            dequeued: Decode::decode(decoder)?,
            responses: Decode::decode(decoder)?,
            response_ms: Decode::decode(decoder)?,
            active_ms: Decode::decode(decoder)?,
            failures: Decode::decode(decoder)?,
            skipped_links: Decode::decode(decoder)?,
            script_only_pages: Decode::decode(decoder)?,
            plugins: Decode::decode(decoder)?,
            kinds: Decode::decode(decoder)?,
            reused: later_count(0),
            rendered: later_count(1),
            unchanged_files: later_count(2),
        })
    }
}

impl_borrow_decode!(Stats);

#[cfg(test)]
mod tests {
    use std::fmt::Debug;

    use bincode::config::standard;

    use super::*;
    use crate::model::{InputRow, RequestOptions, Source};

    fn encoded<T: Encode + Decode<()> + PartialEq + Debug>(value: T) -> Vec<u8> {
        let bytes = bincode::encode_to_vec(&value, standard()).unwrap();
        assert_eq!(bincode::decode_from_slice(&bytes, standard()).unwrap(), (value, bytes.len()));
        bytes
    }

    #[test]
    fn a_value_with_no_later_field_has_the_bytes_of_the_first_release() {
        let plain = Request { depth: 7, ..Request::new("u", Source::Plugin) };
        assert_eq!(encoded(plain.clone()), [1, b'u', 2, 2, 7, 0, 0, 0, 0]);

        let options = Some(Box::new(RequestOptions { body: vec![9], ..RequestOptions::default() }));
        assert_eq!(encoded(Request { options, ..plain }), [1, b'u', 2, 2, 7, 0, 0, 1, 0, 0, 1, 9, 0, 0]);
        assert_eq!(encoded(Stats { fetched: 3, ..Stats::default() }), [3, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]);
    }

    #[test]
    fn later_fields_are_read_back() {
        let input = Some(Box::new(InputRow { id: u64::MAX, json: "{}".to_owned() }));
        let options = Some(Box::default());
        encoded(Request { input, options, reuse: Reuse::Forbidden, ..Request::new("u", Source::Seed) });
        encoded(Stats { fetched: 3, reused: 4, rendered: 5, records: 6, ..Stats::default() });
    }
}
