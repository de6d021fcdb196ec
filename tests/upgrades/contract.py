"""Finds what would break a program that was written against an older OpenAPI document."""

from django.test import Client

_LEAST = ("minimum", "minLength", "minItems")
_MOST = ("maximum", "maxLength", "maxItems")


def present_document():
    return Client().get("/api/schema", HTTP_ACCEPT="application/json").json()


def breaks(old, new):
    old, new = _inlined(old["paths"], old), _inlined(new["paths"], new)
    for path, operations in old.items():
        for method, operation in operations.items():
            route = f"{method.upper()} {path}"
            if method in new.get(path, ()):
                yield from _of_operation(route, operation, new[path][method])
            else:
                yield f"{route} was removed"


def _inlined(value, document):
    if isinstance(value, list):
        return [_inlined(item, document) for item in value]
    if not isinstance(value, dict):
        return value
    if "$ref" in value:
        return _inlined(document["components"]["schemas"][value["$ref"].rpartition("/")[2]], document)
    return {key: _inlined(item, document) for key, item in value.items()}


def _of_operation(route, old, new):
    yield from _of_schema(f"{route} parameters", _parameters(old), _parameters(new), is_request=True)
    yield from _of_content(
        f"{route} request", old.get("requestBody"), new.get("requestBody"), is_request=True
    )
    if new.get("requestBody", {}).get("required") and not old.get("requestBody", {}).get("required"):
        yield f"{route} request is now required"
    for status, response in old["responses"].items():
        yield from _of_content(f"{route} {status}", response, new["responses"].get(status), is_request=False)


def _parameters(operation):
    given = {f"{each['in']}:{each['name']}": each for each in operation.get("parameters", ())}
    return {
        "properties": {name: each["schema"] for name, each in given.items()},
        "required": [name for name, each in given.items() if each.get("required")],
    }


def _of_content(place, old, new, is_request):
    if old and not new:
        yield f"{place} was removed"
    elif old:
        for media_type, content in old.get("content", {}).items():
            now = new.get("content", {}).get(media_type, {}).get("schema")
            yield from _of_schema(place, content["schema"], now, is_request)


def _of_schema(place, old, new, is_request):
    if new is None:
        yield f"{place} was removed"
        return
    if any(old.get(word) != new.get(word) for word in ("type", "format")):
        yield f"{place} was retyped"
    if set(old.get("enum", ())) - set(new.get("enum", old.get("enum", ()))):
        yield f"{place} lost a value"
    yield from (_of_request if is_request else _of_answer)(place, old, new)
    for name, field in old.get("properties", {}).items():
        yield from _of_schema(f"{place}.{name}", field, new.get("properties", {}).get(name), is_request)
    for word in ("items", "additionalProperties"):
        if isinstance(old.get(word), dict):
            yield from _of_schema(f"{place}[]", old[word], new.get(word), is_request)
    # A request that no longer has to meet any such rule is allowed more.
    for word in ("oneOf", "anyOf") if is_request and "allOf" not in new else ("allOf", "oneOf", "anyOf"):
        for index, part in enumerate(old.get(word, ())):
            yield from _of_schema(place, part, dict(enumerate(new.get(word, ()))).get(index), is_request)


def _of_request(place, old, new):
    """A request may be allowed more than it was, and never less."""
    if old.get("nullable") and not new.get("nullable"):
        yield f"{place} no longer takes null"
    for name in sorted(set(new.get("required", ())) - set(old.get("required", ()))):
        yield f"{place}.{name} is now required"
    raised = any(new[word] > old.get(word, -float("inf")) for word in _LEAST if word in new)
    if raised or any(new[word] < old.get(word, float("inf")) for word in _MOST if word in new):
        yield f"{place} has a tighter bound"


def _of_answer(place, old, new):
    if new.get("nullable") and not old.get("nullable"):
        yield f"{place} was made nullable"
    for name in sorted(set(old.get("required", ())) - set(new.get("required", ()))):
        if name in new.get("properties", ()):
            yield f"{place}.{name} was made optional"
