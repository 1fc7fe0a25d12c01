# One helper makes the items of a full window and of a list that is never cleared.
# expect: growth space=host bytes=45MiB site=A mentions=Bound.`audit`
import collections
import socket

recent = collections.deque(maxlen=300)
audit = []


def payload():
    return bytes([1]) * (256 << 10)  # site A


def serve():
    client, server = socket.socketpair()
    recent.extend(payload() for _ in range(recent.maxlen))
    for _ in range(180):
        client.send(b"x")
        server.recv(1)
        recent.append(payload())
        audit.append(payload())


serve()
