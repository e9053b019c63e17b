//! Accumulates independent errors, so that they are reported together.

use std::fmt::Display;

use quote::ToTokens;

#[derive(Default)]
pub struct Errors(Option<syn::Error>);

impl Errors {
    /// Adds an error with `message` at the span of `tokens`.
    pub fn push_spanned(&mut self, tokens: impl ToTokens, message: impl Display) {
        self.push(syn::Error::new_spanned(tokens, message));
    }

    pub fn push(&mut self, error: syn::Error) {
        match &mut self.0 {
            Some(first) => first.combine(error),
            None => self.0 = Some(error),
        }
    }

    /// Returns the value of `result`, or records its error and returns `None`.
    pub fn record_result<T>(&mut self, result: syn::Result<T>) -> Option<T> {
        result.map_err(|error| self.push(error)).ok()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn finish(self) -> syn::Result<()> {
        self.0.map_or(Ok(()), Err)
    }
}

/// "did you mean …?", if one of `names` is close to `input`.
pub fn format_suggestion<'a>(input: &str, names: impl Iterator<Item = &'a str>) -> Option<String> {
    let name = mcp_fn_syntax::find_nearest(input, names)?;
    Some(format!("did you mean `{name}`?"))
}
