"""A launch under `@epy.jit`: the first core runs the function, and the others serve it."""

import struct
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from epy.compiler.bytecode.program import Instruction
from epy.errors import FUNCTION_STAYS
from epy.machine.protocol import CALL_PLAN, CALL_PLAN_AT
from epy.runtime.decoding import decode
from epy.runtime.encoding import Image
from epy.runtime.jobs import Conversation
from epy.runtime.launch import ChipLaunch
from epy.runtime.mailbox import Mailbox, Received
from epy.runtime.preparation import Prepared, local_arrays_for
from epy.runtime.reports import call_stack, on_core
from epy.runtime.snapshot import Snapshot
from epy.runtime.work import EVERY_CORE
from epy.runtime.write_back import CoreCopies, write_back_in_place


def _placed(image: Image, workspace: range) -> Image:
    data = bytearray(image.data)
    for offset in image.in_workspace:
        struct.pack_into("<I", data, offset, struct.unpack_from("<I", data, offset)[0] + workspace.start)
    return replace(image, data=bytes(data), far_size=0, far_data=b"")


class SpreadLaunch(ChipLaunch):
    """It takes every core, also those that are not in its `team`, since its workspace is all the free DRAM."""

    def __init__(
        self,
        prepared: Prepared,
        team: Sequence[int],
        timeout: float | None,
        names: dict[int, str],
        workspace: range,
    ) -> None:
        if not prepared.linked.program.summary.forks:
            team = team[:1]
            prepared = replace(prepared, images=prepared.images[:1], far_images=prepared.far_images[:1])
        super().__init__(prepared, EVERY_CORE, timeout, names)
        self._team, self._workspace = tuple(team), workspace

    def begin(self, mailbox: Mailbox, cores: tuple[int, ...]) -> Conversation[Any]:
        return super().begin(mailbox, self._team)

    def _choose_images(self) -> Conversation[list[Image]]:
        image, *_ = yield from super()._choose_images()
        start = self._workspace.start
        if image.far_data:
            self._mailbox.write_dram(start, image.far_data)
        plan = start + image.far_size, self._workspace.stop, local_arrays_for(self.linked).each
        self._mailbox.write_dram(CALL_PLAN_AT, CALL_PLAN.pack(*plan, self.linked.leaders_code or 0))
        return [_placed(image, self._workspace)] * len(self._cores)

    def _outcome(self, done: Mapping[int, Received]) -> Any:
        leader = self._cores[0]
        try:
            result, *changed = decode(done[leader].image, self._mailbox.read_dram)
        except TypeError:
            raise on_core(TypeError(FUNCTION_STAYS), leader, [], None) from None
        copies = changed[0] if changed else ()
        left = CoreCopies(leader, self._prepared.inputs[0].watched, copies, result)
        return write_back_in_place(left, self.linked.program.summary.bits)

    def _stack(self, reply: Received) -> list[Instruction]:
        """A task goes on from where the leader forked it."""
        own = super()._stack(reply)
        if reply.core == self._cores[0] or len(own) < 3:
            return own
        leader = Snapshot(self._mailbox, self._cores[0])
        if leader.stack == leader.roots_end:  # it has failed or stopped first, and has no slots left
            return own[2:]
        return (
            call_stack(leader, self.linked, leader.slot(self.linked.address_of(own[2].frame.link))[0])
            + own[2:]
        )
