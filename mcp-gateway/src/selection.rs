//! The flags that select tools, and tool search.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use mcp_fn::cli::clap::Arg;
use mcp_fn::search::{self, ToolSearch, ToolSearchExt};
use mcp_fn::{ItemSummary, Kind, ServerBuilder, tracing};
use wildmatch::WildMatch;

use crate::flags::{FlagReader, FlagResult, create_flag, create_repeated_flag, create_switch};

/// With more tools than this, `--tool-search auto` turns search on.
const AUTO_SEARCH_THRESHOLD: usize = 100;

pub fn create_flags() -> [Arg; 5] {
    let include_help = "Serve only the tools that match: a name with * and ?, a tag, tag:PATTERN, \
        or annotation:read-only, :destructive or :idempotent";
    let search_help = format!(
        "List three search tools in place of all. The default, auto, does above {AUTO_SEARCH_THRESHOLD} tools"
    );
    [
        create_repeated_flag("include", "PATTERN", include_help).value_delimiter(','),
        create_repeated_flag("exclude", "PATTERN", "Omit the tools that match")
            .value_delimiter(','),
        create_switch("read-only", "Serve only the tools that are marked read-only"),
        create_flag("tool-search", "WHEN", &search_help).value_parser(["auto", "on", "off"]),
        create_repeated_flag("pin", "NAME", "Keep this tool in the list when search is on"),
    ]
}

enum Pattern {
    /// A pattern of names, which also matches the tag that it equals.
    Name(WildMatch),
    Tag(WildMatch),
    ReadOnly,
    Destructive,
    Idempotent,
}

impl Pattern {
    fn parse(text: &str) -> FlagResult<Self> {
        Ok(match text.trim().split_once(':') {
            Some(("tag", pattern)) => Self::Tag(WildMatch::new(pattern)),
            Some(("annotation", "read-only")) => Self::ReadOnly,
            Some(("annotation", "destructive")) => Self::Destructive,
            Some(("annotation", "idempotent")) => Self::Idempotent,
            Some(("annotation", _)) => {
                return Err(format!(
                    "`{text}` is not annotation:read-only, :destructive or :idempotent"
                ));
            }
            _ => Self::Name(WildMatch::new(text.trim())),
        })
    }

    /// An absent hint has the specification's default.
    fn matches_tool(&self, tool: &ItemSummary) -> bool {
        let is_read_only = tool.hints.read_only == Some(true);
        match self {
            Self::Name(pattern) => {
                pattern.matches(tool.key) || tool.tags.contains(&pattern.pattern())
            }
            Self::Tag(pattern) => tool.tags.iter().any(|tag| pattern.matches(tag)),
            Self::ReadOnly => is_read_only,
            Self::Destructive => !is_read_only && tool.hints.destructive != Some(false),
            Self::Idempotent => is_read_only || tool.hints.idempotent == Some(true),
        }
    }
}

/// The patterns of `--include` or `--exclude`.
struct PatternList {
    flag: &'static str,
    /// Each pattern with its text, and whether any tool has matched it.
    patterns: Vec<(Pattern, String, AtomicBool)>,
}

impl PatternList {
    fn read(flag: &'static str, reader: &mut FlagReader) -> FlagResult<Self> {
        let mut patterns = Vec::new();
        for text in reader.read_values(flag) {
            patterns.push((Pattern::parse(text)?, text.into(), AtomicBool::new(false)));
        }
        Ok(Self { flag, patterns })
    }

    fn matches_tool(&self, tool: &ItemSummary) -> bool {
        let mut is_match = false;
        for (pattern, _, has_matched) in &self.patterns {
            if pattern.matches_tool(tool) {
                has_matched.store(true, Ordering::Relaxed);
                is_match = true;
            }
        }
        is_match
    }

    /// Not an error, since an upstream may add the tool later.
    fn warn_of_unmatched_patterns(&self) {
        for (_, text, has_matched) in &self.patterns {
            if !has_matched.load(Ordering::Relaxed) {
                tracing::warn!("--{} {text} matches no tool", self.flag);
            }
        }
    }
}

fn apply_patterns(builder: ServerBuilder, lists: [PatternList; 2]) -> ServerBuilder {
    let lists = Arc::new(lists);
    let filter_lists = Arc::clone(&lists);
    builder
        .filter(move |_, item| {
            if item.kind != Kind::Tool || item.tags == [search::TAG] {
                return true;
            }
            let [included, excluded] = &*filter_lists;
            let is_excluded = excluded.matches_tool(item);
            (included.patterns.is_empty() || included.matches_tool(item)) && !is_excluded
        })
        .on_start(async move |server| {
            // This passes every tool through the filter.
            server.tool_names();
            lists.iter().for_each(PatternList::warn_of_unmatched_patterns);
        })
}

pub fn select_tools(
    mut builder: ServerBuilder,
    reader: &mut FlagReader,
) -> FlagResult<ServerBuilder> {
    let lists = [PatternList::read("include", reader)?, PatternList::read("exclude", reader)?];
    if lists.iter().any(|list| !list.patterns.is_empty()) {
        builder = apply_patterns(builder, lists);
    }
    if reader.read_switch("read-only") {
        builder = builder
            .filter(|_, item| item.kind != Kind::Tool || Pattern::ReadOnly.matches_tool(item));
    }
    let settings = reader.read_values("pin").into_iter().fold(ToolSearch::new(), ToolSearch::pin);
    Ok(match reader.read_value("tool-search") {
        Some("off") => builder,
        Some("on") => builder.tool_search(settings),
        _ => builder.tool_search(settings.above(AUTO_SEARCH_THRESHOLD)),
    })
}
