"""One launch's use of a channel: which values its kernel was compiled for, and their images."""

from dataclasses import dataclass
from typing import Any

from epy.compiler.descriptions import Description, admits, description_name
from epy.compiler.options import Options
from epy.machine.protocol import CORE_BYTES
from epy.runtime.channel_queue import ChannelQueue, Parcel
from epy.runtime.encoding import Image, encode
from epy.runtime.narrowing import check_narrowing
from epy.runtime.oversize import refuse_oversize


def image_of(value: Any, options: Options) -> Image:
    refuse_oversize([value], ["the value"])
    image = encode([value], ["the value"], keep_dtypes=options.keep_dtypes, bits=options.bits)
    if image.shared_heaps or image.channels:
        raise TypeError(
            "a channel cannot carry a shared array or a channel; pass that to the kernel as an argument"
        )
    if not image.data:
        raise MemoryError(
            f"the value needs at least {image.size:,} bytes, and a core has {CORE_BYTES:,} in all"
        )
    return image


@dataclass(frozen=True)
class ChannelUse:
    queue: ChannelQueue
    items: Description
    options: Options

    def image_for(self, parcel: Parcel) -> Image:
        """Raises unless the kernel can take the value."""
        if self.options.bits < parcel.bits:
            check_narrowing([parcel.value], ["the channel's value"], are_parts=True)
        if self.options.keep_dtypes or self.options.bits == 64:
            image = image_of(parcel.value, self.options)
        else:
            image = parcel.image = parcel.image or image_of(parcel.value, self.options)
        if not admits(self.items, image.descriptions[0]):
            raise TypeError(
                f"the channel brings a value of type {description_name(image.descriptions[0])}, and this kernel "
                f"was compiled for {description_name(self.items)}. Give an example of each type that it "
                "carries, as in epy.Channel(like=[np.zeros((1, 1), np.uint8), None])"
            )
        return image

    def checked(self, parcel: Parcel) -> Image:
        """For a parcel that has been taken. If the kernel cannot have it, it goes back."""
        try:
            return self.image_for(parcel)
        except Exception:
            self.queue.give_back([parcel])
            raise
