"""`diff` on programs that are really built again, with their lines moved."""

import json
import subprocess
import sys
import time

import pytest
from harness import BUILD, TALLYMEM, MiB

DRIVER = BUILD / "tests/driver"
PRELUDE = """#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#define MiB (1UL << 20)
#define TAKE(size) cuMemAlloc_v2(&kept[count++], (size) * MiB)
int cuInit(unsigned), cuDevicePrimaryCtxRetain(void**, int), cuCtxSetCurrent(void*);
int cuMemAlloc_v2(unsigned long*, size_t), cuMemFree_v2(unsigned long);
int count;
unsigned long kept[999];
void* volatile held;
void work(void);
int main(void) {
  void* context;
  cuInit(0), cuDevicePrimaryCtxRetain(&context, 0), cuCtxSetCurrent(context);
  work();
}
"""
OLD = """
void mesh(void) {
  TAKE(64);
  TAKE(32);
  TAKE(16);
}
void cache(void) { TAKE(10); }
void work(void) {
  mesh();
  cache();
  TAKE(100);
  TAKE(100);
}
"""
SHIFTED = "\n\n\nint unused(int x) { return 3 * x; }" + OLD.replace("TAKE(64);", "TAKE(64);\n\n  getpid();")
CHANGED = """
// The same lines hold other statements now.
void mesh(void) {
  TAKE(64);
  TAKE(6); // new
  TAKE(32);
  TAKE(48); // grown
}
void work(void) {
  mesh();
  TAKE(100);
  TAKE(80); // shrunk
}
"""
LEAK = """
void work(void) {
  for (int step = 0; step < 60; ++step) {
    unsigned long block;
    cuMemAlloc_v2(&block, 2 * MiB);
    usleep(200);
  }
}
"""


def build(bench, name, body, flags="-g"):
    folder = bench.folder / f"build of {name}"
    folder.mkdir()
    (folder / "app.c").write_text(PRELUDE + body)
    subprocess.run(["gcc", flags, "app.c", DRIVER / "libcuda.so.1", "-o", "app"], cwd=folder, check=True)
    return folder / "app"


def record(bench, name, body, flags="-g", ranks=(None,), env=(), **options):
    """Builds in a folder of its own, and gives the trace."""
    program = build(bench, name, body, flags)
    bench.trace = bench.folder / name
    for rank in ranks:
        bench.run(program, env=dict(env) | ({} if rank is None else {"PMI_RANK": rank}), **options)
    return name


def line_in(body, mark):
    return next(number for number, line in enumerate((PRELUDE + body).splitlines(), 1) if mark in line)


def call(bench, *words, status=0):
    return bench.call(TALLYMEM, "diff", *words, status=status)


def diff(bench, *words, status=0):
    found = json.loads(call(bench, *words, "--format", "json", status=status).stdout)
    assert found["schema"] == 1
    for space, total in found["totals"].items():
        assert sum(site["change_bytes"] for site in found["sites"] if site["space"] == space) == total["change_bytes"]
        assert sum(process["totals"][space]["after_bytes"] for process in found["processes"]) == total["after_bytes"]
    return found


def changes(found, space="device"):
    placed = [site for site in found["sites"] if site["space"] == space and site["site"]]
    return [(site["change"], site["change_bytes"] // MiB, site["site"]["function"]) for site in placed]


@pytest.mark.parametrize("flags", ["-g", "-g0", "-s"])
def test_sites_match_across_a_rebuild(bench, flags):
    old = record(bench, "old", OLD, flags)
    same = diff(bench, old, record(bench, "shifted", SHIFTED, flags), "--fail-above", "0")
    assert (changes(same), same["gate"]["passed"], same["new_findings"], same["gone_findings"]) == ([], True, [], [])

    found = diff(bench, old, record(bench, "new", CHANGED, flags))
    assert found["totals"]["device"]["change_bytes"] == 8 * MiB
    if flags != "-s":
        expected = [("grew", 32, "mesh"), ("shrank", -20, "work"), ("went", -10, "cache"), ("appeared", 6, "mesh")]
        assert changes(found) == expected
    if flags == "-g":
        grown = found["sites"][0]
        assert grown["site"]["line"] == line_in(CHANGED, "grown")
        assert grown["site_before"]["line"] == line_in(OLD, "TAKE(16)")
        text = call(bench, "old", "new").stdout
        assert "tallymem: from old at its peak to new at its peak, device memory rose by 8 MiB (1.3%)." in text
        assert f"16 MiB 48 MiB +32 MiB grew: device allocation at app.c:{grown['site']['line']} in mesh()" in " ".join(
            text.split()
        )


def test_neighbours_that_each_doubled_are_not_taken_for_one_another(bench):
    body = "void work(void) {{\n TAKE({});\n TAKE({});\n TAKE({});\n}}"
    found = diff(
        bench, record(bench, "old", body.format(8, 16, 32)), record(bench, "new", "\n" + body.format(16, 32, 64))
    )
    assert changes(found) == [("grew", 32, "work"), ("grew", 16, "work"), ("grew", 8, "work")]


def test_every_site_counts_and_the_text_fits_one_screen(bench):
    old, new = ("void work(void) {\n" + f"TAKE({size});\n" * 200 + "}" for size in (2, 4))
    assert changes(diff(bench, record(bench, "old", old), record(bench, "new", new))) == [("grew", 2, "work")] * 200
    text = call(bench, "old", "new").stdout
    assert len(text.splitlines()) <= 24
    assert "+380 MiB    in 190 smaller" in text
    call(bench, "old", "new", "--all", "-o", "all.txt")
    assert (bench.folder / "all.txt").read_text().count("grew: device allocation") == 200


def test_top_level_python_in_another_folder(plain):
    scripts = {
        "old": "a = bytearray(8 << 20)\nb = bytearray(16 << 20)\nc = bytearray(24 << 20)",
        "new": "import os\n\na = bytearray(8 << 20)\nn = bytearray(5 << 20)\n"
        "b = bytearray(16 << 20)\nc = bytearray(44 << 20)",
    }
    for name, script in scripts.items():
        (plain.folder / f"source-{name}").mkdir()
        (plain.folder / f"source-{name}/train.py").write_text(script)
        plain.trace = plain.folder / name
        plain.run(sys.executable, "-S", f"source-{name}/train.py")
    found = [change for change in changes(diff(plain, "old", "new"), "host") if abs(change[1]) > 2]
    assert found == [("grew", 20, "<module>"), ("appeared", 5, "<module>")]
    assert "Python frees most objects" in call(plain, "new@0", "@end", "--fail-above", "1GiB", status=1).stderr
    assert "Python frees most objects" in call(plain, "old", "new", "--at", "end", "--fail-above", "1GiB").stdout


def test_findings_that_are_new_or_gone(bench):
    record(bench, "sound", OLD)
    record(bench, "leaks", LEAK)
    (leak,) = (found for found in diff(bench, "sound", "leaks")["new_findings"] if found["severity"] == "problem")
    assert (leak["kind"], leak["site"]["line"]) == ("leak", line_in(LEAK, "&block"))
    assert "New problem (leak)" in call(bench, "sound", "leaks").stdout
    assert "Gone problem (leak)" in call(bench, "leaks", "sound").stdout
    moved = diff(bench, "leaks", record(bench, "moved", "\n\n" + LEAK))
    assert (moved["new_findings"], moved["gone_findings"]) == ([], [])


def test_two_moments_of_one_run(bench):
    name = record(bench, "at@10", "void work(void) {\n TAKE(8);\n TAKE(64);\n TAKE(99999);\n cuMemFree_v2(kept[1]);\n}")
    assert changes(diff(bench, name, f"{name}@end")) == [("went", -64, "work")]
    assert changes(diff(bench, f"{name}@end", "@failure")) == [("appeared", 64, "work")]
    assert changes(diff(bench, f"{name}@0", name, "--at", "end")) == [
        ("appeared", 300, "main"),
        ("appeared", 8, "work"),
    ]
    assert "does not reach 500 s" in call(bench, name, "@500", status=1).stderr


def diff_since_census(bench, body):
    """From a census at the program's first wait to its second wait."""
    with bench.start(build(bench, "app", body)) as job:
        counted = bench.await_censuses()
        print(file=job.stdin, flush=True)
        job.stdout.readline()
        (run,) = bench.trace.glob("run-*/run.json")
        now = time.monotonic() - json.loads(run.read_text())["started"] / 1e9
        found = diff(bench, f"trace@{counted}", f"@{now}")
        job.communicate()
    return found


def test_a_moment_on_the_host_is_not_that_of_an_earlier_census(bench):
    body = """void work(void) {
      held = memset(malloc(128 * MiB), 1, 128 * MiB);
      write(1, "ready\\n", 6), read(0, &count, 1);
      held = malloc(4 * MiB);
      write(1, "more\\n", 5), read(0, &count, 1);
    }"""
    found = diff_since_census(bench, body)
    assert changes(found, "host") == [("appeared", 4, "work")]


def test_nor_are_its_sites_where_the_total_is_the_same(bench):
    body = """void* first(void) { return memset(malloc(4 * MiB), 1, 4 * MiB); }
    void* second(void) { return memset(malloc(4 * MiB), 1, 4 * MiB); }
    void work(void) {
      void* moved = first();
      held = memset(malloc(128 * MiB), 1, 128 * MiB);
      write(1, "ready\\n", 6), read(0, &count, 1);
      free(moved), moved = second();
      write(1, "more\\n", 5), read(0, &count, 1);
      free(moved);
    }"""
    found = diff_since_census(bench, body)
    assert sorted(changes(found, "host")) == [("appeared", 4, "second"), ("went", -4, "first")]
    assert found["resident"]["after_bytes"] > 128 * MiB


@pytest.mark.parametrize("leaves", ["a thread", "over a gibibyte"])
def test_the_end_on_the_host_is_not_that_of_an_earlier_census(bench, leaves):
    kept, last = (128, "pthread_create(&thread, 0, (void*)pause, 0)") if leaves == "a thread" else (1100, "")
    body = f"""#include <pthread.h>
    pthread_t thread;
    void last(void) {{ held = malloc(4 * MiB); {last}; }}
    void work(void) {{
      held = memset(malloc({kept} * MiB), 1, {kept} * MiB);
      write(1, "ready\\n", 6), read(0, &count, 1);
      last();
    }}"""
    with bench.start(build(bench, "app", body)) as job:
        counted = bench.await_censuses()
        job.communicate()
    found = diff(bench, f"trace@{counted}", "@end")
    assert changes(found, "host") == [("appeared", 4, "last")]


def test_an_end_with_no_census_and_no_block_is_not_set_against_resident_memory(plain):
    (plain.folder / "app.c").write_text("""#include <pthread.h>
    #include <stdlib.h>
    #include <string.h>
    #include <unistd.h>
    char table[64 << 20], stack[1 << 20];
    int main(void) {
      pthread_t thread;
      pthread_attr_t own_stack;
      memset(table, 1, sizeof table), free(malloc(64 << 20));
      pthread_attr_init(&own_stack), pthread_attr_setstack(&own_stack, stack, sizeof stack);
      if (getenv("THREAD")) pthread_create(&thread, &own_stack, (void*)pause, 0);
    }""")
    plain.call("gcc", "-fno-builtin", "app.c", "-o", "app")
    for name, env in ("threaded", {"THREAD": 1}), ("alone", {}):
        plain.trace = plain.folder / name
        plain.run("./app", env=env)
    found = diff(plain, "threaded", "alone", "--at", "end", "--fail-above", "host=16MiB")
    assert ["only what it had allocated" in note for note in found["notes"]] == [True]
    assert diff(plain, "alone", "alone", "--at", "end")["totals"]["host"]["after_bytes"] > 64 * MiB


def test_free_heap_at_the_end_is_shown_but_is_no_regression(bench):
    body = """void* blocks[640];
    void work(void) {{
      for (int i = 0; i < 640; ++i) blocks[i] = memset(malloc(100000), 1, 100000);
      for (int i = {}; i < {}; ++i) free(blocks[i]);
    }}"""
    bench.recording("exact")
    record(bench, "trimmed", body.format(1, 640))
    record(bench, "pinned by the last block", body.format(0, 639))
    record(bench, "leaks", body.format(320, 639))
    gate = "--at", "end", "--fail-above", "host=16MiB"
    found = diff(bench, "trimmed", "pinned by the last block", *gate)
    assert found["totals"]["host"]["change_bytes"] == pytest.approx(64e6, abs=3 * MiB)
    assert ["free heap" in note for note in found["notes"]] == [True]
    diff(bench, "trimmed", "leaks", *gate, status=86)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_free_heap_in_holes_too_small_to_measure_is_no_regression(bench, seed):
    body = """void* holes[100000];
    void work(void) {{
      for (int i = 0; i < 100000; ++i) held = memset(malloc(2000), 1, 2000), holes[i] = memset(malloc({0}), 1, {0});
      for (int i = 0; i < 100000; ++i) free({1});
    }}"""
    bench.environment["TALLYMEM_SEED"] = str(seed)
    record(bench, "tight", body.format(8, "holes[i]"))
    record(bench, "holed", body.format(150, "holes[i]"))
    record(bench, "leaks", body.format(1000, "0"))
    gate = "--at", "end", "--fail-above", "host=4MiB"
    assert diff(bench, "tight", "holed", *gate)["totals"]["host"]["change_bytes"] > 10 * MiB
    diff(bench, "tight", "leaks", *gate, status=86)


def test_many_sampled_blocks_do_not_hide_a_rise_at_the_end(bench):
    body = """void work(void) {{
      for (int i = 0; i < 100000; ++i) held = memset(malloc(2000), 1, 2000);
      held = memset(malloc({0} * MiB), 1, {0} * MiB);
    }}"""
    bench.environment["TALLYMEM_SEED"] = "1"
    record(bench, "old", body.format(1))
    record(bench, "new", body.format(21))
    diff(bench, "old", "new", "--at", "end", "--fail-above", "host=12MiB", status=86)


def test_the_resident_peak_of_a_killed_process_is_not_judged_by_itself(bench):
    body = """int raise(int);
    void work(void) {{ held = memset(malloc(200 * MiB), 1, {} * MiB), usleep(300000), raise(15); }}"""
    for name, touched in ("old", 10), ("new", 110):
        record(bench, name, body.format(touched), status=-15)
    found = diff(bench, "old", "new", "--fail-above", "host=16MiB")
    assert found["resident"] == found["totals"]["host"]


def test_a_rise_of_resident_memory_within_what_was_allocated_all_along(bench):
    body = "void work(void) {{ held = memset(malloc(200 * MiB), 1, {} * MiB); }}"
    record(bench, "old", body.format(10))
    record(bench, "same", body.format(10))
    record(bench, "new", body.format(110))
    assert "resident" not in call(bench, "old", "same", "--fail-above", "5%").stdout
    found = diff(bench, "old", "new", "--fail-above", "5%", status=86)
    assert abs(found["totals"]["host"]["change_bytes"]) < MiB
    assert found["resident"]["change_bytes"] == pytest.approx(100 * MiB, abs=3 * MiB)
    assert [(breach["space"], breach["resident"]) for breach in found["gate"]["breaches"]] == [("host", True)]
    call(bench, "old", "new", "--fail-above", "host=60%")
    refused = call(bench, "old", "new", "--fail-above", "host=64MiB", status=86)
    assert "resident host memory rose by" in refused.stderr
    assert "(of the total) resident" in refused.stdout


def test_limits_as_people_type_them(bench):
    record(bench, "old", "void work(void) { TAKE(340); }")
    record(bench, "new", "void work(void) { TAKE(404); }")
    passing = ["64MiB", "64 MiB", "64M", "64m", "0.07GB", "1.5GB", "10.1%", "11 %", "host=0", "address-space=0"]
    call(bench, "old", "new", *(f"--fail-above={limit}" for limit in passing))
    for limit in "0", "63.9MiB", "64MB", "9.9%", "device=1KiB":
        refused = call(bench, "old", "new", "--fail-above", "pinned=0", "--fail-above", limit, status=86)
        assert f"device memory rose by 64 MiB (10%), which is above {limit}, so the status is 86" in refused.stderr
    call(bench, "new", "old", "--fail-above", "0")


def test_one_rank_that_rises_is_not_hidden_by_one_that_falls(bench):
    body = "void work(void) {{ TAKE(*getenv(\"PMI_RANK\") == '{}' ? 200 : 100); }}"
    record(bench, "old", body.format(0), ranks=[0, 1, 2])
    record(bench, "new", body.format(2), ranks=[2, 1, 0])
    found = diff(bench, "old", "new", "--fail-above", "device=10%", status=86)
    by_rank = {process["rank"]: process["totals"]["device"]["change_bytes"] for process in found["processes"]}
    assert by_rank == {0: -100 * MiB, 1: 0, 2: 100 * MiB}
    assert [breach["rank"] for breach in found["gate"]["breaches"]] == [2]


def test_a_change_within_the_error_of_sampling_is_no_regression(bench):
    body = "void work(void) {{ for (int i = 0; i < {}; ++i) held = memset(malloc(4000), 1, 4000); }}"
    bench.environment["TALLYMEM_SEED"] = "1"
    record(bench, "old", body.format(10_000))
    record(bench, "more", body.format(20_000))
    bench.environment["TALLYMEM_SEED"] = "2"
    record(bench, "same", body.format(10_000))
    for moment in "peak", "end":
        (site,) = (
            site for site in diff(bench, "old", "same", "--at", moment, "--fail-above", "0")["sites"] if site["site"]
        )
        assert 0 < abs(site["change_bytes"]) <= site["error_bytes"]
        diff(bench, "old", "more", "--at", moment, "--fail-above", "host=25%", status=86)


def test_a_gate_that_could_not_look_does_not_pass(bench):
    def refusal(*words):
        return call(bench, *words, "--fail-above", "device=5%", status=1).stderr

    record(bench, "old", OLD)
    assert "no request for memory failed" in refusal("old", "old@failure")
    assert "did not end well" in refusal("old", record(bench, "failed", "void work(void) { exit(3); }", status=3))
    bench.trace = bench.folder / "no GPU"
    bench.run("true")
    assert "No use of a GPU" in refusal("old", "no GPU")
    assert "No use of a GPU" in refusal("no GPU", "no GPU")
    (events,) = (bench.folder / record(bench, "cut", OLD)).rglob("events-0")
    events.write_bytes(events.read_bytes()[:200])
    assert "cut is damaged" in refusal("old", "cut")
    assert "Note: cut is damaged" in call(bench, "old", "cut").stdout


def test_a_rise_that_may_be_none_does_not_fail_the_gate_as_one(bench):
    def refusal(*words):
        return call(bench, *words, "--fail-above", "device=5%", status=1).stderr

    record(bench, "whole", OLD)
    assert "added up" in refusal("whole", record(bench, "twice", OLD, ranks=(None, None)))
    assert "no figure in blind" in refusal(record(bench, "blind", OLD, env={"LD_LIBRARY_PATH": DRIVER}), "whole")
    assert "did not end well" in refusal(record(bench, "failed", "void work(void) { exit(3); }", status=3), "whole")
    (events,) = (bench.folder / record(bench, "cut", OLD)).rglob("events-0")
    events.write_bytes(events.read_bytes()[:200])
    assert "cut is damaged" in refusal("cut", "whole")

    record(bench, "too much", "void work(void) { TAKE(2000); exit(3); }", status=3)
    call(bench, "whole", "too much", "--fail-above", "device=5%", status=86)
    call(bench, "too much", "whole", "--fail-above", "device=5%")


def test_a_kill_that_a_script_hides_does_not_pass(bench):
    for name, body in ("old", OLD), ("new", "int raise(int);\nvoid work(void) { raise(9); }"):
        bench.trace = bench.folder / name
        bench.run("sh", "-c", '"$0"; true', build(bench, name, body))
    assert "in new crashed or was killed" in call(bench, "old", "new", "--fail-above", "5%", status=1).stderr


def test_a_forks_inherited_pages_are_no_rise(plain):
    script = "import os\nkept = b'x' * (100 << 20)\nfor _ in range({}):\n  os.fork() or os._exit(0)\n  os.wait()"
    for forks in 1, 4:
        plain.trace = plain.folder / str(forks)
        plain.run(sys.executable, "-Sc", script.format(forks))
    assert abs(diff(plain, "1", "4")["totals"]["host"]["change_bytes"]) < 10 * MiB


def test_a_neighbour_in_the_devices_total_is_no_rise(bench):
    bench.environment["TEST_NVML"] = "no-figures"
    record(bench, "alone", OLD)
    body = 'void work(void) {{ TAKE({}); write(1, "ready\\n", 6), read(0, &count, 1); {} }}'
    neighbour = build(bench, "neighbour", body.format(1000, ""))
    bench.trace = bench.folder / "crowded"
    with (
        bench.start(build(bench, "app", body.format(322, "count = 1, usleep(300000), TAKE(2);"))) as job,
        subprocess.Popen(neighbour, stdin=subprocess.PIPE, **bench.options({})) as other,
    ):
        other.stdout.readline()
        job.communicate()
    assert bench.process()["devices"][0]["observed_bytes"] > 1000 * MiB
    assert diff(bench, "alone", "crowded")["totals"]["device"]["change_bytes"] == 2 * MiB


def test_sites_are_not_matched_by_their_stand_ins(bench):
    for name, body in ("old", OLD), ("new", CHANGED):
        bench.call(TALLYMEM, "share", record(bench, name, body), "-o", f"{name}.tallymem")
    found = diff(bench, "old.tallymem", "new.tallymem", "--fail-above", "device=8MiB")
    on_device = [(site["change_bytes"], site["site"]) for site in found["sites"] if site["space"] == "device"]
    assert on_device == [(8 * MiB, None)]
    assert "stand-ins" in found["notes"][0]
    same = diff(bench, "old.tallymem", "old")
    assert (same["sites"], same["new_findings"], same["gone_findings"]) == ([], [], [])
    assert "cannot be read together" in bench.call(TALLYMEM, "report", "old.tallymem", "new.tallymem", status=1).stderr


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        *(
            ([".", ".", f"--fail-above={limit}"], 2, "give a size")
            for limit in ("-1", "5", "5 parsecs", "nan", "%", "host=")
        ),
        ([".", ".", "--fail-above", "gpu=5%"], 2, "the space must be"),
        ([".", ".", "--at", "noon"], 2, "give peak"),
        ([".@noon", "."], 2, "give peak"),
        (["", "."], 2, "a side is empty"),
        (["@peak", "@end"], 2, "name a trace"),
        (["missing@end", "."], 1, "cannot open the trace folder missing:"),
    ],
)
def test_bad_input_is_named(bench, words, status, message):
    assert message in call(bench, *words, status=status).stderr
