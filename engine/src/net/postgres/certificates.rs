//! Follows a certificate's chain of issuers to a trusted root, for the certificates and revocation lists that rustls
//! cannot read. It knows few extensions, and refuses an authority that is restricted in any way that it does not know.

use std::time::Duration;

use rustls::pki_types::{
    CertificateDer, CertificateRevocationListDer, SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer, UnixTime,
};
use rustls::{CertificateError, Error};
use webpki::RawPublicKeyEntity;
use x509_parser::certificate::X509Certificate;
use x509_parser::extensions::ParsedExtension;
use x509_parser::prelude::FromDer;
use x509_parser::revocation_list::CertificateRevocationList;
use x509_parser::time::ASN1Time;

/// The most certificates that are considered, of those that a server sends besides its own.
const MAX_INTERMEDIATES: usize = 8;

type Algorithms = [&'static dyn SignatureVerificationAlgorithm];

/// Parses a certificate of any version.
pub(super) fn parse<'a>(der: &'a CertificateDer<'_>) -> Result<X509Certificate<'a>, Error> {
    match X509Certificate::from_der(der) {
        Ok(([], certificate)) => Ok(certificate),
        _ => Err(CertificateError::BadEncoding.into()),
    }
}

/// Returns whether `signature` was made over `message` with the key of `signer`, by one of `algorithms`.
pub(super) fn has_signed(signer: &X509Certificate, message: &[u8], signature: &[u8], algorithms: &Algorithms) -> bool {
    let public_key = SubjectPublicKeyInfoDer::from(signer.public_key().raw);
    let Ok(key) = RawPublicKeyEntity::try_from(&public_key) else { return false };
    algorithms.iter().any(|algorithm| key.verify_signature(*algorithm, message, signature).is_ok())
}

/// Fails unless a certificate is valid at the time `now`.
pub(super) fn check_dates(certificate: &X509Certificate, now: UnixTime) -> Result<(), Error> {
    let not_before = unix_time(certificate.validity().not_before);
    let not_after = unix_time(certificate.validity().not_after);
    if now < not_before {
        return Err(CertificateError::NotValidYetContext { time: now, not_before }.into());
    }
    if now > not_after {
        return Err(CertificateError::ExpiredContext { time: now, not_after }.into());
    }
    Ok(())
}

fn unix_time(time: ASN1Time) -> UnixTime {
    UnixTime::since_unix_epoch(Duration::from_secs(time.timestamp().try_into().unwrap_or(0)))
}

/// The authorities that may have issued one server's certificate, at one time.
pub(super) struct ChainChecker<'a> {
    roots: Vec<X509Certificate<'a>>,
    intermediates: Vec<X509Certificate<'a>>,
    algorithms: &'static Algorithms,
    now: UnixTime,
}

impl<'a> ChainChecker<'a> {
    /// Keeps those of the trusted `roots` and the server's `intermediates` that are authorities and are in date.
    pub fn new(
        roots: &'a [CertificateDer<'_>],
        intermediates: &'a [CertificateDer<'_>],
        algorithms: &'static Algorithms,
        now: UnixTime,
    ) -> Self {
        let parse_current = |der| parse(der).ok().filter(|certificate| check_dates(certificate, now).is_ok());
        // An old root does not say whether it is an authority. The user has said so by trusting it.
        let may_be_root = |root: &X509Certificate| root.is_ca() || matches!(root.basic_constraints(), Ok(None));
        let roots = roots.iter().filter_map(parse_current).filter(may_be_root).collect();
        let intermediates = intermediates
            .iter()
            .take(MAX_INTERMEDIATES)
            .filter_map(parse_current)
            .filter(|found| found.is_ca())
            .collect();
        Self { roots, intermediates, algorithms, now }
    }

    /// Returns the roots that were kept.
    pub fn usable_roots(&self) -> impl Iterator<Item = CertificateDer<'a>> {
        self.roots.iter().map(|root| CertificateDer::from(root.as_raw()))
    }

    /// Fails unless `leaf` leads to a root. With `lists`, no certificate on the way may be revoked.
    pub fn check_chain(
        &self,
        leaf: &X509Certificate<'a>,
        lists: Option<&[CertificateRevocationListDer]>,
    ) -> Result<(), Error> {
        let mut certificate = leaf;
        let mut has_passed_root = false;
        for authorities_below in 0..=MAX_INTERMEDIATES {
            let root = self.find_issuer(certificate, &self.roots);
            let Some(issuer) = root.or_else(|| self.find_issuer(certificate, &self.intermediates)) else { break };
            check_authority(issuer, authorities_below)?;
            if let Some(lists) = lists {
                self.check_revocation(certificate, issuer, lists)?;
            }

            // The file may hold an intermediate authority too. The one above it may have revoked it, so that is next.
            has_passed_root |= root.is_some();
            if root.is_some() && issuer.subject() == issuer.issuer() {
                break;
            }
            certificate = issuer;
        }
        if has_passed_root { Ok(()) } else { Err(CertificateError::UnknownIssuer.into()) }
    }

    fn find_issuer<'c>(
        &self,
        certificate: &X509Certificate,
        candidates: &'c [X509Certificate<'a>],
    ) -> Option<&'c X509Certificate<'a>> {
        let signed_part = certificate.tbs_certificate.as_ref();
        candidates.iter().find(|candidate| {
            candidate.subject().as_raw() == certificate.issuer().as_raw()
                && has_signed(candidate, signed_part, &certificate.signature_value.data, self.algorithms)
        })
    }

    /// Fails unless `issuer` has a complete and current list among `lists`, and no current list has `certificate`.
    pub fn check_revocation(
        &self,
        certificate: &X509Certificate,
        issuer: &X509Certificate,
        lists: &[CertificateRevocationListDer],
    ) -> Result<(), Error> {
        let mut has_complete_list = false;
        for der in lists {
            let Ok((_, list)) = CertificateRevocationList::from_der(der) else {
                return Err(Error::General("a revocation list cannot be read".to_owned()));
            };
            if !self.is_current_list_of(&list, issuer) {
                continue;
            }
            if list.iter_revoked_certificates().any(|revoked| *revoked.serial() == certificate.serial) {
                return Err(Error::General("the certificate, or that of its authority, has been revoked".to_owned()));
            }
            // A critical extension marks a list that covers only some certificates, or only the latest changes.
            has_complete_list |= list.extensions().iter().all(|extension| !extension.critical);
        }

        if has_complete_list {
            return Ok(());
        }
        Err(Error::General(
            "one of the certificate's authorities has no complete and current revocation list".to_owned(),
        ))
    }

    fn is_current_list_of(&self, list: &CertificateRevocationList, issuer: &X509Certificate) -> bool {
        let has_begun = unix_time(list.last_update()) <= self.now;
        let has_expired = list.next_update().is_some_and(|time| unix_time(time) < self.now);
        has_begun
            && !has_expired
            && list.issuer().as_raw() == issuer.subject().as_raw()
            && has_signed(issuer, list.tbs_cert_list.as_ref(), &list.signature_value.data, self.algorithms)
    }
}

/// Fails unless an authority's extensions let it vouch for any server, through `authorities_below` other authorities.
fn check_authority(authority: &X509Certificate, authorities_below: usize) -> Result<(), Error> {
    for extension in authority.extensions() {
        let is_allowed = match extension.parsed_extension() {
            ParsedExtension::BasicConstraints(constraints) => {
                constraints.path_len_constraint.is_none_or(|limit| authorities_below <= limit as usize)
            }
            ParsedExtension::KeyUsage(usage) => usage.key_cert_sign(),
            ParsedExtension::ExtendedKeyUsage(usage) => usage.server_auth,
            ParsedExtension::NameConstraints(_) | ParsedExtension::ParseError { .. } => false,
            _ => !extension.critical,
        };
        if !is_allowed {
            let oid = &extension.oid;
            return Err(Error::General(format!(
                "an authority of the certificate is restricted by its extension {oid}"
            )));
        }
    }
    Ok(())
}
