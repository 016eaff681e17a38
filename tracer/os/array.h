/* The preload's growable array. All zero is an empty one. The caller does the locking. */
#ifndef TRACER_OS_ARRAY_H
#define TRACER_OS_ARRAY_H
#include "tracer/os/arena.h"

#define ARRAY(Item)               \
    struct {                      \
        __typeof__(Item) *at;     \
        uint32_t count, capacity; \
    }

/* The place for one more item, which may hold an old one's bytes. Pointers to the others end here. */
#define ARRAY_NEXT(array)                                                                                    \
    (unlikely((array).count == (array).capacity)                                                             \
         ? (void)((array).at = arena_grow((array).at, sizeof *(array).at, (array).count, &(array).capacity)) \
         : (void)0,                                                                                          \
     &(array).at[(array).count++])

#define ARRAY_FREE(array) arena_free((array).at, (array).capacity * sizeof *(array).at)

#define ARRAY_EACH(item, array) \
    for (__typeof__((array).at) item = (array).at; (item) != (array).at + (array).count; (item)++)

#endif
