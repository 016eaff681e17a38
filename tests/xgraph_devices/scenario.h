/* What the scenarios share. A scenario prints what was wrong and exits with 1, or returns. */
#ifndef TESTS_XGRAPH_DEVICES_SCENARIO_H
#define TESTS_XGRAPH_DEVICES_SCENARIO_H
#include "runtime/xgraph.h"

enum { LENGTH = 64, BYTES = LENGTH * sizeof(float), MAX_OWNED = 32 };

void fail(const char *file, int line, const char *what) __attribute__((noreturn));
#define EXPECT(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))
#define OK(call) EXPECT((call) == XGRAPH_OK)
bool last_error_has(const char *words);
#define REFUSED(call, status, words) EXPECT((call) == (status) && last_error_has(words))

/* A context with a queue. Closing it destroys all that was made through it. */
struct bench {
    xgraph_context *context;
    xgraph_queue *queue;
    xgraph_tensor *tensors[MAX_OWNED];
    xgraph_executable *executables[MAX_OWNED];
    int tensor_count, executable_count;
};

extern const xgraph_desc vector, scalar, indices; /* LENGTH floats, one float, LENGTH int32s */
extern const char *backend, *argument;
extern unsigned queue_flags;

/* A number from the environment. */
int setting(const char *name, int otherwise);
struct bench open_bench(int device);
void close_bench(struct bench *bench);
xgraph_tensor *add_tensor(struct bench *bench, const xgraph_desc *desc);
/* One operator on a vector and a second input, whose elements may be `constant`. NULL if it does not compile. */
xgraph_executable *add_operator(struct bench *bench, const char *op, const xgraph_desc *second, const void *constant);
void execute(xgraph_queue *queue, xgraph_executable *executable, xgraph_tensor *a, xgraph_tensor *b,
             xgraph_tensor *result);
void submit_task(xgraph_queue *queue, const char *name, int (*run)(void *user), void *user, const xgraph_range *ranges,
                 size_t range_count);
xgraph_recording *end_recording(xgraph_queue *queue);

/* recordings.c */
void replay_dot_product(void);
void replay_diamond(void);
void replay_host_tasks(void);
void refuse_misuse_of_recordings(void);
/* random_graphs.c */
void replay_random_graphs(void);
/* contexts.c */
void use_two_contexts(void);
void execute_on_two_threads(void);
void report_bad_indices(void);
void refuse_bad_memory(void);
void survive_a_failed_build(void);

#endif
