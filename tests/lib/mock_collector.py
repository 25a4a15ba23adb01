"""Plays an OpenTelemetry collector on loopback. See --help.

It writes each request to FOLDER/otlp.jsonl as the collector's file exporter does, and its headers to
FOLDER/accepted.jsonl. A request that holds the text "reject-me" gets a partial success.
"""

import gzip
import json

from mock_http import Message, numbers, parse_arguments, require, serve

# By field number: the name, and a type. A list stands for a repeated field.
VALUE = {1: ("stringValue", str), 3: ("intValue", int)}
TYPE = {1: ("typeStrindex", int), 2: ("unitStrindex", int)}
SAMPLE = {1: ("stackIndex", int), 2: ("attributeIndices", [int]), 4: ("values", [int])}
PROFILE = {1: ("sampleType", TYPE), 2: ("samples", [SAMPLE]), 3: ("timeUnixNano", int), 4: ("durationNano", int),
           5: ("periodType", TYPE), 6: ("period", int), 7: ("profileId", bytes)}
SCOPE = {1: ("scope", {1: ("name", str), 2: ("version", str)}), 2: ("profiles", [PROFILE])}
RESOURCE = {1: ("resource", {1: ("attributes", [{1: ("key", str), 2: ("value", VALUE)}])}), 2: ("scopeProfiles", [SCOPE])}
DICTIONARY = {
    1: ("mappingTable", [{1: ("memoryStart", int), 2: ("memoryLimit", int), 3: ("fileOffset", int),
                          4: ("filenameStrindex", int), 5: ("attributeIndices", [int])}]),
    2: ("locationTable", [{1: ("mappingIndex", int), 2: ("address", int), 4: ("attributeIndices", [int]),
                           3: ("lines", [{1: ("functionIndex", int), 2: ("line", int)}])}]),
    3: ("functionTable", [{1: ("nameStrindex", int), 3: ("filenameStrindex", int), 4: ("startLine", int)}]),
    4: ("linkTable", [{}]),
    5: ("stringTable", [str]),
    6: ("attributeTable", [{1: ("keyStrindex", int), 2: ("value", VALUE), 3: ("unitStrindex", int)}]),
    7: ("stackTable", [{1: ("locationIndices", [int])}]),
}
REQUEST = {1: ("resourceProfiles", [RESOURCE]), 2: ("dictionary", DICTIONARY)}

options = parse_arguments()


def convert(value, kind):
    if not isinstance(kind, dict):
        return value.decode() if kind is str else value.hex() if kind is bytes else value + 0
    fields = {}
    for number, values in Message(value).items():
        name, inner = kind[number]
        fields[name] = (numbers(values) if inner == [int] else [convert(each, inner[0]) for each in values]
                        if isinstance(inner, list) else convert(values[-1], inner))
    return fields


def accept(body, headers):
    require(headers["Content-Type"] == "application/x-protobuf", "unsupported media type", 415)
    plain = gzip.decompress(body) if headers["Content-Encoding"] == "gzip" else body
    require(len(plain) <= 20 << 20, "request body too large")
    if b"reject-me" in plain:
        return b"\x0a\x0b\x08\x01\x12\x07no room"
    with open(options.folder / "otlp.jsonl", "a") as log:
        print(json.dumps(convert(plain, REQUEST)), file=log)
    with open(options.folder / "accepted.jsonl", "a") as log:
        print(json.dumps({"bytes": len(plain), "headers": dict(headers)}), file=log)
    return b""


serve(options, "/v1development/profiles", accept)
