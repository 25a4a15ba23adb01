"""What the mock servers share: the command line, HTTP on loopback, and protobuf's wire format."""

import argparse
import http.server
import os
import pathlib
import re
import signal
import ssl
import threading
import time

VARINT = re.compile(rb"[\x80-\xff]*[\x00-\x7f]")


class Refusal(Exception):
    """The arguments are a status and the body of the answer."""


def require(is_true, reason, status=400):
    if not is_true:
        raise Refusal(status, reason.encode())


class Varints(dict):
    def __missing__(self, code):
        self[code] = sum((byte & 127) << 7 * i for i, byte in enumerate(code))
        return self[code]


VARINTS = Varints()


def numbers(values):
    """Of a repeated field, packed or not."""
    found = []
    for value in values:
        found += [value] if isinstance(value, int) else map(VARINTS.__getitem__, VARINT.findall(value))
    return found


class Message(dict):
    """The values of each field, by its number."""

    def __init__(self, data):
        at = 0
        while at < len(data):
            code = VARINT.match(data, at)
            tag, at = VARINTS[code[0]], code.end()
            if tag & 7 == 1:
                value, at = int.from_bytes(data[at:at + 8], "little"), at + 8
            else:
                code = VARINT.match(data, at)
                value, at = VARINTS[code[0]], code.end()
                if tag & 7:
                    assert tag & 7 == 2 and at + value <= len(data)
                    value, at = data[at:at + value], at + value
            self.setdefault(tag >> 3, []).append(value)

    def __missing__(self, _):
        return []

    def one(self, field, default=0):
        return self[field][-1] if field in self else default

    def message(self, field):
        return Message(self.one(field, b""))

    def messages(self, field):
        return [Message(value) for value in self[field]]


def parse_arguments():
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=pathlib.Path, help="gets the file `port` once the server listens")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--tls", metavar="PEM", help="the key and the certificate")
    parser.add_argument("--client-ca", metavar="PEM", help="require a client certificate that this has signed")
    parser.add_argument("--chunked", action="store_true", help="send an interim answer, and each body in chunks")
    parser.add_argument("--delay", type=float, default=0, help="seconds before each answer")
    parser.add_argument("--refuse", metavar="STATUS:TEXT", help="the answer to each request that holds the text")
    parser.add_argument("script", nargs="*", help="the answers to the first requests: STATUS, hang or close")
    return parser.parse_intermixed_args()


def serve(options, path, accept):
    """accept(body, headers) runs under a lock. It returns the body of a 200, or raises Refusal."""
    lock = threading.Lock()
    unanswered = set()

    def stop(*_):
        """Like a real server, it first answers the requests that it has stored."""
        while True:
            with lock:
                if not unanswered:
                    os._exit(0)
            time.sleep(0.01)

    def answer(request, body):
        scripted = options.script.pop(0) if options.script else "200"
        status, _, text = (options.refuse or "").partition(":")
        require(request.path == path, "404 page not found", 404)
        require(not text or text.encode() not in body, "refused as asked", int(status or 0))
        if scripted in ("hang", "close"):
            raise Refusal(scripted, None)
        require(scripted == "200", "{}", int(scripted))
        return accept(body, request.headers)

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            try:
                self.reply()
            except ConnectionError:
                self.close_connection = True
            unanswered.discard(self)

        def reply(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            try:
                with lock:
                    unanswered.add(self)
                    status, text = 200, answer(self, body)
            except Refusal as refusal:
                status, text = refusal.args
            with lock, open(options.folder / "statuses", "a") as log:
                print(status, file=log)
            if text is None:
                self.rfile.read(status == "hang")
                self.close_connection = True
                return
            time.sleep(options.delay if status == 200 else 0)
            if options.chunked:
                self.handle_expect_100()
                text = b"".join(b"1\r\n%c\r\n" % byte for byte in text) + b"0\r\n\r\n"
            self.send_response(status)
            self.send_header(*(("Transfer-Encoding", "chunked") if options.chunked else ("Content-Length", len(text))))
            self.end_headers()
            self.wfile.write(text)

        def log_message(self, *_):
            pass

    http.server.ThreadingHTTPServer.request_queue_size = 128
    signal.signal(signal.SIGTERM, stop)
    listen(http.server.ThreadingHTTPServer(("127.0.0.1", options.port), Handler), options)


def listen(server, options):
    if options.tls:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(options.tls)
        if options.client_ca:
            context.verify_mode = ssl.CERT_REQUIRED
            context.load_verify_locations(options.client_ca)
        server.socket = context.wrap_socket(server.socket, server_side=True)
    (options.folder / "port").write_text(str(server.server_address[1]))
    server.serve_forever()
