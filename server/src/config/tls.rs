//! The server's certificate.

use std::path::Path;
use std::sync::Arc;

use aws_lc_rs::digest::{self, SHA224, SHA256, SHA384, SHA512};
use der::Decode;
use der::asn1::{AnyRef, ObjectIdentifier};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ServerConfig, crypto};
use veer_expr::{Error, Result, error};

pub struct Tls {
    pub acceptor: TlsAcceptor,
    pub console_acceptor: TlsAcceptor,
    /// What a login is bound to. A signature that names no hash of its own, such as Ed25519's, gives none.
    pub certificate_hash: Option<Vec<u8>>,
}

pub fn load(certificate: &Path, key: &Path) -> Result<Tls> {
    let unusable = |path: &Path, cause: &dyn std::fmt::Display| {
        error!(INVALID_PARAMETER_VALUE, "could not use \"{}\" for TLS: {cause}", path.display())
    };
    let read = |path: &Path| std::fs::read(path).map_err(|cause| unusable(path, &cause));
    let chain = CertificateDer::pem_slice_iter(&read(certificate)?).collect::<Result<Vec<_>, _>>().ok();
    let chain =
        chain.filter(|chain| !chain.is_empty()).ok_or_else(|| unusable(certificate, &"it holds no certificate"))?;
    // The parser's own message may quote a line of the key.
    let private = PrivateKeyDer::from_pem_slice(&read(key)?)
        .map_err(|_| unusable(key, &"it holds no unencrypted private key"))?;
    let builder = ServerConfig::builder_with_provider(crypto::aws_lc_rs::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().map_err(Error::internal)?.with_no_client_auth();
    let certificate_hash = certificate_hash(&chain[0]);
    let mut config = builder.with_single_cert(chain, private).map_err(|cause| unusable(key, &cause))?;
    let [acceptor, console_acceptor] = ["postgresql", "http/1.1"].map(|protocol| {
        config.alpn_protocols = vec![protocol.into()];
        Arc::new(config.clone()).into()
    });
    Ok(Tls { acceptor, console_acceptor, certificate_hash })
}

/// By the hash of its signature, or by SHA-256 in place of MD5 and SHA-1 (RFC 5929).
fn certificate_hash(certificate: &[u8]) -> Option<Vec<u8>> {
    let fields = |sequence: AnyRef<'_>| sequence.decode_as::<Vec<der::Any>>().ok();
    let signature = fields(AnyRef::from_der(certificate).ok()?)?.into_iter().nth(1)?;
    let algorithm: ObjectIdentifier = fields((&signature).into())?.first()?.decode_as().ok()?;
    let hash = match algorithm.arcs().collect::<Vec<_>>()[..] {
        // RSA, and then ECDSA.
        [1, 2, 840, 113_549, 1, 1, 4 | 5 | 11] | [1, 2, 840, 10_045, 4, 1] | [1, 2, 840, 10_045, 4, 3, 2] => &SHA256,
        [1, 2, 840, 113_549, 1, 1, 12] | [1, 2, 840, 10_045, 4, 3, 3] => &SHA384,
        [1, 2, 840, 113_549, 1, 1, 13] | [1, 2, 840, 10_045, 4, 3, 4] => &SHA512,
        [1, 2, 840, 113_549, 1, 1, 14] | [1, 2, 840, 10_045, 4, 3, 1] => &SHA224,
        _ => return None,
    };
    Some(digest::digest(hash, certificate).as_ref().to_vec())
}
