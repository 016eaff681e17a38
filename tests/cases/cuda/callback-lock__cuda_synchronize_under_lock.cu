// expect: callback-lock
// needs: nvidia-smi
// severity: warning
// build: nvcc -g -O1 -lineinfo -arch=native -I$CASES $SRC
// A stream is synchronized under a lock that its host function takes. The function has long run here;
// with other timing, each would wait for the other.
#include <mutex>

#include "cuda_case.h"

static std::mutex results_lock;
static int results;

static void CUDART_CB publish(void *)
{
    std::lock_guard<std::mutex> held(results_lock);
    results++;
}

int main(int argc, char **argv)
{
    int bug = is_bug(argc, argv);
    case_open();
    cudaStream_t work = new_stream();
    CK(cudaLaunchHostFunc(work, publish, NULL));
    usleep(500000);

    if (!bug)
        CK(cudaStreamSynchronize(work));
    results_lock.lock();
    if (bug)
        CK(cudaStreamSynchronize(work)); /* HERE */
    EXPECT(results == 1);
    results_lock.unlock();

    CK(cudaStreamDestroy(work));
    return case_close();
}
