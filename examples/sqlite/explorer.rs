//! The service. Its methods are the tools and resources.

use std::path::PathBuf;

use mcp_fn::prelude::*;
use mcp_fn::{Completion, ResourceInfo};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::audit::AuditLog;
use crate::database::{Database, Table, get_table_definition, list_table_names, quote_identifier};
use crate::error::{ExplorerError, Result};

pub struct Explorer {
    pub database: Database,
}

#[mcp_service]
impl Explorer {
    /// Opens the file at `path`, or else a sample in memory.
    pub fn open(path: Option<PathBuf>) -> Result<Self> {
        Ok(Self { database: path.map_or_else(Database::create_sample, Database::open)? })
    }

    /// Lists the tables and their columns.
    #[mcp_tool(read_only)]
    pub fn list_tables(&self) -> Result<Vec<Table>> {
        let reader = self.database.open_reader()?;
        list_table_names(&reader)?.iter().map(|name| Table::find(&reader, name)).collect()
    }

    /// The SQL that defines a table.
    #[mcp_resource(
        uri = "sqlite://schema/{table}",
        mime_type = "application/sql",
        list = Self::list_schemas
    )]
    fn schema(
        &self,
        #[arg(complete = Self::complete_table, any_path)] table: &str,
    ) -> Result<Option<String>> {
        Ok(get_table_definition(&self.database.open_reader()?, table)?)
    }

    fn complete_table(&self, completion: Completion) -> Result<Vec<String>> {
        Ok(completion.matching(list_table_names(&self.database.open_reader()?)?))
    }

    fn list_schemas(&self, _: Context) -> Result<Vec<ResourceInfo>> {
        let describe_schema = |name: String| {
            let encoded_name = utf8_percent_encode(&name, NON_ALPHANUMERIC);
            ResourceInfo::new(format!("sqlite://schema/{encoded_name}"), name)
        };
        let names = list_table_names(&self.database.open_reader()?)?;
        Ok(names.into_iter().map(describe_schema).collect())
    }

    /// Deletes the rows in which a column has a value, once the user has agreed.
    #[mcp_tool(destructive)]
    fn delete_rows(
        &self,
        table: &str,
        column: &str,
        /// The whole value, as text.
        value: &str,
        audit_log: State<dyn AuditLog>,
        ctx: Context,
    ) -> Result<String> {
        let reader = self.database.open_reader()?;
        let from_clause = format!(
            "FROM {} WHERE CAST({} AS TEXT) = ?",
            quote_identifier(table),
            Table::find(&reader, table)?.get_quoted_column(column)?
        );
        let count_query = format!("SELECT count(*) {from_clause}");
        let row_count: i64 = reader.query_row(&count_query, [value], |row| row.get(0))?;
        if row_count == 0 {
            return Ok("No row has that value.".into());
        }
        // No lock is held during the elicitation.
        let rows = format!("{row_count} rows of {table:?}, where {column:?} is {value:?}");
        ctx.wait(ctx.elicit::<Confirm>("delete", format!("Delete {rows}?")))?;

        let mut writer = self.database.open_writer()?;
        let transaction = writer.transaction()?;
        let statement = format!("DELETE {from_clause}");
        transaction.execute(&statement, [value]).map_err(ExplorerError::WriteRejected)?;
        // This also counts rows changed by triggers and cascades, which the user did not confirm.
        let actual = transaction.total_changes();
        let confirmed = row_count.unsigned_abs();
        if actual != confirmed {
            return Err(ExplorerError::RowCountChanged { confirmed, actual });
        }
        transaction.commit().map_err(ExplorerError::WriteRejected)?;
        audit_log.record(&format!("deleted {rows}"));
        Ok(format!("Deleted {row_count} rows."))
    }
}
