#include "runtime/core/objects.h"
#include "runtime/core/pool.h"
#include "runtime/cpu/backend.h"
#include "runtime/device/backend.h"

#include <stdlib.h>
#include <string.h>

static const struct backend *const backends[] = {&cpu_backend, &opencl_backend, &level_zero_backend};

const char *xgraph_last_error(void)
{
    return error_message();
}

/* An older caller's options are shorter, and a newer one's are fine as long as it leaves the new fields zero. */
static xgraph_status read_options(const xgraph_context_options *given, xgraph_context_options *options)
{
    *options = (xgraph_context_options){0};
    if (!given)
        return XGRAPH_OK;
    REQUIRE_ARGUMENT(given->size >= offsetof(xgraph_context_options, allocator) + sizeof given->allocator,
                     "set the options' size to sizeof(xgraph_context_options)");
    for (size_t i = sizeof *options; i < given->size; i++)
        REQUIRE(!((const char *)given)[i], XGRAPH_UNSUPPORTED, "an option needs a newer version of xgraph");
    memcpy(options, given, MIN(given->size, sizeof *options));
    REQUIRE_ARGUMENT(!options->threads || (options->threads->parallel_for && options->threads->concurrency > 0),
                     "a thread pool needs a parallel_for and a concurrency of at least 1");
    REQUIRE_ARGUMENT(!options->allocator || (options->allocator->allocate && options->allocator->free),
                     "an allocator needs both of its functions");
    return XGRAPH_OK;
}

static xgraph_status find_backend(const char *name, const struct backend **backend)
{
    for (size_t i = 0; i < COUNT_OF(backends); i++) {
        *backend = backends[i];
        if (!name || !strcmp(name, backends[i]->name))
            return XGRAPH_OK;
    }
    return FAIL(XGRAPH_UNSUPPORTED, "there is no back end '%s': choose cpu, opencl or level-zero", name);
}

xgraph_status xgraph_list_devices(const char *backend, void (*visitor)(int device, const char *name, void *user),
                                  void *user)
{
    REQUIRE_NOT_NULL(visitor);
    const struct backend *found;
    TRY(find_backend(backend, &found));
    if (found->list)
        return found->list(found, visitor, user);
    visitor(0, found->name, user);
    return XGRAPH_OK;
}

static xgraph_status start(xgraph_context *context, const xgraph_context_options *options)
{
    if (options->allocator)
        context->allocator = *options->allocator;
    TRY(context->backend->open(context, options->device));
    if (!options->threads)
        TRY(pool_create(options->thread_count, &context->own_pool));
    context->threads = options->threads ? *options->threads : pool_threads(context->own_pool);
    return XGRAPH_OK;
}

xgraph_status xgraph_context_create(const xgraph_context_options *options, xgraph_context **context)
{
    REQUIRE_NOT_NULL(context);
    xgraph_context_options chosen;
    const struct backend *backend;
    TRY(read_options(options, &chosen));
    TRY(find_backend(chosen.backend, &backend));
    xgraph_context *made = malloc(sizeof *made);
    REQUIRE_MEMORY(made);
    *made = (xgraph_context){.references = 1, .backend = backend, .registry.lock = PTHREAD_MUTEX_INITIALIZER};
    xgraph_status status = start(made, &chosen);
    if (status)
        context_release(made);
    else
        *context = made;
    return status;
}

xgraph_context *context_retain(xgraph_context *context)
{
    context->references++;
    return context;
}

void context_release(xgraph_context *context)
{
    if (--context->references)
        return;
    if (context->device && context->backend->close)
        context->backend->close(context);
    pool_destroy(context->own_pool);
    pthread_mutex_destroy(&context->registry.lock);
    free(context);
}

void xgraph_context_destroy(xgraph_context *context)
{
    if (context)
        context_release(context);
}

xgraph_status context_allocate(xgraph_context *context, size_t bytes, void **memory)
{
    *memory = bytes <= PTRDIFF_MAX / 2 ? xgraph_traced_allocate(context, MAX(bytes, 1)) : NULL;
    REQUIRE(*memory, XGRAPH_OUT_OF_MEMORY, "out of memory: the %s back end cannot allocate %zu bytes",
            context->backend->name, bytes);
    return XGRAPH_OK;
}

void context_free(xgraph_context *context, void *memory)
{
    if (memory)
        xgraph_traced_free(context, memory);
}

xgraph_status xgraph_allocate(xgraph_context *context, size_t bytes, void **memory)
{
    REQUIRE_NOT_NULL(context && memory);
    return context_allocate(context, bytes, memory);
}

void xgraph_free(xgraph_context *context, void *memory)
{
    if (context)
        context_free(context, memory);
}
