"""A profile in the Trace Event format, which Perfetto reads."""

import bisect
import itertools
from collections.abc import Iterator
from typing import Any

from epy.profiling.document import FORMAT, VERSION, Document

Event = dict[str, Any]
_PROCESS = 1
_NOT_ARGUMENTS = ("start", "end", "kind", "name", "kernel", "sent", "received", "waited_for")
_WORK, _MESSAGES, _PATH = _TRACKS = range(3)


def _title(item: dict[str, Any]) -> str:
    kind = item.get("kind", "launch")
    name = item["name"] if kind in ("launch", item["name"]) else f"{kind}: {item['name']}"
    return f"{name} ({item['count']:,})" if item["count"] > 1 else str(name)


def _thread(core: int, track: int) -> int:
    return 100 + len(_TRACKS) * core + track


def _microseconds(cycles: int, clock_hz: int) -> float:
    return round(cycles * 1e6 / clock_hz, 3)


def _arguments(item: dict[str, Any]) -> dict[str, Any]:
    arguments = {key: value for key, value in item.items() if key not in _NOT_ARGUMENTS and value is not None}
    arguments |= {f"bytes to core {core}": size for core, size in item.get("sent", [])}
    arguments |= {f"bytes from core {core}": size for core, size, _ in item.get("received", [])}
    if cause := item.get("waited_for"):
        arguments["waited for"] = f"core {cause['core']} at {cause['place']}"
    return arguments


def _flows(document: Document) -> Iterator[Event]:
    """An arrow for each message between two calls that stand alone. Each end lies inside its call's slice."""
    calls = [core["messages"] for core in document["cores"]]
    numbers = itertools.count(1)
    for target, received in enumerate(calls):
        for item in (item for item in received if item["count"] == 1):
            for source, _, sent_at in item["received"]:
                index = bisect.bisect_right(calls[source], sent_at, key=lambda call: call["start"]) - 1
                if calls[source][index]["count"] > 1:
                    continue
                flow = {"name": "message", "cat": "message", "id": next(numbers)}
                for phase, core, cycle in (("s", source, sent_at), ("f", target, item["end"] - 1)):
                    place = {
                        "tid": _thread(core, _MESSAGES),
                        "ts": _microseconds(cycle, document["clock_hz"]),
                    }
                    yield flow | place | {"ph": phase, "bp": "e"}


def _core_events(core: dict[str, Any], clock_hz: int) -> Iterator[Event]:
    def microseconds(cycles: int) -> float:
        return _microseconds(cycles, clock_hz)

    def span(thread: int, name: str, category: str, start: int, end: int, item: dict[str, Any]) -> Event:
        times = {"ts": microseconds(start), "dur": round(microseconds(end) - microseconds(start), 3)}
        return {"ph": "X", "tid": thread, "name": name, "cat": category, **times, "args": _arguments(item)}

    # Messages have a track of their own: once joined with their neighbours, they need not nest in a launch.
    name = f"core {core['core']:02}"
    work, messages, path = (_thread(core["core"], track) for track in (_WORK, _MESSAGES, _PATH))
    for thread, title, items in (
        (work, name, core["work"]),
        (messages, f"{name} messages", core["messages"]),
        (path, f"{name} critical path", core["critical_path"]),
    ):
        if items:
            yield {"ph": "M", "tid": thread, "name": "thread_name", "args": {"name": title}}
    for item in core["critical_path"]:
        yield span(path, "critical path", "critical path", item["start"], item["end"], item)
    for item in core["work"]:
        yield span(work, _title(item), item["kind"], item["start"], item["end"], item)
        if item["kernel"]:
            yield span(work, "transfer in", "transfer", item["start"], item["kernel"][0], {})
            yield span(work, "transfer out", "transfer", item["kernel"][1], item["end"], {})
    for item in core["messages"]:
        yield span(messages, _title(item), "message", item["start"], item["end"], item)
    for sample in core["memory"]:
        sizes = {
            "variables": sum(sample["variables"].values()) + sample["other_variables"],
            "locals": sum(sample["locals"].values()) + sample["temporaries"],
            "free": sample["free"],
        }
        yield {
            "ph": "C",
            "tid": work,
            "name": f"{name} bytes",
            "ts": microseconds(sample["time"]),
            "args": sizes,
        }


def trace_events(document: Document) -> dict[str, Any]:
    title = f"Epiphany ({', '.join(document['devices'])})"
    events: list[Event] = [{"ph": "M", "name": "process_name", "args": {"name": title}}]
    for core in document["cores"]:
        events += _core_events(core, document["clock_hz"])
    events += _flows(document)
    return {
        "traceEvents": [{"pid": _PROCESS, **event} for event in events],
        "displayTimeUnit": "ns",
        "otherData": {"format": f"{FORMAT} trace", "version": VERSION, "notes": document["notes"]},
    }
