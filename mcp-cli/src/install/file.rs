//! Reading and replacing a host's configuration file.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

const BYTE_ORDER_MARK: &str = "\u{feff}";

pub(super) struct ConfigFile {
    /// The path after resolving symlinks, so that replacing the file preserves them.
    path: PathBuf,
    metadata: Option<Metadata>,
    contents: String,
}

impl ConfigFile {
    /// A file that is missing reads as empty.
    pub fn read(path: &Path) -> io::Result<Self> {
        let metadata = match fs::metadata(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            result => Some(result?),
        };
        let contents = match &metadata {
            None => String::new(),
            Some(metadata) if !metadata.is_file() => {
                return Err(io::Error::other("it is not a regular file"));
            }
            Some(_) => String::from_utf8(fs::read(path)?).map_err(|error| {
                let line = get_line_number(error.as_bytes(), error.utf8_error().valid_up_to());
                io::Error::other(format!("line {line} is not UTF-8. Save the file as UTF-8"))
            })?,
        };
        // A symlink cycle has already failed above. The last link may be dangling.
        let mut path = path.to_owned();
        while let Ok(target) = fs::read_link(&path) {
            path.pop();
            path.push(target);
        }
        Ok(Self { path, metadata, contents })
    }

    pub fn text(&self) -> &str {
        self.contents.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&self.contents)
    }

    /// Whether the file holds `text` and nothing else, not even a byte order mark.
    pub fn has_contents(&self, text: &str) -> bool {
        self.contents == text
    }

    pub fn is_readable_by_others(&self) -> bool {
        self.metadata.as_ref().is_some_and(platform::is_readable_by_others)
    }

    /// Replaces the file atomically. A new file is readable only by its owner. Hosts reject a byte
    /// order mark, so none is written.
    pub fn replace(&self, text: &str) -> io::Result<()> {
        if self.metadata.as_ref().is_some_and(|metadata| metadata.permissions().readonly()) {
            return Err(io::Error::other("it is read-only"));
        }
        let directory = self.path.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(directory)?;
        let mut new_file = tempfile::NamedTempFile::new_in(directory)?;
        new_file.write_all(text.as_bytes())?;
        if let Some(old_metadata) = &self.metadata {
            platform::copy_ownership(new_file.as_file(), old_metadata)?;
            new_file.as_file().set_permissions(old_metadata.permissions())?;
        }
        new_file.as_file().sync_all()?;
        // A running host writes this file too.
        if Self::read(&self.path)?.contents != self.contents {
            return Err(io::Error::other("another program has just changed it. Try again"));
        }
        new_file.persist(&self.path)?;
        Ok(())
    }
}

/// The number of the line that holds the byte at `offset`.
pub(super) fn get_line_number(bytes: &[u8], offset: usize) -> usize {
    1 + bytes.iter().take(offset).filter(|&&byte| byte == b'\n').count()
}

#[cfg(unix)]
mod platform {
    use std::os::unix::fs::{MetadataExt, fchown};

    use super::{File, Metadata, io};

    pub fn is_readable_by_others(metadata: &Metadata) -> bool {
        metadata.mode() & 0o044 != 0
    }

    pub fn copy_ownership(new_file: &File, old_metadata: &Metadata) -> io::Result<()> {
        let new_metadata = new_file.metadata()?;
        let get_changed_id = |old_id, new_id| (old_id != new_id).then_some(old_id);
        fchown(
            new_file,
            get_changed_id(old_metadata.uid(), new_metadata.uid()),
            get_changed_id(old_metadata.gid(), new_metadata.gid()),
        )
    }
}

/// A file inherits its access control list from its directory.
#[cfg(not(unix))]
mod platform {
    use super::{File, Metadata, io};

    pub fn is_readable_by_others(_: &Metadata) -> bool {
        false
    }

    pub fn copy_ownership(_: &File, _: &Metadata) -> io::Result<()> {
        Ok(())
    }
}
