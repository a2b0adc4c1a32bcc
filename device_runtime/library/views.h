/* Where the elements of an array or a strided view lie. */
#pragma once

#include "library.h"

typedef struct {
    int32_t length, stride; /* in items */
} Axis;

typedef struct {
    uint32_t row_items; /* always 1 */
    int32_t first;      /* the item at index 0 of every axis */
    Axis axes[];
} Strides;

/* Of an array or a view. */
typedef struct {
    uint32_t count;
    int32_t first;
    Axis axes[MAX_DIMENSIONS];
} Layout;

extern Layout given, made; /* scratch, for the instruction in hand */
void read_layout(Layout *layout, const Value *array);

/* products.c, for matrices of floats. */
/* Likewise, with strides in bytes. Gives the address of the first element. */
uint32_t read_in_bytes(Layout *layout, const Value *array);
/* Adds four rows of the product of the matrices `given` and `made`, whose width is a multiple of 4. */
void add_four_rows(uint32_t out_row, uint32_t a_row, uint32_t b_first);
