"""Takes large blocks in many ways, and keeps them to the end."""

import asyncio
import ctypes
import multiprocessing
import os
import sys
import threading

SIZE = 4 << 20
kept = []


def inner():
    kept.append(bytearray(SIZE))  # inner


def outer():
    inner()  # outer


def größe_测试():
    kept.append(bytearray(SIZE))  # not ASCII


def generate():
    yield bytearray(SIZE)  # generator


async def wait():
    await asyncio.sleep(0)
    kept.append(bytearray(SIZE))  # coroutine


def in_thread():
    kept.append(bytearray(SIZE))  # thread


def descend(depth):
    return descend(depth - 1) if depth else bytearray(SIZE)  # deep


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
def compare(_first, _second):
    kept.append(bytearray(SIZE))  # called back
    return 0


def forked():
    kept.append(bytearray(SIZE))  # fork


def spawned():
    kept.append(bytearray(SIZE))  # spawn
    os._exit(0)


def main():
    for start, work in (("fork", forked), ("spawn", spawned)):
        worker = multiprocessing.get_context(start).Process(target=work)
        worker.start()
        worker.join()
    outer()  # main
    größe_测试()
    kept.extend(generate())
    asyncio.run(wait())
    thread = threading.Thread(target=in_thread)
    thread.start()
    thread.join()
    kept.append(descend(sys.getrecursionlimit() - 50))
    ctypes.CDLL(None).bsearch(b"", b"", ctypes.c_size_t(1), ctypes.c_size_t(1), compare)  # calls back
    # Each code object is gone before the next takes its address.
    for number in range(1, 6):
        exec(compile("kept.append(bytearray(SIZE))", f"/cells/{number}.py", "exec"))


if __name__ == "__main__":
    main()
    os._exit(0)
