"""A profile in the Trace Event format, which Perfetto reads."""

from collections.abc import Iterator
from typing import Any

from epy.profiling.document import FORMAT, VERSION, Document

Event = dict[str, Any]
_PROCESS = 1
_NOT_ARGUMENTS = ("start", "end", "kind", "name", "kernel")


def _title(item: dict[str, Any]) -> str:
    kind = item.get("kind", "launch")
    name = item["name"] if kind in ("launch", item["name"]) else f"{kind}: {item['name']}"
    return f"{name} ({item['count']:,})" if item["count"] > 1 else str(name)


def _core_events(core: dict[str, Any], clock_hz: int) -> Iterator[Event]:
    def microseconds(cycles: int) -> float:
        return round(cycles * 1e6 / clock_hz, 3)

    def span(thread: int, name: str, category: str, start: int, end: int, item: dict[str, Any]) -> Event:
        arguments = {
            key: value for key, value in item.items() if key not in _NOT_ARGUMENTS and value is not None
        }
        times = {"ts": microseconds(start), "dur": round(microseconds(end) - microseconds(start), 3)}
        return {"ph": "X", "tid": thread, "name": name, "cat": category, **times, "args": arguments}

    # Messages have a track of their own: once joined with their neighbours, they need not nest in a launch.
    name, work, messages = f"core {core['core']:02}", 100 + 2 * core["core"], 101 + 2 * core["core"]
    for thread, title, items in (
        (work, name, core["work"]),
        (messages, f"{name} messages", core["messages"]),
    ):
        if items:
            yield {"ph": "M", "tid": thread, "name": "thread_name", "args": {"name": title}}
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
    return {
        "traceEvents": [{"pid": _PROCESS, **event} for event in events],
        "displayTimeUnit": "ns",
        "otherData": {"format": f"{FORMAT} trace", "version": VERSION, "notes": document["notes"]},
    }
