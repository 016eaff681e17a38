// expect: double-release
// needs: nvidia-smi
// build: nvcc -g -O1 -lineinfo -arch=native -I$CASES $SRC
// Two owners free one buffer.
#include "cuda_case.h"

int main(int argc, char **argv)
{
    int bug = is_bug(argc, argv);
    int *data = new_buffer(0), *copy = data;
    CK(cudaFree(data));
    TRY(cudaFree(bug ? copy : NULL)); /* HERE */
    return case_close();
}
