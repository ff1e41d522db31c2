"""The OpenAPI document of one model."""

from collections.abc import Iterable
from typing import Any

from tallybayes import __version__
from tallybayes.data.frames import Name
from tallybayes.export.names import output_names
from tallybayes.io.table_writers import label_array
from tallybayes.model import Model

Json = dict[str, Any]

_PROBABILITY = {"type": "number", "minimum": 0, "maximum": 1}
_SCALARS = ["string", "number", "boolean"]
_NOTES = {"type": "array", "items": {"type": "string"}}
OPTIONS = {
    "threshold": {"type": "object", "additionalProperties": _PROBABILITY},
    "costs": {"type": ["object", "array"], "description": "costs[true][predicted]"},
    "min_probability": _PROBABILITY,
    "min_familiarity": _PROBABILITY,
    "top": {"type": "integer", "minimum": 1},
    "reasons": {"type": "integer", "minimum": 0},
    "reasons_for": {"type": _SCALARS},
}
_QUANTITIES = {
    "date": {"type": ["string", "null"], "description": "A date or time stamp, in ISO 8601."},
    "time": {"type": ["string", "null"], "description": "A time of day, such as 14:30:00."},
    "duration": {"type": ["string", "null"], "description": "A duration, such as 1:30:00."},
}


def document(model: Model, target: str | None, has_token: bool) -> Json:
    """Describe the endpoints. There is one for learning if there is a `target`."""
    labels = label_array(model.classes).to_pylist()
    prediction, *probabilities = output_names([], model.classes)
    results = {prediction: {"enum": [*labels, None]}, **dict.fromkeys(probabilities, _PROBABILITY)}
    result = _object(results, [prediction])
    result["description"] = "With top, class_N and probability_N take the place of p_CLASS."
    paths: Json = {
        "/predict": _post(
            "Predict each row's class",
            _object({"rows": _rows(_cells(model, model.settings.needed)), **OPTIONS}, ["rows"]),
            {"rows": {"type": "array", "items": result}, "notes": _NOTES},
        ),
        "/health": {
            "get": {
                "summary": "Say which model is loaded",
                "security": [],
                "responses": {"200": _content("The model's file, hash and size", _object({}, []))},
            }
        },
    }
    if target is not None:
        label = {"type": _SCALARS, "examples": labels}
        rows = _rows(_cells(model, model.settings.learnt) | {target: label})
        answer = {"learnt": {"type": "integer"}, "notes": _NOTES}
        paths["/learn"] = _post("Learn labelled rows", _object({"rows": rows}, ["rows"]), answer)
    content: Json = {"openapi": "3.1.0", "info": {"title": "tallybayes", "version": __version__}}
    if has_token:
        content["components"] = {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}}
        content["security"] = [{"token": []}]
    return content | {"paths": paths}


def _cells(model: Model, names: Iterable[Name]) -> Json:
    return {str(name): _cell(model, name) for name in names}


def _cell(model: Model, name: Name) -> Json:
    match model.settings.kinds[name].reads:
        case "text":
            return {"type": ["string", "null"]}
        case "vector":
            return {"type": ["array", "null"], "items": {"type": "number"}}
        case "quantity":
            return _QUANTITIES.get(model.tally.of(name).unit or "", {"type": ["number", "null"]})
        case "category":
            return {"type": [*_SCALARS, "null"]}
    return {}


def _rows(cells: Json) -> Json:
    return {"type": "array", "items": _object(cells, list(cells))}


def _object(properties: Json, required: list[str]) -> Json:
    return {"type": "object", "properties": properties, "required": required}


def _content(description: str, schema: Json) -> Json:
    return {"description": description, "content": {"application/json": {"schema": schema}}}


def _post(summary: str, request: Json, answer: Json) -> Json:
    error = _object({"error": {"type": "string"}}, ["error"])
    responses = {
        "200": _content("Done", _object(answer, list(answer))),
        "default": _content("The cause, and what to do", error),
    }
    body = _content("Give null for a blank cell", request) | {"required": True}
    return {"post": {"summary": summary, "requestBody": body, "responses": responses}}
