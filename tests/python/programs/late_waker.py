"""A daemon thread asks for the interpreter's lock, is refused, and next wakes when the interpreter has ended."""

import atexit
import ctypes
import sys
import threading

INTERVAL_US = 200_000


def wait_for_the_lock():
    while True:
        ctypes.CDLL(None).usleep(1000)


kept = bytearray(64 << 20)
threading.Thread(target=wait_for_the_lock, daemon=True).start()
sys.setswitchinterval(INTERVAL_US / 1e6)
# This call keeps the lock, as a long look for holders does.
atexit.register(ctypes.PyDLL(None).usleep, INTERVAL_US * 5 // 4)
# This one is made after the interpreter's end, as a large library's destructors are.
library = ctypes.CDLL(None)
library["__cxa_atexit"](library.usleep, ctypes.c_void_p(INTERVAL_US * 5 // 4), None)
