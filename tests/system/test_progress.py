"""Long work shows a meter on a terminal, and nowhere else."""

import time

import pytest
from harness import TALLYMEM, wait_until
from slow_disk import build_slow_disk
from terminal import open_terminal

METER = r"tallymem: replaying events \[ +\] 0% \(\d+ s\)"
SLOWLY = "LD_PRELOAD=./slow.so"


@pytest.fixture
def hold(bench):
    build_slow_disk(bench)
    bench.run("peers", "leaks")
    (bench.folder / "hold").touch()
    yield bench.folder / "hold"
    (bench.folder / "hold").unlink(missing_ok=True)


def test_the_meter_is_erased_and_spares_an_unfinished_line(bench, hold):
    with open_terminal(bench) as terminal:
        terminal.enter(f"printf unfinished; {SLOWLY} {TALLYMEM} report trace -o report.txt")
        terminal.wait("^unfinished" + METER)
        hold.unlink()
        terminal.wait(r"^unfinishedprompt>\s*\Z")


def test_pipes_dumb_terminals_background_jobs_and_ranks_get_none(bench, hold):
    commands = {
        "pipe": f"{SLOWLY} {TALLYMEM} report trace -o pipe.txt 2>&1 | cat",
        "dumb": f"TERM=dumb {SLOWLY} {TALLYMEM} report trace -o dumb.txt",
        "rank": f"PMI_RANK=0 {SLOWLY} {TALLYMEM} run -o ranks --host exact -- ls > rank.txt",
    }
    (bench.folder / "quiet.sh").write_text(" &\n".join([*commands.values(), "wait"]))
    with open_terminal(bench) as terminal:
        terminal.tmux("pipe-pane", f"cat > {bench.folder}/written")
        terminal.enter(f"{SLOWLY} {TALLYMEM} report trace -o background.txt & sh quiet.sh; wait")
        wait_until((bench.folder / "held").exists)
        time.sleep(1)  # twice as long as a meter waits
        hold.unlink()
        terminal.await_prompt()
    wait_until(lambda: "For more" in (bench.folder / "written").read_text())
    assert "replaying" not in (bench.folder / "written").read_text()
    assert all((bench.folder / f"{name}.txt").read_text() for name in [*commands, "background"])
