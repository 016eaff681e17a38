#include "runtime/command/vit.h"

#include "runtime/command/seeded.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* After a failure nothing more is added, so the functions below need not check. */
struct vit {
    xgraph_graph *graph;
    xgraph_status status;
    struct vit_size size;
    int64_t tokens;
    uint64_t seed;
    int names;
};

struct name {
    char text[32];
};

#define LIST(type, ...) (const type[]){__VA_ARGS__}, sizeof((const type[]){__VA_ARGS__}) / sizeof(type)
#define DIMS(...) LIST(int64_t, __VA_ARGS__)
#define INTS(key, ...)                                                                                   \
    (&(xgraph_attribute){key, XGRAPH_ATTRIBUTE_INTS, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), \
                         (int64_t[]){__VA_ARGS__}, NULL})
#define NODE(op, attribute, ...) node(vit, op, attribute, LIST(struct name, __VA_ARGS__))

static struct name new_name(struct vit *vit, const char *stem)
{
    struct name name;
    snprintf(name.text, sizeof name.text, "%.20s_%d", stem, vit->names++);
    return name;
}

static struct name constant(struct vit *vit, const xgraph_desc *desc, const void *data)
{
    struct name name = new_name(vit, "constant");
    if (!vit->status)
        vit->status = xgraph_graph_add_constant(vit->graph, name.text, desc, data);
    return name;
}

static struct name weights(struct vit *vit, float center, float spread, const int64_t *dims, size_t rank)
{
    xgraph_desc desc = {.type = XGRAPH_FLOAT32};
    xgraph_desc_resize(&desc, (int)rank, dims);
    size_t count = xgraph_desc_bytes(&desc) / sizeof(float);
    float *elements = malloc(xgraph_desc_bytes(&desc) + sizeof *elements);
    for (size_t i = 0; elements && i < count; i++)
        elements[i] = center + spread * seeded_float(&vit->seed);
    struct name name = constant(vit, &desc, elements);
    free(elements);
    return name;
}

static struct name node(struct vit *vit, const char *op, const xgraph_attribute *attribute, const struct name *inputs,
                        size_t count)
{
    struct name result = new_name(vit, op);
    const char *names[3] = {0}, *output = result.text;
    for (size_t i = 0; i < count; i++)
        names[i] = inputs[i].text;
    if (!vit->status)
        vit->status = xgraph_graph_add_node(
            vit->graph, &(xgraph_node){op, NULL, names, count, &output, 1, attribute, attribute != NULL});
    return result;
}

static struct name reshape(struct vit *vit, struct name x, const int64_t *dims, size_t rank)
{
    return NODE("Reshape", NULL, x, constant(vit, &(xgraph_desc){XGRAPH_INT64, 1, .dims = {(int64_t)rank}}, dims));
}

static struct name linear(struct vit *vit, struct name x, int64_t from, int64_t to)
{
    x = NODE("MatMul", NULL, x, weights(vit, 0, sqrtf(3 / (float)from), DIMS(from, to)));
    return NODE("Add", NULL, x, weights(vit, 0, 0.1F, DIMS(to)));
}

static struct name layer_norm(struct vit *vit, struct name x)
{
    struct name scale = weights(vit, 1, 0.1F, DIMS(vit->size.width));
    return NODE("LayerNormalization", NULL, x, scale, weights(vit, 0, 0.1F, DIMS(vit->size.width)));
}

static struct name split_heads(struct vit *vit, struct name x, const xgraph_attribute *order)
{
    x = linear(vit, x, vit->size.width, vit->size.width);
    return NODE("Transpose", order, reshape(vit, x, DIMS(1, vit->tokens, vit->size.heads, -1)));
}

static struct name attention(struct vit *vit, struct name x)
{
    int64_t width = vit->size.width;
    struct name queries = split_heads(vit, x, INTS("perm", 0, 2, 1, 3));
    struct name keys = split_heads(vit, x, INTS("perm", 0, 2, 3, 1));
    struct name values = split_heads(vit, x, INTS("perm", 0, 2, 1, 3));
    x = NODE("MatMul", NULL, queries, keys);
    x = NODE("Mul", NULL, x, weights(vit, sqrtf((float)vit->size.heads / (float)width), 0, DIMS(1)));
    x = NODE("MatMul", NULL, NODE("Softmax", NULL, x), values);
    x = NODE("Transpose", INTS("perm", 0, 2, 1, 3), x);
    return linear(vit, reshape(vit, x, DIMS(1, vit->tokens, width)), width, width);
}

static struct name encoder_layer(struct vit *vit, struct name x)
{
    int64_t width = vit->size.width;
    x = NODE("Add", NULL, x, attention(vit, layer_norm(vit, x)));
    struct name hidden = NODE("Gelu", NULL, linear(vit, layer_norm(vit, x), width, 4 * width));
    return NODE("Add", NULL, x, linear(vit, hidden, 4 * width, width));
}

static struct name embed(struct vit *vit, struct name image)
{
    int64_t width = vit->size.width, patch = vit->size.patch;
    struct name filters = weights(vit, 0, 1 / (float)patch, DIMS(width, 3, patch, patch));
    struct name x = NODE("Conv", INTS("strides", patch, patch), image, filters, weights(vit, 0, 0.1F, DIMS(width)));
    x = NODE("Transpose", INTS("perm", 0, 2, 1), reshape(vit, x, DIMS(1, width, -1)));
    x = NODE("Concat", INTS("axis", 1), weights(vit, 0, 1, DIMS(1, 1, width)), x);
    return NODE("Add", NULL, x, weights(vit, 0, 0.1F, DIMS(1, vit->tokens, width)));
}

static void add_network(struct vit *vit)
{
    struct vit_size size = vit->size;
    struct name image = {"image"};
    vit->status = xgraph_graph_add_input(vit->graph, image.text,
                                         &(xgraph_desc){XGRAPH_FLOAT32, 4, .dims = {1, 3, size.image, size.image}});
    struct name x = embed(vit, image);
    for (int64_t i = 0; i < size.layers; i++)
        x = encoder_layer(vit, x);
    x = layer_norm(vit, x);
    x = NODE("Gather", INTS("axis", 1), x, constant(vit, &(xgraph_desc){.type = XGRAPH_INT64}, &(int64_t){0}));
    x = linear(vit, x, size.width, size.classes);
    const char *input = x.text, *output = "logits";
    if (!vit->status)
        vit->status =
            xgraph_graph_add_node(vit->graph, &(xgraph_node){"Identity", NULL, &input, 1, &output, 1, NULL, 0});
    if (!vit->status)
        vit->status = xgraph_graph_add_output(vit->graph, output);
}

xgraph_status vit_build(struct vit_size size, xgraph_graph **graph)
{
    int64_t side = size.image / size.patch;
    struct vit vit = {.size = size, .tokens = side * side + 1};
    vit.status = xgraph_graph_create(20, &vit.graph);
    if (!vit.status)
        add_network(&vit);
    if (vit.status)
        xgraph_graph_destroy(vit.graph);
    else
        *graph = vit.graph;
    return vit.status;
}
