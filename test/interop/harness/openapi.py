"""Holds HTTP replies to an OpenAPI 3.0 document."""

import re
from datetime import datetime
from pathlib import Path
from urllib.parse import urlsplit

import yaml
from jsonschema import Draft4Validator, FormatChecker
from requests import Response

_formats = FormatChecker(formats=())
_formats.checks("uri")(lambda value: not isinstance(value, str) or re.fullmatch(r"[a-z][a-z0-9+.-]*:\S+", value))
_formats.checks("date-time", ValueError)(
    lambda value: not isinstance(value, str) or datetime.fromisoformat(value).tzinfo
)


class OpenApi:
    def __init__(self, file: Path):
        self._document = _as_json_schema(yaml.safe_load(file.read_text()))

    def check(self, response: Response) -> dict | None:
        """Fails unless the document allows this status, body and headers. Returns the body."""
        method, path = response.request.method, urlsplit(response.url).path
        call = f"{method} {path} {response.status_code}"
        routes = self._document["paths"]
        route = next(route for route in routes if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", route), path))
        expected = routes[route][method.lower()]["responses"].get(str(response.status_code))
        assert expected is not None, f"{call}: the status is not in the spec"

        missing = [name for name in expected.get("headers", ()) if name not in response.headers]
        assert not missing, f"{call}: no {missing} header"
        if "content" not in expected:
            return None
        assert response.headers["Content-Type"].startswith("application/json"), call
        schema = expected["content"]["application/json"]["schema"] | {"components": self._document["components"]}
        errors = Draft4Validator(schema, format_checker=_formats).iter_errors(response.json())
        problems = [f"{error.json_path}: {error.message}" for error in errors]
        assert not problems, f"{call}: {problems}"
        return response.json()


def _as_json_schema(node: object) -> object:
    """Spells OpenAPI's nullable and the vendors' open enums in JSON Schema."""
    if isinstance(node, list):
        return [_as_json_schema(item) for item in node]
    if not isinstance(node, dict):
        return node
    node = {key: _as_json_schema(value) for key, value in node.items()}
    if "x-extensible-enum" in node:
        node["enum"] = node["x-extensible-enum"]
    if node.get("nullable") is True:
        return {"anyOf": [{"type": "null"}, node]}
    return node
