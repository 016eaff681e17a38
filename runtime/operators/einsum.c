/* Einsum: the operands are multiplied from left to right, and an index is summed as soon as nothing later names it. */
#include "runtime/operators/lowering.h"

#include <ctype.h>
#include <string.h>

/* A label is a letter's place among the letters, or ELLIPSIS + the place of a broadcast axis, counted from the end. */
enum { ELLIPSIS = 52, LABELS = ELLIPSIS + XGRAPH_MAX_RANK, MAX_OPERANDS = 16 };
typedef uint64_t label_set;

struct labels {
    int count;
    int at[XGRAPH_MAX_RANK];
};

/* Each label stands once, and no axis has one element. */
struct term {
    struct view view;
    struct labels labels;
};

struct einsum {
    struct builder *builder;
    int64_t lengths[LABELS];
    int mentions[LABELS];
};

static label_set set_of(const struct labels *labels)
{
    label_set set = 0;
    for (int i = 0; i < labels->count; i++)
        set |= 1ULL << labels->at[i];
    return set;
}

static int place_of(const struct labels *labels, int label)
{
    int place = 0;
    while (place < labels->count && labels->at[place] != label)
        place++;
    return place;
}

static xgraph_status add_label(struct labels *labels, int label)
{
    REQUIRE(labels->count < XGRAPH_MAX_RANK, XGRAPH_UNSUPPORTED, "a term's rank is over %d", XGRAPH_MAX_RANK);
    labels->at[labels->count++] = label;
    return XGRAPH_OK;
}

static xgraph_status add_labels(struct labels *labels, label_set set, const struct labels *in_order_of)
{
    for (int i = 0; i < in_order_of->count; i++)
        if (set >> in_order_of->at[i] & 1)
            TRY(add_label(labels, in_order_of->at[i]));
    return XGRAPH_OK;
}

/* Reads up to a comma, an arrow or the end. "..." stands for `broadcast` axes. */
static xgraph_status read_labels(const char **text, int broadcast, struct labels *labels)
{
    *labels = (struct labels){0};
    for (; **text && **text != ',' && **text != '-'; ++*text) {
        char letter = **text;
        if (!strncmp(*text, "...", 3)) {
            for (*text += 2; broadcast > 0;)
                TRY(add_label(labels, ELLIPSIS + --broadcast));
        } else if (letter != ' ') {
            REQUIRE_MODEL(isascii(letter) && isalpha(letter), "the equation has a stray '%c'",
                          isascii(letter) ? letter : '?');
            TRY(add_label(labels, letter >= 'a' ? letter - 'a' + ELLIPSIS / 2 : letter - 'A'));
        }
    }
    return XGRAPH_OK;
}

/* A label that stands twice takes the diagonal. */
static xgraph_status read_term(struct einsum *einsum, const char **text, const struct view *x, struct term *term)
{
    struct labels labels;
    TRY(read_labels(&(const char *){*text}, 0, &labels));
    TRY(read_labels(text, x->rank - labels.count, &labels));
    REQUIRE_MODEL(labels.count == x->rank, "the equation has %d indices for shape %s", labels.count, VIEW_TEXT(x));
    *term = (struct term){.view = {.buffer = x->buffer, .type = x->type, .offset = x->offset}};
    for (int i = 0; i < x->rank; i++) {
        int label = labels.at[i], place = place_of(&term->labels, label);
        einsum->mentions[label]++;
        if (x->dims[i] == 1)
            continue;
        REQUIRE_MODEL(einsum->lengths[label] == 1 || einsum->lengths[label] == x->dims[i],
                      "axis %d of shape %s must have %" PRId64 " elements", i, VIEW_TEXT(x), einsum->lengths[label]);
        if (place == term->labels.count)
            term->labels.at[term->labels.count++] = label;
        term->view.dims[place] = einsum->lengths[label] = x->dims[i];
        term->view.strides[place] += x->strides[i];
    }
    term->view.rank = term->labels.count;
    return XGRAPH_OK;
}

/* Without an arrow, it has the broadcast axes and then the letters that stand once. */
static xgraph_status read_result(const struct einsum *einsum, const char *text, struct labels *labels)
{
    int broadcast = 0;
    while (ELLIPSIS + broadcast < LABELS && einsum->mentions[ELLIPSIS + broadcast])
        broadcast++;
    bool implicit = !*text;
    REQUIRE_MODEL(implicit || !strncmp(text, "->", 2), "the equation has more terms than inputs, or a stray '-'");
    text = implicit ? "..." : text + 2;
    TRY(read_labels(&text, broadcast, labels));
    for (int label = 0; implicit && label < ELLIPSIS; label++)
        if (einsum->mentions[label] == 1)
            TRY(add_label(labels, label));
    bool valid = !*text && __builtin_popcountll(set_of(labels)) == labels->count;
    for (int i = 0; i < labels->count; i++)
        valid &= einsum->mentions[labels->at[i]] > 0;
    REQUIRE_MODEL(valid, "the equation's result must be one term of distinct indices that the inputs have");
    return XGRAPH_OK;
}

static struct shape shape_for(const struct einsum *einsum, const struct labels *labels)
{
    struct shape shape = {.rank = labels->count};
    for (int i = 0; i < labels->count; i++)
        shape.dims[i] = einsum->lengths[labels->at[i]];
    return shape;
}

static int64_t length_of(const struct einsum *einsum, label_set set)
{
    int64_t length = 1;
    for (int label = 0; label < LABELS; label++)
        length *= set >> label & 1 ? einsum->lengths[label] : 1;
    return length;
}

/* The term with its axes in the order of `labels`, which may also name axes of one element. */
static struct view arranged(const struct term *term, const struct labels *labels)
{
    int order[XGRAPH_MAX_RANK] = {0}, count = 0;
    for (int i = 0; i < labels->count; i++)
        if (place_of(&term->labels, labels->at[i]) < term->labels.count)
            order[count++] = place_of(&term->labels, labels->at[i]);
    return view_permute(&term->view, order);
}

static xgraph_status sum_others(const struct einsum *einsum, label_set kept, struct term *term)
{
    struct labels left = {0};
    unsigned axes = 0;
    TRY(add_labels(&left, kept, &term->labels));
    for (int i = 0; i < term->labels.count; i++)
        axes |= (unsigned)!(kept >> term->labels.at[i] & 1) << i;
    if (axes)
        TRY(build_reduction(einsum->builder, FUNCTION_ADD, term->view, axes, &term->view));
    term->labels = left;
    return build_reshape(einsum->builder, &term->view, shape_for(einsum, &left), &term->view);
}

/* The term as matrices, with two batch axes. */
static xgraph_status as_matrices(const struct einsum *einsum, const struct term *term, const struct labels *batch,
                                 const struct labels *rows, const struct labels *columns, struct view *result)
{
    struct labels all = *batch;
    TRY(add_labels(&all, ~0ULL, rows));
    TRY(add_labels(&all, ~0ULL, columns));
    label_set inner = batch->count ? 1ULL << batch->at[batch->count - 1] : 0;
    *result = arranged(term, &all);
    return build_reshape(einsum->builder, result,
                         SHAPE(length_of(einsum, set_of(batch) & ~inner), length_of(einsum, inner),
                               length_of(einsum, set_of(rows)), length_of(einsum, set_of(columns))),
                         result);
}

static xgraph_status contract(const struct einsum *einsum, label_set needed, struct term *a, struct term b)
{
    TRY(sum_others(einsum, needed | set_of(&b.labels), a));
    TRY(sum_others(einsum, needed | set_of(&a->labels), &b));
    label_set shared = set_of(&a->labels) & set_of(&b.labels);
    struct labels batch = {0}, depth = {0}, rows = {0}, columns = {0};
    TRY(add_labels(&batch, shared & needed, &a->labels));
    TRY(add_labels(&depth, shared & ~needed, &a->labels));
    TRY(add_labels(&rows, ~shared, &a->labels));
    TRY(add_labels(&columns, ~shared, &b.labels));
    struct view left, right;
    TRY(as_matrices(einsum, a, &batch, &rows, &depth, &left));
    TRY(as_matrices(einsum, &b, &batch, &depth, &columns, &right));
    if (depth.count)
        TRY(build_product(einsum->builder, left, right, 1, &a->view));
    else
        TRY(BUILD_FUNCTION(einsum->builder, FUNCTION_MUL, &a->view, left, right));
    a->labels = batch;
    TRY(add_labels(&a->labels, ~0ULL, &rows));
    TRY(add_labels(&a->labels, ~0ULL, &columns));
    return build_reshape(einsum->builder, &a->view, shape_for(einsum, &a->labels), &a->view);
}

xgraph_status lower_einsum(struct lowering *node)
{
    struct einsum einsum = {.builder = node->builder};
    struct term terms[MAX_OPERANDS] = {0};
    struct labels result;
    size_t count = node->node->input_count;
    const char *text = string_attribute(node, "equation", NULL);
    REQUIRE_MODEL(text, "it has no 'equation'");
    REQUIRE(count <= MAX_OPERANDS, XGRAPH_UNSUPPORTED, "it has over %d inputs", MAX_OPERANDS);
    for (int label = 0; label < LABELS; label++)
        einsum.lengths[label] = 1;
    for (size_t i = 0; i < count; i++) {
        REQUIRE_MODEL(!i || *text++ == ',', "the equation has fewer terms than inputs");
        TRY(read_term(&einsum, &text, &node->in[i], &terms[i]));
    }
    TRY(read_result(&einsum, text, &result));
    for (size_t i = 1; i < count; i++) {
        label_set needed = set_of(&result);
        for (size_t later = i + 1; later < count; later++)
            needed |= set_of(&terms[later].labels);
        TRY(contract(&einsum, needed, terms, terms[i]));
    }
    TRY(sum_others(&einsum, set_of(&result), terms));
    node->out[0] = arranged(terms, &result);
    return build_reshape(node->builder, node->out, shape_for(&einsum, &result), node->out);
}
