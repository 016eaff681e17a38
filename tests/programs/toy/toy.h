/* toy.h */
#include <stddef.h>
typedef struct toy_context toy_context;
typedef struct toy_queue toy_queue;
int toy_open(toy_context **context);
int toy_close(toy_context *context);
int toy_queue_new(toy_context *context, toy_queue **queue);
int toy_queue_free(toy_queue *queue);
int toy_copy(toy_queue *queue, void *to, const void *from, size_t bytes);
int toy_finish(toy_queue *queue);
