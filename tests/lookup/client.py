"""Looks up each record of a file with the generated layout.py: client.py PORT FILE."""

import importlib
import socket
import sys
from pathlib import Path

layout = importlib.import_module("layout")
server = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
replies = server.makefile("rb")
for line in Path(sys.argv[2]).read_text(encoding="utf-8").splitlines():
    columns = line.split("\t")[:4]
    try:
        words = [b"HGET", *layout.locate(*columns)]
    except ValueError:
        print("refused")
        continue
    server.sendall(b"*3\r\n" + b"".join(b"$%d\r\n%b\r\n" % (len(word), word) for word in words))
    value = b"missing" if replies.readline() == b"$-1\r\n" else replies.readline().strip()
    print(layout.shard(int(columns[1])), value.decode())
