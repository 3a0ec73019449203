"""JSON Schema checks, with the errors put as file, key and remedy."""

import json
from functools import cache
from typing import Any

from jsonschema import Draft202012Validator, ValidationError

from petscsweep.errors import UserError, suggest
from petscsweep.model.cells import as_text
from petscsweep.paths import SCHEMAS
from petscsweep.study.document import Document, Key

_TYPE_WORDS = {
    "array": "a list",
    "boolean": "true or false",
    "integer": "a whole number",
    "null": "nothing",
    "number": "a number",
    "object": "a mapping of key: value",
    "string": "text",
}


@cache
def _validator(name: str) -> Draft202012Validator:
    schema = json.loads((SCHEMAS / f"{name}.schema.json").read_bytes())
    if name == "study":  # editors follow this reference; here each layer of a site is checked as it is merged
        del schema["properties"]["site"]["$ref"]
    return Draft202012Validator(schema)


def validate(document: Document, name: str, data: Any, at: Key = ()) -> None:
    errors = _validator(name).iter_errors(data)
    # A misspelt key also shows as a missing one, and the misspelling is the better message.
    first = min(errors, key=lambda error: error.validator != "additionalProperties", default=None)
    if first:
        raise _explain(document, first, (*at, *first.absolute_path))


def _explain(document: Document, error: ValidationError, key: Key) -> UserError:
    schema: Any = error.schema
    rule: Any = error.validator_value
    found: Any = error.instance
    if error.validator == "additionalProperties":
        name = next(name for name in found if name not in schema["properties"] and name[:2] != "x-")
        remedy = suggest(name, schema["properties"])
        if name.startswith("-") and "options" in schema["properties"]:
            remedy = "a PETSc option goes under options: or sweep:"
        return document.error((*key, name), f"unknown key; {remedy}")
    if error.validator == "required":
        name = next(name for name in rule if name not in found)
        return document.error((*key, name), f"missing; {schema['properties'][name]['description']}")
    shown = {list: "a list", dict: "a mapping", type(None): "nothing"}.get(type(found)) or repr(as_text(found))
    if error.validator == "enum":
        choices = [as_text(choice) for choice in rule]
        return document.error(key, f"{shown} is not allowed; {suggest(shown.strip(chr(39)), choices)}")
    if "expected" in schema:
        return document.error(key, f"found {shown}; expected {schema['expected']}")
    if error.validator == "type":
        words = [_TYPE_WORDS[kind] for kind in (rule if isinstance(rule, list) else [rule])]
        return document.error(key, f"found {shown}; expected {' or '.join(words)}")
    return document.error(key, error.message[:300])
