//! The server's tables. They depend on neither `Server` nor `Context`.

mod admission;
mod forwarded;
mod input_requests;
mod subscribers;
mod suspended;
mod tasks;
#[cfg(test)]
mod tests;

pub(crate) use admission::{Admission, Admitted, ConcurrencyLimiter, Limiters, RequestClass};
pub(crate) use forwarded::ForwardTable;
pub(crate) use input_requests::{InputRequestTable, KeyReuse};
pub(crate) use subscribers::SubscriberRegistry;
pub(crate) use suspended::SuspendedCallTable;
pub(crate) use tasks::{Registration, TaskCharges, TaskTable};
