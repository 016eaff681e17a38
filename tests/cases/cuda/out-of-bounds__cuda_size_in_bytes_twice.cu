// expect: out-of-bounds
// needs: nvidia-smi
// build: nvcc -g -O1 -lineinfo -arch=native -I$CASES $SRC
// A size that is in bytes already is multiplied again.
#include "cuda_case.h"

int main(int argc, char **argv)
{
    static int values[BYTES];
    int bug = is_bug(argc, argv);
    int *data = new_buffer(0);
    TRY(cudaMemcpy(data, values, (bug ? BYTES : N) * sizeof(int), cudaMemcpyHostToDevice)); /* HERE */
    return case_close();
}
