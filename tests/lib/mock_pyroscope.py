"""Plays Pyroscope on loopback:  mock_pyroscope.py FOLDER [--tls PEM] [STATUS|hang]...

The first requests get those answers, and the rest 200. It writes FOLDER/port once it listens. Of each request
that it accepts, it saves each profile as FOLDER/N.pb.gz, with a line in FOLDER/accepted.jsonl.
"""

import base64
import http.server
import itertools
import json
import pathlib
import re
import ssl
import sys
import threading

folder = pathlib.Path(sys.argv[1])
script = sys.argv[2:]
numbers = itertools.count()
lock = threading.Lock()


def accept(request, headers):
    for series in request["series"]:
        labels = {label["name"]: label["value"] for label in series["labels"]}
        assert len(labels) == len(series["labels"]) <= 30 and labels["service_name"]
        assert all(re.fullmatch(r"[A-Za-z_]\w*", name) for name in [*labels, labels["__name__"]])
        for sample in series["samples"]:
            (folder / f"{next(numbers)}.pb.gz").write_bytes(base64.b64decode(sample["rawProfile"], validate=True))
            with open(folder / "accepted.jsonl", "a") as log:
                print(json.dumps({"id": sample["ID"], "labels": labels, "headers": dict(headers)}), file=log)


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        with lock:
            answer = script.pop(0) if script else "200"
            if self.path != "/push.v1.PusherService/Push":
                answer = "404"
            if answer == "200":
                accept(json.loads(body), self.headers)
        if answer == "hang":
            self.rfile.read()
            return
        self.send_response(int(answer))
        self.send_header("Content-Length", "2")
        self.end_headers()
        self.wfile.write(b"{}")

    def log_message(self, *_):
        pass


server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
if script[:1] == ["--tls"]:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(script[1])
    server.socket = context.wrap_socket(server.socket, server_side=True)
    del script[:2]
(folder / "port").write_text(str(server.server_port))
server.serve_forever()
