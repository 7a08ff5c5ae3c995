"""Answers each line of a file with the generated layout.py. tests/support/clients.rs has the format."""

import functools
import importlib
import socket
import sys
from pathlib import Path

layout = importlib.import_module("layout")


@functools.cache
def connection(port):
    return socket.create_connection(("127.0.0.1", int(port))).makefile("rwb")


def read(server):
    line = server.readline()
    kind, number = line[:1], int(line[1:])
    if kind == b":":
        return number
    if number < 0:
        return None
    return [read(server) for _ in range(number)] if kind == b"*" else server.read(number + 2)[:-2]


def as_text(reply):
    if isinstance(reply, list):
        return [as_text(item) for item in reply]
    is_text = isinstance(reply, bytes) and "\ufffd".encode() not in reply
    return reply.decode(errors="surrogateescape") if is_text else reply


def shown(answer):
    if isinstance(answer, dict):
        return "{" + ",".join(sorted(f"{name.encode().hex()}={value.hex()}" for name, value in answer.items())) + "}"
    if isinstance(answer, list):
        return "[" + ",".join(map(shown, answer)) + "]"
    return "x" + answer.hex() if isinstance(answer, bytes) else str(answer).lower()


def ask(port, name, command, *cells):
    columns = [bytes.fromhex(cell) for cell in cells]
    located = getattr(layout, name)(*columns)
    if not command:
        return shown(located)
    server, (verb, *rest) = connection(port), command.encode().split()
    words = [verb, *located, *rest]
    server.write(b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%b\r\n" % (len(word), word) for word in words))
    server.flush()
    reply = read(server)
    forms = [reply, as_text(reply)]
    if verb == b"HGETALL":
        forms += [dict(zip(form[::2], form[1::2], strict=True)) for form in forms]
    elif verb == b"HMGET":
        forms.append({field: value for field, value in zip(located[1:], reply, strict=True) if value is not None})
    elif verb == b"SISMEMBER":
        forms.append(reply == 1)
    elif verb == b"ZSCORE" and reply:
        forms.append(float(reply))
    answer = getattr(layout, name.replace("locate", "answer"))
    return " or ".join({shown(answer(form, *columns)) for form in forms})


for line in Path(sys.argv[1]).read_text().splitlines():
    try:
        print(ask(*line.split("\t")))
    except ValueError:
        print("refused")
    except TypeError:
        print("misfit")
