// expect: reentrant-execution
// A plan waits for its own work by running queued jobs, and the next job runs the same plan.
// The fix gives that job a plan of its own: nesting different instances is legal.
// build: gcc -g -O1 -Wall -Wextra -Ibuild/include $SRC
#include <string.h>
#include <xpusan.h>

struct plan {
    int scratch;
};
static struct plan *queued;

static int execute(struct plan *plan, int input)
{
    xpusan_enter(plan, "plan"); /* HERE */
    plan->scratch = input;
    if (queued) {
        struct plan *stolen = queued;
        queued = NULL;
        execute(stolen, -1);
    }
    int result = plan->scratch;
    xpusan_leave(plan);
    return result;
}

int main(int argc, char **argv)
{
    struct plan first, second;
    queued = argc == 2 && !strcmp(argv[1], "bug") ? &first : &second;
    return execute(&first, 7) != 7;
}
