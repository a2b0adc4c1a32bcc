"""What an asynchronous launch or copy gives."""

import concurrent.futures
import contextlib
from collections.abc import Callable
from typing import Any

from epy.runtime.work import Work
from epython.post_office import PostOffice
from epython.session import from_core

_SECONDS_BETWEEN_LOOKS = 0.005


def _result(value: Any) -> Any:
    return [] if value is None else from_core(value)


class Handle:
    def __init__(
        self, work: Work[list[Any]], office: PostOffice, convert: Callable[[Any], Any] = _result
    ) -> None:
        self._work = work
        self._office = office
        self._convert = convert
        self._collected: set[int] = set()  # by wait_any

    @property
    def _cores(self) -> tuple[int, ...]:
        return getattr(self._work, "cores", ()) or self._work.placement.cores or ()

    def _await(self, is_ready: Callable[[], object]) -> None:
        with self._office.host_waiting():
            while not is_ready():
                with contextlib.suppress(concurrent.futures.TimeoutError):
                    self._work.future.exception(_SECONDS_BETWEEN_LOOKS)

    def _placed(self) -> tuple[int, ...]:
        """The launch's cores. With `auto`, this waits until it has been given them."""
        if not self._cores:
            self._await(lambda: self._cores or self._work.future.done())
        return self._cores

    def _returned(self) -> dict[int, Any]:
        if self._work.future.done():
            self._office.met(self._work.future.exception())
            return dict(zip(self._cores, self._work.future.result(), strict=True))
        return dict(getattr(self._work, "returned", {}))

    def _result_of(self, core: int) -> Any:
        self._await(lambda: core in self._returned())
        return self._convert(self._returned()[core])

    def wait(self) -> list[Any]:
        """Each core's result, in ascending order of core, apart from those that `wait_any` has given."""
        with self._office.host_waiting():
            self._work.future.exception()
        return [
            self._convert(value) for core, value in self._returned().items() if core not in self._collected
        ]

    def wait_any(self) -> dict[int, Any]:
        """`{core: result}` for a core that has finished and that this has not given before."""
        if not self.number_outstanding():
            raise ValueError("wait_any() has given every core's result already")
        self._await(lambda: self._returned().keys() - self._collected)
        core = min(self._returned().keys() - self._collected)
        self._collected.add(core)
        return {core: self._result_of(core)}

    def test(self) -> bool:
        """Whether every core has finished."""
        return self._work.future.done()

    def getRunningCoreIds(self) -> list[int]:
        """The cores whose results are still to be collected."""
        return [core for core in self._placed() if core not in self._collected]

    def number_running(self) -> int:
        return len(self.getRunningCoreIds())

    def number_outstanding(self) -> int:
        return self._work.placement.count - len(self._collected)
