/* With --deep: the host's use of a download's destination. */
#include "deep.h"

#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/wait.h>

static cl_mem eights(void)
{
    cl_mem buffer = buffer_with(0, LARGE_BYTES, NULL);
    CK(clEnqueueFillBuffer(e.q, buffer, &(int){8}, sizeof(int), 0, LARGE_BYTES, 0, NULL, NULL));
    return buffer;
}

static void download(int *into, size_t bytes, cl_event after)
{
    cl_mem buffer = eights();
    CK(clEnqueueReadBuffer(e.q, buffer, CL_FALSE, 0, bytes, into, after != NULL, after ? &after : NULL, NULL));
    CK(clReleaseMemObject(buffer));
}

static int peek(const volatile int *result)
{
    if (!bug)
        CK(clFinish(e.q));
    int value = result[LARGE / 2];
    CK(clFinish(e.q));
    return value;
}

SCENARIO(read_at_once)
{
    download(result, LARGE_BYTES, NULL);
    EXPECT(peek(result) == 8 && all_are(result, LARGE, 8)); /* read_at_once */
}

static bool is_executable(const void *address)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    NEED(maps);
    bool is_found = false;
    for (char line[1000], *rest; fgets(line, sizeof line, maps);) {
        uintptr_t begin = strtoul(line, &rest, 16), end = strtoul(rest + 1, &rest, 16);
        is_found |= begin <= (uintptr_t)address && (uintptr_t)address < end && !strncmp(rest, " rwx", 4);
    }
    fclose(maps);
    return is_found;
}

SCENARIO(download_is_code)
{
    int *code = mmap(NULL, LARGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    download(code, LARGE_BYTES, NULL);
    CK(clFinish(e.q));
    CK(mprotect(code, LARGE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC));
    download(code, LARGE_BYTES, NULL);
    CK(clFinish(e.q));
    EXPECT(all_are(code, LARGE, 8) && is_executable(code + LARGE / 2));
}

SCENARIO(read_after_gate_has_opened)
{
    cl_event gate = new_gate(&e);
    download(result, LARGE_BYTES, gate);
    open_gate(gate);
    EXPECT(peek(result) == 8); /* read_after_gate_has_opened */
}

SCENARIO(read_on_stack)
{
    int own[LARGE];
    download(own, LARGE_BYTES, NULL);
    EXPECT(peek(own) == 8); /* read_on_stack */
}

SCENARIO(read_of_svm_copy)
{
    int *block = new_svm(&e, LARGE_BYTES);
    CK(clEnqueueSVMMemFill(e.q, block, &(int){8}, sizeof(int), LARGE_BYTES, 0, NULL, NULL));
    CK(clEnqueueSVMMemcpy(e.q, CL_FALSE, result, block, LARGE_BYTES, 0, NULL, NULL));
    EXPECT(peek(result) == 8); /* read_of_svm_copy */
    clSVMFree(e.ctx, block);
}

SCENARIO(read_of_row_but_not_of_gap)
{
    enum { ROW = LARGE_BYTES / 4 };
    const size_t origin[3] = {0}, size[3] = {ROW, 2, 1};
    const volatile int *view = result;
    cl_mem buffer = eights();
    CK(clEnqueueReadBufferRect(e.q, buffer, CL_FALSE, origin, origin, size, 0, 0, 2 * (size_t)ROW, 0, result, 0, NULL,
                               NULL));
    EXPECT(view[LARGE / 8 * (bug ? 5 : 3)] == 8 * bug); /* read_of_row_but_not_of_gap */
    CK(clFinish(e.q));
    CK(clReleaseMemObject(buffer));
}

SCENARIO(write_to_large_destination)
{
    cl_event gate = new_gate(&e);
    download(result, LARGE_BYTES, gate);
    if (bug)
        *(volatile int *)&result[LARGE / 2] = 1; /* write_to_large_destination */
    open_gate(gate);
    CK(clFinish(e.q));
    EXPECT(all_are(result, LARGE, 8));
}

SCENARIO(write_to_small_destination)
{
    download(result, 64, NULL); /* write_to_small_destination */
    result[16 - bug] = 1;
    CK(clFinish(e.q));
}

SCENARIO(write_to_small_destination_behind_gate)
{
    cl_event gate = new_gate(&e);
    download(result, 64, gate); /* write_to_small_destination_behind_gate */
    result[16 - bug] = 1;
    open_gate(gate);
    CK(clFinish(e.q));
}

/* The rest are correct in both variants. */

SCENARIO(limits_met_in_two_places)
{
    static _Alignas(PAGE) int values[N];
    poke_and_release(buffer_with(CL_MEM_USE_HOST_PTR, BYTES, values), 3);
    poke_and_release(buffer_with(CL_MEM_USE_HOST_PTR, BYTES, values), 4);
    download(result, 64, NULL);
    download(result + 16, 64, NULL);
    CK(clFinish(e.q));
}

static void CL_CALLBACK look_in_callback(cl_event event, cl_int status, void *seen)
{
    (void)event, (void)status;
    EXPECT(all_are(result, LARGE, 8));
    sem_post(seen);
}

static void CL_CALLBACK look_in_native_kernel(void *unused)
{
    (void)unused;
    EXPECT(all_are(result, LARGE, 8));
    set_all(result, LARGE, 9);
}

SCENARIO(download_is_used_by_later_commands)
{
    cl_mem copy = buffer_with(0, LARGE_BYTES, NULL);
    cl_event gate = new_gate(&e), marker;
    download(result, LARGE_BYTES, gate);
    CK(clEnqueueWriteBuffer(e.q, copy, CL_FALSE, 0, LARGE_BYTES, result, 0, NULL, NULL));
    download(result, LARGE_BYTES, NULL);
    download(result + LARGE / 2, LARGE_BYTES / 2, NULL);
    open_gate(gate);
    CK(clEnqueueWriteBuffer(e.q, copy, CL_TRUE, BYTES, LARGE_BYTES - BYTES, result, 0, NULL, NULL));
    EXPECT(buffer_is(e.q, copy, N, 8));

    sem_t seen;
    sem_init(&seen, 0, 0);
    download(result, LARGE_BYTES, NULL);
    CK(clEnqueueMarkerWithWaitList(e.q, 0, NULL, &marker));
    CK(clSetEventCallback(marker, CL_COMPLETE, look_in_callback, &seen));
    CK(clFlush(e.q));
    await(&seen);
    CK(clReleaseEvent(marker));

    download(result, LARGE_BYTES, NULL);
    CK(clEnqueueNativeKernel(e.q, look_in_native_kernel, NULL, 0, 0, NULL, NULL, 0, NULL, NULL));
    CK(clFinish(e.q));
    EXPECT(all_are(result, LARGE, 9));
    CK(clReleaseMemObject(copy));
}

static sigjmp_buf recovery;

static void recover(int number)
{
    siglongjmp(recovery, number);
}

SCENARIO(own_faults_and_forks_work_beside_a_download)
{
    const volatile char *shut = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, recover);
    download(result, LARGE_BYTES, NULL);
    if (!sigsetjmp(recovery, 1))
        EXPECT(*shut && !"reached");
    download(result, LARGE_BYTES, NULL);
    if (!sigsetjmp(recovery, 1))
        EXPECT(raise(SIGSEGV) && !"reached");
    download(result, LARGE_BYTES, NULL);
    int status = -1;
    if (fork() == 0)
        _exit(result[LARGE / 2] == 9);
    EXPECT(wait(&status) > 0 && status == 0);
    CK(clFinish(e.q));
    EXPECT(signal(SIGSEGV, SIG_DFL) == recover);
}
