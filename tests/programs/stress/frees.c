/* Gives memory back by each of the allocator's entry points while an upload reads it. As a library, it has an
 * operator new and delete of its own. */
#include "case.h"

void *new_one(size_t bytes) __asm__("_Znwm");
void delete_one(void *block) __asm__("_ZdlPv");

#ifdef PLUGIN
static int deletes;

void *new_one(size_t bytes)
{
    static _Alignas(16) char pool[64];
    return bytes <= sizeof pool ? pool : NULL;
}

void delete_one(void *block)
{
    deletes += block != NULL;
}

void run(void)
{
    delete_one(new_one(1));
    printf("%d\n", deletes);
}
#else
void *new_array(size_t bytes) __asm__("_Znam");
void *new_aligned(size_t bytes, size_t alignment) __asm__("_ZnwmSt11align_val_t");
void delete_array(void *block) __asm__("_ZdaPv");
void delete_sized(void *block, size_t bytes) __asm__("_ZdlPvm");
void delete_nothrow(void *block, const void *tag) __asm__("_ZdlPvRKSt9nothrow_t");
void delete_aligned(void *block, size_t alignment) __asm__("_ZdlPvSt11align_val_t");
void delete_sized_aligned(void *block, size_t bytes, size_t alignment) __asm__("_ZdlPvmSt11align_val_t");

static env e;
static int bug;
static cl_mem memory;

/* The last upload must be over before its block is handed out again. */
#define UPLOADING(allocation) (CK(clFinish(e.q)), upload(allocation))

static void *upload(void *block)
{
    if (memory)
        CK(clReleaseMemObject(memory));
    memory = new_buffer(&e, 0);
    set_all(block, N, 0);
    CK(clEnqueueWriteBuffer(e.q, memory, !bug, 0, BYTES, block, 0, NULL, NULL));
    return block;
}

int main(int argc, char **argv)
{
    enum { WIDE = 256 };
    bug = is_bug(argc, argv);
    e = env_open();
    free(UPLOADING(malloc(BYTES)));
    void *volatile grown = reallocarray(UPLOADING(malloc(BYTES)), 2, BYTES);
    delete_one(UPLOADING(new_one(BYTES)));
    delete_array(UPLOADING(new_array(BYTES)));
    delete_sized(UPLOADING(new_one(BYTES)), BYTES);
    delete_nothrow(UPLOADING(new_one(BYTES)), &e);
    delete_aligned(UPLOADING(new_aligned(BYTES, WIDE)), WIDE);
    delete_sized_aligned(UPLOADING(new_aligned(BYTES, WIDE)), BYTES, WIDE);
    CK(clReleaseMemObject(memory));
    env_close(&e);
    free(grown);
    return case_status;
}
#endif
