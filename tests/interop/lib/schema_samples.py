"""Generates a value from an advertised input schema, using nothing that a model could not see."""

import math
import re
from typing import Any

from harness import Json

SAMPLE_BY_FORMAT = {
    "date": "2030-01-31",
    "date-time": "2030-01-31T12:00:00Z",
    "time": "12:00:00Z",
    "email": "user@example.com",
    "uri": "https://example.com/a?b=c",
    "uuid": "123e4567-e89b-42d3-a456-426614174000",
}
# The first that satisfies the schema is used. The first of all needs encoding in every location.
STRING_CANDIDATES = ["a b&c=d,e", "sample", "1", "a" * 40, "refs/heads/main", "1.2.3", "https://example.com", "ssh-rsa AAAA"]


def generate_value(schema: Json, include_optional: bool) -> Any:
    """Returns a value for `schema`. Objects get their optional properties only if `include_optional` is set."""
    if "const" in schema:
        return schema["const"]
    if "enum" in schema:
        return schema["enum"][0]
    if "anyOf" in schema:
        alternatives = [alternative for alternative in schema["anyOf"] if alternative.get("type") != "null"]
        siblings = {key: value for key, value in schema.items() if key != "anyOf"}
        return generate_value(siblings | alternatives[-1 if include_optional else 0], include_optional)
    match schema.get("type", "string"):
        case "object":
            return generate_object(schema, include_optional)
        case "array":
            has_several_items = include_optional and not schema.get("uniqueItems") and schema.get("maxItems") != 1
            item_count = max(schema.get("minItems", 0), 2 if has_several_items else 1)
            return [generate_value(schema.get("items", {}), include_optional)] * item_count
        case "integer" | "number":
            # The portable dialect lists the values of an integer enum in the description.
            if listed_value := re.search(r"(?:One of|Always) (-?\d+)[.,]", schema.get("description", "")):
                return int(listed_value[1])
            minimum = schema.get("minimum", schema.get("exclusiveMinimum", 0) + 1)
            return min(math.ceil(minimum), schema.get("maximum", math.inf))
        case "boolean":
            return True
        case "null":
            return None
        case _:
            return generate_string(schema)


def generate_object(schema: Json, include_optional: bool) -> Json:
    properties = schema.get("properties", {})
    names = list(schema.get("required", []))
    names += [name for name in properties if name not in names]
    count = len(names) if include_optional else max(len(schema.get("required", [])), schema.get("minProperties", 0))
    value = {name: generate_value(properties.get(name, {}), include_optional) for name in names[:count]}
    if not properties and isinstance(schema.get("additionalProperties"), dict):
        value["key"] = generate_value(schema["additionalProperties"], include_optional)
    return value


def generate_string(schema: Json) -> str:
    if schema.get("format") in SAMPLE_BY_FORMAT:
        return SAMPLE_BY_FORMAT[schema["format"]]
    if schema.get("contentEncoding") == "base64" or "base64" in schema.get("description", "").lower():
        return "c2FtcGxl"
    min_length, max_length = schema.get("minLength", 0), schema.get("maxLength")
    pattern = schema.get("pattern", "")
    texts = STRING_CANDIDATES + re.findall(r"\w+", pattern)
    candidates = [text.ljust(min_length, "a")[:max_length] for text in texts]
    return next((text for text in candidates if re.search(pattern, text)), candidates[0])
