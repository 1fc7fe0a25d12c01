"""Makes the fuzzers' first inputs from the stored traces: seeds.py BUILD FUZZ_BUILD

bundle.h has their form. They are cut down, since a fuzzer's speed goes by their size.
"""

import json
import struct
import subprocess
import sys
import tarfile
import tempfile
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MOST_EVENTS, MOST_IMAGES, MOST_STACKS, MOST_FRAMES, MOST_BYTES = 80, 2, 8, 6, 24_000
MODULE, STACK, SOURCE, KEEPER = 65, 66, 70, 71
TOP = 8  # among the commands
STACK_AT = {1: 48, 2: 32, 3: 24, 4: 32, 5: 32, 7: 32, 9: 40, 10: 32, 11: 24, 12: 24}
KIND_AT = {1: 63, 2: 38, 4: 41, 6: 16, 7: 46, 10: 39, 14: 42, 17: 43, 18: 44}

LOOP = "n=0; while [ $n -lt 100000 ]; do n=$((n + 1)); done"

SUPPRESSIONS = [
    '# known\nleak: libmesh.so\nleak, growth: at solver.cu:88 in refine()\nidle: "cuFFT plan" # kept\n*: third_party/*',
    "growth leak: ns::Buf<float>::grow(int) const\r\nall (anonymous namespace)::f\nBad_free|idle: ./buf.h:12:5\nns::f",
    "\ufeffleak:\u00a0\u201cBuf::operator()\u201d\nslack: lib?esh.so.2.1\ngrowth: [a]\\*\n[a]\\b",
]


def bundle(choices, parts):
    return choices + b"".join(b"\n#PART " + name.encode() + b"\n" + content for name, content in parts)


def number(data, at, form="I"):
    return struct.unpack_from("<" + form, data, at)[0]


def records(data):
    at = 0
    while at + 16 <= len(data) and (size := number(data, at + 2, "H")):
        yield data[at : at + size]
        at += size


def lanes_of(image):
    """By the names of their parts."""
    lanes = {}
    for path in sorted(image.glob("events-*")):
        data, at = path.read_bytes(), 0
        while data[at : at + 7] == b"TMCHUNK":
            lane, _, capacity, length = struct.unpack_from("<4I", data, at + 8)
            lanes.setdefault(f"{path.name} {lane % 4}", []).extend(records(data[at + 32 : at + length]))
            at += capacity
    plain = [*image.glob("samples*"), *image.glob("scan-*")]
    return lanes | {path.name: list(records(path.read_bytes())) for path in plain}


def thinned(events, most):
    """The first few of each sort, and the last."""
    sorts = [(event[0], event[KIND_AT.get(event[0], 0)]) for event in events]
    counts = Counter(sorts)
    each = max((n for n in range(most) if sum(min(n, count) for count in counts.values()) <= most), default=0)
    seen = Counter()
    for event, sort in zip(events, sorts, strict=True):
        seen[sort] += 1
        if seen[sort] < each or seen[sort] == counts[sort]:
            yield event


def with_delays(events):
    last, data = 0, b""
    for event in sorted(events, key=lambda event: number(event, 8, "Q")):
        time = number(event, 8, "Q")
        data += event[:4] + struct.pack("<IQ", 0, time - last) + event[16:]
        last = time
    return data


def short_dictionary(data, stacks):
    """With the modules, by their ids, and the frames that are left in it."""
    entries, frames, modules = [], set(), {}
    for entry in records(data):
        if entry[0] == STACK and number(entry, 20) in stacks:
            whole = struct.unpack_from(f"<{number(entry, 16) // 8}Q", entry, 24)
            scripted = [frame for frame in whole if frame >> 48 >= 0xFFFE][:3]
            kept = list(dict.fromkeys([*whole[: MOST_FRAMES - len(scripted)], *scripted]))
            frames.update(kept)
            size = 8 * len(kept)
            entries.append(struct.pack(f"<BxH12xII{len(kept)}Q", STACK, 24 + size, size, number(entry, 20), *kept))
    for entry in records(data):
        if entry[0] == MODULE and any(frame >> 48 == number(entry, 20, "H") for frame in frames):
            modules[entry[56 : 56 + number(entry, 16)].decode()] = number(entry, 20, "H")
        elif entry[0] in (MODULE, STACK) or (entry[0] == SOURCE and number(entry, 24, "Q") not in frames):
            continue
        if entry[0] != KEEPER or number(entry, 20, "H") < 32:
            entries.append(entry)
    return b"".join(entries), {
        (path, frame % 2**48) for path, id in modules.items() for frame in frames if frame >> 48 == id
    }


def image_parts(image, folder, shrink):
    lanes = {
        name: list(thinned(events, (MOST_EVENTS if "events" in name else 24) // shrink))
        for name, events in lanes_of(image).items()
    }
    stacks = Counter(number(one, STACK_AT[one[0]]) for lane in lanes.values() for one in lane if one[0] in STACK_AT)
    header = bytearray((image / "header").read_bytes())
    dictionary = (image / "dictionary").read_bytes()[: number(header, 80, "Q")] if number(header, 80, "Q") else b""
    dictionary, frames = short_dictionary(dictionary, dict(stacks.most_common(MOST_STACKS // shrink)))
    struct.pack_into("<Q", header, 64, sum("events" in name for name in lanes))
    parts = [(f"h{folder}/header", header[: 192 + min(number(header, 92), 40)]), (f"d{folder}/dictionary", dictionary)]
    parts += [(f"d{folder}/roots", b"".join(list(records(path.read_bytes()))[:8])) for path in image.glob("roots")]
    return parts + [(f"e{folder}/{name}", with_delays(events)) for name, events in lanes.items()], frames


def trace_parts(trace, shrink=1):
    parts, left = [], MOST_IMAGES // shrink
    for index, run in enumerate(sorted(trace.glob("run-*"))[:left]):
        frames = set()
        images = sorted(run.glob("*-*"), key=lambda image: -sum(path.stat().st_size for path in image.iterdir()))
        for image in images[: max(left, 1)]:
            more, named = image_parts(image, f"run-{index}/{image.name}", shrink)
            parts += more
            frames |= named
            left -= 1
        symbols = [
            [module, known | {"frames": kept}]
            for module, known in json.loads((run / "symbols.json").read_text())
            if (kept := [[at, calls[:2]] for at, calls in known["frames"] if (module["path"], at) in frames])
        ]
        for name, content in (("run", json.loads((run / "run.json").read_text())), ("symbols", symbols)):
            parts.append((f"jrun-{index}/{name}.json", json.dumps(content, separators=(",", ":")).encode()))
    return parts


def host_pile(hold):
    """No stored trace keeps a pile on the host, or a path to one, once it is cut down."""

    def record(kind, body, delay=1000):
        body += bytes(-len(body) % 8)
        return struct.pack("<BxH4xQ", kind, 16 + len(body), delay) + body

    def mark(what, value, delay=1000):
        return record(6, struct.pack("<QQ", what, value), delay)

    frame, keys = 0xFFFF << 48 | 1, [(step + 1) << 32 for step in range(40)]
    entries = record(STACK, struct.pack("<IIQ", 8, 1, frame))
    entries += record(SOURCE, struct.pack("<IiQHB5x", 14, 7, frame, 4, 1) + b"step/home/a.py")
    entries += record(KEEPER, struct.pack("<IHHHB5x", 12, 1, 0, 4, hold) + b"kept__main__")
    entries += record(KEEPER, struct.pack("<IHHHB5x", 4, 2, 1, 0, 3) + b"list")
    events = b""
    for key in keys:
        events += mark(8, 0, 100_000_000) + record(
            1, struct.pack("<4QIIHHbBBB", key, 16 << 20, 0, 0, 1, 0, 0, 0, -1, 2, 8, 35)
        )
    events += mark(9, 0) + b"".join(record(16, struct.pack("<QH6x", key, 2)) for key in keys) + mark(10, hold % 2)
    header = struct.pack(
        "<8sIi24xQQ8xQ16xi4xIIBB", b"TMIMAGE", 1, 7, 1, 4_001_000_000, 1, -1, 1 << 19, 1 << 17, 1 + hold % 2, 1
    )
    return [
        ("hrun-0/7-0/header", header.ljust(192, b"\0")),
        ("drun-0/7-0/dictionary", entries),
        ("erun-0/7-0/events-0 0", events),
    ]


def still_running(parts):
    """As on another host, where fresh samples are the sign of life."""
    for name, content in parts:
        if name.endswith("run.json"):
            yield name, json.dumps(json.loads(content) | {"ended": None, "exit_status": None, "signal": None}).encode()
        else:
            yield name, content[:48] + bytes(8) + content[56:] if name.endswith("header") else content


def unzstd(data):
    return subprocess.run(["zstd", "-dc"], input=data, stdout=subprocess.PIPE, check=True).stdout


def share_parts(file):
    data, at, parts = unzstd(file.read_bytes()), 0, []
    while at < len(data):
        part, image, lane, length = struct.unpack_from("<4I", data, at)
        form = {2: "e", 4: "d", 5: "h", 6: "j", 7: "j", 9: "l"}.get(part, "v")
        content = data[at + 16 :][:length]
        name = form + "".join(chr(48 + each) for each in (part, image, lane))
        parts.append((name, unzstd(content) if form == "l" else content))
        at += 16 + length
    return parts


def stored_traces(scratch):
    for name in ("recorded", "python"):
        with tarfile.open(ROOT / f"tests/traces/{name}.tar.xz") as archive:
            archive.extractall(scratch / "stored")
    return [
        *sorted((scratch / "stored").iterdir()),
        ROOT / "tests/traces/every_kind",
        ROOT / "examples/leaky_solver.trace",
    ]


def saved_ledgers(trace, rename=lambda run: run.name):
    return [
        (f"l{rename(path.parents[1])}/{path.parent.name}/checkpoint", unzstd(path.read_bytes()))
        for path in trace.glob("*/*/checkpoint")
    ]


def main(build, fuzz, scratch):
    def call(*command, **options):
        subprocess.run(command, check=True, capture_output=True, **options)

    def save(fuzzer, name, data):
        (fuzz / "seeds" / fuzzer).mkdir(parents=True, exist_ok=True)
        if len(data) <= MOST_BYTES:
            (fuzz / "seeds" / fuzzer / name).write_bytes(data)

    def save_shared(trace, choice):
        shared, names = scratch / f"{trace.name}.tallymem", scratch / f"{trace.name}.json"
        call(tallymem, "share", trace, "-o", shared, "--names", names)
        parts = [*share_parts(shared), ("jnames", names.read_bytes())]
        save("share", trace.name, bundle(bytes([choice, choice // 4]), parts))

    tallymem = build / "bin/tallymem"
    for index, text in enumerate(SUPPRESSIONS):
        save("suppressions", str(index), text.encode())
    save("share", "whole", bundle(b"", [("vfile", (ROOT / "tests/traces/plan_loop.tallymem").read_bytes())]))
    for index, trace in enumerate(stored_traces(scratch)):
        save("trace", trace.name, bundle(bytes([index % 12]), trace_parts(trace)))
        parts, folded = trace_parts(trace, shrink=2), scratch / trace.name
        call(fuzz / "tests/fuzz/fuzz_fold", folded, str((40, 70, 95)[index % 3]), input=bundle(b"", parts))
        save("trace", f"{trace.name}-folded", bundle(bytes([index * 5 % 12]), parts + saved_ledgers(folded)))
        if index % 4 == 0:
            running = still_running(parts + saved_ledgers(folded)[: index % 8])
            save("trace", f"{trace.name}-running", bundle(bytes([TOP if index % 3 else index % 7]), running))
        for path in folded.glob("*/*/checkpoint") if index % 2 else []:
            path.unlink()
        save_shared(folded, index)
    for hold in range(15):
        parts, folded = host_pile(hold), scratch / f"pile-{hold}"
        call(fuzz / "tests/fuzz/fuzz_fold", folded, "100", input=bundle(b"", parts))
        save("trace", folded.name, bundle(bytes([hold % 8]), parts + saved_ledgers(folded)[: hold % 3]))
        save_shared(folded, hold)
    for index, events in enumerate((ROOT / "tests/traces/every_kind").glob("*/*/events-0")):
        files = [(f"vrun-0/1-0/{path.name}", path.read_bytes()) for path in events.parent.iterdir()]
        save("trace", f"verbatim-{index}", bundle(b"", files))

    # Only `run` itself removes segments, numbers its files of samples and writes an allowance.
    limited = scratch / "limited"
    call(tallymem, "run", "-o", limited, "--host", "exact", "--max-trace", "1MiB", "--", "sh", "-c", LOOP)
    (allowance,) = limited.glob("*/allowance")
    parts = [part for part in trace_parts(limited) if "events-" not in part[0]]
    first = min(limited.glob("*/*/events-*"), key=lambda path: int(path.name.removeprefix("events-")))
    parts += [*saved_ledgers(limited, lambda _: "run-0"), (f"vrun-0/{first.parent.name}/events-0", first.read_bytes())]
    save("trace", "limited", bundle(b"", [*parts, ("hrun-0/allowance", allowance.read_bytes()[:128])]))


with tempfile.TemporaryDirectory() as temporary:
    main(Path(sys.argv[1]), Path(sys.argv[2]), Path(temporary))
