//! Selects the conversion of a handler's return value.

use std::error::Error;
use std::fmt::Debug;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Adapted, Probe, SchemaAdapter, create_probe};
use crate::server::handler::OutputSchemaFn;
use crate::server::handler::{IntoPrompt, IntoResource, IntoToolResult, Json, Output, ToolError};

type Converted = Result<Output, ToolError>;

// A `Result` is converted whatever its error type is.

impl<T, E: Into<ToolError>> Probe<Result<T, E>> {
    pub fn convert_error(&self, value: Result<T, E>) -> Result<T, ToolError> {
        value.map_err(Into::into)
    }
}

impl<T> Probe<Result<T, Box<dyn Error>>, 1> {
    pub fn convert_error(&self, value: Result<T, Box<dyn Error>>) -> Result<T, ToolError> {
        value.map_err(ToolError::from_local)
    }
}

impl<T, E> Probe<Result<T, E>, 2> {
    pub fn convert_error(&self, value: Result<T, E>) -> Result<T, ToolError>
    where
        E: Loggable,
    {
        value.map_err(|error| ToolError::masked(error.format_details()))
    }
}

impl<T> Probe<T, 3> {
    pub fn convert_error(&self, value: T) -> Result<T, ToolError> {
        Ok(value)
    }
}

#[diagnostic::on_unimplemented(
    message = "a handler cannot fail with `{Self}`",
    label = "this error cannot be logged",
    note = "add `#[derive(Debug)]` to the error type, or use `ToolError`"
)]
pub trait Loggable {
    fn format_details(&self) -> String;
}

#[diagnostic::do_not_recommend]
impl<E: Debug> Loggable for E {
    fn format_details(&self) -> String {
        format!("{self:?}")
    }
}

impl<T, E> Probe<Result<T, E>> {
    pub fn probe_success_type(&self) -> Probe<T> {
        create_probe()
    }
}

impl<T> Probe<T, 1> {
    pub fn probe_success_type(&self) -> Probe<T> {
        create_probe()
    }
}

// The success value is content, or else JSON. The last level exists only for its compile error.

impl<T: IntoToolResult> Probe<T> {
    pub fn convert_tool_output(&self, value: T) -> Converted {
        Output::from_tool(value)
    }

    pub fn get_output_schema(&self) -> OutputSchemaFn {
        T::output_schema
    }
}

impl<T: Serialize + JsonSchema> Probe<T, 1> {
    pub fn convert_tool_output(&self, value: T) -> Converted {
        Output::from_tool(Json(value))
    }

    pub fn get_output_schema(&self) -> OutputSchemaFn {
        Json::<T>::output_schema
    }
}

impl<T: Serialize + Adapted> Probe<T, 2> {
    pub fn convert_tool_output(&self, value: T) -> Converted {
        Output::from_tool(Json(SchemaAdapter(value)))
    }

    pub fn get_output_schema(&self) -> OutputSchemaFn {
        Json::<SchemaAdapter<T>>::output_schema
    }
}

impl<T> Probe<T, 3> {
    pub fn convert_tool_output(&self, value: T) -> Converted
    where
        T: IntoToolResult,
    {
        Output::from_tool(value)
    }

    pub fn get_output_schema(&self) -> OutputSchemaFn {
        |_| None
    }
}

impl<T: IntoResource> Probe<T> {
    pub fn convert_resource_output(&self, value: T) -> Converted {
        Output::from_resource(value)
    }
}

impl<T: Serialize> Probe<Option<T>, 1> {
    pub fn convert_resource_output(&self, value: Option<T>) -> Converted {
        Output::from_resource(value.map(Json))
    }
}

impl<T: Serialize> Probe<T, 2> {
    pub fn convert_resource_output(&self, value: T) -> Converted {
        Output::from_resource(Json(value))
    }
}

impl<T> Probe<T, 3> {
    pub fn convert_resource_output(&self, value: T) -> Converted
    where
        T: IntoResource,
    {
        Output::from_resource(value)
    }

    pub fn convert_prompt_output(&self, value: T) -> Converted
    where
        T: IntoPrompt,
    {
        Output::from_prompt(value)
    }
}
