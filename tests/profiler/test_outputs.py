"""The table, the JSON, the trace and their sizes."""

import io
import itertools
import json

import pytest
from IPython.core.formatters import DisplayFormatter
from profiler.kernels import everything, nothing, ring, uneven
from rich.console import Console

import epy
from epy import offload, sync
from epy.profiling import lines, tally
from epy.profiling.occupancy import Occupancy
from epy.profiling.timeline import Activity, Cause, Exchange


@pytest.fixture
def profile():
    with epy.profile() as recorded:
        epy.define_on_device("row", [0] * 10)
        everything.on([0, 1])(3)
        epy.copy_from_device("row", 4)
    return recorded


def test_the_table_has_each_busy_core_and_the_costliest_line(profile):
    rows = [row.split() for row in str(profile).splitlines()]
    figures = ("cycles", "computing", "waiting", "dram", "transfer", "peak_memory")
    assert ["1", *(f"{getattr(profile, name)[1]:,}" for name in figures)] in [row[:7] for row in rows]
    assert f"kernels.py:{profile.lines[0].lineno}" in str(profile)
    assert "simulated" in str(profile)


def test_the_table_fits_a_narrow_terminal_without_cutting_a_figure(profile):
    console = Console(file=io.StringIO(), width=80)
    console.print(profile)
    text = console.file.getvalue()
    assert max(map(len, text.splitlines())) <= 80
    assert f"{sum(profile.lines[0].cycles):,} " in text and f"{profile.peak_memory[0]:,} " in text


def test_source_text_cannot_command_the_terminal():
    with epy.profile() as profile:
        offload("def f():\n return 1 #[b]x[/no] \x1b[2J", target=0)()
    assert "[b]x[/no] \\x1b[2J" in str(profile)


def test_json_has_a_version_and_the_same_figures(profile, saved):
    document = saved(profile)
    assert (document["format"], document["version"], document["devices"]) == ("epy profile", 1, ["sim"])
    assert [core["waiting"] for core in document["cores"]] == profile.waiting
    assert sum(sum(line["cycles"]) for source in document["sources"] for line in source["lines"]) == sum(
        profile.cycles
    )
    assert [item["kind"] for item in document["cores"][4]["work"] if item["count"]] == ["copy in", "copy out"]


def test_the_traces_slices_nest_on_named_tracks(profile, saved):
    events = saved(profile, "p.trace.json")["traceEvents"]
    named = {event["tid"] for event in events if event["name"] == "thread_name"}
    slices = [event for event in events if event["ph"] == "X"]
    assert {event["tid"] for event in slices} == named
    assert {"everything", "copy in: row", "send", "recv", "reduce", "host request"} <= {
        e["name"] for e in slices
    }
    for one, other in itertools.combinations(slices, 2):
        (_, b), (c, d) = sorted(
            (event["ts"], -round(event["ts"] + event["dur"], 3)) for event in (one, other)
        )
        assert one["tid"] != other["tid"] or c >= -b or -d <= -b
    launch = next(event for event in slices if event["name"] == "everything" and event["args"]["count"])
    assert launch["dur"] > profile.cycles[0] / 600


def test_each_flow_of_the_trace_joins_a_call_that_sends_to_one_that_receives(saved):
    with epy.profile() as profile:
        ring.on([0, 1, 2])(5)
    events = saved(profile, "p.trace.json")["traceEvents"]
    tracks = {event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"}
    flows = {}
    for end in (event for event in events if event["ph"] in ("s", "f")):
        (call,) = (
            event
            for event in events
            if event["ph"] == "X"
            and event["tid"] == end["tid"]
            and 0 < end["ts"] - event["ts"] < event["dur"]
        )
        flows.setdefault(end["id"], {})[end["ph"]] = (
            int(tracks[end["tid"]].split()[1]),
            end["ts"],
            call["args"],
        )
    assert len(flows) == 15
    for flow in flows.values():
        (source, sent, sending), (target, received, receiving) = flow["s"], flow["f"]
        assert target == (source + 1) % 3 and sent < received
        assert sending[f"bytes to core {target}"] == receiving[f"bytes from core {source}"] == 400


def test_an_unknown_ending_is_refused_and_nothing_is_overwritten(profile, tmp_path):
    (tmp_path / "script.py").write_text("precious")
    with pytest.raises(ValueError, match=r"must end in one of \.html"):
        profile.save(tmp_path / "script.py")
    assert (tmp_path / "script.py").read_text() == "precious"


def test_a_notebook_gets_text_and_html(profile, sim):
    for shown in (profile, sim.memory(0), sim.memory()):
        forms, _ = DisplayFormatter().format(shown)
        assert forms["text/plain"] == repr(shown) and forms["text/html"].startswith(("<iframe", "<div"))


def test_an_empty_profile_says_so():
    with epy.profile() as profile:
        pass
    assert str(profile) == "No kernel was launched and nothing was copied."
    assert profile.cycles == profile.waiting == profile.peak_memory == [0] * 16 and profile.lines == []


def test_the_python_device_gives_its_work_and_says_what_it_lacks(saved):
    with epy.Device("python"), epy.profile() as profile:
        epy.define_on_device("row", [1])
        uneven.on([1, 2])(10)
    assert profile.cycles == [0] * 16 and profile.lines == []
    assert profile.waiting is profile.peak_memory is None
    assert "no cycles" in str(profile) and "uneven" in str(profile)
    assert [item["name"] for item in saved(profile)["cores"][2]["work"]] == ["row", "uneven"]


def test_many_launches_and_messages_are_joined_with_no_loss(saved):
    @offload(target=[0, 1])
    def chatter(n):
        for _ in range(n):
            sync()

    with epy.profile() as profile:
        chatter(20_000)
        for _ in range(1000):
            nothing.on(0)()
    core = saved(profile)["cores"][0]
    assert (
        len(core["work"]) <= tally.MOST_ACTIVITIES and len(core["messages"]) <= tally.SINGLE_EXCHANGES_BUDGET
    )
    assert sum(item["count"] for item in core["work"]) == 1001
    assert sum(item["cycles"] for item in core["work"]) == profile.cycles[0]
    assert sum(item["count"] for item in core["messages"]) == 20_000
    assert sum(item["waiting"] for item in core["messages"]) == profile.waiting[0]
    assert sum(wait["cycles"] for wait in core["waits"]) == profile.waiting[0]


def test_a_hundred_thousand_launches_take_no_more_room_than_five_thousand(saved):
    """They are fed straight to the tally. benchmarks/profile_cost.py really launches as many."""

    def size(launches):
        with epy.profile() as profile:
            core = profile._tally.cores[0]
            for n in range(launches):
                profile._tally.add_work(
                    {0: Activity(900 * n, 900 * n + 800, "launch", f"kernel{n}", cycles=7)}
                )
                core.add_exchange(Exchange(900 * n, 900 * n + 50, "sync", f"f.py:{n}", 8, 0, 2, 1))
                core.add_wait(f"f.py:{n}", Cause(1, f"g.py:{n}"), 5)
                core.add_sample(900 * n, Occupancy(1, 1, 1, 0, {f"v{n}": 9000 if n == 777 else 8}, 0, {}, 0))
        document = saved(profile)
        assert sum(total["count"] for total in document["totals"]) == launches
        assert {"v777": 9000} in [sample["variables"] for sample in document["cores"][0]["memory"]]
        return len(json.dumps(document))

    assert size(100_000) < 1.2 * size(5000) < 1_200_000


def test_endless_new_kernels_are_bounded_and_the_costliest_stays(monkeypatch, saved):
    monkeypatch.setattr(lines, "MOST_SOURCES", 10)
    with epy.profile() as profile:
        uneven.on(0)(1000)
        for n in range(45):
            offload(f"def f():\n    return {n}", target=0)()
    assert len(saved(profile)["sources"]) <= 10 and profile.lines[0].function == "uneven"
    assert sum(line.cycles[0] for line in profile.lines) == profile.cycles[0]
