/* Work that is put off, because it can race with nothing: it names only device memory, and its stream comes after all
 * that is pending. It is written down in a few words, and enters the model before any call that could tell the
 * difference. If a wait for it comes first, it never does. Any thread may call this. */
#ifndef INTERPOSE_CUDA_BACKLOG_H
#define INTERPOSE_CUDA_BACKLOG_H
#include "interpose/cuda/code.h"

/* Whether it is worth trying to put the call's work off. */
bool cuda_backlog_is_for(struct call *call, struct cuda_scratch *scratch, void *stream);

/* If one of the first two succeeds, the backlog is locked until the last, which returns whether the command is in. What
 * cannot be added keeps all of it out. If it is in, the call counts as forwarded. `signature` is the kernel's, or NULL. */
bool cuda_backlog_begin(struct call *call, const struct cuda_scratch *scratch);
struct cuda_kernel *cuda_backlog_begin_launch(struct call *call, const struct cuda_scratch *scratch,
                                              const void *handle);
void cuda_backlog_add_word(struct object *memory, struct kernel_word word, const void *pointer);
void cuda_backlog_add_operand(struct call *call, const struct operand *operand);
bool cuda_backlog_end(struct call *call, struct cuda_scratch *scratch, const char *function,
                      struct signature *signature);

/* For cuda_note_block, which must keep its place among the commands. */
void cuda_backlog_add_block(struct thread *thread, const void *pointer, int64_t change);

#endif
