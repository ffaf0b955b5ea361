"""Lists the public surface of whichever Postprior is on the path, one fact a line.

`surface.txt` is this program's output for the first release, and is never written again:

    PYTHONPATH=RELEASE/model:RELEASE/service python tests/released/surface.py RELEASE/postprior
"""

import argparse
import dataclasses
import inspect
import socket
import subprocess
import sys
import tempfile
import time
import typing
from contextlib import suppress

import httpx
from prometheus_client.parser import text_string_to_metric_families

import postprior_model
from postprior.cli import flags, main

UNDESCRIBED = [
    *(("POST", path) for path in ("/checkv2", "/learnspam", "/learnham")),
    *(("GET", path) for path in ("/stat", "/ping", "/")),
    *(("HEAD", path) for path in ("/healthz", "/readyz", "/")),
]


def fields_of(schema, document, path="", seen=()):
    """The names, types and choices in a JSON schema, with references followed."""
    if (reference := schema.get("$ref")) and reference not in seen:
        target = document
        for step in reference.split("/")[1:]:
            target = target[step]
        yield from fields_of(target, document, path, (*seen, reference))
    if "type" in schema:
        yield f"{path or '.'} {schema['type']}"
    for choice in schema.get("enum", ()):
        yield f"{path or '.'} = {choice}"
    for name, inner in schema.get("properties", {}).items():
        yield from fields_of(inner, document, f"{path}.{name}", seen)
    for inner in (*schema.get("anyOf", ()), *schema.get("oneOf", ()), *schema.get("allOf", ())):
        yield from fields_of(inner, document, path, seen)
    for keyword in ("items", "additionalProperties"):
        if isinstance(schema.get(keyword), dict):
            yield from fields_of(schema[keyword], document, f"{path}[]", seen)


def routes(document):
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            route = f"route {method.upper()} {path}"
            yield route
            for each in operation.get("parameters", ()):
                for field in fields_of(each["schema"], document, each["name"]):
                    yield f"{route} {each['in']} {field}"
                if not each.get("required"):
                    yield f"{route} {each['in']} {each['name']} optional"
            answers = {k: v for k, v in operation["responses"].items() if k.startswith("2")}
            for side, body in {"takes": operation.get("requestBody", {}), **answers}.items():
                for media_type, content in body.get("content", {}).items():
                    for field in fields_of(content.get("schema", {}), document):
                        yield f"{route} {side} {media_type} {field}"


def undescribed_routes(http):
    """rspamd's routes and the console are not in the OpenAPI document, so they are tried."""
    for method, path in UNDESCRIBED:
        mail = f"Subject: {path}\n\nHello" if method == "POST" else None
        answer = http.request(method, path, content=mail)
        yield f"route {method} {path} {answer.status_code}"
        if answer.content and "json" in answer.headers["content-type"]:
            yield from (f"route {method} {path} .{name}" for name in answer.json())


def metrics(text):
    for family in text_string_to_metric_families(text):
        if family.name.startswith("postprior_") and not family.name.endswith("_created"):
            yield f"metric {family.name} {family.type}"
            for sample in family.samples:
                yield from (f"metric {sample.name} label {label}" for label in sample.labels)


def served(program):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with (
        tempfile.TemporaryDirectory() as folder,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False) as http,
        subprocess.Popen(
            [program, "serve", "--store", f"{folder}/store", "--port", str(port)], stdout=sys.stderr
        ) as server,
    ):
        try:
            while server.poll() is None:
                with suppress(httpx.TransportError):
                    if http.get("/readyz").is_success:
                        break
                time.sleep(0.05)
            # Some series appear with their first use.
            http.post("/v1/score", json={"text": "lunch?"}).raise_for_status()
            http.post("/v1/feedback?label=ham", json={"text": "lunch?"}).raise_for_status()
            document, exposition = http.get("/openapi.json").json(), http.get("/metrics").text
            return [*routes(document), *undescribed_routes(http), *metrics(exposition)]
        finally:
            server.terminate()


def commands(parser):
    yield f"command {parser.prog}"
    positionals = 0
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for inner in action.choices.values():
                yield from commands(inner)
            continue
        positionals += not action.option_strings
        for name in action.option_strings or [f"argument {positionals}"]:
            yield f"command {parser.prog} {name} {'alone' if action.nargs == 0 else 'with a value'}"
            yield from (f"command {parser.prog} {name} = {each}" for each in action.choices or ())


def command_line():
    """Every flag of every command, and the variables that stand behind flags."""
    models, add_flags = set(), flags.add_flags.__code__

    def note(frame, event, _):
        if event == "call" and frame.f_code is add_flags:
            models.add(frame.f_locals["model"])

    main._build_parser()  # Imports the commands, which would be slow under a profiler.
    sys.setprofile(note)
    parser = main._build_parser()
    sys.setprofile(None)
    yield from commands(parser)
    for model in models:
        yield from (f"variable {flags.variable_of(name)}" for name in model.model_fields)


def parameters(name, function):
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD):
            yield f"library {name}({each.name}) in place {place}"
        if each.kind is not each.POSITIONAL_ONLY:
            stars = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind)
            yield f"library {name}({stars or each.name})"
        if each.default is not each.empty:
            yield f"library {name}({each.name}) optional"


def library():
    for name in postprior_model.__all__:
        export = getattr(postprior_model, name)
        yield f"library {name}"
        if choices := typing.get_args(export):
            yield from (f"library {name} = {choice}" for choice in choices)
            continue
        yield from parameters(name, export)
        if not inspect.isclass(export):
            continue
        own = [each for each in export.__mro__ if each.__module__.startswith("postprior_model")]
        members = {member for each in own for member in vars(each)} - {"model_config"}
        members.update(getattr(export, "model_fields", ()))
        if dataclasses.is_dataclass(export):
            members.update(field.name for field in dataclasses.fields(export))
        for member in (each for each in members if not each.startswith("_")):
            yield f"library {name}.{member}"
            if inspect.isroutine(method := getattr(export, member, None)) and callable(method):
                yield from parameters(f"{name}.{member}", method)


if __name__ == "__main__":
    print(*sorted({*served(sys.argv[1]), *command_line(), *library()}), sep="\n")
