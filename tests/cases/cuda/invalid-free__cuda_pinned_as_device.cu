// expect: invalid-free
// needs: nvidia-smi
// build: nvcc -g -O1 -lineinfo -arch=native -I$CASES $SRC
// Pinned memory goes to the deallocator of device memory.
#include "cuda_case.h"

int main(int argc, char **argv)
{
    int bug = is_bug(argc, argv);
    int *staging = new_pinned(0);
    TRY(bug ? cudaFree(staging) : cudaFreeHost(staging)); /* HERE */
    return case_close();
}
