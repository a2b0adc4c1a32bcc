"""The HTML page, in headless Chromium."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from board.waiting import needs
from playwright.sync_api import sync_playwright
from profiler.kernels import line_with, ring, uneven

import epy
from epy import offload
from epy.profiling.files import save

pytestmark = pytest.mark.slow

MARKUP = "</script><!--<script><img src=x onerror=\"document.title='taken'\"> &amp; $data"
# The share of a canvas that has a colour, in each of `parts` upright strips.
SHARES = """(canvas, [colour, parts]) => [...Array(parts).keys()].map((part) => {
    const width = Math.floor(canvas.width / parts);
    const { data } = canvas.getContext("2d").getImageData(part * width, 0, width, canvas.height);
    let count = 0;
    for (let at = 0; at < data.length; at += 4) count += `rgb(${data.slice(at, at + 3).join(", ")})` === colour;
    return (4 * count) / data.length;
})"""


@pytest.fixture(scope="module")
def browser():
    needs(shutil.which("chromium"), "the package chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def show(browser, tmp_path):
    """Opens a profile, its JSON or some HTML. The test fails if the page has an error or asks for anything else."""
    page, problems, path = (
        browser.new_page(viewport={"width": 1280, "height": 1100}, has_touch=True),
        [],
        tmp_path / "page.html",
    )
    page.set_default_timeout(20_000)
    page.on("pageerror", problems.append)
    page.on("console", lambda message: message.type != "error" or problems.append(message.text))
    page.on("request", lambda request: request.url == path.as_uri() or problems.append(request.url))

    def open_page(shown):
        if isinstance(shown, str):
            path.write_text(f"<meta charset=utf-8>{shown}")
        elif isinstance(shown, dict):
            save(shown, path)
        else:
            shown.save(path)
        page.goto(path.as_uri())
        return page

    yield open_page
    page.close()
    assert problems == []


def shares(page, section, words, parts=1):
    """How much of the section's canvas has the colour that its legend gives to `words`."""
    swatch = page.locator(f"{section} .legend span").get_by_text(words, exact=True).locator("i")
    colour = swatch.evaluate("swatch => getComputedStyle(swatch).backgroundColor")
    return page.locator(f"{section} canvas").first.evaluate(SHARES, [colour, parts])


@pytest.fixture
def unbalanced():
    with epy.profile() as profile:
        uneven(20_000)
    return profile


def test_the_chip_is_four_by_four_with_each_cores_load(show, unbalanced):
    tiles = show(unbalanced).locator("#chip .core").all()
    boxes = [tile.bounding_box() for tile in tiles]
    assert len({box["x"] for box in boxes}) == len({box["y"] for box in boxes}) == 4
    loads = [int(tile.locator("b").inner_text().rstrip("%")) for tile in tiles]
    assert loads == pytest.approx([loads[15] * (core + 1) / 16 for core in range(16)], abs=1.5)


def test_the_source_is_shaded_by_cost_and_follows_the_chosen_core(show, unbalanced):
    page = show(unbalanced)

    def share(words):
        return float(page.locator(".line", has_text=words).locator(".share").inner_text().strip("<%"))

    def shade(words):
        style = page.locator(".line code", has_text=words).evaluate(
            "code => getComputedStyle(code).backgroundColor"
        )
        return float(style.rstrip(")").split(",")[3])

    waiting = line_with(unbalanced, "sync()").cycles
    assert share("sync()") == pytest.approx(100 * sum(waiting) / sum(unbalanced.cycles), abs=0.06)
    assert shade("sync()") > shade("total ^= i") > shade("-total") == 0
    page.locator("#chip .core").nth(2).click()
    assert share("sync()") == pytest.approx(100 * waiting[2] / unbalanced.cycles[2], abs=0.06)
    assert (
        page.locator("#memory .hint").inner_text().startswith(f"core 2, peak {unbalanced.peak_memory[2]:,}")
    )


def test_the_timeline_shows_waiting_explains_it_and_zooms(show, unbalanced):
    page = show(unbalanced)
    early, _, late = shares(page, "#timeline", "waiting on other cores", 3)
    assert late > 0.3 and late > 2 * early
    box = page.locator("#timeline canvas").bounding_box()
    page.mouse.move(box["x"] + 0.8 * box["width"], box["y"] + 26)
    assert page.locator("#tip b").inner_text() == "Core 0: sync"
    page.mouse.down()
    page.mouse.move(box["x"] + 0.95 * box["width"], box["y"] + 26)
    page.mouse.up()
    assert shares(page, "#timeline", "waiting on other cores", 3)[0] > 0.3
    page.get_by_text("show all").click()
    assert shares(page, "#timeline", "waiting on other cores", 3)[0] == early


def test_a_leak_can_be_seen(show):
    leak = epy.define_on_device("leak", [])
    grow = offload(lambda: leak.append([0] * 100), target=0)
    with epy.profile() as profile:
        for _ in range(40):
            grow()
    climb = shares(show(profile), "#memory", "leak", 4)
    assert climb == sorted(climb) and climb[0] < 0.1 and climb[-1] > 0.3


def test_markup_in_source_and_names_stays_text(show, tmp_path):
    path = tmp_path / "<img src=y>&.py"
    path.write_text(f"def kernel(constructor):\n    __proto__ = [1]  # {MARKUP}\n    return 1\n")
    names = {}
    exec(compile(path.read_text(), str(path), "exec"), names)
    names["kernel"].__name__ = "<img src=z>"
    with epy.profile() as profile:
        epy.define_on_device("toString", [0] * 100)
        offload(names["kernel"], target=0)([2])
    page = show(profile)
    for _ in range(2):
        assert page.locator(".line code", has_text="__proto__").inner_text().endswith(MARKUP)
        assert page.locator("#source h3").inner_text().startswith("<img src=y>&.py")
        assert "<img src=z>" in page.locator("#totals").inner_text()
        assert "toString" in page.locator("#memory .legend").inner_text()
        assert page.locator("img").count() == 0
        page = show(profile._repr_html_()).frame_locator("iframe")  # and likewise in a notebook


def test_a_memory_report_in_a_notebook_is_to_scale_and_its_names_stay_text(show, sim):
    report = type(sim.memory(0))(0, free=4096, used=16_384, variables={MARKUP: 16_384})
    page = show(report._repr_html_())
    part = page.get_by_title(MARKUP)
    assert part.bounding_box()["width"] == pytest.approx(
        part.locator("..").bounding_box()["width"] / 2, abs=1
    )
    assert MARKUP in page.inner_text("body") and page.locator("img").count() == 0


def test_a_page_leaves_out_what_is_not_known_and_says_why(show):
    with epy.Device("python"), epy.profile() as profile:
        uneven(10)
    page = show(profile)
    assert page.locator("section:visible h2").all_inner_texts() == ["Timeline", "Launches and copies"]
    assert "python device has no cycles" in page.inner_text("#notes")
    with epy.profile() as empty:
        pass
    assert show(empty).inner_text("body").split("\n")[-1] == "No kernel was launched and nothing was copied."


def test_a_narrow_page_is_readable_with_no_sideways_scrolling(show, unbalanced):
    page = show(unbalanced)
    page.set_viewport_size({"width": 375, "height": 800})
    page.reload()  # or the page would be drawn anew at some moment of the test
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    heights = page.locator("td, .line").evaluate_all("all => all.map(one => one.offsetHeight)")
    assert 10 < min(heights) <= max(heights) < 25  # each has one line


def tip(page):
    """The title of the figures that are showing, and those by name."""
    names_and_values = page.locator("#tip:visible span").all_inner_texts()
    return page.inner_text("#tip:visible b"), dict(
        zip(names_and_values[::2], names_and_values[1::2], strict=True)
    )


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


@pytest.fixture
def passed_round():
    with epy.profile() as profile:
        ring.on([4, 5, 6])(300)
    return profile


def test_the_keyboard_reaches_each_message_and_zooms_in_to_its_arrow(show, passed_round):
    page = show(passed_round)
    assert "zoom in for arrows" in page.inner_text("#timeline .legend")
    page.focus("#show-all")
    press(page, "Tab", "ArrowRight", "End", "ArrowLeft", "ArrowDown")
    title, figures = tip(page)
    assert title == "Core 5: sendrecv" and "joined into one" not in figures
    assert figures["sent to core 6"] == figures["received from core 4"] == "400 bytes"
    press(page, *"+" * 8)
    # An arrow crosses the gap under a row, where nothing else has its colour.
    arrow = """canvas => [...canvas.getContext("2d").getImageData(0, 77, canvas.width, 1).data]
        .filter((green, at, data) => at % 4 === 1 && data[at + 1] > 3 * green && data[at + 2] > 100).length"""
    assert page.locator("#timeline canvas").evaluate(arrow) > 0
    press(page, "0")
    assert page.locator("#timeline canvas").evaluate(arrow) == 0
    press(page, "Tab", "ArrowDown")
    line = line_with(passed_round, "np.zeros")
    assert tip(page)[0] == f"Line {line.lineno}: {sum(line.cycles):,} cycles"
    press(page, "Tab", "End")
    assert tip(page)[1]["VM"].endswith(" bytes")


def test_a_tap_gives_the_figures_of_messages_and_links(show, passed_round):
    page = show(passed_round)
    page.set_viewport_size({"width": 375, "height": 800})
    page.reload()  # or the page would be drawn anew at some moment of the test
    page.locator("#matrix .load").nth(1).tap()
    assert tip(page) == ("Core 4 to core 5", {"sent": "120,000 bytes"})
    page.locator("#links .load").nth(17).tap()
    title, figures = tip(page)
    assert title == "Link from core 6 to core 5"  # which core 6's rows take to core 4
    assert 120_000 < int(figures["carried"].split()[0].replace(",", "")) < 150_000
    page.locator("#timeline canvas").tap(position={"x": 250, "y": 40})
    assert tip(page)[0] == "Core 4: sendrecv"
    page.locator("#chip .core").nth(5).tap()
    assert tip(page)[1]["computing"] == f"{passed_round.computing[5]:,} cycles"


def test_a_chosen_core_has_its_figures_everywhere_until_escape(show, unbalanced):
    page = show(unbalanced)
    whole_chip, waiting = page.inner_text("body"), shares(page, "#timeline", "waiting on other cores")
    assert page.inner_text("#limit").startswith("uneven was limited by ")
    page.locator("#chip .core").nth(3).focus()
    press(page, "Enter")
    assert page.locator(":focus small").inner_text() == "core 3"
    for section in ("#figures", "#totals", "#source .hint"):
        assert f"{unbalanced.cycles[3]:,}" in page.inner_text(section)
    waits = page.locator("#waits td:last-child").all_inner_texts()
    assert sum(int(cycles.replace(",", "")) for cycles in waits) == unbalanced.waiting[3]
    assert shares(page, "#timeline", "waiting on other cores") == pytest.approx(waiting, rel=0.1)
    press(page, "Escape")
    assert page.inner_text("body") == whole_chip
    press(page, "Enter")
    page.get_by_text("back to all cores").click()
    assert page.inner_text("body") == whole_chip


def test_a_cores_memory_is_drawn_from_when_it_got_work(show):
    late = epy.define_on_device("late")
    with epy.profile() as profile:
        uneven.on(0)(300_000)
        epy.copy_to_device(late, [0] * 3000, target=1)
    first, *_, last = shares(show(profile), "#memory", "late", 10)
    assert first == 0 < last


def test_the_releases_profile_has_a_page(show):
    page = show(json.loads((Path(__file__).parents[1] / "stored/0.1.0/profile.json").read_text()))
    assert page.locator("section:visible h2").all_inner_texts() == [
        "Chip",
        "Timeline",
        "Source",
        "Memory",
        "Launches and copies",
    ]
    page.locator("#chip .core").nth(1).click()
    assert "trade" in page.inner_text("#totals")
    page.focus("#timeline canvas")
    press(page, "ArrowRight", "End")
    assert tip(page)[0] == "Core 1: sendrecv" and "written to core 0" in tip(page)[1]


def test_a_page_with_a_boards_work_has_loads_but_no_breakdown(show, unbalanced):
    unbalanced._tally.devices.add("board")
    page = show(unbalanced)
    assert "waiting" not in page.inner_text("#figures") + page.inner_text("#chip")
    assert "need the simulator" in page.inner_text("#notes")
    assert page.inner_text("#memory .hint").endswith("between launches")


def test_the_plan_of_a_jit_function_lies_beside_its_source(show):
    @epy.jit
    def doubled(wide):
        wide *= 2

    with epy.profile() as profile:
        doubled(np.ones(4000, np.float32))
    page, moved = show(profile), sum(line_with(profile, "wide *= 2").dram_bytes)
    assert page.locator(".plan.home").inner_text().startswith("wide: 4000 float32, 16,000 bytes")
    plan = page.locator(".line:has-text('wide *= 2') + .plan").inner_text()
    assert plan.startswith("all cores") and f"{moved:,} bytes with DRAM" in plan
