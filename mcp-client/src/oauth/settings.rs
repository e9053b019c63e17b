//! The settings of OAuth.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use mcp_fn_core::util::BoxFuture;
use reqwest::Url;

use super::assertion::SigningKey;
use super::browser::open_browser;
use super::callback::{DEFAULT_REDIRECT_URI, parse_redirect_uri};
use super::challenge::{Scopes, parse_scopes};
use super::error::Error;
use super::store::{FileStore, TokenStore};

type HandlerResult = Result<(), Box<dyn std::error::Error + Send + Sync>>;
type LoginHandler = Arc<dyn Fn(String) -> BoxFuture<'static, HandlerResult> + Send + Sync>;

/// How a client obtains access tokens. Pass it to
/// [`ClientBuilder::oauth`](crate::ClientBuilder::oauth).
///
/// By default it uses and refreshes stored tokens, and a request that needs a login fails with
/// [`Error::LoginRequired`]. Invalid settings are reported on connecting or logging in.
///
/// ```no_run
/// use mcp_fn_client::{Client, oauth::OAuth};
///
/// # async fn run() -> Result<(), mcp_fn_client::Error> {
/// let oauth = OAuth::new().login_in_browser();
/// let client = Client::builder().oauth(oauth).http("https://example.com/mcp").await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use]
pub struct OAuth {
    pub(super) store: Arc<dyn TokenStore>,
    pub(super) login_handler: Option<LoginHandler>,
    pub(super) login_timeout: Duration,
    pub(super) redirect_uri: String,
    pub(super) scopes: Option<Scopes>,
    pub(super) issuer: Option<String>,
    pub(super) client_name: String,
    pub(super) client_metadata_url: Option<String>,
    pub(super) client_id: Option<String>,
    pub(super) client_secret: Option<String>,
    signing_key: Option<Result<Arc<SigningKey>, Error>>,
    pub(super) key_id: Option<String>,
    pub(crate) uses_client_credentials: bool,
}

impl Default for OAuth {
    fn default() -> Self {
        Self {
            store: Arc::new(FileStore::default()),
            login_handler: None,
            login_timeout: Duration::from_secs(300),
            redirect_uri: DEFAULT_REDIRECT_URI.into(),
            scopes: None,
            issuer: None,
            client_name: "mcp-fn".into(),
            client_metadata_url: None,
            client_id: None,
            client_secret: None,
            signing_key: None,
            key_id: None,
            uses_client_credentials: false,
        }
    }
}

impl fmt::Debug for OAuth {
    /// Omits the secret, the key and the store.
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("OAuth")
            .field("client_id", &self.client_id)
            .field("issuer", &self.issuer)
            .field("scopes", &self.scopes)
            .finish_non_exhaustive()
    }
}

impl OAuth {
    /// Creates the default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets a request start a login, which prints the authorization URL to stderr and opens it with
    /// the program `$BROWSER`, or else with the default browser.
    pub fn login_in_browser(self) -> Self {
        self.on_login(async |url: String| {
            open_browser(&url);
            Ok(())
        })
    }

    /// Lets a request start a login, in which `handler` shows the authorization URL to the user.
    ///
    /// The login ends when the user's browser reaches the redirect URI, whether or not `handler` has
    /// returned. It fails if `handler` does.
    pub fn on_login<F>(self, handler: impl Fn(String) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<(), Box<dyn std::error::Error + Send + Sync>>> + Send + 'static,
    {
        Self { login_handler: Some(Arc::new(move |url| Box::pin(handler(url)))), ..self }
    }

    /// Sets how long a login waits for the user. The default is 5 minutes.
    pub fn login_timeout(self, login_timeout: Duration) -> Self {
        Self { login_timeout, ..self }
    }

    /// Sets the loopback URL on which a login listens. The default is
    /// `http://127.0.0.1:0/callback`, where port 0 stands for any free port.
    pub fn redirect_uri(self, redirect_uri: impl Into<String>) -> Self {
        Self { redirect_uri: redirect_uri.into(), ..self }
    }

    /// Requests `scopes` instead of the server's `scopes_supported`. The scopes in the server's
    /// challenge are always requested.
    pub fn scopes(self, scopes: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self { scopes: Some(parse_scopes(scopes)), ..self }
    }

    /// Replaces the token store. The default is [`FileStore::default`].
    pub fn store(self, store: impl TokenStore) -> Self {
        Self { store: Arc::new(store), ..self }
    }

    /// Uses only the authorization server with this issuer identifier.
    ///
    /// Without it, a [`client_id`](Self::client_id) is bound to the first authorization server that
    /// issues a token for the MCP server.
    pub fn issuer(self, issuer: impl Into<String>) -> Self {
        Self { issuer: Some(issuer.into()), ..self }
    }

    /// Sets the name for dynamic registration, which consent pages show. The default is `mcp-fn`.
    pub fn client_name(self, client_name: impl Into<String>) -> Self {
        Self { client_name: client_name.into(), ..self }
    }

    /// Sets the HTTPS URL of the application's client ID metadata document, which is the client id
    /// at the authorization servers that support such documents.
    #[doc(alias = "cimd")]
    pub fn client_metadata_url(self, url: impl Into<String>) -> Self {
        Self { client_metadata_url: Some(url.into()), ..self }
    }

    /// Sets the id of a pre-registered client. Each id has its own stored tokens.
    pub fn client_id(self, client_id: impl Into<String>) -> Self {
        Self { client_id: Some(client_id.into()), ..self }
    }

    /// Sets the secret of the pre-registered client. It is never stored.
    pub fn client_secret(self, client_secret: impl Into<String>) -> Self {
        Self { client_secret: Some(client_secret.into()), ..self }
    }

    /// Authenticates the client with `private_key_jwt`. `pem` is a P-256, P-384, Ed25519 or RSA
    /// private key.
    #[doc(alias = "private_key_jwt")]
    pub fn private_key_pem(self, pem: impl AsRef<str>) -> Self {
        Self { signing_key: Some(SigningKey::from_pem(pem.as_ref()).map(Arc::new)), ..self }
    }

    /// Sets the `kid` that identifies the [private key](Self::private_key_pem).
    pub fn key_id(self, key_id: impl Into<String>) -> Self {
        Self { key_id: Some(key_id.into()), ..self }
    }

    /// Uses the client credentials grant, in which the client acts for itself and no user logs in.
    /// It requires a [`client_id`](Self::client_id), and a secret or a private key.
    pub fn client_credentials(self) -> Self {
        Self { uses_client_credentials: true, ..self }
    }

    pub(super) fn get_signing_key(&self) -> Result<Option<Arc<SigningKey>>, Error> {
        self.signing_key.clone().transpose()
    }

    pub(super) fn validate_settings(&self) -> Result<(), Error> {
        parse_redirect_uri(&self.redirect_uri)?;
        let has_key = self.get_signing_key()?.is_some();
        let has_secret = self.client_secret.is_some();
        let has_id = self.client_id.is_some();
        let is_document_url = |url: &String| {
            Url::parse(url).is_ok_and(|url| {
                url.scheme() == "https" && url.path() != "/" && url.fragment().is_none()
            })
        };
        let problem = if [&self.client_id, &self.client_secret].contains(&&Some(String::new())) {
            "`client_id` and `client_secret` must not be empty"
        } else if has_secret && has_key {
            "set either `client_secret` or `private_key_pem`, not both"
        } else if has_secret && !has_id {
            "`client_secret` requires `client_id`"
        } else if has_key && !has_id && self.client_metadata_url.is_none() {
            "`private_key_pem` requires `client_id` or `client_metadata_url`"
        } else if self.uses_client_credentials && !(has_id && (has_secret || has_key)) {
            "`client_credentials` requires `client_id`, and `client_secret` or `private_key_pem`"
        } else if !self.client_metadata_url.iter().all(is_document_url) {
            "`client_metadata_url` must be an HTTPS URL with a path and no fragment"
        } else {
            return Ok(());
        };
        Err(Error::Configuration(problem.into()))
    }
}
