//! Loads the files that a document references, and makes each `$ref` independent of its file.
//!
//! Afterwards a reference is `#POINTER` into the root document or `INDEX#POINTER` into another file.
//! A file that could not be loaded is recorded with the cause.

use std::collections::HashMap;

use serde_json::Value;
use url::Url;

use super::source::{MAX_DOCUMENT_BYTES, ReadError, Source, describe_status};
use super::{File, create_size_error, parse_bytes};
use crate::error::Error;

const MAX_FILE_COUNT: usize = 10_000;

/// Returns `root`, of `root_bytes` bytes, followed by the files that it references transitively.
pub(super) fn load_files(
    source: &Source,
    root: Value,
    root_bytes: usize,
) -> Result<Vec<File>, Error> {
    let base_url = source.get_base_url();
    let mut linker = Linker {
        indexes: base_url.iter().map(|url| (url.to_string(), 0)).collect(),
        targets: vec![(String::new(), base_url)],
    };
    let mut remaining_bytes = MAX_DOCUMENT_BYTES.saturating_sub(root_bytes);
    let mut files = Vec::new();
    let mut root = Some(root);
    while let Some((name, url)) = linker.targets.get(files.len()).cloned() {
        let mut content = match (root.take(), &url) {
            (Some(root), _) => Ok(root),
            (None, None) => Err("the document has no directory or origin".to_owned()),
            (None, Some(url)) => match source.read_referenced(url, remaining_bytes) {
                Ok(bytes) => {
                    remaining_bytes -= bytes.len();
                    parse_bytes(&bytes).map_err(|error| error.with_location(&name).to_string())
                }
                Err(ReadError::Failed(cause)) => Err(cause),
                Err(ReadError::Status(status)) => Err(describe_status(status)),
                Err(ReadError::TooLarge) => return Err(create_size_error(source)),
            },
        };
        if let Ok(value) = &mut content {
            linker.rewrite_references(value, files.len(), url.as_ref());
        }
        if linker.targets.len() > MAX_FILE_COUNT {
            let limit = format!("{MAX_FILE_COUNT} referenced files");
            return Err(Error::TooLarge { location: source.to_string(), limit });
        }
        files.push(File { name, content });
    }
    Ok(files)
}

struct Linker {
    /// The index of each file, by its URL.
    indexes: HashMap<String, usize>,
    /// The name of each file as it was first referenced, and its URL.
    targets: Vec<(String, Option<Url>)>,
}

impl Linker {
    fn rewrite_references(&mut self, value: &mut Value, file_index: usize, base_url: Option<&Url>) {
        match value {
            Value::Array(items) => {
                for item in items {
                    self.rewrite_references(item, file_index, base_url);
                }
            }
            Value::Object(members) => {
                for (key, member) in members {
                    match member {
                        Value::String(reference) if key == "$ref" => {
                            self.rewrite_reference(reference, file_index, base_url);
                        }
                        _ => self.rewrite_references(member, file_index, base_url),
                    }
                }
            }
            _ => {}
        }
    }

    fn rewrite_reference(
        &mut self,
        reference: &mut String,
        file_index: usize,
        base_url: Option<&Url>,
    ) {
        let (name, pointer) = reference.split_once('#').unwrap_or((reference, ""));
        if name.is_empty() && file_index == 0 {
            return;
        }
        let index = if name.is_empty() {
            file_index
        } else {
            let url = base_url.and_then(|base_url| base_url.join(name).ok());
            let key = url.as_ref().map_or(name, Url::as_str).to_owned();
            *self.indexes.entry(key).or_insert_with(|| {
                // A query may hold a credential, and the name appears in warnings.
                self.targets.push((name.split('?').next().unwrap_or(name).into(), url));
                self.targets.len() - 1
            })
        };
        *reference = if index == 0 { format!("#{pointer}") } else { format!("{index}#{pointer}") };
    }
}
