//! The default token store: one private file for each server.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use etcetera::BaseStrategy;
use fs4::{FileExt, TryLockError};

use super::{StoreFuture, StoreLock, TokenStore};

/// Larger than any record that bounded responses can produce.
const MAX_RECORD_BYTES: u64 = 4 * 1024 * 1024;
/// A lock is polled, because a blocking wait cannot be cancelled.
const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(20);

/// A [`TokenStore`] in a directory, whose files only their owner can read.
///
/// The default directory is `mcp-fn/oauth` in `$XDG_STATE_HOME` or `~/.local/state`, and on Windows
/// in `%LOCALAPPDATA%`.
#[derive(Clone, Debug)]
pub struct FileStore {
    /// `None` if the user has no home directory.
    directory: Option<PathBuf>,
}

impl Default for FileStore {
    fn default() -> Self {
        let strategy = etcetera::choose_base_strategy().ok();
        let base = strategy.map(|strategy| strategy.state_dir().unwrap_or(strategy.cache_dir()));
        Self { directory: base.map(|base| base.join("mcp-fn").join("oauth")) }
    }
}

impl FileStore {
    /// Creates a store in `directory`, which is created when it is first written.
    pub fn new(directory: impl Into<PathBuf>) -> Self {
        Self { directory: Some(directory.into()) }
    }

    fn get_directory(&self) -> io::Result<&Path> {
        self.directory.as_deref().ok_or_else(|| {
            io::Error::new(ErrorKind::NotFound, "there is no home directory; set `HOME` or `store`")
        })
    }

    fn get_path(&self, key: &str, extension: &str) -> io::Result<PathBuf> {
        Ok(self.get_directory()?.join(format!("{key}.{extension}")))
    }

    fn create_private_file(&self, path: &Path, options: &mut OpenOptions) -> io::Result<File> {
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        {
            std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
            std::os::unix::fs::OpenOptionsExt::mode(options, 0o600);
        }
        builder.recursive(true).create(self.get_directory()?)?;
        options.write(true).open(path)
    }

    fn read_record(&self, key: &str) -> io::Result<Vec<u8>> {
        let mut record = Vec::new();
        File::open(self.get_path(key, "json")?)?.take(MAX_RECORD_BYTES).read_to_end(&mut record)?;
        Ok(record)
    }

    fn write_record(&self, key: &str, record: &[u8]) -> io::Result<()> {
        // The name is fixed, so that the next save or removal deletes what a crash leaves behind.
        let temporary_path = self.get_path(key, "tmp")?;
        ignore_not_found(fs::remove_file(&temporary_path))?;
        let mut file =
            self.create_private_file(&temporary_path, File::options().create_new(true))?;
        file.write_all(record)?;
        file.sync_all()?;
        fs::rename(temporary_path, self.get_path(key, "json")?)?;
        // Makes the rename durable. Windows and some file systems cannot synchronize a directory.
        let _ = File::open(self.get_directory()?).and_then(|directory| directory.sync_all());
        Ok(())
    }
}

fn ignore_not_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

// The files are small and rarely written. They are accessed synchronously, because a write on
// another thread could continue after a cancelled caller has released the lock.
impl TokenStore for FileStore {
    fn load<'a>(&'a self, key: &'a str) -> StoreFuture<'a, Option<Vec<u8>>> {
        Box::pin(async { ignore_not_found(self.read_record(key)) })
    }

    fn save<'a>(&'a self, key: &'a str, record: &'a [u8]) -> StoreFuture<'a, ()> {
        Box::pin(async { self.write_record(key, record) })
    }

    fn remove<'a>(&'a self, key: &'a str) -> StoreFuture<'a, ()> {
        Box::pin(async {
            // The lock file remains: a process that waits for it would lock the unlinked file.
            for extension in ["tmp", "json"] {
                ignore_not_found(fs::remove_file(self.get_path(key, extension)?))?;
            }
            Ok(())
        })
    }

    fn lock<'a>(&'a self, key: &'a str) -> StoreFuture<'a, StoreLock> {
        Box::pin(async {
            let path = self.get_path(key, "lock")?;
            let file = self.create_private_file(&path, File::options().create(true))?;
            loop {
                match FileExt::try_lock(&file) {
                    Ok(()) => return Ok(Box::new(file) as StoreLock),
                    Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_POLL_INTERVAL).await,
                    Err(TryLockError::Error(error)) => return Err(error),
                }
            }
        })
    }

    fn describe_location(&self, key: &str) -> String {
        match self.get_path(key, "json") {
            Ok(path) => format!("the token file {}", path.display()),
            Err(_) => "the token file".into(),
        }
    }
}
