"""Python kernels on the 16-core Epiphany chip. The public interface is what this module exports."""

from epy.compiler.errors import CompileError
from epy.copies import copy_async
from epy.device import Device, current_device
from epy.errors import DeadlockError, DeviceError, KernelWarning
from epy.kernel import Kernel, offload
from epy.parallel import (
    allgather,
    bcast,
    coreid,
    numcores,
    physical_coreid,
    probe,
    recv,
    reduce,
    send,
    sendrecv,
    sync,
)
from epy.profiling import profile
from epy.resident import copy_from_device, copy_to_device, define_on_device, free_on_device
from epy.sharing import SharedArray, shared
from epy.splitting import split, zipped

__all__ = [
    "CompileError", "DeadlockError", "Device", "DeviceError", "Kernel", "KernelWarning", "SharedArray", "allgather",
    "bcast", "copy_async", "copy_from_device", "copy_to_device", "coreid", "current_device", "define_on_device",
    "free_on_device", "numcores", "offload", "physical_coreid", "probe", "profile", "recv", "reduce", "send",
    "sendrecv", "shared", "split", "sync", "zipped",
]  # fmt: skip
