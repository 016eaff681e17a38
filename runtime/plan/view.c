#include "runtime/plan/view.h"

#include <stdlib.h>
#include <string.h>

struct view view_dense(int buffer, xgraph_type type, int rank, const int64_t *dims)
{
    struct view view = {.buffer = buffer, .type = type, .rank = rank};
    int64_t stride = 1;
    for (int i = rank - 1; i >= 0; i--) {
        view.dims[i] = dims[i];
        view.strides[i] = stride;
        stride *= dims[i];
    }
    return view;
}

int64_t view_count(const struct view *view)
{
    return shape_count(view->rank, view->dims);
}

bool view_is_dense(const struct view *view)
{
    int64_t stride = 1;
    for (int i = view->rank - 1; i >= 0; i--) {
        if (view->dims[i] > 1 && view->strides[i] != stride)
            return view_count(view) == 0;
        stride *= view->dims[i];
    }
    return true;
}

bool view_has_dense_rows(const struct view *view)
{
    return !view->rank || view->dims[view->rank - 1] <= 1 || view->strides[view->rank - 1] == 1;
}

struct view view_permute(const struct view *view, const int *order)
{
    struct view result = *view;
    for (int i = 0; i < view->rank; i++) {
        result.dims[i] = view->dims[order[i]];
        result.strides[i] = view->strides[order[i]];
    }
    return result;
}

struct view view_unpermute(const struct view *view, const int *order)
{
    int inverse[XGRAPH_MAX_RANK] = {0};
    for (int i = 0; i < view->rank; i++)
        inverse[order[i]] = i;
    return view_permute(view, inverse);
}

struct view view_move_axis(const struct view *view, int from, int to)
{
    int order[XGRAPH_MAX_RANK] = {0};
    for (int i = 0, other = 0; i < view->rank; i++) {
        other += other == from;
        order[i] = i == to ? from : other++;
    }
    return view_permute(view, order);
}

struct view view_slice(const struct view *view, int axis, int64_t first, int64_t count, int64_t step)
{
    struct view part = *view;
    part.dims[axis] = count;
    part.offset += count ? first * view->strides[axis] : 0;
    part.strides[axis] *= count > 1 ? step : 1;
    return part;
}

struct view view_reverse(const struct view *view, int axis)
{
    return view_slice(view, axis, view->dims[axis] - 1, view->dims[axis], -1);
}

bool view_is_broadcast(const struct view *view)
{
    for (int i = 0; i < view->rank; i++)
        if (view->dims[i] > 1 && view->strides[i] == 0)
            return true;
    return false;
}

void view_memory_order(const struct view *view, int order[XGRAPH_MAX_RANK])
{
    for (int i = 0; i < XGRAPH_MAX_RANK; i++)
        order[i] = i;
    for (int i = 0; i < view->rank && !view_is_broadcast(view); i++)
        for (int j = i + 1; j < view->rank; j++) {
            int a = order[i], b = order[j];
            if (view->dims[a] > 1 && view->dims[b] > 1 && llabs(view->strides[a]) < llabs(view->strides[b])) {
                order[i] = b;
                order[j] = a;
            }
        }
}

bool view_broadcast(const struct view *view, int rank, const int64_t *dims, struct view *result)
{
    if (view->rank > rank)
        return false;
    struct view wide = {.buffer = view->buffer, .type = view->type, .rank = rank, .offset = view->offset};
    for (int i = 0; i < rank; i++) {
        int own = i - (rank - view->rank);
        wide.dims[i] = dims[i];
        if (own < 0 || view->dims[own] == 1)
            continue;
        if (view->dims[own] != dims[i])
            return false;
        wide.strides[i] = view->strides[own];
    }
    *result = wide;
    return true;
}

void views_coalesce(struct view *views, int count)
{
    int rank = 0;
    for (int axis = 0; axis < views[0].rank; axis++) {
        int64_t length = views[0].dims[axis];
        if (length == 1)
            continue;
        bool merges = rank > 0;
        for (int i = 0; i < count && merges; i++)
            merges = views[i].strides[rank - 1] == views[i].strides[axis] * length;
        rank += !merges;
        for (int i = 0; i < count; i++) {
            views[i].dims[rank - 1] = merges ? views[i].dims[rank - 1] * length : length;
            views[i].strides[rank - 1] = views[i].strides[axis];
        }
    }
    for (int i = 0; i < count; i++) {
        views[i].rank = MAX(rank, 1);
        if (!rank)
            views[i].dims[0] = views[i].strides[0] = 1;
    }
}

bool view_reshape(const struct view *view, int rank, const int64_t *dims, struct view *result)
{
    struct view runs = *view, shaped = view_dense(view->buffer, view->type, rank, dims);
    if (view_count(view) != view_count(&shaped))
        return false;
    shaped.offset = view->offset;
    if (!view_is_dense(view)) {
        views_coalesce(&runs, 1);
        int run = runs.rank - 1;
        for (int i = rank - 1; i >= 0; i--) {
            if (runs.dims[run] == 1 && run > 0)
                run--;
            if (runs.dims[run] % dims[i])
                return false;
            shaped.strides[i] = runs.strides[run];
            runs.strides[run] *= dims[i];
            runs.dims[run] /= dims[i];
        }
    }
    *result = shaped;
    return true;
}

bool view_compose(const struct view *outer, const struct view *inner, struct view *result)
{
    struct view runs = *inner, composed = *outer;
    if (outer->offset || !view_count(inner))
        return false;
    views_coalesce(&runs, 1);
    struct view copy = view_dense(0, runs.type, runs.rank, runs.dims);
    int64_t reach[XGRAPH_MAX_RANK] = {0};
    composed.buffer = inner->buffer;
    composed.offset = inner->offset;
    for (int i = 0; i < outer->rank; i++) {
        composed.strides[i] = 0;
        if (outer->dims[i] == 1 || outer->strides[i] == 0)
            continue;
        int run = 0;
        while (run < runs.rank && copy.strides[run] > outer->strides[i])
            run++;
        if (run == runs.rank || !copy.strides[run] || outer->strides[i] % copy.strides[run])
            return false;
        int64_t step = outer->strides[i] / copy.strides[run];
        reach[run] += step * (outer->dims[i] - 1);
        if (reach[run] >= runs.dims[run])
            return false;
        composed.strides[i] = step * runs.strides[run];
    }
    *result = composed;
    return true;
}

bool view_same_elements(const struct view *a, const struct view *b)
{
    struct view first = *a, second = *b;
    views_coalesce(&first, 1);
    views_coalesce(&second, 1);
    size_t bytes = first.rank * sizeof(int64_t);
    return a->buffer == b->buffer && a->offset == b->offset && first.rank == second.rank &&
           !memcmp(first.dims, second.dims, bytes) && !memcmp(first.strides, second.strides, bytes);
}

int64_t view_position(const struct view *view, int rank, int64_t index)
{
    int64_t position = 0;
    for (int i = rank - 1; i > 0; i--) {
        position += index % view->dims[i] * view->strides[i];
        index /= view->dims[i];
    }
    return rank ? position + index * view->strides[0] : 0;
}
