"""What the host knows of a device's resident variables. Kernels are compiled for it, so it errs towards more."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from epy.compiler.bindings import ResidentName
from epy.compiler.descriptions import Description
from epy.compiler.namespaces import Namespace, Residents
from epy.machine.protocol import CORES
from epy.profiling.tally import DeviceIdentity
from epy.runtime.work import Completion

_ids = itertools.count(1)


class VariableHandle(ResidentName):
    """Names a resident variable. One that `define_on_device` returned also says which definition of that name."""

    # These are empty in a bare name, which a handle becomes when it is pickled.
    _device_identity: DeviceIdentity | None = None
    _token: object = None
    _module: Namespace = ()  # of the code that defined it
    _hides: frozenset[Namespace] = frozenset()

    def __init__(self, name: str) -> None:
        self.name = name


class Ownership(NamedTuple):
    """Which handle's variable a name is at present."""

    token: object = None
    module: Namespace = ()  # of the code that defined it last
    hides: frozenset[Namespace] = frozenset()  # for all the code that has defined it

    def passed_to(self, handle: VariableHandle) -> "Ownership":
        return Ownership(handle._token, handle._module, self.hides | handle._hides)


@dataclass
class ResidentRecord:
    in_dram: bool  # whether what the host copies to it goes to DRAM
    bits: int = 32  # likewise, the width that its numbers get
    is_narrowed: bool = False  # some of those have lost theirs
    owner: Ownership = field(default_factory=Ownership)
    id: int = field(default_factory=lambda: next(_ids))
    copy_id: int = field(default_factory=lambda: next(_ids))  # of the narrowed copy that a 32-bit kernel gets
    _descriptions: list[Description] = field(default_factory=lambda: [frozenset()] * CORES)
    _outcomes: dict[int, tuple[Completion, Description]] = field(default_factory=dict)

    def description(self, cores: Iterable[int]) -> Description:
        """What the variable may hold on those cores, once the work issued so far is done."""
        for core, (work, description) in list(self._outcomes.items()):
            if work.has_succeeded:
                del self._outcomes[core]
                self._descriptions[core] = description
        return frozenset().union(*{self._descriptions[core] for core in cores})

    def note_outcome(self, work: Completion, descriptions: Mapping[int, Description]) -> None:
        """Notes what the variable holds if the work succeeds. Until that is known, the old value may still be there."""
        self.description(())
        for core, description in descriptions.items():
            self._descriptions[core] |= description
            self._outcomes[core] = work, description

    def note_launch(self, cores: Iterable[int], description: Description) -> None:
        """Notes what the variable may hold however a launch ends. `description` covers all that it held before."""
        for core in cores:
            self._descriptions[core] = description
            self._outcomes.pop(core, None)


class ResidentTable(dict[str, ResidentRecord]):
    """One device's variables, by name."""

    def __init__(self, device: DeviceIdentity) -> None:
        super().__init__()
        self._device = device

    def __missing__(self, name: str) -> ResidentRecord:
        raise NameError(f"'{name}' is not defined on this device; call define_on_device({name!r}, ...) first")

    def hiding(self) -> Residents:
        return {name: record.owner.hides for name, record in list(self.items())}

    def of(self, handle: VariableHandle) -> ResidentRecord:
        """The handle's own variable. Raises if that is on another device, or has been freed or replaced."""
        if handle._device_identity not in (None, self._device):
            raise foreign_handle(handle)
        record = self[handle.name]
        if handle._token not in (None, record.owner.token):
            raise NameError(
                f"this handle's variable '{handle.name}' has been replaced by a later define_on_device(). Use the "
                "handle that the later call returned, or give each variable a name of its own"
            )
        return record

    def check_use(self, handle: VariableHandle, spelling: str, namespace: Namespace) -> None:
        """Checks a handle that a kernel reaches as `spelling`, in `namespace`.

        A variable hides the global of its own name in the module that defined it, even if that is an older handle.
        """
        record = self.get(handle.name)
        if not (spelling == handle.name and record and record.owner.module == namespace):
            self.of(handle)


def foreign_handle(handle: VariableHandle) -> ValueError:
    return ValueError(
        f"this handle of '{handle.name}' belongs to another device. Use the handle that define_on_device() "
        "returned for this one, or the variable's name"
    )
