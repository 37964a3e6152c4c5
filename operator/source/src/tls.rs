//! Whom to trust, and who to be.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};

use crate::archive::sha256;
use crate::error::Error;

/// Read when first needed. A host that has none can still use HTTP and its own authorities.
static SYSTEM: LazyLock<Trusted> = LazyLock::new(|| Trusted::new(rustls_native_certs::load_native_certs().certs));

#[derive(Debug)]
struct Trusted {
    roots: RootCertStore,
    /// Of each certificate, as a server may present one of them as its own.
    digests: HashSet<String>,
}

pub(crate) fn config(ca_pem: &[u8], identity_pem: Option<&[u8]>, skip_verify: bool) -> Result<ClientConfig, Error> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let given = match ca_pem.trim_ascii() {
        [] => Vec::new(),
        pem => certificates(pem).ok_or_else(|| Error::invalid("the CA certificates are not valid PEM"))?,
    };
    let algorithms = provider.signature_verification_algorithms;
    let verifier = Verifier { given: Trusted::new(given), skip_verify, algorithms };
    let builder = ClientConfig::builder_with_provider(Arc::clone(&provider))
        .with_safe_default_protocol_versions()
        .map_err(Error::failed)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let Some(pem) = identity_pem else { return Ok(builder.with_no_client_auth()) };
    let identity = identity(pem, &provider)
        .ok_or_else(|| Error::invalid("the client certificate and key are not valid PEM, or the key is encrypted"))?;
    Ok(builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity))))
}

fn certificates(pem: &[u8]) -> Option<Vec<CertificateDer<'static>>> {
    CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>().ok().filter(|found| !found.is_empty())
}

fn identity(pem: &[u8], provider: &CryptoProvider) -> Option<CertifiedKey> {
    let key = provider.key_provider.load_private_key(PrivateKeyDer::from_pem_slice(pem).ok()?).ok()?;
    Some(CertifiedKey::new(certificates(pem)?, key))
}

impl Trusted {
    fn new(certificates: Vec<CertificateDer<'static>>) -> Self {
        let (mut roots, digests) = (RootCertStore::empty(), certificates.iter().map(|der| sha256(der)).collect());
        roots.add_parsable_certificates(certificates);
        Self { roots, digests }
    }
}

#[derive(Debug)]
struct Verifier {
    given: Trusted,
    skip_verify: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        server: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.skip_verify {
            return Ok(ServerCertVerified::assertion());
        }
        let parsed = ParsedCertificate::try_from(server)?;
        let verify = |Trusted { roots, digests }: &Trusted| {
            match verify_server_cert_signed_by_trust_anchor(&parsed, roots, intermediates, now, self.algorithms.all) {
                // Go accepts a certificate that is itself trusted, whoever issued it, and even if it is marked as an
                // authority. rustls refuses both, after it has checked the dates.
                Err(rustls::Error::InvalidCertificate(
                    CertificateError::Other(_) | CertificateError::UnknownIssuer,
                )) if digests.contains(&sha256(server)) => Ok(()),
                result => result,
            }
        };
        match verify(&self.given) {
            Err(rustls::Error::InvalidCertificate(CertificateError::Other(_) | CertificateError::UnknownIssuer)) => {
                verify(&SYSTEM)?;
            }
            result => result?,
        }
        verify_server_name(&parsed, name).map(|()| ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        server: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.unless_skipped(rustls::crypto::verify_tls12_signature(message, server, signature, &self.algorithms))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        server: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.unless_skipped(rustls::crypto::verify_tls13_signature(message, server, signature, &self.algorithms))
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

type Signed = Result<HandshakeSignatureValid, rustls::Error>;

impl Verifier {
    /// Checking a signature parses the certificate, and people skip verification for ones that rustls cannot parse.
    fn unless_skipped(&self, signed: Signed) -> Signed {
        if self.skip_verify { Ok(HandshakeSignatureValid::assertion()) } else { signed }
    }
}
