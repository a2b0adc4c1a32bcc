"""The HTML page, in headless Chromium."""

import shutil

import pytest
from board.waiting import needs
from playwright.sync_api import sync_playwright
from profiler.kernels import line_with, uneven

import epy
from epy import offload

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
    """Opens a profile, or some HTML. The test fails if the page has an error or asks for anything else."""
    page, problems, path = (
        browser.new_page(viewport={"width": 1280, "height": 1100}),
        [],
        tmp_path / "page.html",
    )
    page.set_default_timeout(20_000)
    page.on("pageerror", problems.append)
    page.on("console", lambda message: message.type != "error" or problems.append(message.text))
    page.on("request", lambda request: request.url == path.as_uri() or problems.append(request.url))

    def open_page(shown):
        path.write_text(f"<meta charset=utf-8>{shown}") if isinstance(shown, str) else shown.save(path)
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


def test_a_narrow_page_needs_no_sideways_scrolling(show, unbalanced):
    page = show(unbalanced)
    page.set_viewport_size({"width": 420, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 420


def test_a_page_with_a_boards_work_has_loads_but_no_breakdown(show, unbalanced):
    unbalanced._tally.devices.add("board")
    page = show(unbalanced)
    assert "waiting" not in page.inner_text("#figures") + page.inner_text("#chip")
    assert "need the simulator" in page.inner_text("#notes")
    assert page.inner_text("#memory .hint").endswith("between launches")
