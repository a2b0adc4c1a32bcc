/* Changing a list. */
#include "library.h"

#define GROWTH_IN_PLACE 32
#define MORE_THAN_EVER_FIT (1 << 26) /* items; keeps sums of their bytes from overflowing */

static uint32_t capacity(const Block *list)
{
    const Block *owner = owner_of(list);
    return owner->far ? items_bytes(owner) : (uint32_t)next_block(owner) - list->data;
}

/* Lengthens a block of a heap that has just been collected, by moving the later ones up. */
static void widen_block(Block *widened, uint32_t bytes)
{
    while (reaches_machine_code(bytes)) drop_lowest_tier();
    FOR_EACH_BLOCK(block) {
        block->link = LAST_LINK;
        block->forward = (uint32_t)block + (block > widened ? bytes : 0);
    }
    follow_forwarding();
    FOR_EACH_BLOCK(block) block->link = 0;
    uint32_t later = (uint32_t)next_block(widened);
    move_bytes(later + bytes, later, heap.top - later);
    widened->size += bytes;
    heap.top += bytes;
}

static void move_to_new_storage(const Value *slot, uint32_t bytes, bool may_spill)
{
    uint32_t form = make_form(TAG_INTERNAL, ITEM_BYTE);
    Block *storage = may_spill ? allocate(form, bytes, 0) : allocate_near(form, bytes, 0);
    Block *list = block_of(slot);
    settle_far_writes();
    move_bytes(storage->data, list->data, smaller(items_bytes(list), bytes));
    far_writes_pending = storage->far;
    if (list->size > sizeof(Block)) {
        *(uint32_t *)(list + 1) = list->size - sizeof(Block); /* filler, which nothing reaches */
        list->size = sizeof(Block);
    }
    list->owner = (uint32_t)storage;
    list->data = storage->data;
    list->far = storage->far;
}

static void keep_only(Block *list, uint32_t bytes)
{
    Block *owner = owner_of(list);
    uint32_t spare = capacity(list) - bytes;
    if (owner != list) owner->length = bytes;
    if (owner->far || !spare) return;
    owner->size -= spare;
    *(uint64_t *)next_block(owner) = spare; /* filler, with no tag */
}

/* Afterwards a list's size does not depend on how it grew. */
static void take_back_spare_room(void)
{
    collect();
    FOR_EACH_BLOCK(block) block->link = LAST_LINK, block->forward = (uint32_t)block;
    FOR_EACH_BLOCK(list) {
        if (list->tag != TAG_LIST || list->far) continue;
        keep_only(list, round_up(items_bytes(list)));
        /* Storage that it has moved to becomes the list itself. */
        Block *storage = owner_of(list);
        *form_of(storage) = *form_of(list);
        storage->length = list->length;
        storage->variable = list->variable;
        list->forward = (uint32_t)storage;
    }
    follow_forwarding();
    FOR_EACH_BLOCK(block) block->link = 0;
    collect();
}

/* When old and new storage do not fit together, the old one is lengthened where it is. */
static NEVER_INLINE void grow(const Value *slot, uint32_t bytes, bool may_be_far)
{
    if (!block_of(slot)->far) keep_clear_of_machine_code(round_up(bytes) - capacity(block_of(slot)) + GROWTH_IN_PLACE);
    Block *list = block_of(slot);
    bool may_spill = may_be_far && (launch.spill || list->far);
    int32_t ample = round_up(bytes + (bytes >> 1)), room = room_now().near, margin = may_spill ? launch.spill : 0;
    last_resort = take_back_spare_room;
    if (list->far) return move_to_new_storage(slot, ample, may_be_far);
    int32_t had = capacity(list), lacking = round_up(bytes) - had;
    if ((uint32_t)next_block(owner_of(list)) == heap.top && lacking + GROWTH_IN_PLACE + margin <= room) {
        owner_of(list)->size += lacking + GROWTH_IN_PLACE;
        heap.top += lacking + GROWTH_IN_PLACE;
        return;
    }
    if (ample + (int32_t)sizeof(Block) > room) {
        collect();
        room = room_now().near;
    }
    if (ample + (int32_t)sizeof(Block) <= room || (may_spill && lacking + margin > room))
        return move_to_new_storage(slot, ample, may_spill);
    if (lacking > room) {
        take_back_spare_room();
        had = capacity(block_of(slot)), lacking = round_up(bytes) - had, room = room_now().near;
    }
    if (lacking > room) fault(FAULT_MEMORY, had + lacking, had + room);
    /* An eighth of the room at most, or two lists that grow side by side would keep taking it from each other. */
    widen_block(owner_of(block_of(slot)), larger(lacking, smaller(ample - had, room >> 6 << 3)));
}

/* Faults with the list unchanged if it cannot have that many items of that kind. */
ALWAYS_INLINE void make_room(const Value *slot, uint32_t length, uint32_t kind)
{
    uint32_t bytes = smaller(length, MORE_THAN_EVER_FIT) << item_shift(kind);
    bool may_be_far = !holds_references(kind);
    if (bytes > capacity(block_of(slot)) || (block_of(slot)->far && !may_be_far)) grow(slot, bytes, may_be_far);
}

/* Gives storage back once the items take less than half of it. */
static void shorten(Block *list, uint32_t length)
{
    list->length = length;
    uint32_t bytes = length << item_shift(list->item);
    if (capacity(list) >= 2 * bytes + WORTH_GIVING_BACK) keep_only(list, round_up(bytes + (bytes >> 1)));
}

static bool is_all_zeros(const Block *list)
{
    if (list->far) settle_far_writes();
    for (const uint32_t *word = (uint32_t *)list->data, *end = word + list->length; word < end; word++)
        if (*word) return false;
    return true;
}

/* The narrowest kind of item that holds the new one too, if `kind` holds the list's present ones. */
static uint32_t kind_with(const Block *list, uint32_t kind, Value item)
{
    if (kind == item.tag || kind == ITEM_MIXED) return kind;
    if (kind == ITEM_SCALARS && !is_reference(item.tag)) return kind;
    bool is_zero = item.tag == TAG_INT && !item.bits;
    bool holds_floats = kind == TAG_FLOAT || kind == ITEM_FLOAT_OR_ZERO;
    if (holds_floats && (is_zero || item.tag == TAG_FLOAT)) return ITEM_FLOAT_OR_ZERO;
    if (kind == TAG_INT && item.tag == TAG_FLOAT && is_all_zeros(list)) return ITEM_FLOAT_OR_ZERO;
    return ITEM_MIXED;
}

/* From the end, since the items may be getting wider. */
static NEVER_INLINE void change_kind(Block *list, uint32_t kind)
{
    Block before;
    before.item = list->item, before.far = list->far, before.data = list->data;
    list->item = kind;
    if (before.item == TAG_FLOAT && kind == ITEM_FLOAT_OR_ZERO) return;
    if (kind == ITEM_FLOAT_OR_ZERO) { /* from ints that are all 0, as in `[0] * n` */
        for (uint32_t *word = (uint32_t *)list->data, *end = word + list->length; word < end; word++) *word = ZERO_MARK;
        far_writes_pending |= list->far;
        return;
    }
    for (uint32_t i = list->length; i--;) store_item(list, i, load_item(&before, i));
}

void widen_to_scalars(const Value *slot)
{
    make_room(slot, block_of(slot)->length, ITEM_SCALARS);
    change_kind(block_of(slot), ITEM_SCALARS);
}

void set_in_list(const Value *slot, uint32_t index, const Value *item)
{
    Block *list = block_of(slot);
    uint32_t length = larger(list->length, index + 1);
    uint32_t kind = length == 1 ? item->tag : kind_with(list, list->item, *item);
    make_room(slot, length, kind);
    list = block_of(slot);
    if (length == 1) list->item = kind;
    if (kind != list->item) change_kind(list, kind);
    store_item(list, index, *item);
    list->length = length;
}

HANDLER(append)
{
    Block *list = block_of(A);
    uint32_t length = list->length, *end = (uint32_t *)list->data + length;
    if (low_bits(*form_of(list), 24) == B->tag && (Block *)end < next_block(owner_of(list))) {
        *end = B->bits;
        list->length = length + 1;
    } else {
        set_in_list(A, length, B);
    }
    next_instruction();
}

static bool gives_parts(const Block *sequence) { return sequence->tag == TAG_STR || sequence->extra_dimensions; }

/* The kind of item that holds both the list's and the sequence's. */
static NEVER_INLINE uint32_t kind_when_extended(const Block *list, const Block *more)
{
    uint32_t kind = list->item, telling = more->tag == TAG_RANGE ? 2 : more->length;
    bool has_other_ints = false; /* than 0, among the new items */
    for (uint32_t i = 0; i < smaller(telling, more->length) && kind != ITEM_MIXED; i++) {
        Value item = gives_parts(more) ? reference(more) : load_item(more, i);
        kind = i || list->length ? kind_with(list, kind, item) : item.tag;
        has_other_ints |= item.tag == TAG_INT && item.bits;
        if (kind == ITEM_FLOAT_OR_ZERO && has_other_ints) kind = ITEM_MIXED;
        if (kind == more->item) break;
    }
    return kind;
}

static NEVER_INLINE void reserve_items(const Value *slot, const Value *more, uint32_t length)
{
    uint32_t kind = kind_when_extended(block_of(slot), as_sequence(more));
    make_room(slot, length, kind);
    if (kind != block_of(slot)->item) change_kind(block_of(slot), kind);
}

HANDLER(reserve)
{
    reserve_items(A, B, C->bits);
    next_instruction();
}

/* If memory runs out, that is before the list has any of the items. */
static NEVER_INLINE void extend(const Value *slot, const Value *more)
{
    uint32_t count = as_sequence(more)->length, length = block_of(slot)->length + count;
    uint32_t extra = block_of(more)->extra_dimensions, part = sizeof(Block) + (extra ? shape_bytes(extra - 1) : 8);
    uint32_t parts = gives_parts(block_of(more)) ? saturating_product(count, part) : 0;
    reserve_items(slot, more, length);
    if (parts) {
        reserve(parts, 0, 0); /* which may take the list's new room back */
        reserve_items(slot, more, length);
        if (room_without(0, *slot).near < (int32_t)parts) fault(FAULT_MEMORY, parts, room_now().near);
    }
    for (uint32_t i = 0; i < count; i++) {
        heap_scratch = get_element(more, i);
        set_in_list(slot, block_of(slot)->length, &heap_scratch);
    }
    heap_scratch.tag = TAG_UNBOUND;
}

HANDLER(extend)
{
    extend(A, B);
    next_instruction();
}

HANDLER(extended) { next_instruction(); }

HANDLER(extend_in_place)
{
    /* NumPy would add an array to the items. */
    if (B->tag != TAG_LIST || C->tag == TAG_ARRAY) return op_concatenate(low, high);
    extend(B, C);
    give(low, *B);
}

HANDLER(repeat_in_place)
{
    if (B->tag != TAG_LIST) return op_repeat(low, high);
    int32_t times = as_index(*C);
    uint32_t length = saturating_product(block_of(B)->length, times < 0 ? 0 : times);
    if (!length) shorten(block_of(B), 0);
    make_room(B, length, block_of(B)->item);
    for (uint32_t i = 0; block_of(B)->length < length; i++) {
        heap_scratch = load_item(block_of(B), i);
        set_in_list(B, block_of(B)->length, &heap_scratch);
    }
    heap_scratch.tag = TAG_UNBOUND;
    give(low, *B);
}

HANDLER(move_item)
{
    Block *list = block_of(A);
    uint32_t from = checked_index(list, B), to = checked_index(list, C), shift = item_shift(list->item);
    Value item = load_item(list, from);
    uint32_t lower = list->data + (smaller(from, to) << shift), upper = lower + (1 << shift);
    if (from < to) move_bytes(lower, upper, (to - from) << shift);
    else move_bytes(upper, lower, (from - to) << shift);
    store_item(list, to, item);
    next_instruction();
}

HANDLER(truncate)
{
    shorten(block_of(A), smaller(block_of(A)->length, B->bits));
    next_instruction();
}
