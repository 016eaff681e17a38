#include "tracer/model/threads/kinship.h"

#include <string.h>

enum { FOLLOWED_THREADS = 256 };

static struct followed {
    int number;
    pthread_t heir; /* the thread itself, and then whoever joins that */
} followed[FOLLOWED_THREADS];

void kinship_started(struct thread *creator, struct thread *thread)
{
    creator->age.newest_child = thread->number;
    if (thread->born_in_driver) /* it does nobody's work in particular */
        return;
    thread->ancestors[0] = creator->number + 1;
    memcpy(thread->ancestors + 1, creator->ancestors, sizeof thread->ancestors - sizeof *thread->ancestors);
}

bool kinship_started_since(const struct thread *thread, struct thread_age ancestor)
{
    int child = thread->number;
    for (unsigned i = 0; i < THREAD_ANCESTORS; child = thread->ancestors[i++] - 1)
        if (thread->ancestors[i] == ancestor.number + 1)
            return child > ancestor.newest_child;
    return false;
}

void kinship_follow(const struct thread *thread)
{
    struct followed *slot = &followed[thread->number % FOLLOWED_THREADS];
    STORE(slot->heir, thread->id);
    STORE(slot->number, thread->number);
}

void kinship_joined(const struct thread *joiner, pthread_t ended)
{
    for (struct followed *slot = followed; slot < followed + FOLLOWED_THREADS; slot++)
        if (LOAD(slot->heir) == ended)
            STORE(slot->heir, joiner->id);
}

bool kinship_has_joined(const struct thread *joiner, int number)
{
    const struct followed *slot = &followed[(unsigned)number % FOLLOWED_THREADS];
    return LOAD(slot->number) == number && LOAD(slot->heir) == joiner->id;
}
