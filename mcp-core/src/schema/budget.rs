//! Bounds the work of the slow path, which reads a value once for each level and variant.

use super::explain::{Path, ValidationErrors};

/// How many times each byte of a value may be read.
const READS_PER_BYTE: usize = 512;
/// A large value gets this allowance and a smaller multiple, or validation could take minutes.
const LARGE_ALLOWANCE_BYTES: usize = 64 * 1024 * 1024;
const LARGE_READS_PER_BYTE: usize = 32;

pub(super) struct ReadBudget {
    limit_bytes: usize,
    used_bytes: usize,
}

impl ReadBudget {
    pub(super) fn for_value(raw: &str) -> Self {
        let small_value_limit = (raw.len() + 4096).saturating_mul(READS_PER_BYTE);
        let large_value_limit =
            raw.len().saturating_mul(LARGE_READS_PER_BYTE).saturating_add(LARGE_ALLOWANCE_BYTES);
        Self { limit_bytes: small_value_limit.min(large_value_limit), used_bytes: 0 }
    }

    /// Charges one read of `raw`. The error is reported at `path`.
    pub(super) fn charge(&mut self, raw: &str, path: Path) -> Result<(), ValidationErrors> {
        self.used_bytes = self.used_bytes.saturating_add(raw.len());
        if self.used_bytes <= self.limit_bytes {
            return Ok(());
        }
        let message = format!(
            "validation exceeded its read budget of {} bytes; reduce the value's size or nesting depth",
            self.limit_bytes
        );
        Err(ValidationErrors::new(path, message))
    }
}
