"""Python kernels on the 16-core Epiphany chip. The public interface is what this module exports."""

from epy.channels import Channel
from epy.compiler.errors import CompileError
from epy.compiler.prange import prange
from epy.copies import copy_async
from epy.device import Device, current_device
from epy.errors import DeadlockError, DeviceError, KernelWarning
from epy.jitting import JitFunction, jit
from epy.kernel import Kernel, offload
from epy.locks import atomic_add, atomic_cas, atomic_max, atomic_min, lock
from epy.parallel import (
    allgather,
    bcast,
    coreid,
    cycles,
    numcores,
    physical_coreid,
    probe,
    recv,
    recv_any,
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
    "Channel",
    "CompileError", "DeadlockError", "Device", "DeviceError", "JitFunction", "Kernel", "KernelWarning", "SharedArray",
    "allgather", "atomic_add", "atomic_cas", "atomic_max", "atomic_min", "bcast", "copy_async", "copy_from_device",
    "copy_to_device", "coreid", "current_device", "cycles", "define_on_device", "free_on_device", "jit", "lock",
    "numcores", "offload", "physical_coreid", "prange", "probe", "profile", "recv", "recv_any", "reduce", "send",
    "sendrecv", "shared", "split", "sync", "zipped",
]  # fmt: skip
