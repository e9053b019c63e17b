//! One parameter of a handler, as the attributes declare it.

use std::sync::Arc;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::value::Error as ValueError;
use serde::de::{DeserializeOwned, Error, Visitor};
use serde::{Deserializer, forward_to_deserialize_any};
use serde_json::Value;

use super::{ArgumentView, Context, ErasedValue, FromContext, States, ToolError};
use crate::protocol::JsonObject;
use crate::schema::{SchemaFn, extension, parse_logged};
use crate::util::BoxFuture;
use crate::util::doc_comment::DocComment;

/// A type that a client can send.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a parameter",
    label = "neither an argument nor an extractor",
    note = "for a type of chrono, jiff, uuid, url or rust_decimal, enable mcp-fn's feature of that name, as in `cargo add mcp-fn --features uuid`",
    note = "for a type of your own, put `#[mcp_type]` on it, or derive `Deserialize` and `JsonSchema`",
    note = "for a value that the server holds, take `State<{Self}>`"
)]
pub trait Argument: Sized + Send + 'static {
    /// Its schema.
    fn schema(generator: &mut SchemaGenerator) -> Schema;
    /// Deserializes the value at the start of `raw`, which may have trailing text.
    fn parse(raw: &str) -> serde_json::Result<Self>;
    /// The value of an omitted argument: `Some(None)` for an `Option`, and `None` for a required
    /// type.
    fn absent() -> Option<Self>;
    /// Its value for null, if that differs from an absent value: `Some(None)` for a nested `Option`.
    fn explicit_null() -> Option<Self> {
        None
    }
}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned + JsonSchema + Send + 'static> Argument for T {
    fn schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }

    fn parse(raw: &str) -> serde_json::Result<Self> {
        parse_logged(raw)
    }

    fn absent() -> Option<Self> {
        T::deserialize(EmptyOption { some_depth: 0 }).ok()
    }

    fn explicit_null() -> Option<Self> {
        T::deserialize(EmptyOption { some_depth: 1 }).ok()
    }
}

/// Deserializes `None` inside `some_depth` layers of `Some`, and fails for any other type.
struct EmptyOption {
    some_depth: u8,
}

impl<'de> Deserializer<'de> for EmptyOption {
    type Error = ValueError;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, ValueError> {
        Err(ValueError::custom(""))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ValueError> {
        match self.some_depth.checked_sub(1) {
            Some(some_depth) => visitor.visit_some(Self { some_depth }),
            None => visitor.visit_none(),
        }
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

/// One parameter of a handler.
#[derive(Clone)]
pub struct Param {
    /// Its name in Rust.
    pub(crate) name: &'static str,
    pub(crate) source: Source,
}

/// Where a parameter's value comes from.
#[derive(Clone)]
pub(crate) enum Source {
    Argument(ArgumentSpec),
    Injected(Injector),
    /// Elicited from the user, with the message that the function formats.
    Elicited(ArgumentSpec, fn(&ArgumentView) -> String),
}

/// The schema and the deserializer of an argument.
#[derive(Clone)]
pub(crate) struct ArgumentSpec {
    /// Its name on the wire.
    pub key: &'static str,
    /// Other keys that are accepted, and not advertised.
    pub aliases: Vec<&'static str>,
    pub schema: SchemaFn,
    /// What `#[arg]` and the docs add to the schema.
    pub keywords: JsonObject,
    pub parse: fn(&str) -> serde_json::Result<ErasedValue>,
    /// Creates the value of an omitted argument. Returns `None` if the argument is required.
    pub create_default: Arc<dyn Fn() -> Option<ErasedValue> + Send + Sync>,
    /// Creates the value for null, if that differs from an absent value.
    pub explicit_null: fn() -> Option<ErasedValue>,
    /// Whether its fields are keys of the arguments object.
    pub is_flattened: bool,
    /// Whether path traversal checks are disabled for it as a URI variable.
    pub allows_any_path: bool,
}

#[derive(Clone)]
pub(crate) struct Injector {
    pub extract: fn(&Context) -> BoxFuture<'_, Result<ErasedValue, ToolError>>,
    pub get_ready: fn(&Context) -> Option<ErasedValue>,
    pub check: fn(&States) -> Result<(), String>,
    pub can_ask: bool,
}

impl ArgumentSpec {
    /// The type's schema, with the parameter's own keywords around it.
    pub(crate) fn generate_schema(&self, generator: &mut SchemaGenerator) -> Value {
        let mut schema = self.keywords.clone();
        schema.insert("allOf".into(), vec![(self.schema)(generator)].into());
        if (self.explicit_null)().is_some() {
            schema.insert(extension::EXPLICIT_NULL.into(), true.into());
        }
        if !self.aliases.is_empty() {
            schema.insert(extension::KEY_ALIASES.into(), self.aliases.clone().into());
        }
        schema.into()
    }

    /// Its value for null, unless its type has to deserialize that.
    pub(crate) fn create_null(&self) -> Option<ErasedValue> {
        (self.explicit_null)().or_else(|| (self.create_default)())
    }
}

fn erase_type<T: Send + 'static>(value: T) -> ErasedValue {
    Box::new(value)
}

impl Param {
    /// A parameter that the client sends.
    pub fn argument<T: Argument>(name: &'static str) -> Self {
        Self::from_spec(name, Self::create_spec::<T>(name))
    }

    pub(crate) fn from_spec(name: &'static str, spec: ArgumentSpec) -> Self {
        Self { name, source: Source::Argument(spec) }
    }

    pub(crate) fn create_spec<T: Argument>(name: &'static str) -> ArgumentSpec {
        ArgumentSpec {
            key: name,
            aliases: Vec::new(),
            schema: T::schema,
            keywords: JsonObject::new(),
            parse: |raw| T::parse(raw).map(erase_type),
            create_default: Arc::new(|| T::absent().map(erase_type)),
            explicit_null: || T::explicit_null().map(erase_type),
            is_flattened: false,
            allows_any_path: false,
        }
    }

    /// Converts an argument to a parameter that is elicited from the user.
    pub fn ask(self, message: fn(&ArgumentView) -> String) -> Self {
        match self.source {
            Source::Argument(spec) => {
                Self { name: self.name, source: Source::Elicited(spec, message) }
            }
            _ => self,
        }
    }

    /// A parameter that an extractor provides.
    pub fn injected<T: FromContext>(name: &'static str) -> Self {
        let injector = Injector {
            extract: |ctx| Box::pin(async { T::from_context(ctx).await.map(erase_type) }),
            get_ready: |ctx| T::get_ready(ctx).map(erase_type),
            check: T::check,
            can_ask: T::CAN_ASK,
        };
        Self { name, source: Source::Injected(injector) }
    }

    pub(crate) fn as_argument(&self) -> Option<&ArgumentSpec> {
        match &self.source {
            Source::Argument(spec) => Some(spec),
            _ => None,
        }
    }

    fn update_spec(mut self, update: impl FnOnce(&mut ArgumentSpec)) -> Self {
        if let Source::Argument(spec) = &mut self.source {
            update(spec);
        }
        self
    }

    /// Adds a keyword to the argument's schema.
    pub fn keyword(self, keyword: &str, value: Value) -> Self {
        self.update_spec(|spec| {
            spec.keywords.insert(keyword.into(), value);
        })
    }

    /// Bounds the number of characters, items or keys. `bound_prefix` is `min` or `max`.
    pub fn length(self, bound_prefix: &str, count: usize) -> Self {
        let add_bound =
            |param: Self, unit| param.keyword(&format!("{bound_prefix}{unit}"), count.into());
        ["Length", "Items", "Properties"].into_iter().fold(self, add_bound)
    }

    /// Sets the description from the doc comment in `attributes`.
    pub fn docs(self, attributes: &[&str]) -> Self {
        match DocComment::parse(attributes).description {
            Some(text) => self.keyword("description", text.into()),
            None => self,
        }
    }

    /// Sets the description to `text`, unless the parameter has its own doc comment.
    pub(crate) fn with_fallback_description(self, text: &str) -> Self {
        let is_described =
            self.as_argument().is_some_and(|spec| spec.keywords.contains_key("description"));
        if is_described { self } else { self.keyword("description", text.into()) }
    }

    /// Sets the argument's name on the wire.
    pub fn rename(self, key: &'static str) -> Self {
        self.update_spec(|spec| spec.key = key)
    }

    /// Accepts the argument under `key` too.
    pub fn alias(self, key: &'static str) -> Self {
        self.update_spec(|spec| spec.aliases.push(key))
    }

    /// Makes each field of this parameter an argument.
    pub fn flatten(self) -> Self {
        self.update_spec(|spec| spec.is_flattened = true)
    }

    /// Allows `..`, a leading slash or NUL in a URI variable.
    pub fn any_path(self) -> Self {
        self.update_spec(|spec| spec.allows_any_path = true)
    }

    /// Sets the default, which is advertised unless `json` is null.
    pub(crate) fn with_default<T: Send + 'static>(
        self,
        create_value: fn() -> T,
        json: Value,
    ) -> Self {
        let param = self.update_spec(|spec| {
            spec.create_default = Arc::new(move || Some(erase_type(create_value())))
        });
        if json.is_null() { param } else { param.keyword("default", json) }
    }
}
