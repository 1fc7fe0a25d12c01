# A table is loaded under one name and kept under another, and each request replaces one of its pages.
# reject: rising
import socket


def fetch(number):
    return bytes([number]) * (512 << 10)


def load():
    pages = {}
    for number in range(200):
        pages[number] = fetch(number)
    return pages


def serve():
    client, server = socket.socketpair()
    for number in range(190):
        client.send(b"x")
        server.recv(1)
        cache[number] = fetch(number)


cache = load()
serve()
