"""Plays an HTTP proxy on loopback. See --help.

Whatever host a client names, it connects to that port on loopback. It logs each client in FOLDER/clients, as
METHOD USER:PASSWORD HOST.
"""

import base64
import re
import socket
import socketserver
import threading

from mock_http import listen, parse_arguments

options = parse_arguments()


def copy(source, target):
    while data := source.recv(65536):
        target.sendall(data)


class Handler(socketserver.BaseRequestHandler):
    def handle(self):
        head = b""
        while not head.endswith(b"\r\n\r\n"):
            head += self.request.recv(1) or exit()
        start = re.match(rb"(CONNECT|POST) (?:http://)?([^:]+):(\d+)", head)
        login = re.search(rb"Proxy-Authorization: Basic (\S+)\r\n", head)
        with open(options.folder / "clients", "ab") as log:
            log.write(b"%s %s %s\n" % (start[1], base64.b64decode(login[1]) if login else b":", start[2]))
        with socket.create_connection(("127.0.0.1", int(start[3]))) as server:
            if start[1] == b"CONNECT":
                self.request.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
            else:
                server.sendall(b"POST " + head[start.end():])
            threading.Thread(target=copy, args=(server, self.request), daemon=True).start()
            copy(self.request, server)


listen(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler), options)
