//! An issuer's public keys, and signature verification.
//!
//! jsonwebtoken parses keys and tokens, but its `decode` needs a process-wide crypto provider,
//! which the application must choose. Signatures are therefore verified with aws-lc-rs, as for TLS.

use aws_lc_rs::signature::{self, RsaPublicKeyComponents, UnparsedPublicKey};
use jsonwebtoken::jwk::{AlgorithmParameters, EllipticCurve, Jwk, KeyOperations, PublicKeyUse};
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, DecodingKeyKind};

pub(super) struct Key {
    pub id: Option<String>,
    /// The algorithms that a token's `alg` header may select.
    algorithms: Vec<Algorithm>,
    decoding_key: DecodingKey,
}

impl Key {
    /// `None` for a key that is symmetric, is not for signatures, or is of an unknown kind.
    pub fn new(jwk: &Jwk) -> Option<Self> {
        let common = &jwk.common;
        let is_for_signatures = common
            .public_key_use
            .as_ref()
            .is_none_or(|key_use| *key_use == PublicKeyUse::Signature)
            && common
                .key_operations
                .as_ref()
                .is_none_or(|operations| operations.contains(&KeyOperations::Verify));
        let mut algorithms = match &jwk.algorithm {
            AlgorithmParameters::RSA(_) => AlgorithmFamily::Rsa.algorithms().to_vec(),
            AlgorithmParameters::EllipticCurve(key) if key.curve == EllipticCurve::P256 => {
                vec![Algorithm::ES256]
            }
            AlgorithmParameters::EllipticCurve(key) if key.curve == EllipticCurve::P384 => {
                vec![Algorithm::ES384]
            }
            AlgorithmParameters::OctetKeyPair(key) if key.curve == EllipticCurve::Ed25519 => {
                vec![Algorithm::EdDSA]
            }
            _ => return None,
        };
        algorithms.retain(|&algorithm| {
            common.key_algorithm.is_none_or(|declared| declared == algorithm.into())
        });
        let decoding_key = DecodingKey::from_jwk(jwk).ok()?;
        (is_for_signatures && !algorithms.is_empty()).then(|| Self {
            id: common.key_id.clone(),
            algorithms,
            decoding_key,
        })
    }

    pub fn verify_signature(&self, algorithm: Algorithm, message: &[u8], signature: &[u8]) -> bool {
        self.algorithms.contains(&algorithm)
            && match self.decoding_key.kind() {
                DecodingKeyKind::RsaModulusExponent { n: modulus, e: exponent } => {
                    get_rsa_parameters(algorithm).is_some_and(|scheme| {
                        // Some issuers write the modulus with a sign byte, which aws-lc-rs rejects.
                        let modulus = modulus.strip_prefix(&[0]).unwrap_or(modulus);
                        RsaPublicKeyComponents { n: modulus, e: &exponent[..] }
                            .verify(scheme, message, signature)
                            .is_ok()
                    })
                }
                DecodingKeyKind::SecretOrDer(point) => {
                    get_curve_algorithm(algorithm).is_some_and(|scheme| {
                        UnparsedPublicKey::new(scheme, point).verify(message, signature).is_ok()
                    })
                }
            }
    }
}

fn get_rsa_parameters(algorithm: Algorithm) -> Option<&'static signature::RsaParameters> {
    Some(match algorithm {
        Algorithm::RS256 => &signature::RSA_PKCS1_2048_8192_SHA256,
        Algorithm::RS384 => &signature::RSA_PKCS1_2048_8192_SHA384,
        Algorithm::RS512 => &signature::RSA_PKCS1_2048_8192_SHA512,
        Algorithm::PS256 => &signature::RSA_PSS_2048_8192_SHA256,
        Algorithm::PS384 => &signature::RSA_PSS_2048_8192_SHA384,
        Algorithm::PS512 => &signature::RSA_PSS_2048_8192_SHA512,
        _ => return None,
    })
}

fn get_curve_algorithm(
    algorithm: Algorithm,
) -> Option<&'static dyn signature::VerificationAlgorithm> {
    Some(match algorithm {
        Algorithm::ES256 => &signature::ECDSA_P256_SHA256_FIXED,
        Algorithm::ES384 => &signature::ECDSA_P384_SHA384_FIXED,
        Algorithm::EdDSA => &signature::ED25519,
        _ => return None,
    })
}
