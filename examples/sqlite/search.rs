//! A paged search. A page starts after the last row's key, so changes between pages skip no row.

use mcp_fn::prelude::*;
use mcp_fn::serde_json::Value;
use mcp_fn::{Cursor, JsonObject, Page};
use rusqlite::params_from_iter;
use rusqlite::types::{ToSql, ToSqlOutput, ValueRef};

use crate::database::{Table, quote_identifier};
use crate::error::{ExplorerError, Result};
use crate::explorer::Explorer;

/// Text values are truncated to this many characters.
const MAX_CELL_CHARS: usize = 1000;

#[mcp_type]
struct Position {
    table: String,
    after: Vec<KeyPart>,
}

#[mcp_service]
impl Explorer {
    /// Finds the rows of a table that hold some text. ASCII letters match in either case.
    #[mcp_tool(read_only)]
    fn search(
        &self,
        table: String,
        /// The text to look for. With none, every row matches.
        text: Option<String>,
        /// The column to look in. With none, all are searched.
        column: Option<String>,
        /// The maximum number of rows in a page.
        #[arg(default = 20, min = 1, max = 100)]
        limit: usize,
        cursor: Option<Cursor<Position>>,
    ) -> Result<Page<JsonObject, Position>> {
        let reader = self.database.open_reader()?;
        let table_info = Table::find(&reader, &table)?;
        let key = table_info.get_key_columns(&reader)?;
        let after = match cursor {
            None => Vec::new(),
            Some(Cursor(position))
                if position.table == table && position.after.len() == key.len() =>
            {
                position.after
            }
            Some(_) => return Err(ExplorerError::ForeignCursor),
        };
        let columns: Vec<_> =
            table_info.columns.iter().map(|name| quote_identifier(name)).collect();
        let searched_columns = match column {
            Some(name) => vec![table_info.get_quoted_column(&name)?],
            None => columns.clone(),
        };
        let conditions: Vec<_> = searched_columns
            .iter()
            .map(|column| format!("instr(lower({column}), lower(?1))"))
            .collect();
        let order_by = key.join(", ");
        let cursor_condition = match after.len() {
            0 => String::new(),
            part_count => format!("AND ({order_by}) > ({})", vec!["?"; part_count].join(", ")),
        };
        let query = format!(
            "SELECT {}, {order_by} FROM {} WHERE (?1 IS NULL OR {}) \
             {cursor_condition} ORDER BY {order_by}",
            columns.join(", "),
            quote_identifier(&table),
            conditions.join(" OR "),
        );
        let params = after.iter().map(|part| part as &dyn ToSql);
        let mut statement = reader.prepare(&query)?;
        let mut rows = statement.query(params_from_iter([&text as _].into_iter().chain(params)))?;

        let mut items = Vec::new();
        let mut last_key = Vec::new();
        while let Some(row) = rows.next()? {
            if items.len() == limit {
                return Ok(Page::new(items, Some(Position { table, after: last_key })));
            }
            let mut cells = (0..columns.len() + key.len()).map(|index| row.get_ref_unwrap(index));
            items.push(
                table_info.columns.iter().cloned().zip(cells.by_ref().map(cell_to_json)).collect(),
            );
            last_key = cells.map(KeyPart::from).collect();
        }
        Ok(Page::new(items, None))
    }
}

fn cell_to_json(cell: ValueRef) -> Value {
    match cell {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => number.into(),
        ValueRef::Real(number) if number.is_finite() => number.into(),
        ValueRef::Real(number) => number.to_string().into(),
        ValueRef::Blob(bytes) => format!("({} bytes)", bytes.len()).into(),
        ValueRef::Text(bytes) => {
            let text = String::from_utf8_lossy(bytes);
            match text.char_indices().nth(MAX_CELL_CHARS) {
                Some((end, _)) => {
                    format!("{}… ({} bytes in all)", &text[..end], bytes.len()).into()
                }
                None => text.into(),
            }
        }
    }
}

/// One value of a key, exactly as SQLite stores it.
#[mcp_type]
enum KeyPart {
    Null,
    Integer(i64),
    RealBits(u64),
    Text(Vec<u8>),
    Blob(Vec<u8>),
}

impl From<ValueRef<'_>> for KeyPart {
    fn from(cell: ValueRef) -> Self {
        match cell {
            ValueRef::Null => Self::Null,
            ValueRef::Integer(number) => Self::Integer(number),
            ValueRef::Real(number) => Self::RealBits(number.to_bits()),
            ValueRef::Text(bytes) => Self::Text(bytes.into()),
            ValueRef::Blob(bytes) => Self::Blob(bytes.into()),
        }
    }
}

impl ToSql for KeyPart {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok(ToSqlOutput::Borrowed(match self {
            Self::Null => ValueRef::Null,
            Self::Integer(number) => ValueRef::Integer(*number),
            Self::RealBits(bits) => ValueRef::Real(f64::from_bits(*bits)),
            Self::Text(bytes) => ValueRef::Text(bytes),
            Self::Blob(bytes) => ValueRef::Blob(bytes),
        }))
    }
}
