//! Reads the bytes of a document and of the files that it references.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use http::header::{ACCEPT, AUTHORIZATION, LOCATION};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use url::Url;

use crate::upstream::{self, Request, Upstream, format_public_url};

/// The total size of a document and the files that it references.
pub(super) const MAX_DOCUMENT_BYTES: usize = 128 * 1024 * 1024;
const FETCH_TIMEOUT: Duration = Duration::from_secs(60);

/// Where a document came from, which bounds its external references.
pub(crate) enum Source {
    Memory,
    File {
        /// The path as it was given.
        path: PathBuf,
        /// The canonical path of its directory.
        directory: PathBuf,
    },
    Url {
        url: Url,
        headers: HeaderMap,
    },
}

pub(super) enum ReadError {
    TooLarge,
    Status(StatusCode),
    Failed(String),
}

pub(super) fn describe_status(status: StatusCode) -> String {
    format!("the server responded with HTTP {status}")
}

impl<E: fmt::Display> From<E> for ReadError {
    fn from(cause: E) -> Self {
        Self::Failed(cause.to_string())
    }
}

impl Source {
    pub(crate) fn from_path(path: &Path) -> std::io::Result<Self> {
        let absolute_path = std::path::absolute(path)?;
        let directory = absolute_path.parent().unwrap_or(&absolute_path).canonicalize()?;
        Ok(Self::File { path: path.into(), directory })
    }

    pub(crate) fn from_url(mut url: Url, mut headers: HeaderMap) -> Self {
        let user_info = upstream::take_user_info(&mut url);
        let authorization = user_info.as_deref().map(upstream::format_basic_authorization);
        if let Some(Ok(authorization)) = authorization.map(HeaderValue::try_from) {
            headers.entry(AUTHORIZATION).or_insert(authorization);
        }
        let accept = HeaderValue::from_static("application/json, application/yaml, */*;q=0.8");
        headers.insert(ACCEPT, accept);
        url.set_fragment(None);
        Self::Url { url, headers }
    }

    /// The URL that the root document's references are relative to.
    pub(super) fn get_base_url(&self) -> Option<Url> {
        match self {
            Self::Memory => None,
            Self::File { path, directory } => {
                Url::from_file_path(directory.join(path.file_name()?)).ok()
            }
            Self::Url { url, .. } => Some(url.clone()),
        }
    }

    /// Reads the root document. A URL is updated to the target of its redirects.
    pub(super) fn read_root(&mut self) -> Result<Vec<u8>, ReadError> {
        match self {
            Self::Memory => Ok(Vec::new()),
            Self::File { path, .. } => read_file(path, MAX_DOCUMENT_BYTES),
            Self::Url { url, headers } => {
                let (final_url, bytes) = fetch_url(url, headers, MAX_DOCUMENT_BYTES)?;
                *url = final_url;
                Ok(bytes)
            }
        }
    }

    /// Reads a referenced file, if it is within the document's directory or origin.
    pub(super) fn read_referenced(
        &self,
        target: &Url,
        max_bytes: usize,
    ) -> Result<Vec<u8>, ReadError> {
        match self {
            Self::Memory => Err("the document has no directory or origin".into()),
            Self::File { directory, .. } => {
                let is_inside = |path: &PathBuf| path.starts_with(directory);
                let outside_error = "it is outside the document's directory";
                let path = Some(target).filter(|target| target.scheme() == "file");
                let path = path.and_then(|target| target.to_file_path().ok());
                // Comparing URLs avoids the verbatim prefix of a canonical path on Windows.
                let directory_url = Url::from_directory_path(directory).ok();
                let has_prefix =
                    directory_url.is_some_and(|url| target.as_str().starts_with(url.as_str()));
                let path = path.filter(|_| has_prefix).ok_or(outside_error)?;
                // A symbolic link or an encoded `..` may lead outside.
                let path = Some(path.canonicalize()?).filter(is_inside).ok_or(outside_error)?;
                if !path.is_file() {
                    return Err("it is not a regular file".into());
                }
                read_file(&path, max_bytes)
            }
            Self::Url { url, .. } if url.origin() != target.origin() => {
                Err("it is outside the document's origin".into())
            }
            Self::Url { headers, .. } => Ok(fetch_url(target, headers, max_bytes)?.1),
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Memory => formatter.write_str("the OpenAPI document"),
            Self::File { path, .. } => path.display().fmt(formatter),
            Self::Url { url, .. } => formatter.write_str(&format_public_url(url)),
        }
    }
}

fn read_file(path: &Path, max_bytes: usize) -> Result<Vec<u8>, ReadError> {
    let file = File::open(path)?;
    // The length of a pipe is 0, so the read is bounded as well.
    let length = usize::try_from(file.metadata()?.len()).ok().filter(|&length| length <= max_bytes);
    let mut bytes = Vec::with_capacity(length.ok_or(ReadError::TooLarge)? + 1);
    file.take(max_bytes as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > max_bytes { Err(ReadError::TooLarge) } else { Ok(bytes) }
}

/// Blocks until `url` is fetched. It uses a thread of its own, so the caller may be in a runtime.
fn fetch_url(
    url: &Url,
    headers: &HeaderMap,
    max_bytes: usize,
) -> Result<(Url, Vec<u8>), ReadError> {
    let request =
        Request { method: Method::GET, url: url.clone(), headers: headers.clone(), body: None };
    let fetch = move || -> Result<_, ReadError> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let result = runtime.block_on(async {
            tokio::time::timeout(FETCH_TIMEOUT, Upstream::new_http().send(request, max_bytes)).await
        });
        // A name lookup that has timed out may still block its thread.
        runtime.shutdown_background();
        Ok(result.map_err(|_| format!("timed out after {FETCH_TIMEOUT:?}"))??)
    };
    let thread = std::thread::Builder::new().spawn(fetch)?;
    let response = thread.join().map_err(|_| "the HTTP client panicked")??;
    let location = response.headers.get(LOCATION).filter(|_| response.status.is_redirection());
    if let Some(target) = location.and_then(|location| url.join(location.to_str().ok()?).ok()) {
        let target = format_public_url(&target);
        return Err(format!("it redirects to {target}. Use that URL if you trust it").into());
    }
    if !response.status.is_success() {
        return Err(ReadError::Status(response.status));
    }
    if response.is_truncated { Err(ReadError::TooLarge) } else { Ok((response.url, response.body)) }
}
