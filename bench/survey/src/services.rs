//! What listens on loopback during a row: the server, Redis, and an issuer of tokens.

use std::io::{BufRead, BufReader, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant, UNIX_EPOCH};

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING as ES256, EcdsaKeyPair, KeyPair};
use serde_json::json;

use crate::rig::{REPLY_TIMEOUT, USER};

/// A process, which ends when this is dropped.
pub struct Service(Child);

impl Service {
    /// Waits until the process listens on `address`.
    pub fn start(mut command: Command, address: SocketAddr) -> Result<Self> {
        let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let program = command.get_program().display();
        let mut service = Self(child.with_context(|| format!("cannot start {program}"))?);
        let deadline = Instant::now() + REPLY_TIMEOUT;
        while TcpStream::connect(address).is_err() {
            if let Some(status) = service.0.try_wait()? {
                bail!("{program} ended with {status}");
            }
            ensure!(Instant::now() < deadline, "{program} does not listen");
            thread::sleep(Duration::from_millis(2));
        }
        Ok(service)
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        // Both fail only when the process is gone already.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub fn free_address() -> Result<SocketAddr> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?)
}

/// A Redis that keeps nothing on disk, and its URL.
pub fn redis() -> Result<(Service, String)> {
    let address = free_address()?;
    let mut command = Command::new("redis-server");
    command.args(["--bind", "127.0.0.1", "--save", "", "--port", &address.port().to_string()]);
    Ok((Service::start(command, address)?, format!("redis://{address}")))
}

/// Starts an issuer, and gives its URL and an ES256 token for `audience`.
pub fn issuer(audience: &str) -> Result<(String, String)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let url = format!("http://{}", listener.local_addr()?);
    let random = SystemRandom::new();
    let secret = EcdsaKeyPair::generate_pkcs8(&ES256, &random).map_err(|fault| anyhow!(fault))?;
    let key = EcdsaKeyPair::from_pkcs8(&ES256, secret.as_ref(), &random);
    let key = key.map_err(|fault| anyhow!(fault))?;

    let (x, y) = key.public_key().as_ref()[1..].split_at(32);
    let (x, y) = (BASE64.encode(x), BASE64.encode(y));
    let jwk = json!({ "kty": "EC", "crv": "P-256", "kid": "1", "x": x, "y": y });
    // One document serves as both the metadata and the key set.
    let document = json!({ "issuer": url, "jwks_uri": format!("{url}/keys"), "keys": [jwk] });
    thread::spawn(move || {
        for mut peer in listener.incoming().flatten() {
            BufReader::new(&peer).lines().map_while(Result::ok).find(String::is_empty);
            // If this fails, so does the row.
            let _ = write!(peer, "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{document}");
        }
    });

    let expiry = UNIX_EPOCH.elapsed()?.as_secs() + 3600;
    let claims =
        json!({ "iss": url, "aud": audience, "sub": USER, "scope": "profile", "exp": expiry });
    let parts = [json!({ "alg": "ES256", "kid": "1" }), claims];
    let signed = parts.map(|part| BASE64.encode(part.to_string())).join(".");
    let signature = key.sign(&random, signed.as_bytes()).map_err(|fault| anyhow!(fault))?;
    Ok((url, format!("{signed}.{}", BASE64.encode(signature))))
}
