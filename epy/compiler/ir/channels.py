"""The nodes for channels. The first argument of each request is the channel."""

from dataclasses import dataclass

from epy.compiler.ir.operations import AskHost, Require


@dataclass(eq=False)
class ChannelGet(AskHost):
    """`channel.get(block, timeout)`. With the channel alone it is a loop's, and unbound once there is no more."""

    opcode = "channel_get"


@dataclass(eq=False)
class ChannelPut(AskHost):
    """`channel.put(value, block, timeout)`, with the value last."""

    opcode = "channel_put"


@dataclass(eq=False)
class RequireIterable(Require):
    """A channel passes too."""
