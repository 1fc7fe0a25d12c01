# Of two logs of one class, one has a limit and the other has none.
# expect: growth space=host bytes=50MiB site=A mentions=audit.rows
import collections
import socket


class Log:
    def __init__(self, rows):
        self.rows = rows

    def serve(self):
        client, server = socket.socketpair()
        for _ in range(200):
            client.send(b"x")
            server.recv(1)
            self.rows.append(bytearray(512 << 10))
            audit.rows.append(bytearray(256 << 10))  # site A


audit = Log([])
Log(collections.deque(maxlen=400)).serve()
