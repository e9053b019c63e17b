//! The canonical form of JSON text, for comparing and signing values.

use super::scan::find_closing_quote;
use super::unicode::find_lone_surrogates;

/// An integer is written without an exponent if it ends in at most this many zeros.
const MAX_TRAILING_ZEROS: usize = 20;

/// The canonical JSON text of the value that `text` starts with, which must be valid JSON.
///
/// The result does not depend on whitespace, escaping, the order of keys or the notation of
/// numbers (`1`, `1.0` and `10e-1`). Different values never have the same result: numbers keep
/// every digit, and lone surrogates and duplicate keys are kept.
pub fn canonicalize(text: &str) -> String {
    let bytes = text.as_bytes();
    let mut output = String::new();
    // For each open object, the index in `output` of each of its members. `None` for an array.
    let mut containers: Vec<Option<Vec<usize>>> = Vec::new();
    let mut index = 0;
    while let Some(&byte) = bytes.get(index) {
        let mut end = index + 1;
        match byte {
            b'[' | b'{' => {
                output.push(byte.into());
                containers.push((byte == b'{').then(|| vec![output.len()]));
            }
            b']' | b'}' => {
                if let Some(Some(member_starts)) = containers.pop() {
                    sort_members(&mut output, &member_starts);
                }
                output.push(byte.into());
            }
            b',' => {
                output.push(',');
                if let Some(Some(member_starts)) = containers.last_mut() {
                    member_starts.push(output.len());
                }
            }
            b':' => output.push(':'),
            b'"' => {
                end = bytes.len().min(find_closing_quote(bytes, index) + 1);
                write_string(&mut output, &text[index..end]);
            }
            _ if byte.is_ascii_whitespace() => {}
            _ => {
                let length = text[index..].find([',', ']', '}']).unwrap_or(text.len() - index);
                end = index + length;
                write_scalar(&mut output, text[index..end].trim_end());
            }
        }
        if containers.is_empty() && !output.is_empty() {
            break;
        }
        index = end;
    }
    output
}

/// Sorts the members at the end of `output` by key. Duplicate keys keep their order.
fn sort_members(output: &mut String, member_starts: &[usize]) {
    let [first_start, later_starts @ ..] = member_starts else { return };
    let member_ends = later_starts.iter().map(|start| start - 1).chain([output.len()]);
    let members = member_starts.iter().zip(member_ends).map(|(&start, end)| &output[start..end]);
    let mut keyed_members: Vec<_> = members.map(|member| (get_key(member), member)).collect();
    if keyed_members.is_sorted_by_key(|&(key, _)| key) {
        return;
    }
    keyed_members.sort_by_key(|&(key, _)| key);
    let sorted = keyed_members.into_iter().map(|(_, member)| member).collect::<Vec<_>>().join(",");
    output.replace_range(first_start.., &sorted);
}

fn get_key(member: &str) -> &str {
    member.strip_prefix('"').map_or("", |_| &member[1..find_closing_quote(member.as_bytes(), 0)])
}

/// Writes the string `token` with only the escapes that JSON requires.
fn write_string(output: &mut String, token: &str) {
    let content = token.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    let Some(content) = content.filter(|content| content.contains('\\')) else {
        return output.push_str(token);
    };
    output.push('"');
    let mut written_length = 0;
    for surrogate in find_lone_surrogates(content) {
        write_characters(output, &content[written_length..surrogate.start]);
        written_length = surrogate.end;
        output.push_str(&content[surrogate].to_ascii_lowercase());
    }
    write_characters(output, &content[written_length..]);
    output.push('"');
}

/// Writes `escaped`, a part of a string that has no lone surrogate.
fn write_characters(output: &mut String, escaped: &str) {
    let decoded = serde_json::from_str::<String>(&["\"", escaped, "\""].concat());
    match decoded.and_then(|decoded| serde_json::to_string(&decoded)) {
        Ok(quoted) => output.push_str(&quoted[1..quoted.len() - 1]),
        Err(_) => output.push_str(escaped),
    }
}

/// Writes a number as its significant digits and a power of ten, and any other token unchanged.
fn write_scalar(output: &mut String, token: &str) {
    let unsigned = token.strip_prefix('-').unwrap_or(token);
    if !unsigned.starts_with(|first: char| first.is_ascii_digit()) {
        return output.push_str(token);
    }
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (integer, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let all_digits = [integer, fraction].concat();
    let without_trailing_zeros = all_digits.trim_end_matches('0');
    let digits = without_trailing_zeros.trim_start_matches('0');
    if digits.is_empty() {
        return output.push('0');
    }
    let shift = without_trailing_zeros.len() as i128 - integer.len() as i128;
    let Some(exponent) = exponent.parse::<i128>().ok().and_then(|power| power.checked_sub(shift))
    else {
        // No number type holds an exponent of 39 digits, so no serializer reformats it.
        return output.push_str(token);
    };
    output.extend([&token[..token.len() - unsigned.len()], digits]);
    match usize::try_from(exponent) {
        Ok(zero_count @ ..=MAX_TRAILING_ZEROS) => {
            output.extend(std::iter::repeat_n('0', zero_count))
        }
        _ => output.extend(["e", &exponent.to_string()]),
    }
}

#[cfg(test)]
mod tests {
    use super::canonicalize;

    #[test]
    fn writes_the_first_value_in_canonical_form() {
        let cases = [
            (r#" { "b" : [ ] , "a" : { } , "\u0061" : null } , 1"#, r#"{"a":{},"a":null,"b":[]}"#),
            ("[true, -12.50, 0.00e9, 1200, 1e21, 0.001]", "[true,-125e-1,0,1200,1e21,1e-3]"),
            (r#""\uD83D\u0041\uD83D\uDE00\\ud800\"""#, r#""\ud83dA😀\\ud800\"""#),
            ("7 }", "7"),
        ];
        for (text, expected) in cases {
            assert_eq!(canonicalize(text), expected);
            assert_eq!(canonicalize(expected), expected);
        }
    }
}
