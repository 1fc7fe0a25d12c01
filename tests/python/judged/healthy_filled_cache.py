# A cache with a limit fills as pages are first asked for, and serves the last fifth of the requests.
# reject: rising
import functools
import socket


@functools.lru_cache(maxsize=200)
def page(number):
    return bytes([number]) * (1 << 20)


def main():
    client, server = socket.socketpair()
    for turn in range(250):
        client.send(bytes([turn % 200]))
        page(server.recv(1)[0]).count(b"x")


main()
