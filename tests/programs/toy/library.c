/* The library of the example in docs/architecture.md. */
#include "toy.h"

#include <stdlib.h>
#include <string.h>

int toy_open(toy_context **context)
{
    return !(*context = malloc(1));
}

int toy_close(toy_context *context)
{
    free(context);
    return 0;
}

int toy_queue_new(toy_context *context, toy_queue **queue)
{
    return !context || !(*queue = malloc(1));
}

int toy_queue_free(toy_queue *queue)
{
    free(queue);
    return 0;
}

int toy_copy(toy_queue *queue, void *to, const void *from, size_t bytes)
{
    memcpy(to, from, bytes);
    return !queue;
}

int toy_finish(toy_queue *queue)
{
    return !queue;
}
