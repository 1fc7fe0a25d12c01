"""The HTML report, driven in a browser."""

import json
import os
import pty
import re
import shutil
import sys

import pytest
from browser import chromium, open_watched
from harness import BUILD, ROOT, TALLYMEM, MiB, line_of, problems

PYTHON_TRACES = ROOT / "tests/traces/python.tar.xz"
MARKUP = "</script><img src=x onerror=alert(1)><!--"
UNITS = ["B", "KiB", "MiB", "GiB", "TiB"]


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def show(browser):
    """Opens the page of a bench's trace."""
    complaints, pages = [], []

    def opened(bench, *options, **more):
        path = bench.folder / "page.html"
        bench.call(TALLYMEM, "report", bench.trace, "--format", "html", "-o", path, *options)
        pages.append(open_watched(browser, path, complaints, **more))
        return pages[-1]

    yield opened
    for page in pages:
        page.context.close()
    assert not complaints


@pytest.fixture
def leak(bench):
    bench.run("stories", "leak")
    return bench


def size(text):
    number, unit = re.search(r"(-?[\d.]+) (\w*B)\b", text).groups()
    return float(number) * 1024 ** UNITS.index(unit)


def about(bytes_):
    """As far as three figures tell."""
    return pytest.approx(bytes_, rel=0.006)


def balance(page):
    cells = page.locator("#balance table").first.locator("th, td").all_text_contents()
    return dict(zip(cells[::2], map(size, cells[1::2]), strict=True))


def times_on_axis(page):
    return [float(text[:-2]) for text in page.locator("#chart .tick text").all_text_contents() if text.endswith(" s")]


def span_on_axis(page):
    times = times_on_axis(page)
    return times[-1] - times[0]


def place_on_plot(page, part):
    page.locator("#plot").scroll_into_view_if_needed()
    box = page.locator("#chart .figure").bounding_box()
    return box["x"] + part * box["width"], box["y"] + box["height"] / 2


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_findings_come_first_and_the_balance_is_the_reports(bench, show):
    page = show(bench.stored("cached_plan"))
    report = bench.report()
    assert "2 problems" in page.inner_text("h1")
    cards = page.locator(".finding.problem").all_text_contents()
    assert all(found["summary"] in card for found, card in zip(problems(report), cards, strict=True))
    assert page.evaluate("document.querySelector('main').firstElementChild.id") == "findings-panel"

    (peak,) = report["processes"][0]["balances"]
    rows = {row["label"]: about(row["bytes"]) for row in peak["rows"]}
    assert balance(page) == {"As nvidia-smi shows it": about(peak["driver_bytes"]), **rows, "unexplained": 0}
    chart = page.text_content("#chart")
    assert "capacity 79.6 GiB" in chart
    assert "cuMemAlloc was refused 9.66 GiB" in chart
    assert "cuFFT plan (36000 x 36000, C2C), cached_plan.cu:34" in page.inner_text("#legend")


def test_dragging_zooms_and_a_click_picks_that_moment(bench, show):
    page = show(bench.stored("cached_plan"))
    press(page, "Whole run")
    whole = span_on_axis(page)
    page.mouse.move(*place_on_plot(page, 0.05))
    page.mouse.down()
    page.mouse.move(*place_on_plot(page, 0.35), steps=3)
    page.mouse.up()
    assert span_on_axis(page) < whole / 3

    page.mouse.click(*place_on_plot(page, 0.5))
    seconds = page.get_attribute("#plot", "aria-valuenow")
    (then,) = bench.process(seconds)["balances"]
    assert then["driver_bytes"] < bench.process()["balances"][0]["driver_bytes"]
    assert balance(page)["As nvidia-smi shows it"] == about(then["driver_bytes"])
    assert size(page.locator("#flame button").first.inner_text()) == about(then["explained_bytes"])
    assert "cuFFT" not in page.inner_text("#flame")

    press(page, "Failure")
    assert "the failure" in page.inner_text("#moment-title")
    assert "cuFFT plan" in page.inner_text("#flame")
    press(page, "Whole run")
    assert span_on_axis(page) == whole


def test_a_finding_lights_its_bytes_and_shows_its_source(leak, show):
    page = show(leak)
    assert page.locator("#chart .band.dim").count() == 0
    page.click(".finding.problem button")
    assert "200 MiB at most" in page.inner_text("#lit")
    assert page.locator("#chart .band:not(.dim)").count() == 1
    assert page.locator("#chart .band.dim").count() >= 1
    here = page.locator(".finding.picked .here").first
    line = problems(leak.report())[0]["site"]["line"]
    assert here.get_attribute("data-line") == str(line)
    assert here.inner_text().strip() == (ROOT / "tests/programs/stories.cpp").read_text().splitlines()[line - 1].strip()


def test_steps_and_the_forecast_are_marked(leak, show):
    page = show(leak)
    pace = problems(leak.report())[0]["pace"]
    assert page.locator("#chart .step").count() == pace["steps"]
    assert f"runs out in step {pace['runs_out_at_step']}," in page.text_content("#chart .forecast")
    press(page, "Forecast")
    assert page.locator("#chart .forecast line").count() == 2
    assert page.locator("#chart .limit").count() == 1


def test_search_lights_sites_and_sifts_findings(bench, show):
    page = show(bench.stored("cached_plan"))
    page.keyboard.press("/")
    page.keyboard.type("TAKE_BALLAST cuMemAlloc")
    assert "54.7 GiB at most" in page.inner_text("#lit")
    assert "get_plan" not in page.inner_text("#sites")
    assert "Idle" not in page.inner_text("#findings")
    page.fill("#search", "(.* no such thing")
    assert "Nothing here" in page.inner_text("#lit")
    page.keyboard.press("Escape")
    assert "Idle" in page.inner_text("#findings")
    assert page.input_value("#search") == ""


def test_the_keyboard_alone_reaches_a_finding_a_moment_and_a_stack(bench, show):
    page = show(bench.stored("cached_plan"))

    def tab_to(selector):
        for _ in range(60):
            page.keyboard.press("Tab")
            if page.locator(f"{selector}:focus").count():
                return
        pytest.fail(f"{selector} cannot be reached")

    tab_to("[data-key='finding 1']")
    page.keyboard.press("Enter")
    assert "9.66 GiB at most" in page.inner_text("#lit")
    assert page.locator(".finding.picked button:focus").count() == 1
    tab_to("#plot")
    before = span_on_axis(page)
    page.keyboard.press("+")
    assert span_on_axis(page) < before
    page.keyboard.press("Home")
    assert balance(page)["As nvidia-smi shows it"] < 1024 * MiB
    for _ in range(30):
        page.keyboard.press("ArrowRight")
    assert balance(page)["As nvidia-smi shows it"] > 1024 * MiB
    page.keyboard.press("p")
    tab_to("#flame button")
    for key in ("ArrowDown", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    assert size(page.inner_text("#flame-detail")) == about(9.66 * 1024 * MiB)
    assert "take_ballast" not in page.inner_text("#flame")


def test_ranks_stand_side_by_side(bench, show):
    page = show(bench.stored("one_rank_leaks"))
    peaks = {process["rank"]: process["devices"][0]["observed_bytes"] for process in bench.report()["processes"]}
    tiles = page.locator("#tiles button")
    assert [size(text) for text in tiles.all_text_contents()] == [about(peaks[rank]) for rank in sorted(peaks)]
    assert f"rank {max(peaks, key=peaks.get)} " in page.inner_text("#chart-title")
    least = min(peaks, key=peaks.get)
    tiles.nth(least).click()
    assert f"rank {least} " in page.inner_text("#chart-title")
    assert balance(page)["As nvidia-smi shows it"] == about(peaks[least])


@pytest.mark.parametrize("name", ["healthy_sorted_lengths", "torch_expandable_eager"])
def test_the_map_of_a_pool_agrees_with_the_balance(bench, show, name):
    page = show(bench.stored(name, PYTHON_TRACES))
    for move in ("Peak", "Earlier map"):
        press(page, move)
        assert "nearest" not in page.inner_text("#pool-title")
        rows = balance(page)
        used, _, free, largest = map(size, re.findall(r"[\d.]+ \w*B\b", page.inner_text("#pool-summary")))
        assert used == about(rows["live tensors"])
        unused = rows.get("cached by the framework", 0) + rows.get("fragmented between tensors", 0)
        assert 0 < largest <= free == pytest.approx(unused, rel=0.012)
        assert page.locator("#segments i").count() > 1


@pytest.mark.parametrize("name", ["torch_forward_hook", "torch_unbounded_cache"])
def test_a_pools_peak_is_when_its_last_segment_has_its_block(bench, show, name):
    page = show(bench.stored(name, PYTHON_TRACES))
    press(page, "Peak")
    peak = next(one for one in bench.process()["balances"] if one["driver_bytes"])
    rows = {row["label"]: about(row["bytes"]) for row in peak["rows"]}
    assert balance(page) == {"As nvidia-smi shows it": about(peak["driver_bytes"]), **rows, "unexplained": 0}


def test_markup_in_names_stays_text(plain, show):
    script = plain.folder / "<b onclick=alert(2)>&amp;.py"
    script.write_text(
        "import time\n"
        f"kept = {{{MARKUP!r}: []}}\n"
        "def step():\n"
        f"    kept[{MARKUP!r}].append(b'x' * (4 << 20))  # {{/*data*/}} \u2028 é\n"
        f"step.__code__ = step.__code__.replace(co_name={MARKUP!r}, co_qualname={MARKUP!r})\n"
        "for _ in range(12):\n"
        "    step()\n"
        "    time.sleep(0.02)\n"
    )
    plain.run(sys.executable, script, MARKUP, b"\xff\x1b[2J")
    page = show(plain)
    page.locator("#sites button").first.click()
    page.mouse.move(*place_on_plot(page, 0.8))
    for part in ("#legend", "#sites", "#sites .here", "#flame"):
        assert MARKUP in page.text_content(part)
    assert script.name in page.text_content("#legend")
    assert MARKUP in page.get_attribute("#chart-title", "title")
    page.fill("#search", MARKUP)
    assert MARKUP in page.inner_text("#lit")
    assert page.locator("img, [onerror], [onclick]").count() == 0
    assert page.locator("script").count() == 3


def test_only_files_named_as_source_are_shown(leak, show):
    secret = leak.folder / "secret"
    secret.write_text("the private word\n" * 1000)
    (leak.folder / "link.cpp").symlink_to(secret)
    symbols = next(leak.trace.rglob("symbols.json"))
    original = symbols.read_text()
    for name in ("secret", "link.cpp"):
        symbols.write_text(original.replace(str(ROOT / "tests/programs/stories.cpp"), str(leak.folder / name)))
        page = show(leak)
        page.click(".finding.problem button")
        assert f"{name}:" in page.inner_text(".finding.picked")
        assert "the private word" not in page.content()


def test_a_shared_file_has_the_plot_and_no_source(leak, show):
    whole = balance(show(leak))
    leak.call(TALLYMEM, "share", leak.trace, "-o", "a.tallymem")
    leak.trace = leak.folder / "a.tallymem"
    page = show(leak)
    page.click(".finding.problem button")
    assert balance(page).keys() == whole.keys()
    assert "200 MiB at most" in page.inner_text("#lit")
    assert page.locator(".here").count() == 0
    assert not re.search(r"stories|/tmp/", page.content())


def test_a_source_file_that_was_edited_since_is_flagged(leak, show):
    source, copy = ROOT / "tests/programs/stories.cpp", leak.folder / "stories.cpp"
    symbols = next(leak.trace.rglob("symbols.json"))
    symbols.write_text(symbols.read_text().replace(str(source), str(copy)))
    shutil.copy(source, copy)
    for shift, is_flagged in ((-3600, False), (3600, True)):
        os.utime(copy, (0, symbols.stat().st_mtime + shift))
        page = show(leak)
        page.click(".finding.problem button")
        assert ("written after the run" in page.inner_text(".finding.picked")) == is_flagged


def test_a_peak_of_one_event_in_half_a_million_is_kept_and_drawn(bench, show):
    bench.run(BUILD / "benchmarks/long_trace", "500000", "1", "1000")
    page = show(bench)
    peak = bench.process()["devices"][0]["observed_bytes"]
    assert peak > 1024 * MiB
    assert (bench.folder / "page.html").stat().st_size < 5_000_000
    assert balance(page)["As nvidia-smi shows it"] == about(peak)
    press(page, "End")
    usual = balance(page)["contexts"]
    bands = [band.bounding_box() for band in page.locator("#chart .band").all()]
    floor = max(box["y"] + box["height"] for box in bands)
    assert (floor - min(box["y"] for box in bands)) / bands[0]["height"] == pytest.approx(peak / usual, rel=0.05)


def test_a_page_of_very_many_ranks_is_thinned_to_fit(bench, show):
    bench.recording("exact").run(BUILD / "benchmarks/long_trace", "2000", "1", "100")
    peak = bench.process()["devices"][0]["observed_bytes"]
    (run,) = bench.trace.iterdir()
    for copy in range(1100):
        shutil.copytree(run, f"{run}{copy}", copy_function=os.link)
    page = show(bench)
    assert (bench.folder / "page.html").stat().st_size < 10_000_000
    assert re.search(r"Left out of this page.*: \d+ smaller processes", page.inner_text("#notes"))
    assert balance(page)["As nvidia-smi shows it"] == about(peak)


def test_a_phone_in_the_dark_needs_no_sideways_scrolling(bench, show):
    phone = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True, "color_scheme": "dark"}
    page = show(bench.stored("plan_loop"), **phone)
    page.tap("[data-key='finding 2']")
    page.touchscreen.tap(*place_on_plot(page, 0.2))
    assert "its peak" not in page.inner_text("#moment-title")
    assert page.evaluate("document.documentElement.scrollWidth") == 360

    def brightness():
        return sum(map(int, re.findall(r"\d+", page.evaluate("getComputedStyle(document.body).backgroundColor"))))

    assert brightness() < 150
    press(page, "Light")
    assert brightness() > 600


def test_the_host_has_its_census(plain, show):
    plain.run(BUILD / "examples/leaky_server")
    page = show(plain, "--at", "end")
    assert "the end" in page.inner_text("#moment-title")
    assert "Resident at the last census" in page.inner_text("#balance")
    assert f"leaky_server.cpp:{line_of('examples/leaky_server.cpp', 'the leak')} " in page.inner_text("#legend")
    assert balance(page)["live heap"] == about(100 * MiB)


def test_a_run_with_nothing_recorded_says_so(plain, show):
    plain.recording("off").run("true")
    assert "nothing to draw" in show(plain).inner_text("main")


def test_the_page_goes_to_a_pipe_but_not_to_a_terminal(leak):
    page = leak.call(TALLYMEM, "report", leak.trace, "--format", "html").stdout
    assert json.loads(re.search(r'id="data">(.*?)</script>', page, re.DOTALL)[1])["findings"]
    near, far = pty.openpty()
    assert (
        "-o memory.html" in leak.call(TALLYMEM, "report", leak.trace, "--format", "html", stdout=far, status=2).stderr
    )
    os.close(near)
    os.close(far)
