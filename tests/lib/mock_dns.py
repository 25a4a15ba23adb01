"""mock_dns.py READY NAME...: answers DNS queries on loopback. Each NAME is 127.0.0.1. Run it in a network namespace."""

import pathlib
import socket
import sys

wanted = tuple(b"".join(bytes([len(part)]) + part for part in name.encode().split(b".")) + b"\0" for name in sys.argv[2:])
server = socket.socket(type=socket.SOCK_DGRAM)
server.bind(("127.0.0.1", 53))
pathlib.Path(sys.argv[1]).touch()
while True:
    query, client = server.recvfrom(512)
    question = query[12:query.index(0, 12) + 5]
    is_known = question.startswith(wanted)
    answers = [b"\xc0\x0c\0\1\0\1\0\0\0\x3c\0\4\x7f\0\0\1"] if is_known and question[-4:-2] == b"\0\1" else []
    head = query[:2] + bytes([0x81, 0x80 if is_known else 0x83, 0, 1, 0, len(answers), 0, 0, 0, 0])
    server.sendto(head + question + b"".join(answers), client)
