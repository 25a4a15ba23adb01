"""read_otlp.py FOLDER FILE...: resolves every index of the OTLP requests that a collector has written as JSON.

It fails on a bad index, on a table whose entry 0 is not empty, and on a profile that came twice. It writes
FOLDER/TYPE.folded for each type of value, with the attributes of each stack as its first frame, and
FOLDER/profiles.jsonl with the facts of each profile.
"""

import json
import pathlib
import sys

folder = pathlib.Path(sys.argv[1])
ids = set()


def is_empty(entry):
    if isinstance(entry, dict):
        return all(map(is_empty, entry.values()))
    return not entry or not str(entry).strip("0")


def read_request(request):
    tables = request["dictionary"]
    strings = tables["stringTable"]
    for name in "mapping location function link string attribute stack".split():
        assert is_empty(tables[name + "Table"][0]), name

    def text(entry, field):
        return entry[field] if field in entry else strings[entry.get(field + "Strindex", 0)]

    def attribute(entry):
        value = entry.get("value", {})
        text(entry, "unit")
        return text(entry, "key"), int(value["intValue"]) if "intValue" in value else text(value, "stringValue")

    attributes = [attribute(entry) for entry in tables["attributeTable"]]

    def attributes_of(entry):
        pairs = [attributes[index] for index in entry.get("attributeIndices", [])]
        assert len(dict(pairs)) == len(pairs) and all(key for key, _ in pairs)
        return dict(pairs)

    def value_type(entry):
        return f"{text(entry, 'type')}/{text(entry, 'unit')}"

    mappings = [{"path": text(entry, "filename")} | attributes_of(entry) for entry in tables["mappingTable"]]
    functions = [(text(entry, "name").replace(";", ":"), text(entry, "filename")) for entry in tables["functionTable"]]
    names, frames = [], {}
    for entry in tables["locationTable"]:
        lines = [functions[line.get("functionIndex", 0)][0] for line in reversed(entry.get("lines", []))]
        assert not names or (lines and all(lines))
        names.append(";".join(lines))
        frames[names[-1]] = mappings[entry.get("mappingIndex", 0)] | attributes_of(entry)
    assert all(0 not in entry.get("locationIndices", []) for entry in tables["stackTable"])
    stacks = [";".join(map(names.__getitem__, reversed(entry.get("locationIndices", [])))) for entry in tables["stackTable"]]

    for resource in request["resourceProfiles"]:
        common = dict(map(attribute, resource["resource"]["attributes"]))
        assert len(common) == len(resource["resource"]["attributes"])
        for profile in (profile for scope in resource["scopeProfiles"] for profile in scope["profiles"]):
            assert len(profile["profileId"]) == 32 and profile["profileId"] not in ids
            ids.add(profile["profileId"])
            with open(folder / (text(profile["sampleType"], "type") + ".folded"), "a") as folded:
                for sample in profile["samples"]:
                    labels = ",".join(f"{key}={value}" for key, value in sorted((common | attributes_of(sample)).items()))
                    (value,) = sample["values"]
                    assert stacks[sample["stackIndex"]]
                    print(f"{labels};{stacks[sample['stackIndex']]} {value}", file=folded)
            with open(folder / "profiles.jsonl", "a") as log:
                print(json.dumps({"resource": common, "type": value_type(profile["sampleType"]),
                                  "period_type": value_type(profile.get("periodType", {})),
                                  "period": int(profile.get("period", 0)), "time": int(profile["timeUnixNano"]) / 1e9,
                                  "duration": int(profile["durationNano"]) / 1e9, "frames": frames}), file=log)


for path in sys.argv[2:]:
    for line in open(path):
        read_request(json.loads(line))
