/* The product of two float matrices that lie anywhere, by all the cores of a team.

   They form a grid, and each works on one tile of the result. The cores of a row need the same tiles of the left
   matrix, and those of a column the same of the right. So each fetches a share of those, and the rest from its peers. */
#include "mesh.h"
#include "team.h"

#define LONGEST_SIDE 32
#define LEAST_DEPTH 8

typedef struct {
    uint32_t at;
    Axis axes[2]; /* with strides in bytes */
} Matrix;

static Matrix result, left, right;
static struct {
    uint32_t rows, columns; /* of the grid */
    uint32_t row, column;   /* this core's */
    uint32_t height, width, depth;
    uint32_t own, left, right; /* the tiles */
} plan;

/* The cores that need one tile, and this one's place among them. */
typedef struct {
    uint32_t first, step, count, place;
} Group;

static NEVER_INLINE void describe_matrix(Matrix *matrix, const Value *array)
{
    matrix->at = read_in_bytes(&made, array);
    move_bytes((uint32_t)matrix->axes, (uint32_t)made.axes, sizeof(matrix->axes));
}

static NEVER_INLINE uint32_t quotient_up(uint32_t a, uint32_t b) { return uint_divmod(a + b - 1, b); }
static NEVER_INLINE uint32_t side_for(uint32_t length, uint32_t cores) { return (quotient_up(length, cores) + 3) >> 2 << 2; }

static NEVER_INLINE void meet_team(void)
{
    if (team.size > 1) meet();
}

static NEVER_INLINE void make_plan(uint32_t start, int32_t floats)
{
    plan.height = plan.width = INT32_MAX;
    for (uint32_t rows = 1; rows <= team.size; rows++) {
        uint64_t columns = uint_divmod(team.size, rows);
        uint32_t height = side_for(result.axes[0].length, rows), width = side_for(result.axes[1].length, columns);
        if (columns >> 32 || height + width >= plan.height + plan.width) continue;
        plan.rows = rows, plan.columns = columns, plan.height = height, plan.width = width;
    }
    uint64_t place = uint_divmod(team.rank, plan.columns);
    plan.row = place, plan.column = place >> 32;
    for (uint32_t side = LONGEST_SIDE;; side -= 4) {
        plan.height = smaller(plan.height, side), plan.width = smaller(plan.width, side);
        int32_t spare = floats - int_multiply(plan.height, plan.width);
        plan.depth = smaller(spare < 0 ? 0 : uint_divmod(spare, plan.height + plan.width) >> 1 << 1, 2 * LONGEST_SIDE);
        if (plan.depth >= LEAST_DEPTH) break;
        if (side == 4) fault(FAULT_MEMORY, 4 * (16 + 8 * LEAST_DEPTH), floats << 2);
    }
    plan.own = start;
    plan.left = plan.own + (int_multiply(plan.height, plan.width) << 2);
    plan.right = plan.left + (int_multiply(plan.height, plan.depth) << 2);
}

/* Between a line of a tile and the array, whose items may lie in several places. */
static NEVER_INLINE void move_line(uint32_t tile, uint32_t at, const Axis *along, bool is_store)
{
    static Window window;
    window.bytes = 0;
    for (uint32_t rest = along->length, count; rest; rest -= count) {
        find_window(&window, at);
        count = count_within(&window, at, along->stride, rest);
        if (is_store) write_run(at + window.shift, along->stride, tile, count, 2);
        else start_read(tile, at + window.shift, along->stride, count, 2);
        tile += count << 2, at += int_multiply(count, along->stride);
    }
}

/* A part of a matrix on its way into a tile, as lines along whichever axis lies closer together. */
typedef struct {
    Group group;
    uint32_t tile, pitch, lines, share;
} Fetch;

static Fetch fetches[2];
static uint32_t starts[2]; /* of the tiles, in the leader and in the others */

/* `layout` has the part's lengths, and gets the tile's strides. */
static NEVER_INLINE void fetch_share(Fetch *fetch, Layout *layout, const Matrix *matrix, uint32_t at)
{
    uint32_t inner = magnitude(matrix->axes[1].stride) <= magnitude(matrix->axes[0].stride);
    if (matrix->axes[inner].length == 1) inner ^= 1;
    static Axis along;
    along.length = layout->axes[inner].length, along.stride = matrix->axes[inner].stride;
    fetch->pitch = round_up(along.length << 2), fetch->lines = along.length ? layout->axes[!inner].length : 0;
    fetch->share = quotient_up(fetch->lines, fetch->group.count);
    layout->axes[inner].stride = 4, layout->axes[!inner].stride = fetch->pitch;
    uint32_t first = int_multiply(fetch->share, fetch->group.place);
    for (uint32_t line = first; line < smaller(first + fetch->share, fetch->lines); line++)
        move_line(fetch->tile + int_multiply(line, fetch->pitch), at + int_multiply(line, matrix->axes[!inner].stride), &along, false);
}

static NEVER_INLINE void fetch_from_peers(const Fetch *fetch)
{
    const Group *group = &fetch->group;
    for (uint32_t turn = 1, place = group->place; turn < group->count; turn++) {
        place = place + 1 < group->count ? place + 1 : 0;
        int32_t first = int_multiply(fetch->share, place), lines = smaller(first + fetch->share, fetch->lines) - first;
        uint32_t at = fetch->tile + int_multiply(first, fetch->pitch), peer = group->first + int_multiply(group->step, place);
        uint32_t there = at - plan.own + starts[peer > 0];
        if (lines > 0) start_read(at, in_peer(peer, (void *)there), 8, int_multiply(lines, fetch->pitch) >> 3, 3);
    }
}

ALWAYS_INLINE uint32_t address_in(const Matrix *matrix, uint32_t row, uint32_t column)
{
    return matrix->at + int_multiply(row, matrix->axes[0].stride) + int_multiply(column, matrix->axes[1].stride);
}

static NEVER_INLINE int32_t part_of(int32_t length, int32_t first, int32_t most)
{
    return first >= length ? 0 : smaller(length - first, most);
}

/* A tile beyond the result's edge is empty, but its core still fetches for the others. */
static NEVER_INLINE void make_tile(uint32_t row, uint32_t column)
{
    int32_t height = part_of(result.axes[0].length, row, plan.height), width = part_of(result.axes[1].length, column, plan.width);
    for (uint32_t at = plan.own; at < plan.left; at += 8) *(volatile uint64_t *)at = 0;
    for (int32_t k = 0, depth; (depth = part_of(right.axes[0].length, k, plan.depth)); k += depth) {
        allow_stop();
        given.axes[0].length = height, given.axes[1].length = made.axes[0].length = depth, made.axes[1].length = width;
        fetch_share(fetches, &given, &left, address_in(&left, row, k));
        fetch_share(fetches + 1, &made, &right, address_in(&right, k, column));
        await_reads();
        meet_team();
        fetch_from_peers(fetches), fetch_from_peers(fetches + 1);
        await_reads();
        meet_team();
        made.axes[1].length = plan.width; /* what lies beyond the edges is never stored */
        for (int32_t i = 0; width && i < height; i += 4)
            add_four_rows(plan.own + (int_multiply(i, plan.width) << 2), plan.left + int_multiply(i, given.axes[0].stride), plan.right);
    }
    static Axis along;
    along.length = width, along.stride = result.axes[1].stride;
    for (int32_t i = 0; i < height; i++)
        move_line(plan.own + (int_multiply(i, plan.width) << 2), address_in(&result, row + i, column), &along, true);
}

static NEVER_INLINE void multiply_tiles(const Value *out, const Value *a, const Value *b)
{
    /* The tiles take as much as is free in every core. The leader's lie elsewhere, above the program's data. */
    collect();
    uint32_t start = heap.top;
    if (team.size > 1) {
        for (uint32_t serves = 0; serves < 2; serves++) starts[serves] = largest_of_all(serves == !!team.rank ? start : 0);
        start = starts[!!team.rank];
    }
    uint32_t room = larger(end_of_room(), start) - start;
    if (team.size > 1) room = ~largest_of_all(~room);
    describe_matrix(&result, out), describe_matrix(&left, a), describe_matrix(&right, b);
    note_change(block_of(out));
    settle_far_writes();
    make_plan(start, room >> 2);
    fetches[0].tile = plan.left, fetches[1].tile = plan.right;
    fetches[0].group = (Group){int_multiply(plan.row, plan.columns), 1, plan.columns, plan.column};
    fetches[1].group = (Group){plan.column, plan.columns, plan.rows, plan.row};
    uint32_t down = int_multiply(plan.height, plan.rows), across = int_multiply(plan.width, plan.columns);
    for (int32_t row = 0; row < result.axes[0].length; row += unmerged(down))
        for (int32_t column = 0; column < result.axes[1].length; column += unmerged(across))
            make_tile(row + int_multiply(plan.row, plan.height), column + int_multiply(plan.column, plan.width));
}

HANDLER(tiled_product)
{
    multiply_tiles(A, B, C);
    next_instruction();
}
