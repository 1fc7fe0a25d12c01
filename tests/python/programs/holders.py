"""Keeps a large block in each of many ways. Each line ends with the path that should be named."""

import collections
import ctypes
import functools
import gc
import os
import sys
import threading

SIZE = 4 << 20
gc.disable()


class Plain:
    pass


class Slotted:
    __slots__ = ("payload",)


class Registry:
    shared = [bytearray(SIZE)]  # noqa: RUF012  # `Registry.shared[...]`


# Classes of the program's own that have the names of the interpreter's.
sys.modules["shim"] = type("module", (), {})()
lookalike = type("function", (), {"__slots__": ("parts",)})()
lookalike.parts = (bytearray(SIZE),)  # `lookalike.parts[...]`

variable = b"x" * SIZE  # `variable`
text = "x" * SIZE  # `text`
plain = Plain()
plain.first = 1
plain.payload = bytearray(SIZE)  # `plain.payload`
opened = Plain()
vars(opened)["payload"] = bytearray(SIZE)  # `opened.payload`
slotted = Slotted()
slotted.payload = b"y" * SIZE  # `slotted.payload`
record = {"name": 1, "data": bytearray(SIZE)}  # `record['data']`
table = dict.fromkeys(map(str, range(100)))
table["7"] = bytearray(SIZE)  # `table[...]`
numbers = [0] * (SIZE // 8)  # `numbers`
queue = collections.deque([bytearray(SIZE)])  # `queue[...]`
window = collections.deque([bytearray(SIZE)], maxlen=4)  # `window[...]`
chain = Plain()
chain.next = Plain()
chain.next.next = Plain()
chain.next.next.payload = bytearray(SIZE)  # `chain.next.payload`
collections.stowed = bytearray(SIZE)  # `collections.stowed`


def enclose():
    first, hidden = 1, bytearray(SIZE)  # `closure`, through `hidden` in the closure of reader()

    def reader():
        return first, hidden

    return reader


def draw(shade, seen=[], scale=1):  # noqa: B006
    seen.append(bytearray(SIZE))  # `draw`, through `seen[...]` as the default argument of draw()


@functools.cache
def remember(key):
    return bytearray(SIZE)  # `remember`, through its lru_cache


def produce(buffer):  # given, since a look between making and naming it would find it in no variable
    yield len(buffer)


def fail():
    batch = bytearray(SIZE)  # `errors[...].__traceback__`, through `batch` in fail()
    raise ValueError(len(batch))


def tangle():
    knot = Plain()
    knot.a = Plain()
    knot.a.b = knot
    knot.c = b"z" * SIZE  # a reference cycle that awaits the collector (`Plain.a.b` is that Plain), through `.c`


def hold_in_thread():
    pending = bytearray(SIZE)  # `pending` in hold_in_thread()
    has_taken.set()
    threading.Event().wait()
    return pending


def hold_natively():
    box = [bytearray(SIZE)]  # a list that only native code or a running line refers to, through `[...]`
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(box))


closure = enclose()
draw(1)
remember(1)
paused = produce(bytearray(SIZE))  # `paused`, through `buffer` in produce()
next(paused)
errors = []
try:
    fail()
except ValueError as error:
    errors.append(error)
tangle()
hold_natively()
has_taken = threading.Event()
threading.Thread(target=hold_in_thread, daemon=True).start()
has_taken.wait()
os._exit(0)
