//! String formats. The syntax of the common ones is validated; the others are only annotations.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use serde_json::Value;

use super::shape::{Kind, Shape, Text};

/// The `format` of a string.
#[derive(Clone, Debug)]
pub(crate) struct Format {
    pub name: String,
}

impl Format {
    /// False for a nonstandard name from schemars, which makes hosts' validators warn.
    pub(super) fn is_advertised(&self) -> bool {
        !matches!(&*self.name, "ip" | "week-date" | "zoned-date-time")
            && !self.name.starts_with("partial-")
    }

    pub(super) fn accepts(&self, text: &str) -> bool {
        let has_no_whitespace = || {
            !text.contains(|character: char| character.is_whitespace() || character.is_control())
        };
        match &*self.name {
            "uri" => {
                text.split_once(':').is_some_and(|(scheme, _)| is_scheme(scheme))
                    && has_no_whitespace()
            }
            "email" => {
                let user_and_host = text.rsplit_once('@');
                user_and_host.is_some_and(|(user, host)| !user.is_empty() && !host.is_empty())
                    && has_no_whitespace()
            }
            "date" => is_date(text),
            "time" => is_time(text),
            "date-time" => {
                let date_and_time = text.split_once(['T', 't', ' ']);
                date_and_time.is_some_and(|(date, time)| is_date(date) && is_time(time))
            }
            "uuid" => {
                text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
                    && text
                        .chars()
                        .all(|character| character == '-' || character.is_ascii_hexdigit())
            }
            "ipv4" => text.parse::<Ipv4Addr>().is_ok(),
            "ipv6" => text.parse::<Ipv6Addr>().is_ok(),
            "ip" => text.parse::<IpAddr>().is_ok(),
            _ => self.is_advertised() || !text.is_empty(),
        }
    }

    /// A valid value to include in a description or an error message.
    pub(super) fn get_example(&self) -> Option<&'static str> {
        match &*self.name {
            "uri" => Some("https://example.com/page"),
            "date" => Some("2027-01-31"),
            "time" => Some("09:30:00Z"),
            "date-time" => Some("2027-01-31T09:30:00Z"),
            "partial-time" => Some("09:30:00, with no offset"),
            "partial-date-time" => Some("2027-01-31T09:30:00, with no offset"),
            "zoned-date-time" => Some("2027-01-31T09:30:00+01:00[Europe/Paris]"),
            "week-date" => Some("2027-W04-7"),
            "duration" => Some("PT1H30M, in ISO 8601"),
            "uuid" => Some("3f2b8c1e-7a4d-4e9b-b6c5-0d1e2f3a4b5c"),
            _ => None,
        }
    }
}

impl Text {
    /// A valid value of the string's format or decimal type.
    pub(super) fn get_example(&self) -> Option<&'static str> {
        // The example might be outside a decimal's bounds.
        let is_unbounded_decimal = self.is_decimal && self.numeric_range.is_none();
        self.format.as_ref().map_or(is_unbounded_decimal.then_some("19.99"), Format::get_example)
    }
}

impl Shape {
    /// Appends an example to the description of each formatted value, since hosts drop `format` or
    /// lack the name of one.
    pub(crate) fn add_examples(&mut self) {
        for node_id in 0..self.nodes.len() {
            let node = self.get_node(node_id);
            let examples: Vec<_> =
                node.iter_kinds().filter_map(|kind| self.get_example(kind)).collect();
            if examples.is_empty() || node.annotations.contains_key("examples") {
                continue;
            }
            let mut description = format!("Example: {}", examples.join(" or "));
            let annotations = &mut self.nodes[node_id].annotations;
            if let Some(docs) = annotations.get("description").and_then(Value::as_str) {
                description = format!("{docs}\n{description}");
            }
            annotations.insert("description".into(), description.into());
        }
    }

    fn get_example(&self, kind: &Kind) -> Option<&'static str> {
        let is_nanoseconds = |node_id| {
            matches!(self.get_node(node_id).get_single_kind(), Some(Kind::Number(range))
                if range.exclusive_max.is_some_and(|max| max.to_json() == 1_000_000_000))
        };
        match kind {
            // The example might violate a pattern or a length that the author has added.
            Kind::Text(text) if text.length.is_bounded() => None,
            Kind::Text(text) if text.patterns.len() > usize::from(text.is_decimal) => None,
            Kind::Text(text) => text.get_example(),
            // chrono's `TimeDelta`.
            Kind::List(list) if matches!(list.prefix[..], [_, last] if is_nanoseconds(last)) => {
                Some("[90, 0], as seconds and nanoseconds")
            }
            _ => None,
        }
    }
}

fn is_scheme(scheme: &str) -> bool {
    scheme.starts_with(|character: char| character.is_ascii_alphabetic())
        && scheme
            .chars()
            .all(|character| character.is_ascii_alphanumeric() || "+-.".contains(character))
}

/// The numbers between the separators of `text`, if each has the given count of digits.
fn parse_numbers<const N: usize>(
    text: &str,
    separator: char,
    widths: [usize; N],
) -> Option<[u32; N]> {
    let mut parts = text.split(separator);
    let mut numbers = [0; N];
    for (number, width) in numbers.iter_mut().zip(widths) {
        let part = parts.next().filter(|part| part.len() == width && is_digits(part))?;
        *number = part.parse().ok()?;
    }
    parts.next().is_none().then_some(numbers)
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_date(text: &str) -> bool {
    parse_numbers(text, '-', [4, 2, 2]).is_some_and(|[year, month, day]| {
        let is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
        let day_count = match month {
            2 => 28 + u32::from(is_leap),
            4 | 6 | 9 | 11 => 30,
            _ => 31,
        };
        (1..=12).contains(&month) && (1..=day_count).contains(&day)
    })
}

fn is_time(text: &str) -> bool {
    let utc_parts = text.strip_suffix(['Z', 'z']).map(|clock| (clock, "00:00"));
    let Some((clock, offset)) = utc_parts.or_else(|| text.split_once(['+', '-'])) else {
        return false;
    };
    let (clock, fraction) = clock.split_once('.').unwrap_or((clock, "0"));
    matches!(parse_numbers(clock, ':', [2, 2, 2]), Some([0..24, 0..60, 0..=60]))
        && matches!(parse_numbers(offset, ':', [2, 2]), Some([0..24, 0..60]))
        && is_digits(fraction)
}
