//! The arguments and variables that a program itself adds to its entry.

/// How a host must start a program that has flags of its own. With this as a state of the server,
/// `install` records these values, instead of asking for the flags after `--`.
///
/// Paths must be absolute, and secrets belong in `variables`.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct LaunchSettings {
    /// The first arguments, which say what the program serves. An entry that starts with others is
    /// another server, which `install` does not replace without `--force`.
    pub source_arguments: Vec<String>,
    /// The remaining arguments.
    pub arguments: Vec<String>,
    /// Environment variables, as names and values.
    pub variables: Vec<(String, String)>,
}

/// Omits the variables, which may be secrets.
impl std::fmt::Debug for LaunchSettings {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter
            .debug_struct("LaunchSettings")
            .field("source_arguments", &self.source_arguments)
            .field("arguments", &self.arguments)
            .finish_non_exhaustive()
    }
}
