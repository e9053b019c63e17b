//! The signed JWT with which a client authenticates under `private_key_jwt` (RFC 7523).

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{self, EcdsaKeyPair, Ed25519KeyPair, RsaEncoding, RsaKeyPair};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use mcp_fn_core::util::generate_random_id;
use rustls_pki_types::PrivateKeyDer;
use rustls_pki_types::pem::PemObject;
use serde_json::json;

use super::discovery::{IssuerMetadata, is_listed};
use super::error::Error;
use super::record::get_unix_time_ms;

pub(super) const ASSERTION_TYPE: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";
const LIFETIME_SECONDS: u64 = 120;

pub(super) enum SigningKey {
    /// A key pair, and the JWS algorithm of its curve.
    Ecdsa(EcdsaKeyPair, &'static str),
    Ed25519(Ed25519KeyPair),
    Rsa(RsaKeyPair),
}

impl SigningKey {
    pub(super) fn from_pem(pem: &str) -> Result<Self, Error> {
        let der = PrivateKeyDer::from_pem_slice(pem.trim_start_matches('\u{feff}').as_bytes());
        der.ok().and_then(|der| Self::from_der(der.secret_der())).ok_or_else(|| {
            Error::Configuration(
                "`private_key_pem` must be an unencrypted P-256, P-384, Ed25519 or RSA (2048 bits \
                 or more) private key in PEM format"
                    .into(),
            )
        })
    }

    fn from_der(der: &[u8]) -> Option<Self> {
        let parse_ecdsa = |curve, algorithm| {
            EcdsaKeyPair::from_private_key_der(curve, der).map(|key| Self::Ecdsa(key, algorithm))
        };
        parse_ecdsa(&signature::ECDSA_P256_SHA256_FIXED_SIGNING, "ES256")
            .or_else(|_| parse_ecdsa(&signature::ECDSA_P384_SHA384_FIXED_SIGNING, "ES384"))
            .or_else(|_| Ed25519KeyPair::from_pkcs8_maybe_unchecked(der).map(Self::Ed25519))
            .or_else(|_| RsaKeyPair::from_pkcs8(der).map(Self::Rsa))
            .or_else(|_| RsaKeyPair::from_der(der).map(Self::Rsa))
            .ok()
    }

    /// Creates a single-use assertion. Its audience is the issuer and not the token endpoint, which
    /// a malicious authorization server could set to that of another.
    pub(super) fn create_assertion(
        &self,
        client_id: &str,
        key_id: Option<&str>,
        metadata: &IssuerMetadata,
    ) -> Result<String, Error> {
        let algorithms = &metadata.token_endpoint_auth_signing_alg_values_supported;
        let uses_pss = is_listed(algorithms, "PS256") && !is_listed(algorithms, "RS256");
        let algorithm = match self {
            Self::Ecdsa(_, algorithm) => algorithm,
            Self::Ed25519(_) => "EdDSA",
            Self::Rsa(_) if uses_pss => "PS256",
            Self::Rsa(_) => "RS256",
        };
        let mut header = json!({ "alg": algorithm, "typ": "JWT" });
        if let Some(key_id) = key_id {
            header["kid"] = key_id.into();
        }
        let now = get_unix_time_ms() / 1000;
        let claims = json!({
            "iss": client_id,
            "sub": client_id,
            "aud": metadata.issuer,
            "iat": now,
            "exp": now + LIFETIME_SECONDS,
            "jti": generate_random_id(),
        });
        let message =
            [header, claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let signature = self.sign_message(message.as_bytes(), uses_pss).ok_or_else(|| {
            Error::Configuration(format!("`private_key_pem` cannot sign with {algorithm}"))
        })?;
        Ok(format!("{message}.{}", URL_SAFE_NO_PAD.encode(signature)))
    }

    fn sign_message(&self, message: &[u8], uses_pss: bool) -> Option<Vec<u8>> {
        let random = SystemRandom::new();
        match self {
            Self::Ecdsa(key, _) => Some(key.sign(&random, message).ok()?.as_ref().into()),
            Self::Ed25519(key) => Some(key.sign(message).as_ref().into()),
            Self::Rsa(key) => {
                let padding: &'static dyn RsaEncoding = if uses_pss {
                    &signature::RSA_PSS_SHA256
                } else {
                    &signature::RSA_PKCS1_SHA256
                };
                let mut signature = vec![0; key.public_modulus_len()];
                key.sign(padding, &random, message, &mut signature).ok()?;
                Some(signature)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use aws_lc_rs::encoding::AsDer;
    use aws_lc_rs::rsa::KeySize;
    use aws_lc_rs::signature::{KeyPair, UnparsedPublicKey, VerificationAlgorithm};

    use super::*;

    #[test]
    fn each_key_type_signs_with_its_algorithm() {
        let rsa = RsaKeyPair::generate(KeySize::Rsa2048).unwrap();
        let rsa_der = rsa.as_der().unwrap();
        let p384 = EcdsaKeyPair::generate(&signature::ECDSA_P384_SHA384_FIXED_SIGNING).unwrap();
        let p384_der = p384.private_key().as_der().unwrap();
        let ed25519 = Ed25519KeyPair::generate().unwrap();
        let ed25519_der = ed25519.to_pkcs8v1().unwrap();
        let cases: [(_, _, _, &'static dyn VerificationAlgorithm); 4] = [
            (
                "RS256",
                rsa_der.as_ref(),
                rsa.public_key().as_ref(),
                &signature::RSA_PKCS1_2048_8192_SHA256,
            ),
            (
                "PS256",
                rsa_der.as_ref(),
                rsa.public_key().as_ref(),
                &signature::RSA_PSS_2048_8192_SHA256,
            ),
            (
                "ES384",
                p384_der.as_ref(),
                p384.public_key().as_ref(),
                &signature::ECDSA_P384_SHA384_FIXED,
            ),
            ("EdDSA", ed25519_der.as_ref(), ed25519.public_key().as_ref(), &signature::ED25519),
        ];
        for (algorithm, der, public_key, verifier) in cases {
            let metadata = IssuerMetadata {
                token_endpoint_auth_signing_alg_values_supported: Some(vec![algorithm.into()]),
                ..IssuerMetadata::default()
            };
            let key = SigningKey::from_der(der).unwrap();
            let assertion = key.create_assertion("id", None, &metadata).unwrap();
            let (message, signature) = assertion.rsplit_once('.').unwrap();
            let signature = URL_SAFE_NO_PAD.decode(signature).unwrap();
            UnparsedPublicKey::new(verifier, public_key)
                .verify(message.as_bytes(), &signature)
                .unwrap();
            let header = URL_SAFE_NO_PAD.decode(message.split('.').next().unwrap()).unwrap();
            assert!(String::from_utf8(header).unwrap().contains(algorithm));
        }
    }
}
