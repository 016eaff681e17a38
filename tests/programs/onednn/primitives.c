/* Uses and misuses of oneDNN's primitives, in versions 2 and 3, chosen by the first argument. */
#include <oneapi/dnnl/dnnl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MUST(call) ((call) == dnnl_success ? (void)0 : (fprintf(stderr, "%s failed\n", #call), exit(3)))

#if DNNL_VERSION_MAJOR == 2
typedef struct {
    dnnl_memory_desc_t plain;
} description;
#define DESCRIBE(made, ...) MUST(dnnl_memory_desc_init_by_tag(&(made).plain, __VA_ARGS__))
#define DESCRIBED(made) (&(made).plain)
#define FORGET(made) (void)(made)
#define LAYOUT(plain) (plain)
#else
typedef dnnl_memory_desc_t description;
#define DESCRIBE(made, ...) MUST(dnnl_memory_desc_create_with_tag(&(made), __VA_ARGS__))
#define DESCRIBED(made) (made)
#define FORGET(made) MUST(dnnl_memory_desc_destroy(made))
#define LAYOUT(plain) dnnl_format_tag_any
#endif

enum { CHANNELS = 16, SIDE = 48 };

static dnnl_engine_t engine;

/* Each version gets the layouts with which it needs a scratchpad. */
static dnnl_primitive_desc_t describe_convolution(dnnl_scratchpad_mode_t mode)
{
    description image, weights;
    dnnl_dims_t ones = {1, 1};
    dnnl_primitive_attr_t attributes;
    dnnl_primitive_desc_t made;
    dnnl_post_ops_t post_ops;
    DESCRIBE(image, 4, (dnnl_dims_t){1, CHANNELS, SIDE, SIDE}, dnnl_f32, LAYOUT(dnnl_nchw));
    DESCRIBE(weights, 4, (dnnl_dims_t){CHANNELS, CHANNELS, 3, 3}, dnnl_f32, LAYOUT(dnnl_oihw));
    MUST(dnnl_primitive_attr_create(&attributes));
    MUST(dnnl_primitive_attr_set_scratchpad_mode(attributes, mode));
    MUST(dnnl_post_ops_create(&post_ops));
#if DNNL_VERSION_MAJOR == 2
    dnnl_convolution_desc_t operation;
    MUST(dnnl_post_ops_append_eltwise(post_ops, 1, dnnl_eltwise_linear, 0.5F, 3));
    MUST(dnnl_primitive_attr_set_post_ops(attributes, post_ops));
    MUST(dnnl_convolution_forward_desc_init(&operation, dnnl_forward_inference, dnnl_convolution_direct,
                                            DESCRIBED(image), DESCRIBED(weights), NULL, DESCRIBED(image), ones, ones,
                                            ones));
    MUST(dnnl_primitive_desc_create(&made, &operation, attributes, engine, NULL));
#else
    MUST(dnnl_post_ops_append_eltwise(post_ops, dnnl_eltwise_linear, 0.5F, 3));
    MUST(dnnl_primitive_attr_set_post_ops(attributes, post_ops));
    MUST(dnnl_convolution_forward_primitive_desc_create(&made, engine, dnnl_forward_inference, dnnl_convolution_direct,
                                                        image, weights, NULL, image, ones, NULL, ones, ones,
                                                        attributes));
#endif
    MUST(dnnl_post_ops_destroy(post_ops));
    MUST(dnnl_primitive_attr_destroy(attributes));
    FORGET(image);
    FORGET(weights);
    return made;
}

static dnnl_primitive_t make_convolution(dnnl_scratchpad_mode_t mode)
{
    dnnl_primitive_desc_t desc = describe_convolution(mode);
    dnnl_primitive_t primitive;
    MUST(dnnl_primitive_create(&primitive, desc)); /* create */
    MUST(dnnl_primitive_desc_destroy(desc));
    return primitive;
}

static atomic_int executing, overlaps_wanted;
static void *common_scratchpad; /* or NULL */
static pthread_mutex_t *turns;  /* or NULL */

static void *convolve(void *primitive)
{
    static const dnnl_query_t queries[] = {dnnl_query_src_md, dnnl_query_weights_md, dnnl_query_dst_md,
                                           dnnl_query_scratchpad_md};
    dnnl_exec_arg_t arguments[] = {
        {DNNL_ARG_SRC, NULL}, {DNNL_ARG_WEIGHTS, NULL}, {DNNL_ARG_DST, NULL}, {DNNL_ARG_SCRATCHPAD, NULL}};
    const_dnnl_primitive_desc_t desc;
    dnnl_stream_t stream;
    float *data[4];
    MUST(dnnl_stream_create(&stream, engine, dnnl_stream_default_flags));
    MUST(dnnl_primitive_get_primitive_desc(primitive, &desc));
    for (int i = 0; i < 4; i++) {
        size_t count = dnnl_memory_desc_get_size(dnnl_primitive_desc_query_md(desc, queries[i], 0)) / sizeof(float);
        MUST(dnnl_memory_create(&arguments[i].memory, dnnl_primitive_desc_query_md(desc, queries[i], 0), engine,
                                DNNL_MEMORY_ALLOCATE));
        MUST(dnnl_memory_get_data_handle(arguments[i].memory, (void **)&data[i]));
        while (count--)
            data[i][count] = 1;
    }
    if (common_scratchpad)
        MUST(dnnl_memory_set_data_handle(arguments[3].memory, common_scratchpad));
    do {
        if (executing++)
            overlaps_wanted--;
        if (turns)
            pthread_mutex_lock(turns);
        MUST(dnnl_primitive_execute(primitive, stream, 4, arguments)); /* execute */
        if (turns)
            pthread_mutex_unlock(turns);
        executing--;
    } while (overlaps_wanted > 0);
    MUST(dnnl_stream_wait(stream));
    printf("%g\n", data[2][0]);
    for (int i = 0; i < 4; i++)
        MUST(dnnl_memory_destroy(arguments[i].memory));
    MUST(dnnl_stream_destroy(stream));
    return NULL;
}

/* Debian's build crashes at once on a thread that has no scratchpad of its own, before two executions can overlap. */
static void *convolve_on_thread(void *primitive)
{
    dnnl_primitive_t own = make_convolution(dnnl_scratchpad_mode_library);
    convolve(primitive);
    MUST(dnnl_primitive_destroy(own));
    return NULL;
}

static void share(dnnl_scratchpad_mode_t mode)
{
    dnnl_primitive_t primitive = make_convolution(mode);
    pthread_t threads[2];
    overlaps_wanted = 200;
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, convolve_on_thread, primitive);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    MUST(dnnl_primitive_destroy(primitive));
}

static void share_scratchpad(int in_turns)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    turns = in_turns ? &mutex : NULL;
    common_scratchpad = aligned_alloc(4096, 16 << 20);
    share(dnnl_scratchpad_mode_user);
    free(common_scratchpad);
}

/* The library's own descriptors land on the addresses of destroyed ones. */
static void correct(void)
{
    for (int i = 0; i < 20; i++) {
        dnnl_primitive_t primitive = make_convolution(dnnl_scratchpad_mode_library);
        convolve(primitive);
        MUST(dnnl_primitive_destroy(primitive));
    }
}

/* Four columns of a wider matrix, whose last row ends with its block. */
static void copy_view(size_t missing_bytes)
{
    enum { ROWS = 8, COLUMNS = 4, PITCH = 64 };
    const dnnl_dims_t size = {ROWS, COLUMNS};
    description view, dense;
    dnnl_memory_t from, to;
    dnnl_primitive_desc_t desc;
    dnnl_primitive_t reorder;
    dnnl_stream_t stream;
    float *matrix = calloc(ROWS * PITCH, sizeof(float)), *copy = malloc(ROWS * COLUMNS * sizeof(float) - missing_bytes);
#if DNNL_VERSION_MAJOR == 2
    MUST(dnnl_memory_desc_init_by_strides(&view.plain, 2, size, dnnl_f32, (dnnl_dims_t){PITCH, 1}));
#else
    MUST(dnnl_memory_desc_create_with_strides(&view, 2, size, dnnl_f32, (dnnl_dims_t){PITCH, 1}));
#endif
    DESCRIBE(dense, 2, size, dnnl_f32, dnnl_ab);
    MUST(dnnl_memory_create(&from, DESCRIBED(view), engine, matrix + PITCH - COLUMNS));
    MUST(dnnl_memory_create(&to, DESCRIBED(dense), engine, malloc(1))); /* too short, but never used */
    MUST(dnnl_memory_set_data_handle(to, copy));
    MUST(dnnl_reorder_primitive_desc_create(&desc, DESCRIBED(view), engine, DESCRIBED(dense), engine, NULL));
    MUST(dnnl_primitive_create(&reorder, desc));
    MUST(dnnl_stream_create(&stream, engine, dnnl_stream_default_flags));
    const dnnl_exec_arg_t arguments[] = {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}};
    MUST(dnnl_primitive_execute(reorder, stream, 2, arguments)); /* copy */
    _Exit(0);
}

static dnnl_memory_t new_memory(const description *described, void *data)
{
    dnnl_memory_t memory;
    MUST(dnnl_memory_create(&memory, DESCRIBED(*described), engine, data));
    return memory;
}

static void execute_once(dnnl_primitive_desc_t desc, int count, const dnnl_exec_arg_t *arguments)
{
    dnnl_primitive_t primitive;
    dnnl_stream_t stream;
    MUST(dnnl_primitive_create(&primitive, desc));
    MUST(dnnl_stream_create(&stream, engine, dnnl_stream_default_flags));
    MUST(dnnl_primitive_execute(primitive, stream, count, arguments));
}

#if DNNL_VERSION_MAJOR > 2
static void multiply_by_half_of_four_bits(void)
{
    description row, half;
    dnnl_primitive_attr_t attributes;
    dnnl_primitive_desc_t desc;
    char *matrix = calloc(SIDE, SIDE);
    DESCRIBE(row, 2, ((dnnl_dims_t){1, SIDE}), dnnl_f32, dnnl_ab);
    MUST(dnnl_memory_desc_create_with_strides(&half, 2, (dnnl_dims_t){SIDE, SIDE}, dnnl_u4,
                                              (dnnl_dims_t){2L * SIDE, 1}));
    MUST(dnnl_primitive_attr_create(&attributes));
    MUST(dnnl_primitive_attr_set_fpmath_mode_v2(attributes, dnnl_fpmath_mode_strict, 1));
    MUST(dnnl_matmul_primitive_desc_create(&desc, engine, row, half, NULL, row, attributes));
    execute_once(desc, 3,
                 (dnnl_exec_arg_t[]){{DNNL_ARG_SRC, new_memory(&row, calloc(SIDE, sizeof(float)))},
                                     {DNNL_ARG_WEIGHTS, new_memory(&half, matrix + SIDE / 2)},
                                     {DNNL_ARG_DST, new_memory(&row, DNNL_MEMORY_ALLOCATE)}});
}
#endif

/* Each view is the right half of a matrix. The first is read several times over. */
static void use_halves(void)
{
    const dnnl_dims_t size = {4, SIDE, SIDE}, strides = {0, 2L * SIDE, 1};
    description half, dense;
    dnnl_primitive_desc_t desc;
    float *matrix = calloc(2L * SIDE * SIDE, sizeof *matrix);
    MUST(dnnl_set_primitive_cache_capacity(4));
#if DNNL_VERSION_MAJOR == 2
    MUST(dnnl_memory_desc_init_by_strides(&half.plain, 3, size, dnnl_f32, strides));
#else
    MUST(dnnl_memory_desc_create_with_strides(&half, 3, size, dnnl_f32, strides));
    multiply_by_half_of_four_bits();
#endif
    DESCRIBE(dense, 3, size, dnnl_f32, dnnl_abc);
    MUST(dnnl_reorder_primitive_desc_create(&desc, DESCRIBED(half), engine, DESCRIBED(dense), engine, NULL));
    execute_once(desc, 2,
                 (dnnl_exec_arg_t[]){{DNNL_ARG_FROM, new_memory(&half, matrix + SIDE)},
                                     {DNNL_ARG_TO, new_memory(&dense, DNNL_MEMORY_ALLOCATE)}});
    _Exit(0);
}

static void misuse(void)
{
    const_dnnl_primitive_desc_t desc;
    make_convolution(dnnl_scratchpad_mode_library); /* leak */
    dnnl_primitive_t primitive = make_convolution(dnnl_scratchpad_mode_library);
    MUST(dnnl_primitive_destroy(primitive));
    printf("%d\n", dnnl_primitive_get_primitive_desc(primitive, &desc)); /* use */
    printf("%d\n", dnnl_primitive_destroy(primitive));                   /* destroy again */
}

int main(int argc, char **argv)
{
    const char *scenario = argc == 2 ? argv[1] : "";
    MUST(dnnl_engine_create(&engine, dnnl_cpu, 0));
    if (!strcmp(scenario, "correct"))
        correct();
    else if (!strcmp(scenario, "misuse"))
        misuse();
    else if (!strcmp(scenario, "view") || !strcmp(scenario, "short_block"))
        copy_view(!strcmp(scenario, "view") ? 0 : 16);
    else if (!strcmp(scenario, "halves"))
        use_halves();
    else if (!strcmp(scenario, "library_scratchpad"))
        share(dnnl_scratchpad_mode_library);
    else if (!strcmp(scenario, "user_scratchpad"))
        share(dnnl_scratchpad_mode_user);
    else if (!strcmp(scenario, "common_scratchpad") || !strcmp(scenario, "common_scratchpad_in_turns"))
        share_scratchpad(strstr(scenario, "turns") != NULL);
    else
        return 2;
    MUST(dnnl_engine_destroy(engine));
    return 0;
}
