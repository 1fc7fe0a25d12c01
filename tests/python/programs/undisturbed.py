"""Notes all that a look for holders could disturb, while it grows enough to be looked at."""

import gc
import sys
import time
import weakref

seen = []


class Spy:
    def __getattribute__(self, name):
        seen.append(f"attribute {name}")
        return object.__getattribute__(self, name)

    def __eq__(self, other):
        seen.append("compared")
        return self is other

    def __hash__(self):
        return hash("last_value")

    def __repr__(self):
        seen.append("shown")
        return "Spy"

    def __iter__(self):
        seen.append("iterated")
        return iter(())

    def __len__(self):
        seen.append("measured")
        return 0


class Knot:
    def __del__(self):
        seen.append("collected")


def grow():
    for _ in range(30):
        spy = Spy()
        spy.payload = bytearray(4 << 20)
        spies[len(spies)] = spy
        time.sleep(0.005)


def on_event(frame, event, _argument):
    seen.append(f"{event} {frame.f_code.co_name} {frame.f_lineno}")
    return on_event


spies = {}
globals()[Spy()] = 0
gc.set_threshold(1 << 30)
knot = Knot()
knot.itself = knot
del knot
gc.callbacks.append(lambda phase, _: seen.append(f"collection {phase}"))
sys.addaudithook(lambda event, _: seen.append(f"audit {event}"))
modules = set(sys.modules)
sys.settrace(on_event)
sys.setprofile(on_event)
grow()
sys.setprofile(None)
sys.settrace(None)
first = weakref.ref(spies[0])
print(sys.getrefcount(spies), sys.getrefcount(spies[0]), gc.isenabled(), set(sys.modules) - modules)
spies.clear()
print(first(), getattr(sys, "customised", None), *seen, sep="\n")
