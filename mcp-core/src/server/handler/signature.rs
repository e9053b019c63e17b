//! A handler's signature: the schema of its parameters, and their deserialization from a request.

mod key_table;

use schemars::SchemaGenerator;
use serde_json::{Value, json};

use self::key_table::{KeyTable, require_records};
use super::param::{ArgumentSpec, Source};
use super::{ArgumentView, Context, ErasedValue, Form, Param, States, ToolError, Values};
use crate::json::{self, Members};
use crate::protocol::{JsonObject, RawArguments};
use crate::schema::{ErrorLog, Kind, NodeId, Path, Shape, ValidationErrors};

/// The value of each parameter, or `None` until it is available.
pub(crate) type Slots = Vec<Option<ErasedValue>>;

pub(crate) struct Signature {
    params: Vec<Param>,
    /// The shape of the arguments object.
    pub shape: Shape,
    /// The node of each parameter that is an argument, in the shape that `get_shape` returns.
    nodes: Vec<NodeId>,
    keys: KeyTable,
    /// The parameter index and the form of each `#[ask]` parameter.
    forms: Vec<(usize, Form)>,
    #[cfg(feature = "json-schema")]
    custom_validator: Option<super::Validator>,
}

/// Deserializes `raw` only if serde creates no error, since a discarded error can lose a value.
fn parse_exactly(spec: &ArgumentSpec, raw: &str) -> Option<ErasedValue> {
    let value = (spec.parse)(raw).ok();
    value.filter(|_| ErrorLog::take().is_none())
}

/// Compiles the shape of the object that holds the arguments of all `params`.
fn compile_arguments(params: &[Param]) -> Result<Shape, String> {
    let mut generator = SchemaGenerator::default();
    let (flattened, named): (Vec<_>, Vec<_>) =
        params.iter().filter_map(Param::as_argument).partition(|spec| spec.is_flattened);
    let mut generate_schema = |spec: &ArgumentSpec| spec.generate_schema(&mut generator);
    let root = match (&flattened[..], &named[..]) {
        ([only], []) => generate_schema(only),
        _ => {
            let properties: JsonObject =
                named.iter().map(|spec| (spec.key.into(), generate_schema(spec))).collect();
            let required = named.iter().filter(|spec| (spec.create_default)().is_none());
            let required: Vec<_> = required.map(|spec| spec.key).collect();
            let mut root = json!({ "type": "object", "required": required });
            root["properties"] = properties.into();
            root["allOf"] = flattened.into_iter().map(generate_schema).collect();
            root
        }
    };
    let mut shape = Shape::compile(&root, &mut generator)?;
    require_records(&shape)?;
    shape.add_examples();
    Ok(shape)
}

impl Signature {
    pub(crate) fn new(params: Vec<Param>, states: &States) -> Result<Self, String> {
        let mut forms = Vec::new();
        for (index, param) in params.iter().enumerate() {
            match &param.source {
                Source::Argument(_) => {}
                Source::Injected(injector) => (injector.check)(states)?,
                Source::Elicited(spec, _) => forms.push((index, Form::new(spec)?)),
            }
        }
        let keys = KeyTable::new(&params)?;
        let shape = compile_arguments(&params)?;
        let find_node = |param: &Param| {
            let named = param.as_argument().filter(|spec| !spec.is_flattened);
            named
                .and_then(|spec| shape.find_field(spec.key))
                .map_or(Shape::ROOT, |field| field.node)
        };
        let signature = Self {
            nodes: params.iter().map(find_node).collect(),
            params,
            shape,
            keys,
            forms,
            #[cfg(feature = "json-schema")]
            custom_validator: None,
        };
        signature
            .iter_arguments()
            .try_for_each(|(_, spec, node_id)| signature.check_options(spec, node_id))?;
        Ok(signature)
    }

    /// Rejects a constraint that does not apply to the type, and a default that violates the
    /// bounds.
    fn check_options(&self, spec: &ArgumentSpec, node_id: NodeId) -> Result<(), String> {
        let has_kind =
            |predicate: fn(&Kind) -> bool| self.shape.get_node(node_id).iter_kinds().any(predicate);
        for (keyword, value) in &spec.keywords {
            let message = match &**keyword {
                "minimum" | "maximum" if !has_kind(|kind| matches!(kind, Kind::Number(_))) => {
                    "is not a number, so use `min_length` and `max_length`, not `min` and `max`"
                }
                "minLength" | "maxLength"
                    if !has_kind(|kind| {
                        matches!(kind, Kind::Text(_) | Kind::List(_) | Kind::Record(_))
                    }) =>
                {
                    "has no length, so use `min` and `max`, not `min_length` and `max_length`"
                }
                "pattern" | "format" if !has_kind(|kind| matches!(kind, Kind::Text(_))) => {
                    "is not a string, so it takes no `pattern` or `format`"
                }
                "default"
                    if self.shape.coerce(node_id, &value.to_string(), usize::MAX).is_err() =>
                {
                    "has a default that is outside its own bounds"
                }
                _ => continue,
            };
            return Err(format!("its parameter `{}` {message}", spec.key));
        }
        Ok(())
    }

    /// Replaces the generated schema with a hand-written one.
    #[cfg(feature = "json-schema")]
    pub(crate) fn with_custom_schema(self, schema: Option<Value>) -> Result<Self, String> {
        Ok(Self { custom_validator: schema.map(super::Validator::new).transpose()?, ..self })
    }

    fn get_custom_schema(&self) -> Option<&Value> {
        #[cfg(feature = "json-schema")]
        return self.custom_validator.as_ref().map(|validator| &validator.schema);
        #[cfg(not(feature = "json-schema"))]
        return None;
    }

    /// Validates the arguments against the hand-written schema, if there is one.
    fn validate_custom_schema(&self, _arguments: &str) -> Result<(), ValidationErrors> {
        #[cfg(feature = "json-schema")]
        if let Some(validator) = &self.custom_validator {
            validator.read(json::slice_first_value(_arguments))?;
        }
        Ok(())
    }

    /// The schema of the arguments, as it is advertised.
    pub(crate) fn build_input_schema(&self) -> Value {
        self.get_custom_schema().cloned().unwrap_or_else(|| {
            let mut schema = self.shape.advertise_arguments();
            schema.entry("properties").or_insert_with(|| json!({}));
            schema.into()
        })
    }

    pub(crate) fn may_have_headers(&self) -> bool {
        self.get_custom_schema().is_some() || self.shape.has_annotation("x-mcp-header")
    }

    pub(crate) fn has_elicitations(&self) -> bool {
        !self.forms.is_empty()
    }

    /// The slot, key, text and form of each `#[ask]` parameter.
    pub(crate) fn list_elicitations(&self, slots: &Slots) -> Vec<(usize, &str, String, &Form)> {
        let elicitations =
            self.forms.iter().filter_map(|(index, form)| match &self.params[*index].source {
                Source::Elicited(spec, message) => Some((
                    *index,
                    spec.key,
                    message(&ArgumentView { params: &self.params, slots }),
                    form,
                )),
                _ => None,
            });
        elicitations.collect()
    }

    /// Whether the handler has access to the `Context`, and so can send input requests.
    pub(crate) fn can_request_input(&self) -> bool {
        self.params
            .iter()
            .any(|param| matches!(&param.source, Source::Injected(injector) if injector.can_ask))
    }

    fn iter_arguments(&self) -> impl Iterator<Item = (usize, &ArgumentSpec, NodeId)> {
        let params = self.params.iter().zip(&self.nodes).enumerate();
        params.filter_map(|(index, (param, &node_id))| Some((index, param.as_argument()?, node_id)))
    }

    /// The shape that the argument at `index` is read with.
    fn get_shape(&self, index: usize) -> &Shape {
        self.keys.get_shape(index).unwrap_or(&self.shape)
    }

    /// The argument that the key `name` belongs to.
    pub(crate) fn find_argument(&self, name: &str) -> Option<&ArgumentSpec> {
        let owner_index = self.keys.find_owner(name);
        let mut arguments = self.iter_arguments();
        let argument = arguments.find(|&(index, spec, _)| {
            let is_whole_object = spec.is_flattened && self.keys.get_shape(index).is_none();
            is_whole_object || owner_index == Some(index)
        });
        argument.map(|(_, spec, _)| spec)
    }

    /// The names of the arguments, in the order of the parameters.
    pub(crate) fn list_argument_names(&self) -> Vec<&str> {
        let mut names = Vec::new();
        for (index, spec, _) in self.iter_arguments() {
            if !spec.is_flattened {
                names.push(spec.key);
                continue;
            }
            for field in self.get_shape(index).iter_records().flat_map(|record| &record.fields) {
                if !names.contains(&&*field.name) {
                    names.push(&field.name);
                }
            }
        }
        names
    }

    /// Describes each part of an argument that no value can be deserialized into.
    pub(crate) fn find_unreadable_arguments(&self) -> Vec<String> {
        let mut messages = Vec::new();
        for (index, spec, node_id) in self.iter_arguments() {
            let root = if spec.is_flattened { "" } else { spec.key };
            for path in self.get_shape(index).find_unreadable_integers(node_id, spec.parse) {
                messages.push(format!(
                    "`{}` is a 128-bit integer, which serde cannot read under `flatten` or in an \
                     internally tagged or untagged enum. Use a 64-bit integer or a string",
                    [root, &path].concat().trim_start_matches('.')
                ));
            }
        }
        messages
    }

    /// Reads the arguments, coercing them if they are not valid as sent.
    pub(crate) fn read_arguments(
        &self,
        arguments: RawArguments,
        nesting_limit: usize,
    ) -> Result<Slots, ValidationErrors> {
        // Some hosts serialize an empty map as an empty array.
        let after_bracket = arguments.as_json().strip_prefix('[');
        if after_bracket.is_some_and(|rest| rest.trim_start().starts_with(']')) {
            self.validate_custom_schema("{}")?;
            return self.read_coerced("{}", nesting_limit);
        }
        self.validate_custom_schema(arguments.as_json())?;
        match self.read_valid(arguments) {
            Some(slots) => Ok(slots),
            None => self.read_coerced(json::slice_first_value(arguments.as_json()), nesting_limit),
        }
    }

    fn create_empty_slots(&self) -> Slots {
        self.params.iter().map(|_| None).collect()
    }

    /// The fast path: deserializes each argument directly from its raw text.
    fn read_valid(&self, arguments: RawArguments) -> Option<Slots> {
        let mut slots = self.create_empty_slots();
        let mut matched_key_count = None;
        // Split only for a flattened parameter beside other arguments.
        let mut members: Option<Members> = None;
        for (index, spec, node_id) in self.iter_arguments() {
            let read_with = |shape: &Shape, raw: &str| {
                shape.passes_fast_check(node_id, raw).then(|| parse_exactly(spec, raw))?
            };
            let read = |raw: &str| read_with(&self.shape, raw);
            if spec.is_flattened {
                let object = Some(arguments.as_json()).filter(|raw| raw.starts_with('{'))?;
                let Some(shape) = self.keys.get_shape(index) else {
                    slots[index] = Some(read(object)?);
                    return Some(slots);
                };
                members = members.or_else(|| json::parse_first(object).ok());
                let fields = self.keys.select_members(index, members.as_ref()?);
                *matched_key_count.get_or_insert(0) += fields.0.len();
                slots[index] = Some(read_with(shape, &fields.to_json())?);
                continue;
            }
            let raw = arguments.get(spec.key);
            *matched_key_count.get_or_insert(0) += usize::from(raw.is_some());
            slots[index] = Some(match raw {
                None => (spec.create_default)()?,
                Some(raw) if raw.starts_with("null") => spec.create_null().or_else(|| read(raw))?,
                Some(raw) => read(raw)?,
            });
        }
        // A handler that takes no arguments ignores any.
        matched_key_count
            .is_none_or(|matched_key_count| {
                arguments.get_indexed_count() == Some(matched_key_count)
            })
            .then_some(slots)
    }

    /// The slow path, for any JSON text that was sent as the arguments.
    fn read_coerced(&self, raw: &str, nesting_limit: usize) -> Result<Slots, ValidationErrors> {
        let mut slots = self.create_empty_slots();
        let (coerced_arguments, mut errors) =
            match self.shape.coerce(Shape::ROOT, raw, nesting_limit) {
                Ok(coerced) => (Some(coerced), ValidationErrors::default()),
                Err(errors) => (None, errors),
            };
        let members: Members =
            json::parse(coerced_arguments.as_deref().unwrap_or(raw)).unwrap_or_default();
        for (index, spec, node_id) in self.iter_arguments() {
            let path = if spec.is_flattened { Path::ROOT } else { Path::ROOT.key(spec.key) };
            let shape = self.get_shape(index);
            let fields = self.keys.get_shape(index);
            let fields = fields.map(|_| self.keys.select_members(index, &members).to_json());
            let text = if spec.is_flattened {
                fields.as_deref().or(coerced_arguments.as_deref()).or(Some(raw))
            } else {
                spec.aliases.iter().chain([&spec.key]).find_map(|key| members.get(key))
            };
            let Some(text) = text else {
                slots[index] = (spec.create_default)();
                continue;
            };
            // Even when others are invalid, a valid argument is read, to report all errors at once.
            let coerced = match &coerced_arguments {
                Some(_) => Ok(text.into()),
                None => shape.coerce(node_id, text, nesting_limit),
            };
            match coerced.map(|coerced| Self::read_argument(spec, shape, node_id, &coerced, path)) {
                Ok(Ok(value)) => slots[index] = Some(value),
                Ok(Err(argument_errors)) => errors.merge(argument_errors),
                Err(coercion_errors)
                    if coercion_errors.has_wrong_type() && parse_exactly(spec, text).is_some() =>
                {
                    errors.add_schema_contradiction(path);
                }
                Err(_) => {}
            }
        }
        errors.into_result(slots)
    }

    fn read_argument(
        spec: &ArgumentSpec,
        shape: &Shape,
        node_id: NodeId,
        text: &str,
        path: Path,
    ) -> Result<ErasedValue, ValidationErrors> {
        if text == "null"
            && let Some(value) = spec.create_null()
        {
            return Ok(value);
        }
        let result = shape.read_typed(node_id, text, path, spec.parse);
        result.or_else(|errors| {
            (text == "\"\"").then(|| (spec.create_default)()).flatten().ok_or(errors)
        })
    }

    /// Runs the extractors and returns the values of all parameters.
    pub(crate) async fn run_extractors(
        &self,
        mut slots: Slots,
        ctx: &Context,
    ) -> Result<Values, ToolError> {
        for (slot, param) in slots.iter_mut().zip(&self.params) {
            if let Source::Injected(injector) = &param.source {
                *slot = Some(match (injector.get_ready)(ctx) {
                    Some(value) => value,
                    None => (injector.extract)(ctx).await?,
                });
            }
        }
        Ok(Values(slots.into_iter()))
    }
}
