"""A profile as plain data. This is the JSON format, and every view is drawn from it."""

from dataclasses import asdict
from typing import Any

from epy.compiler.summary import CallPlan
from epy.machine.protocol import CLOCK_HZ, CORE_BYTES, CORES
from epy.profiling.critical_path import PATH_KINDS
from epy.profiling.limits import Effort, limit
from epy.profiling.occupancy import Occupancy
from epy.profiling.tally import CoreTally, Tally, Total
from epy.profiling.timeline import Activity, Cause, Exchange
from epy.profiling.traffic import DRAM

Document = dict[str, Any]
FORMAT, VERSION = "epy profile", 1

_NOTES = {
    "sim": "Cycles are simulated, at 600 MHz.",
    "chaos": "The simulator ran in chaos mode, so its cycles mean nothing.",
    "board": "A board gives each core's cycles, and its memory between launches. Times are the host's. "
    "Lines, waiting, DRAM stalls, transfers, messages and peak memory need the simulator.",
    "python": "The python device has no cycles and no core memory. It gives only the launches and copies, "
    "in the host's time. For the rest, use the simulator.",
}


def core_figures(tally: Tally) -> list[dict[str, Any]]:
    figures = []
    for number, (cycles, core) in enumerate(zip(tally.cycles, tally.cores, strict=True)):
        simulated = {
            "computing": cycles - core.waiting - core.dram,
            "waiting": core.waiting,
            "dram": core.dram,
            "transfer": core.transfer,
            "peak_memory": core.peak.used if core.peak else 0,
            "peak_data": core.peak_data,
        }
        known = simulated if tally.is_simulated else dict.fromkeys(simulated)
        figures.append({"core": number, "cycles": cycles, **known})
    return figures


def host_copies(tally: Tally) -> int | None:
    return round(tally.host_copies) if tally.is_simulated else None


def _activity(activity: Activity, is_simulated: bool) -> dict[str, Any]:
    unknown = {} if is_simulated else dict.fromkeys(["waiting", "dram", "transfer"])
    return asdict(activity) | {"kernel": activity.kernel and list(activity.kernel)} | unknown


def _cause(cause: Cause | None) -> dict[str, Any] | None:
    return cause._asdict() if cause else None


def _exchange(exchange: Exchange) -> dict[str, Any]:
    plain = ("start", "end", "name", "place", "bytes", "waiting", "count")
    return {key: getattr(exchange, key) for key in plain} | {
        "peers": [core for core in range(CORES) if exchange.peers >> core & 1],
        "sent": [[core, size] for core, size in sorted(exchange.sent.items())],
        "received": [[core, *receipt] for core, receipt in sorted(exchange.received.items())],
        "waited_for": _cause(exchange.waited_for),
    }


def _totals(totals: dict[tuple[str, str], Total], is_simulated: bool) -> list[dict[str, Any]]:
    return [
        {"kind": kind, "name": name, **asdict(total)} | ({} if is_simulated else {"transfer": None})
        for (kind, name), total in sorted(totals.items(), key=lambda pair: -pair[1].cycles - pair[1].transfer)
    ]


def _communication(number: int, core: CoreTally, is_simulated: bool) -> dict[str, Any]:
    moved = core.traffic.bytes
    link = {"read": moved[DRAM, number], "written": moved[number, DRAM], "cycles": core.traffic.link_cycles}
    return {
        "waits": [
            {"place": place, "waited_for": _cause(cause), "cycles": cycles}
            for (place, cause), cycles in core.waits.most_common()
        ],
        "critical_path": [asdict(stretch) for stretch in core.critical_path.items],
        "dram_link": link if is_simulated else None,
        "mesh_links": [
            {"source": source, "target": target, "bytes": size}
            for (source, target), size in sorted(core.traffic.mesh_links().items())
        ],
    }


def _limits(efforts: dict[str, Effort]) -> dict[str, Any]:
    kernels = sorted(efforts, key=lambda name: -efforts[name].path.total())
    return {
        "limit": limit(kernels[0], efforts[kernels[0]]) if kernels else None,
        "critical_paths": [
            {"name": name} | {kind: efforts[name].path[kind] for kind in PATH_KINDS} for name in kernels
        ],
    }


def _plan(plan: CallPlan) -> dict[str, Any]:
    lines = [{"filename": own.filename, "lineno": own.lineno, "plan": own.in_words} for own in plan.lines]
    return plan._asdict() | {"lines": lines}


def _memory(occupancy: Occupancy) -> dict[str, Any]:
    parts = asdict(occupancy)
    parts["stack"] += parts.pop("recursion")
    return parts | {"free": occupancy.free}


def _history(core: CoreTally, is_simulated: bool) -> dict[str, Any]:
    moments = []
    for sample in core.samples.items:
        moments.append((sample.start, sample.fullest))
        if sample.last != sample.fullest:
            moments.append((sample.end, sample.last))
    return {
        "totals": _totals(core.totals, is_simulated),
        "peak": _memory(core.peak) if core.peak and is_simulated else None,
        "work": [_activity(activity, is_simulated) for activity in core.activities.items],
        "messages": [_exchange(exchange) for exchange in core.exchanges],
        "memory": [{"time": time, **_memory(occupancy)} for time, occupancy in moments],
    }


def document(tally: Tally) -> Document:
    with tally.lock:
        is_simulated = tally.is_simulated
        sources = tally.lines.by_source()
        notes = [note for device, note in _NOTES.items() if device in tally.devices]
        notes += [
            f"Data left no room for the machine code of {name}, so it ran as bytecode."
            for name in sorted(tally.crowded)
        ]
        return {
            "format": FORMAT,
            "version": VERSION,
            "devices": sorted({"sim" if device == "chaos" else device for device in tally.devices}),
            "notes": notes or ["No kernel was launched and nothing was copied."],
            "clock_hz": CLOCK_HZ,
            "core_bytes": CORE_BYTES,
            "duration": tally.duration,
            "host_copies": host_copies(tally),
            "cores": [
                figures | _history(core, is_simulated) | _communication(figures["core"], core, is_simulated)
                for figures, core in zip(core_figures(tally), tally.cores, strict=True)
            ],
            "totals": _totals(tally.totals, is_simulated),
            **_limits(tally.efforts if is_simulated else {}),
            "plans": list(map(_plan, tally.plans.values())),
            "sources": [
                {
                    "filename": source.filename,
                    "first_line": source.first_line,
                    "text": source.text,
                    "lines": [asdict(line) for line in lines],
                }
                for source, lines in sources.items()
            ],
        }


def completed(stored: Document) -> Document:
    """A saved profile, with the keys that its release did not write. What it cannot tell is empty."""

    def completed_core(core: dict[str, Any]) -> dict[str, Any]:
        totals: dict[tuple[str, str], Total] = {}
        for work in core["work"]:
            total = totals.setdefault((work["kind"], work["name"]), Total())
            total.count += work["count"]
            total.add(Activity(**work | {"transfer": work["transfer"] or 0}))
        added = _communication(0, CoreTally(), False) | {
            "totals": _totals(totals, core["transfer"] is not None)
        }
        messages = [{"sent": [], "received": [], "waited_for": None} | item for item in core["messages"]]
        return added | core | {"messages": messages}

    return (
        _limits({})
        | {"host_copies": None, "plans": []}
        | stored
        | {"cores": list(map(completed_core, stored["cores"]))}
    )
