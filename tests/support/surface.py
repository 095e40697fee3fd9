"""All that a program can lean on, one promise a line, so that releases can be compared."""

import dataclasses
import inspect

import typer

import thresher
from thresher.cli import app
from thresher.source.schema import json_schema


def offered(openapi):
    lines = {
        *(line for name in thresher.__all__ for line in _of_name(name, getattr(thresher, name))),
        *_of_command("thresher", typer.main.get_command(app)),
        *_of_keys("source ", schema := json_schema(), schema["$defs"]),
        *_of_routes(openapi),
    }
    return sorted(lines)


def _of_name(name, thing):
    yield f"python {name}"
    if inspect.isclass(thing):
        fields = dataclasses.fields(thing) if dataclasses.is_dataclass(thing) else ()
        members = {*dir(thing), *(field.name for field in fields)} - {*dir(Exception), *dir(tuple)}
        yield from (f"python {name}.{member}" for member in members if member[0] != "_")
        bases = [base.__name__ for base in thing.__mro__[1:]]
        yield from (f"python {name} is a {base}" for base in bases if base in thresher.__all__)
    try:
        parameters = inspect.signature(thing).parameters.values()
    except ValueError:  # an exception that takes only a message
        return
    for place, parameter in enumerate(parameters):
        if parameter.name[0] != "_":
            stars = {parameter.VAR_POSITIONAL: "*", parameter.VAR_KEYWORD: "**"}.get(
                parameter.kind, ""
            )
            is_placed = parameter.kind in (
                parameter.POSITIONAL_ONLY,
                parameter.POSITIONAL_OR_KEYWORD,
            )
            yield f"python {name}({stars}{parameter.name})"
            yield from [f"python {name}({parameter.name}) is argument {place}"] * is_placed
            yield from [f"python {name}({parameter.name}) is optional"] * (
                parameter.default is not parameter.empty
            )


def _of_command(words, command):
    yield words
    for parameter in command.params:
        for spelling in (*parameter.opts, *parameter.secondary_opts):
            yield from [f"{words} {spelling}"] * spelling.startswith("-")
    for name, inner in getattr(command, "commands", {}).items():
        yield from _of_command(f"{words} {name}", inner)


def _of_keys(path, rule, definitions, within=()):
    """By path, since the names of definitions are no promise. A definition may hold itself."""
    if (name := rule.get("$ref", "").rpartition("/")[2]) and name not in within:
        yield from _of_keys(path, definitions[name], definitions, (*within, name))
    yield from (f"{path.rstrip('.')}: {choice}" for choice in rule.get("enum", ()))
    for key, inner in rule.get("properties", {}).items():
        yield path + key
        yield from _of_keys(f"{path}{key}.", inner, definitions, within)
    inside = (rule.get("items"), rule.get("additionalProperties"), *rule.get("anyOf", ()))
    for inner in inside:
        yield from _of_keys(path, inner, definitions, within) if isinstance(inner, dict) else ()


def _of_routes(openapi):
    definitions = openapi["components"]["schemas"]
    for path, methods in openapi["paths"].items():
        for method, route in methods.items():
            yield (line := f"{method.upper()} {path}")
            yield from (f"{line} ?{parameter['name']}" for parameter in route.get("parameters", ()))
            answers = [
                response for status, response in route["responses"].items() if status[0] == "2"
            ]
            for verb, bodies in (("takes", [route.get("requestBody", {})]), ("gives", answers)):
                for body in bodies:
                    rule = body.get("content", {}).get("application/json", {}).get("schema", {})
                    yield from _of_keys(f"{line} {verb} ", rule, definitions)
