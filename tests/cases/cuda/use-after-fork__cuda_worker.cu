// expect: use-after-fork
// severity: warning
// needs: nvidia-smi
// build: nvcc -g -O1 -lineinfo -arch=native -I$CASES $SRC
// A worker is forked after the runtime has started. One that only exits runs the runtime's destructors, which is no fault.
#include <sys/wait.h>

#include "cuda_case.h"

int main(int argc, char **argv)
{
    int bug = is_bug(argc, argv), *scratch;
    case_open();
    int *data = new_buffer(1);
    if (fork() == 0) {
        if (bug)
            TRY(cudaMalloc(&scratch, BYTES)); /* HERE */
        exit(0);
    }
    wait(NULL);
    EXPECT(buffer_is(0, data, N, 1));
    return case_close();
}
