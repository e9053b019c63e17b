//! Reads and writes JSON as text, without an intermediate `Value` tree.

mod canonical;
pub mod finite;
mod read;
pub(crate) mod scan;
pub(crate) mod unicode;
mod write;

pub use canonical::canonicalize;
pub use read::{
    Extent, Members, find_member, format_error, get_error_offset, parse, parse_first, parse_owned,
    slice_first_value, truncate_for_error, unquote,
};
pub(crate) use read::{MAX_TREE_VALUES, is_empty_array, parse_tree};
pub(crate) use scan::exceeds_value_count;
pub use scan::{count_values, exceeds_depth};
pub use write::{Object, build_object, get_base64_engine, quote, write_object, write_string};
