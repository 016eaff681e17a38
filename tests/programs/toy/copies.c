/* copies [faulty] - two queues of the toy library hand some bytes on. */
#include "toy.h"

int main(int argc, char **argv)
{
    (void)argv;
    static char source[256], middle[256], result[256];
    int is_faulty = argc > 1;
    toy_context *context;
    toy_queue *first, *second;
    if (toy_open(&context) || toy_queue_new(context, &first) || toy_queue_new(context, &second))
        return 1;
    toy_copy(first, middle, source, sizeof source);
    if (is_faulty)
        source[0]++;
    else
        toy_finish(first);
    toy_copy(second, result, middle, sizeof middle);
    toy_finish(first);
    toy_finish(second);
    toy_queue_free(first);
    if (is_faulty)
        return toy_finish(first) != -1;
    toy_queue_free(second);
    return toy_close(context);
}
