//! Assigns each key of the arguments object to the parameter that receives it.

use std::collections::BTreeMap;

use schemars::SchemaGenerator;

use crate::json::{self, Members};
use crate::schema::Shape;
use crate::server::handler::{ArgumentSpec, Param};

/// The keys of a signature's parameters. It is empty if the only argument is flattened, since that
/// one receives the whole object.
#[derive(Default)]
pub(super) struct KeyTable {
    /// The parameter index of each name and alias.
    owners: BTreeMap<String, usize>,
    /// The index of the flattened map, which receives all other keys.
    map_index: Option<usize>,
    /// The shape of each flattened parameter by itself, by parameter index.
    shapes: BTreeMap<usize, Shape>,
}

impl KeyTable {
    /// Fails if two of `params` accept the same key.
    pub(super) fn new(params: &[Param]) -> Result<Self, String> {
        let mut table = Self::default();
        let arguments = params.iter().enumerate();
        let arguments: Vec<_> =
            arguments.filter_map(|(index, param)| Some((index, param.as_argument()?))).collect();
        if matches!(arguments[..], [(_, spec)] if spec.is_flattened) {
            return Ok(table);
        }
        for (index, spec) in arguments {
            let keys = if spec.is_flattened {
                table.add_flattened(index, spec, params)?
            } else {
                spec.aliases.iter().chain([&spec.key]).map(|&key| key.into()).collect()
            };
            for key in keys {
                let owner_index = *table.owners.entry(key.clone()).or_insert(index);
                if owner_index != index {
                    return Err(format!(
                        "its parameters `{}` and `{}` both accept the argument `{key}`; rename one",
                        params[owner_index].name, params[index].name
                    ));
                }
            }
        }
        Ok(table)
    }

    /// Compiles the flattened parameter at `index`, and returns the names and aliases of its fields.
    fn add_flattened(
        &mut self,
        index: usize,
        spec: &ArgumentSpec,
        params: &[Param],
    ) -> Result<Vec<String>, String> {
        let mut generator = SchemaGenerator::default();
        let shape = Shape::compile(&spec.generate_schema(&mut generator), &mut generator)?;
        require_records(&shape)?;
        let name = params[index].name;
        if shape.iter_records().any(|record| record.length.min.or(record.length.max).is_some()) {
            return Err(format!(
                "its `flatten` parameter `{name}` bounds its number of keys, so it must be the \
                 only argument"
            ));
        }
        if shape.iter_records().any(|record| record.rest.is_some())
            && let Some(other_index) = self.map_index.replace(index)
        {
            return Err(format!(
                "its `flatten` parameters `{}` and `{name}` both accept any key; nest one of them",
                params[other_index].name
            ));
        }
        let fields = shape.iter_records().flat_map(|record| &record.fields);
        let keys = fields.flat_map(|field| field.aliases.iter().chain([&field.name]));
        let keys = keys.cloned().collect();
        self.shapes.insert(index, shape);
        Ok(keys)
    }

    /// The shape of the parameter at `index`, if it is flattened beside other arguments.
    pub(super) fn get_shape(&self, index: usize) -> Option<&Shape> {
        self.shapes.get(&index)
    }

    /// The index of the parameter that receives `key`.
    pub(super) fn find_owner(&self, key: &str) -> Option<usize> {
        self.owners.get(key).copied().or(self.map_index)
    }

    /// Those of `members` that the parameter at `index` receives.
    pub(super) fn select_members<'a>(&self, index: usize, members: &Members<'a>) -> Members<'a> {
        let is_owned = |&(raw_key, _): &(&str, &str)| {
            json::unquote(raw_key).is_some_and(|key| self.find_owner(&key) == Some(index))
        };
        Members(members.0.iter().copied().filter(is_owned).collect())
    }
}

/// Fails unless every value of `shape` is an object.
pub(super) fn require_records(shape: &Shape) -> Result<(), String> {
    if shape.iter_records().count() != shape.get_node(Shape::ROOT).branches.len() {
        return Err("a `flatten` parameter must be a struct, or an enum of structs".into());
    }
    Ok(())
}
