"""Channels that carry wide numbers."""

import numpy as np
import pytest

import epy


@pytest.fixture(params=["reused_device", "python_device"])
def device(request):
    return request.getfixturevalue(request.param)


def triple(inbox, outbox):
    for value in inbox:
        outbox.put(value * 3, timeout=60.0)


@pytest.mark.parametrize(
    "like, values",
    [
        ([0.0], [0.1, 0.2, 0.7, 1e300]),
        ([0], [2**40, 2**41, 2**30, 1]),
        ([np.zeros(1)], list(1.7e9 + np.arange(6).reshape(2, 3) / 7)),
    ],
)
def test_a_kernel_takes_and_gives_every_bit(device, like, values):
    inbox, outbox = (epy.Channel(like=like, bits=64) for _ in range(2))
    for value in values:
        inbox.put(value)
    inbox.close()
    epy.offload(triple, target=0, device=device, bits=64)(inbox, outbox)
    outbox.close()
    np.testing.assert_equal(list(outbox), [value * 3 for value in values])


def test_a_32_bit_kernel_narrows_what_it_takes(device):
    inbox = epy.Channel(like=[0, np.zeros(1)], bits=64)
    take = epy.offload(lambda inbox: inbox.get(), target=0, device=device)
    inbox.put(7)
    assert take(inbox) == [7]
    for value, error in [(2**40, OverflowError), (1.7e9 + np.arange(9), ValueError)]:
        inbox.put(value)
        with pytest.raises(error, match="bits=64"):
            take(inbox)
        np.testing.assert_equal(inbox.get_nowait(), value)
    epy.offload(lambda inbox: inbox.put(np.array([1.7e9, 1.7e9 + 1])), target=0, device=device, bits=64)(
        inbox
    )
    with pytest.raises(ValueError, match="differences would be lost"):
        take(inbox)


def test_a_channel_must_say_what_it_carries(device):
    with pytest.raises(TypeError, match="like="):
        epy.offload(triple, target=0, device=device, bits=64)(epy.Channel(), epy.Channel())
