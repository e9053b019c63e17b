//! Accounting of permits and bytes.
//!
//! Each limit is a [`Budget`]. Whatever holds a resource holds a [`Charge`], an RAII guard that
//! counts against the budget's total and against one [`CallerId`].
//!
//! When a charge does not fit within the limit, the budget tries these steps in order:
//!
//! 1. It evicts idle charges, those of the largest holder first.
//! 2. It uses a reserve above the limit, if the caller holds little.
//! 3. It evicts the evictable charges of callers that hold more than this caller would.
//! 4. It rejects the charge.
//!
//! A charge is evictable only after [`Charge::on_eviction`], so running work is never evicted.

mod budget;
mod caller;
mod usage;
mod waiters;

pub use budget::{Budget, Charge, Exhausted};
pub use caller::CallerId;
