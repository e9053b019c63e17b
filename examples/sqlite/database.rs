//! Connections, and queries of the database's schema.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use mcp_fn::prelude::*;
use rusqlite::{Connection, OpenFlags, OptionalExtension, Params};

use crate::error::{ExplorerError, Result};

/// Each call opens a connection of its own, so calls do not wait for each other.
pub struct Database {
    path: PathBuf,
    /// A database in memory lives as long as a connection to it.
    _keep_alive_connection: Option<Mutex<Connection>>,
}

impl Database {
    /// Fails unless the file exists and is a database.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        // SQLite would interpret a relative path that starts with `file:` as a URI with options.
        let database = Self { path: Path::new(".").join(&path), _keep_alive_connection: None };
        match database.get_schema_version() {
            Ok(_) => Ok(database),
            Err(source) => Err(ExplorerError::Open { path: path.as_ref().into(), source }),
        }
    }

    /// A fresh copy of the sample.
    pub fn create_sample() -> Result<Self> {
        static COPY_COUNT: AtomicUsize = AtomicUsize::new(0);
        let path = format!("file:/sample-{}?vfs=memdb", COPY_COUNT.fetch_add(1, Ordering::Relaxed));
        let connection = Connection::open(&path)?;
        connection.execute_batch(include_str!("sample.sql"))?;
        Ok(Self { path: path.into(), _keep_alive_connection: Some(connection.into()) })
    }

    /// A connection on which SQLite itself rejects writes.
    pub fn open_reader(&self) -> rusqlite::Result<Connection> {
        self.connect(OpenFlags::SQLITE_OPEN_READ_ONLY)
    }

    pub fn open_writer(&self) -> rusqlite::Result<Connection> {
        self.connect(OpenFlags::SQLITE_OPEN_READ_WRITE)
    }

    /// A number that changes whenever the schema does.
    pub fn get_schema_version(&self) -> rusqlite::Result<i64> {
        self.open_reader()?.query_row("PRAGMA schema_version", [], |row| row.get(0))
    }

    fn connect(&self, mode: OpenFlags) -> rusqlite::Result<Connection> {
        let connection =
            Connection::open_with_flags(&self.path, mode | OpenFlags::SQLITE_OPEN_URI)?;
        connection.execute_batch("PRAGMA trusted_schema = OFF; PRAGMA foreign_keys = ON")?;
        Ok(connection)
    }
}

/// Quotes and escapes `name` as an SQL identifier.
pub fn quote_identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

fn query_strings(
    connection: &Connection,
    query: &str,
    params: impl Params,
) -> rusqlite::Result<Vec<String>> {
    connection.prepare(query)?.query_map(params, |row| row.get(0))?.collect()
}

/// The ordinary tables: no views, no virtual tables, and none of SQLite's own.
pub fn list_table_names(connection: &Connection) -> rusqlite::Result<Vec<String>> {
    let query = "SELECT name FROM pragma_table_list
        WHERE type = 'table' AND name NOT GLOB 'sqlite_*' ORDER BY name";
    query_strings(connection, query, [])
}

pub fn get_table_definition(
    connection: &Connection,
    table: &str,
) -> rusqlite::Result<Option<String>> {
    let query = "SELECT sql FROM sqlite_schema WHERE type = 'table' AND name = ?";
    connection.query_row(query, [table], |row| row.get(0)).optional()
}

#[mcp_type]
pub struct Table {
    pub name: String,
    pub columns: Vec<String>,
}

impl Table {
    pub fn find(connection: &Connection, name: &str) -> Result<Self> {
        if !list_table_names(connection)?.iter().any(|existing_name| existing_name == name) {
            return Err(ExplorerError::UnknownTable(name.into()));
        }
        let columns = query_strings(connection, "SELECT name FROM pragma_table_xinfo(?)", [name])?;
        Ok(Self { name: name.into(), columns })
    }

    /// The quoted identifier of the column `name`, if the table has it.
    pub fn get_quoted_column(&self, name: &str) -> Result<String> {
        if self.columns.iter().any(|existing_name| existing_name == name) {
            return Ok(quote_identifier(name));
        }
        Err(ExplorerError::UnknownColumn {
            table: self.name.clone(),
            column: name.into(),
            columns: self.columns.clone(),
        })
    }

    /// The SQL expressions that uniquely identify and order its rows.
    pub fn get_key_columns(&self, connection: &Connection) -> Result<Vec<String>> {
        let query = "SELECT columns.name FROM pragma_table_list(?1) AS tables,
            pragma_table_info(?1) AS columns WHERE tables.wr AND columns.pk ORDER BY columns.pk";
        let primary_key_columns = query_strings(connection, query, [&self.name])?;
        if !primary_key_columns.is_empty() {
            return Ok(primary_key_columns.iter().map(|name| quote_identifier(name)).collect());
        }
        // A column may shadow any alias of the row id.
        let is_unused =
            |alias: &&str| !self.columns.iter().any(|name| name.eq_ignore_ascii_case(alias));
        let alias = ["rowid", "_rowid_", "oid"].into_iter().find(is_unused);
        Ok(vec![alias.ok_or(ExplorerError::HiddenRowId)?.into()])
    }
}
