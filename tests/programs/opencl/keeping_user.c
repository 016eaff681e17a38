/* usage: keeping_user HABIT STEPS. A correct user of keeping_library.c, but for two of the habits. */
#include "case.h"

cl_context library_open(void);
void library_step(const char *habit, int step, int steps);

int main(int argc, char **argv)
{
    NEED(argc == 3);
    cl_context context = library_open();
    for (int step = 0, steps = atoi(argv[2]); step < steps; step++)
        library_step(argv[1], step, steps);
    if (strcmp(argv[1], "own-buffer") == 0)
        NEED(clCreateBuffer(context, CL_MEM_READ_WRITE, BYTES, NULL, NULL));
    if (strcmp(argv[1], "own-reference") == 0)
        CK(clRetainContext(context));
    return 0;
}
