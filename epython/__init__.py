"""ePython's host interface, on epy's runtime. The public interface is what this module exports."""

from epython.kernels import (
    copy_from_device,
    copy_to_device,
    define_on_device,
    offload,
    offload_multiple,
    offload_single,
    testKernelCompletion,
    waitAll,
    waitForKernelCompletion,
)
from epython.messages import (
    bcast,
    coreid,
    isdevice,
    ishost,
    numcores,
    probe,
    recv,
    reduce,
    send,
    sendrecv,
    sync,
)

ALL_DEVICES, EPIPHANY_DEVICE = 0, 1  # for `device=`, which has no effect

__all__ = [
    "ALL_DEVICES", "EPIPHANY_DEVICE", "bcast", "copy_from_device", "copy_to_device", "coreid", "define_on_device",
    "isdevice", "ishost", "numcores", "offload", "offload_multiple", "offload_single", "probe", "recv", "reduce",
    "send", "sendrecv", "sync", "testKernelCompletion", "waitAll", "waitForKernelCompletion",
]  # fmt: skip
