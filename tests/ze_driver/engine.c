#include "tests/ze_driver/engine.h"

#include <signal.h>
#include <stdlib.h>

#include "tests/ze_driver/device.h"
#include "tests/ze_driver/event.h"

/* One submission of a command. */
struct job {
    struct job *next;
    struct command *command;
    struct point waits[]; /* what each counter-based event stood for at submission */
};

struct engine {
    struct object object;
    struct context *context;
    bool synchronous, stopping;
    pthread_cond_t work;
    struct job *first, *last;
    uint64_t submitted, finished;
};

static void finalize_engine(void *object)
{
    release(((struct engine *)object)->context);
}

static struct object_type engine_type = {.size = sizeof(struct engine), .finalize = finalize_engine};

bool point_reached(struct point point)
{
    return !point.engine || point.engine->finished >= point.commands;
}

void point_set(struct point *stored, struct point value)
{
    retain(value.engine);
    release(stored->engine);
    *stored = value;
}

static bool has_reached(const void *point)
{
    return point_reached(*(const struct point *)point);
}

static bool is_signalled(const void *event)
{
    return ((const struct event *)event)->signalled;
}

static void await_dependencies(struct job *job)
{
    for (uint32_t i = 0; i < job->command->wait_count; i++) {
        const struct event *event = job->command->held[i];
        if (event->counter_based)
            await_progress(has_reached, &job->waits[i], UINT64_MAX);
        else
            await_progress(is_signalled, event, UINT64_MAX);
        point_set(&job->waits[i], (struct point){0});
    }
}

static void run_first_job(struct engine *engine)
{
    struct job *job = engine->first;
    struct command *command = job->command;
    await_dependencies(job);
    uint64_t start = clock_now();
    if (command->action) {
        driver_unlock();
        bool succeeded = command->action(command->parameters);
        driver_lock();
        engine->context->lost |= !succeeded;
    }
    if (command->reset)
        command->reset->signalled = false;
    if (command->signal)
        event_signal(command->signal, (ze_kernel_timestamp_data_t){start, clock_now()});
    engine->first = job->next;
    engine->finished++;
    engine->context->pending--;
    release(command);
    free(job);
    announce_progress();
}

static void *run_engine(void *object)
{
    struct engine *engine = object;
    pthread_setname_np(pthread_self(), "ze_test_engine");
    LOCK_SCOPE();
    while (engine->first || !engine->stopping) {
        if (engine->first)
            run_first_job(engine);
        else
            driver_sleep(&engine->work);
    }
    pthread_cond_destroy(&engine->work);
    release(engine);
    return NULL;
}

/* The program's signals are for its own threads; faults stay deliverable. */
static bool start_thread(struct engine *engine)
{
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGFPE);
    sigdelset(&blocked, SIGILL);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    pthread_t thread;
    bool started = pthread_create(&thread, NULL, run_engine, engine) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started)
        pthread_detach(thread);
    return started;
}

ze_result_t engine_start(struct context *context, const ze_command_queue_desc_t *desc, struct engine **out)
{
    REQUIRE(desc->ordinal == 0 && desc->index < QUEUES_PER_GROUP, INVALID_ARGUMENT);
    struct engine *engine = object_new(&engine_type);
    REQUIRE(engine, OUT_OF_HOST_MEMORY);
    engine->context = retain(context);
    engine->synchronous = desc->mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS;
    pthread_cond_init(&engine->work, NULL);
    if (!start_thread(engine)) {
        release(engine);
        return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    }
    *out = retain(engine); /* the first reference is the thread's */
    return ZE_RESULT_SUCCESS;
}

void engine_stop(struct engine *engine)
{
    engine->stopping = true;
    pthread_cond_signal(&engine->work);
    release(engine);
}

struct point engine_end(struct engine *engine)
{
    return (struct point){engine, engine->submitted};
}

ze_result_t engine_submit(struct engine *engine, struct command *command)
{
    /* To replay a graph, SYCL's legacy adapter resets an event on a queue and then waits for it on an immediate list,
     * with nothing to order the two. That works only if an idle queue is quicker than the host's next call. */
    if (command->reset && !engine->first) {
        command->reset->signalled = false;
        return ZE_RESULT_SUCCESS;
    }
    struct job *job = calloc(1, sizeof *job + command->wait_count * sizeof *job->waits);
    REQUIRE(job, OUT_OF_HOST_MEMORY);
    job->command = retain(command);
    for (uint32_t i = 0; i < command->wait_count; i++)
        point_set(&job->waits[i], ((struct event *)command->held[i])->point);
    *(engine->first ? &engine->last->next : &engine->first) = job;
    engine->last = job;
    engine->submitted++;
    engine->context->pending++;
    if (command->signal && command->signal->counter_based)
        point_set(&command->signal->point, engine_end(engine));
    pthread_cond_signal(&engine->work);
    return ZE_RESULT_SUCCESS;
}

ze_result_t engine_synchronize(struct engine *engine, uint64_t timeout)
{
    struct point end = engine_end(retain(engine));
    ze_result_t result =
        await_progress(has_reached, &end, timeout) ? context_status(engine->context) : ZE_RESULT_NOT_READY;
    release(engine);
    return result;
}

ze_result_t engine_end_submission(struct engine *engine)
{
    return engine->synchronous ? engine_synchronize(engine, UINT64_MAX) : ZE_RESULT_SUCCESS;
}
