// expect: bad-launch
// severity: warning
// needs: nvidia-smi
// build: nvcc -g -O1 -lineinfo -arch=native -I$CASES $SRC
// A block has at most 1024 threads. The launch is refused, and nothing tells a program that does not ask.
#include "cuda_case.h"

int main(int argc, char **argv)
{
    int bug = is_bug(argc, argv);
    case_open();
    int *data = new_buffer(0);
    fill<<<1, bug ? 4096 : N>>>(data, 1); /* HERE */
    EXPECT(buffer_is(0, data, N, 1));
    return case_close();
}
