"""Plays Pyroscope on loopback, with the rules and the default limits of its source code. See --help.

Of each profile that it accepts, it saves FOLDER/N.pb.gz and a line in FOLDER/accepted.jsonl. What a query would
then show is in FOLDER/TYPE.folded, for each type of value, with the labels of each stack as its first frame.
"""

import base64
import gzip
import itertools
import json
import re
import time

from mock_http import Message, Refusal, numbers, parse_arguments, require, serve

BURST_BYTES, BYTES_PER_SECOND = 2 << 20, 4 << 20
MAX_STACKS, MAX_DEPTH, MAX_LABELS = 16000, 1000, 30

options = parse_arguments()
serials = itertools.count()
bucket = {"bytes": BURST_BYTES, "time": time.monotonic()}
stored = set()


def limit_rate(size):
    now = time.monotonic()
    bucket.update(bytes=min(BURST_BYTES, bucket["bytes"] + (now - bucket["time"]) * BYTES_PER_SECOND), time=now)
    require(size <= bucket["bytes"], f"push rate limit (4.0 MiB) exceeded while adding {size} B", 429)
    bucket["bytes"] -= size


def check_labels(labels):
    require(len(labels) <= MAX_LABELS, "too many label names")
    require(labels.get("service_name"), "service name is not provided")
    for name in [*labels, labels["__name__"]]:
        require(re.fullmatch(r"[A-Za-z_]\w{0,1023}", name, re.ASCII), f"invalid label name {name}")
    require(all(len(value.encode()) <= 2048 for value in labels.values()), "label value too long")


def read_samples(profile, strings, series):
    """Yields the labels, the stack and the values of each. Only the outermost MAX_DEPTH frames are kept."""
    functions = {entry.one(1): strings[entry.one(2)].replace(";", ":") for entry in profile.messages(5)}
    mappings = {entry.one(1) for entry in profile.messages(3)}
    locations = {}
    for entry in profile.messages(4):
        require(entry.one(1) and entry.one(2) in mappings, "malformed location")
        locations[entry.one(1)] = ";".join(functions[line.one(1)] for line in reversed(entry.messages(4)))
    for sample in profile.messages(2):
        own = [(strings[label.one(1)], strings[label.one(2)]) for label in sample.messages(3) if label.one(2)]
        require(len(dict(own)) == len(own), "duplicate label name")
        labels = dict(own) | series
        check_labels(labels)
        yield labels, ";".join(map(locations.__getitem__, numbers(sample[1])[::-1][:MAX_DEPTH])), numbers(sample[2])


def store(series, packed):
    plain = gzip.decompress(packed)
    limit_rate(len(plain))
    profile = Message(plain)
    strings = [text.decode() for text in profile[6]]
    types = [strings[entry.one(1)] for entry in profile.messages(1)]
    require(-600 < time.time() - profile.one(9) / 1e9 < 3600, "profile is outside of ingestion window")
    require(len(profile[2]) <= MAX_STACKS, "the profile exceeds the samples count limit")
    require(not any("-" in name for name in types), "sample type contains -")
    groups = {}
    for labels, stack, values in read_samples(profile, strings, series):
        require(len(values) == len(types), "mismatch between samples and sample types")
        groups.setdefault(",".join(f"{name}={labels[name]}" for name in sorted(labels)), []).append((stack, values))
    for labels, samples in groups.items():
        # Compaction keeps one of the profiles that have equal labels and times.
        if (labels, profile.one(9)) in stored:
            continue
        stored.add((labels, profile.one(9)))
        for column, name in enumerate(types):
            # Without this label, a window's allocations would be taken for totals since the start.
            if series["__name__"] == "memory" and name.startswith("alloc_") and series.get("__delta__") != "false":
                continue
            with open(options.folder / f"{name}.folded", "a") as folded:
                folded.writelines(f"{labels};{stack} {values[column]}\n"
                                  for stack, values in samples if stack and values[column])
    return len(plain)


def accept(body, headers):
    """The profiles that pass are stored, even if the request is refused."""
    refusals = []
    for series in json.loads(body)["series"]:
        labels = {label["name"]: label["value"] for label in series["labels"]}
        for sample in series["samples"]:
            packed = base64.b64decode(sample["rawProfile"], validate=True)
            try:
                require(len(labels) == len(series["labels"]), "duplicate label name")
                size = store(labels, packed)
            except Refusal as refusal:
                refusals.append(refusal)
                continue
            (options.folder / f"{next(serials)}.pb.gz").write_bytes(packed)
            with open(options.folder / "accepted.jsonl", "a") as log:
                print(json.dumps({"id": sample["ID"], "labels": labels, "bytes": size, "headers": dict(headers)}), file=log)
    if refusals:
        raise refusals[0]
    return b"{}"


serve(options, "/push.v1.PusherService/Push", accept)
