/* Bits of a DMA descriptor's first word, and of a channel's CONFIG. */
#pragma once

#define DMA_ENABLE 1
#define DMA_MASTER 2
#define DMA_START 8
#define DMA_ITEM_SHIFT(shift) ((shift) << 5)
#define DMA_DOUBLE_WORDS DMA_ITEM_SHIFT(3)
#define DMA_MESSAGE_MODE (1 << 10) /* without it, an idle channel's data may not have arrived */
