/* A view is a strided window on one buffer of a plan. Transposing, slicing, broadcasting and most reshaping change
 * only the view, and cost nothing at run time. Pure functions. */
#ifndef RUNTIME_PLAN_VIEW_H
#define RUNTIME_PLAN_VIEW_H
#include "runtime/base/memory.h"
#include "runtime/base/shape.h"

struct view {
    int buffer; /* 0: there is no such operand */
    xgraph_type type;
    int rank;
    int64_t offset; /* this and the strides count elements; a stride may be zero or negative */
    int64_t dims[XGRAPH_MAX_RANK], strides[XGRAPH_MAX_RANK];
};

/* A whole buffer, row-major. */
struct view view_dense(int buffer, xgraph_type type, int rank, const int64_t *dims);
int64_t view_count(const struct view *view);
/* Whether its elements follow each other in row-major order. */
bool view_is_dense(const struct view *view);
bool view_has_dense_rows(const struct view *view);
/* Axis i of the result is axis order[i] of `view`. */
struct view view_permute(const struct view *view, const int *order);
/* Undoes view_permute. */
struct view view_unpermute(const struct view *view, const int *order);
struct view view_move_axis(const struct view *view, int from, int to);
/* `count` elements of an axis, `step` apart, which must all exist. */
struct view view_slice(const struct view *view, int axis, int64_t first, int64_t count, int64_t step);
struct view view_reverse(const struct view *view, int axis);
bool view_is_broadcast(const struct view *view);
/* The axes from the longest stride to the shortest. Axes of one element, and all of a broadcast view, stay in place. */
void view_memory_order(const struct view *view, int order[XGRAPH_MAX_RANK]);
/* These three return false when no view can give the result. */
bool view_broadcast(const struct view *view, int rank, const int64_t *dims, struct view *result);
bool view_reshape(const struct view *view, int rank, const int64_t *dims, struct view *result);
/* `outer` looks at a dense copy of `inner`. Gives the same elements without the copy. */
bool view_compose(const struct view *outer, const struct view *inner, struct view *result);
/* Drops axes of one element and merges neighbours, as far as all the views (of one shape) allow. Leaves rank >= 1. */
void views_coalesce(struct view *views, int count);
/* Whether both give the same elements in the same order, whatever their shapes. */
bool view_same_elements(const struct view *a, const struct view *b);
/* Where the index-th element, in row-major order, of the first `rank` axes is; without the view's offset. */
int64_t view_position(const struct view *view, int rank, int64_t index);

#define VIEW_TEXT(view) shape_text((view)->rank, (view)->dims).text

#endif
