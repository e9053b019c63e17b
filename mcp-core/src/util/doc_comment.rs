//! Converts doc comments to descriptions for a model.

/// A function's doc comment, split into its description and its `# Arguments` list.
#[derive(Debug, Default)]
pub(crate) struct DocComment {
    pub description: Option<String>,
    pub arguments: Vec<(String, String)>,
}

impl DocComment {
    /// Parses the values of a function's `doc` attributes.
    pub(crate) fn parse(attributes: &[&str]) -> Self {
        let text = attributes.iter().map(|text| unindent(text)).collect::<Vec<_>>().join("\n");
        let mut retained_lines = Vec::new();
        let mut arguments = Vec::<(String, String)>::new();
        let mut in_arguments = false;
        let mut in_item = false;
        let lines = extract_prose_lines(&text);
        for (index, &line) in lines.iter().enumerate() {
            if let Some(title) = parse_heading(line) {
                in_arguments = ["arguments", "args", "parameters", "params"].contains(&&*title);
                in_item = false;
                if in_arguments {
                    continue;
                }
            }
            let is_continuation =
                line.starts_with([' ', '\t']) || index > 0 && !lines[index - 1].is_empty();
            match (parse_list_item(line).filter(|_| in_arguments), arguments.last_mut()) {
                (Some(item), _) => {
                    arguments.push(item);
                    in_item = true;
                }
                (None, Some((_, description)))
                    if in_item && is_continuation && !line.is_empty() =>
                {
                    description
                        .extend([if description.is_empty() { "" } else { " " }, line.trim()]);
                }
                _ => {
                    in_item &= line.is_empty();
                    retained_lines.push(line);
                }
            }
        }
        Self { description: join_lines(retained_lines), arguments }
    }
}

/// Removes code examples from the doc comment `text`. Returns `None` if nothing remains.
pub(crate) fn strip_examples(text: &str) -> Option<String> {
    join_lines(extract_prose_lines(text))
}

fn join_lines(mut lines: Vec<&str>) -> Option<String> {
    lines.dedup_by(|line, previous| line.is_empty() && previous.is_empty());
    Some(lines.join("\n").trim().to_owned()).filter(|text| !text.is_empty())
}

/// Removes the indentation of one attribute: a `///` line, a `/** */` block or an included file.
fn unindent(text: &str) -> String {
    let text = text.trim_start_matches('\u{feff}');
    let Some((first_line, rest)) = text.split_once('\n') else {
        return text.strip_prefix(' ').unwrap_or(text).into();
    };
    let is_block = first_line.trim().is_empty() || first_line.starts_with(' ');
    if !is_block {
        return text.into();
    }
    let non_blank_lines = || rest.lines().filter(|line| !line.trim().is_empty());
    let has_asterisks =
        non_blank_lines().all(|line| line.trim_start().starts_with('*') && line.starts_with(' '));
    let indentation =
        non_blank_lines().map(|line| line.len() - line.trim_start_matches([' ', '\t']).len()).min();
    let indentation = indentation.unwrap_or(0) + if has_asterisks { 2 } else { 0 };
    let lines = rest.lines().map(|line| line.get(indentation..).unwrap_or(""));
    [first_line.trim()].into_iter().chain(lines).collect::<Vec<_>>().join("\n")
}

/// The lines outside code blocks and outside an `# Examples` section.
fn extract_prose_lines(text: &str) -> Vec<&str> {
    let mut retained_lines: Vec<&str> = Vec::new();
    let mut fence: Option<&str> = None;
    let mut examples_level = None;
    let mut in_list = false;
    for line in text.lines().map(str::trim_end) {
        let content = line.trim_start();
        if let Some(opening) = fence {
            fence = Some(opening).filter(|_| !content.starts_with(opening));
            continue;
        }
        if let Some(opening) = parse_opening_fence(content) {
            fence = Some(opening);
            continue;
        }
        let is_indented = line.starts_with("    ") || line.starts_with('\t');
        if is_indented
            && !in_list
            && retained_lines.last().is_some_and(|last_line| last_line.is_empty())
        {
            continue;
        }
        if !line.is_empty() && !line.starts_with([' ', '\t']) {
            in_list = line.starts_with(|character: char| {
                "*-+".contains(character) || character.is_ascii_digit()
            });
        }
        if let Some(title) = parse_heading(line) {
            let level = line.len() - line.trim_start_matches('#').len();
            let is_examples = ["example", "examples", "example usage"].contains(&&*title);
            examples_level = examples_level.filter(|&section_level| level > section_level);
            examples_level = examples_level.or(is_examples.then_some(level));
        }
        if examples_level.is_none() {
            retained_lines.push(line);
        }
    }
    retained_lines
}

fn parse_opening_fence(line: &str) -> Option<&str> {
    let fence_character =
        line.chars().next().filter(|&character| character == '`' || character == '~')?;
    let (fence, info) = line.split_at(line.len() - line.trim_start_matches(fence_character).len());
    (fence.len() >= 3 && !info.contains('`')).then_some(fence)
}

/// The title of a heading, in lower case.
fn parse_heading(line: &str) -> Option<String> {
    let title = line.strip_prefix('#')?.trim_start_matches('#').strip_prefix(' ')?;
    Some(title.trim().trim_end_matches(':').to_lowercase())
}

/// Parses a line such as ``* `name` - Description.`` into the name and the description.
fn parse_list_item(line: &str) -> Option<(String, String)> {
    let item =
        line.strip_prefix(' ').unwrap_or(line).strip_prefix(['*', '-', '+'])?.strip_prefix(' ')?;
    let item = item.trim_start_matches([' ', '`', '*']).trim_start_matches("r#");
    let end = item
        .find(|character: char| !character.is_alphanumeric() && character != '_')
        .unwrap_or(item.len());
    let (name, description) = item.split_at(end);
    let description = description.trim_start_matches(['`', '*']).trim_start();
    let description = description
        .strip_prefix([':', '-', '–', '—'])
        .unwrap_or(description)
        .trim_start_matches('*');
    (!name.is_empty()).then(|| (name.into(), description.trim().into()))
}
