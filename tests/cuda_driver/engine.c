#include "driver.h"

struct job {
    struct operation operation;
    struct job *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static struct job *first, **last = &first;
static uint64_t submitted, done;
static __thread bool is_worker;

CUresult enter(void)
{
    if (is_worker)
        return CUDA_ERROR_NOT_PERMITTED;
    pthread_mutex_lock(&lock);
    return CUDA_SUCCESS;
}

void leave(const CUresult *entered)
{
    if (!*entered)
        pthread_mutex_unlock(&lock);
}

static void run(const struct operation *work)
{
    if (work->function)
        work->function(work->data);
    for (size_t slice = 0; work->to && slice < work->depth; slice++) {
        for (size_t row = 0; row < work->height; row++) {
            char *to = work->to + slice * work->to_slice + row * work->to_pitch;
            if (work->from)
                memmove(to, work->from + slice * work->from_slice + row * work->from_pitch, work->width);
            for (size_t i = 0; !work->from && i < work->width; i++)
                to[i] = (char)(work->value >> i % 4 * 8);
        }
    }
    if (work->owns_source)
        free((void *)work->from);
}

static void *work(void *unused)
{
    is_worker = true;
    pthread_mutex_lock(&lock);
    for (;;) {
        while (!first)
            pthread_cond_wait(&changed, &lock);
        struct job *job = first;
        if (!(first = job->next))
            last = &first;
        pthread_mutex_unlock(&lock);
        run(&job->operation);
        free(job);
        pthread_mutex_lock(&lock);
        done++;
        pthread_cond_broadcast(&changed);
    }
    return unused;
}

uint64_t engine_submit(const struct operation *operation)
{
    pthread_t worker;
    if (!submitted)
        pthread_create(&worker, NULL, work, NULL);
    struct job *job = *last = calloc(1, sizeof *job);
    job->operation = *operation;
    last = &job->next;
    pthread_cond_broadcast(&changed);
    return ++submitted;
}

uint64_t engine_last_ticket(void)
{
    return submitted;
}

bool engine_is_done(uint64_t ticket)
{
    return done >= ticket;
}

void engine_wait(uint64_t ticket)
{
    while (!engine_is_done(ticket))
        pthread_cond_wait(&changed, &lock);
}
