/* Adds ONNX nodes to the graph. A local function's nodes take the place of each call. They and the nodes of bodies lie in
 * a scope, whose number is added to the names that it defines. */
#include "runtime/onnx/import.h"
#include "runtime/operators/table.h"

#include <stdio.h>
#include <stdlib.h>

enum { MAX_SCOPE_DEPTH = 32, MAX_INLINING_WORK = 1 << 28, WORK_OF_A_CALL = 1 << 10 };
enum { NODE_OVERLOAD = 8, FUNCTION_OVERLOAD = 13 };

/* One node while it is being added. */
struct site {
    const Onnx__NodeProto *proto;
    struct scope *scope;
    struct arena scratch;
    char op[128];
    const char *name, **inputs, **outputs;
    struct value_list captures;
};

/* A call has a function, and a body has none. The model's own graph has no site. */
struct scope {
    struct import *import;
    struct site *site;
    const struct local_function *function;
    unsigned number, depth;
    const struct node **nodes; /* of a body, with those of the calls in it */
    size_t node_count;
};

/* A small file must not take gigabytes or minutes to inline. */
static xgraph_status spend(struct import *import, size_t work)
{
    import->inlining_work += work;
    REQUIRE_MODEL(import->inlining_work <= MAX_INLINING_WORK, "the model's functions are too large to inline");
    return XGRAPH_OK;
}

static xgraph_status open_scope(struct site *site, const struct local_function *function, struct scope *scope)
{
    struct import *import = site->scope->import;
    REQUIRE_MODEL(site->scope->depth < MAX_SCOPE_DEPTH,
                  "calls and bodies are nested over %d deep, or a function calls itself", MAX_SCOPE_DEPTH);
    *scope = (struct scope){import, site, function, ++import->scopes, .depth = site->scope->depth + 1};
    return spend(import, WORK_OF_A_CALL + (function ? function->bytes : 0));
}

static xgraph_status local_name(const struct scope *scope, const char *name, struct arena *scratch, const char **local)
{
    *local = name;
    if (!scope->site || !*name)
        return XGRAPH_OK;
    size_t bytes = strlen(name) + sizeof "@4294967295";
    char *text = arena_allocate(scratch, bytes, 1);
    REQUIRE_MEMORY(text);
    snprintf(text, bytes, "%s@%u", name, scope->number);
    *local = text;
    return XGRAPH_OK;
}

/* The graph's name for what a scope calls `name`. A body captures what it does not define. */
static xgraph_status resolve(struct scope *scope, const char *name, struct arena *scratch, const char **resolved)
{
    TRY(local_name(scope, name, scratch, resolved));
    struct site *site = scope->site;
    struct value *value = graph_find(scope->import->graph, *resolved);
    if (!site || !*name || (value && value->origin != VALUE_UNDEFINED))
        return XGRAPH_OK;
    if (scope->function) {
        const Onnx__FunctionProto *function = scope->function->proto;
        for (size_t i = 0; i < function->n_input; i++)
            if (!strcmp(function->input[i], name))
                *resolved = i < site->proto->n_input ? site->inputs[i] : "";
        return spend(scope->import, function->n_input + strlen(*resolved));
    }
    TRY(resolve(site->scope, name, scratch, resolved));
    if (!**resolved)
        return XGRAPH_OK;
    TRY(graph_mention(scope->import->graph, *resolved, &value));
    return value_list_append(&site->captures, value);
}

static const Onnx__AttributeProto *find_named(Onnx__AttributeProto *const *attributes, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (!strcmp(or_empty(attributes[i]->name), name))
            return attributes[i];
    return NULL;
}

/* Inside a function, an attribute may stand for one of the call's. That may be absent, which gives NULL. */
static xgraph_status follow_reference(const struct scope *scope, const Onnx__AttributeProto **attribute)
{
    const char *name = or_empty((*attribute)->ref_attr_name);
    if (!*name)
        return XGRAPH_OK;
    while (scope->site && !scope->function)
        scope = scope->site->scope;
    REQUIRE_MODEL(scope->site, "it refers to '%s' outside a function", name);
    const Onnx__NodeProto *call = scope->site->proto;
    *attribute = find_named(call->attribute, call->n_attribute, name);
    if (*attribute)
        TRY(follow_reference(scope->site->scope, attribute));
    if (!*attribute)
        *attribute = find_named(scope->function->defaults, scope->function->default_count, name);
    size_t bytes = *attribute ? protobuf_c_message_get_packed_size(&(*attribute)->base) : 0;
    return spend(scope->import, call->n_attribute + scope->function->default_count + bytes);
}

static xgraph_status convert_tensor_attribute(struct import *import, const Onnx__TensorProto *proto,
                                              struct arena *scratch, xgraph_attribute *attribute)
{
    REQUIRE_MODEL(proto, "it has no tensor");
    struct onnx_tensor tensor;
    TRY(onnx_tensor_convert(proto, (struct extent){0}, &import->external, &tensor));
    void *data = arena_allocate(scratch, 1, tensor.constant->bytes);
    *attribute = (xgraph_attribute){.kind = XGRAPH_ATTRIBUTE_TENSOR, .data = data};
    attribute->desc = arena_copy(scratch, &tensor.desc, sizeof tensor.desc);
    xgraph_status status = data && attribute->desc ? constant_read(tensor.constant, data) : OUT_OF_MEMORY();
    constant_release(tensor.constant);
    return status;
}

/* Several strings become one, with spaces between them. */
static xgraph_status convert_strings(const ProtobufCBinaryData *texts, size_t count, struct arena *scratch,
                                     xgraph_attribute *attribute)
{
    size_t bytes = 1;
    for (size_t i = 0; i < count; i++)
        bytes += texts[i].len + 1;
    char *end = arena_allocate(scratch, 1, bytes);
    REQUIRE_MEMORY(end);
    *attribute = (xgraph_attribute){.kind = XGRAPH_ATTRIBUTE_STRING, .data = end};
    for (size_t i = 0; i < count; i++) {
        if (i)
            *end++ = ' ';
        if (texts[i].len)
            end = mempcpy(end, texts[i].data, texts[i].len);
    }
    return XGRAPH_OK;
}

static xgraph_status convert_attribute(struct import *import, const Onnx__AttributeProto *proto, struct arena *scratch,
                                       xgraph_attribute *attribute)
{
    switch (proto->type) {
    case ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INT:
        *attribute = (xgraph_attribute){.kind = XGRAPH_ATTRIBUTE_INTS, .count = 1, .data = &proto->i};
        return XGRAPH_OK;
    case ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INTS:
        *attribute = (xgraph_attribute){.kind = XGRAPH_ATTRIBUTE_INTS, .count = proto->n_ints, .data = proto->ints};
        return XGRAPH_OK;
    case ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__FLOAT:
        *attribute = (xgraph_attribute){.kind = XGRAPH_ATTRIBUTE_FLOATS, .count = 1, .data = &proto->f};
        return XGRAPH_OK;
    case ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__FLOATS:
        *attribute =
            (xgraph_attribute){.kind = XGRAPH_ATTRIBUTE_FLOATS, .count = proto->n_floats, .data = proto->floats};
        return XGRAPH_OK;
    case ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__STRING:
        return convert_strings(&proto->s, 1, scratch, attribute);
    case ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__STRINGS:
        return convert_strings(proto->strings, proto->n_strings, scratch, attribute);
    case ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__TENSOR:
        return convert_tensor_attribute(import, proto->t, scratch, attribute);
    default:
        return FAIL(XGRAPH_UNSUPPORTED, "only numbers, strings and tensors are supported");
    }
}

static xgraph_status add_in_scope(struct scope *scope, const Onnx__NodeProto *proto);

static xgraph_status fill_body(struct scope *scope, const Onnx__GraphProto *proto, struct body *body)
{
    xgraph_graph *graph = scope->import->graph;
    struct arena *scratch = &scope->site->scratch;
    const char *name;
    REQUIRE(!proto->n_sparse_initializer, XGRAPH_UNSUPPORTED, "sparse initializers are not supported");
    body->inputs = (struct value_list){arena_allocate(&graph->arena, proto->n_input, sizeof(void *)), proto->n_input};
    body->outputs =
        (struct value_list){arena_allocate(&graph->arena, proto->n_output, sizeof(void *)), proto->n_output};
    REQUIRE_MEMORY(body->inputs.items && body->outputs.items);
    for (size_t i = 0; i < proto->n_initializer; i++) {
        TRY(local_name(scope, or_empty(proto->initializer[i]->name), scratch, &name));
        TRY(import_initializer(scope->import, name, proto->initializer[i], (struct extent){0}));
    }
    for (size_t i = 0; i < proto->n_input; i++) {
        TRY(local_name(scope, or_empty(proto->input[i]->name), scratch, &name));
        TRY(graph_add_parameter(graph, name, &body->inputs.items[i]));
    }
    for (size_t i = 0; i < proto->n_node; i++)
        TRY(add_in_scope(scope, proto->node[i]));
    for (size_t i = 0; i < proto->n_output; i++) {
        TRY(resolve(scope, or_empty(proto->output[i]->name), scratch, &name));
        TRY(graph_mention(graph, name, &body->outputs.items[i]));
    }
    body->nodes = arena_copy(&graph->arena, scope->nodes, scope->node_count * sizeof *scope->nodes);
    body->node_count = scope->node_count;
    REQUIRE_MEMORY(body->nodes);
    return XGRAPH_OK;
}

static xgraph_status add_body(struct site *site, const char *name, const Onnx__GraphProto *proto,
                              const struct body **bodies)
{
    struct arena *arena = &site->scope->import->graph->arena;
    struct body *body = arena_allocate(arena, 1, sizeof *body);
    struct scope scope;
    REQUIRE_MODEL(proto, "it has the wrong type");
    REQUIRE_MEMORY(body && (body->name = arena_string(arena, name)));
    TRY(open_scope(site, NULL, &scope));
    body->next = *bodies;
    *bodies = body;
    xgraph_status status = fill_body(&scope, proto, body);
    free(scope.nodes);
    return status;
}

/* Also lists the node in the nearest body, if there is one. */
static xgraph_status add_to_graph(struct scope *scope, const xgraph_node *given, struct node **node)
{
    TRY(graph_add_node(scope->import->graph, given, node));
    while (scope->function)
        scope = scope->site->scope;
    if (!scope->site)
        return XGRAPH_OK;
    TRY(MAKE_ROOM(scope->nodes, scope->node_count));
    scope->nodes[scope->node_count++] = *node;
    return XGRAPH_OK;
}

static xgraph_status add_operator(struct site *site)
{
    const Onnx__NodeProto *proto = site->proto;
    struct import *import = site->scope->import;
    const struct operator_row *op;
    const struct body *bodies = NULL;
    TRY(find_operator(site->op, &op));
    xgraph_attribute *attributes = arena_allocate(&site->scratch, proto->n_attribute, sizeof *attributes);
    REQUIRE_MEMORY(attributes);
    xgraph_node given = {site->op,      site->name,      site->inputs, proto->n_input,
                         site->outputs, proto->n_output, attributes,   0};
    for (size_t i = 0; i < proto->n_attribute; i++) {
        const Onnx__AttributeProto *attribute = proto->attribute[i];
        const char *key = or_empty(attribute->name);
        TRY_IN(follow_reference(site->scope, &attribute), "attribute '%s'", key);
        if (attribute && operator_takes_graph(op, key)) {
            TRY_IN(add_body(site, key, attribute->g, &bodies), "attribute '%s'", key);
        } else if (attribute) {
            TRY_IN(convert_attribute(import, attribute, &site->scratch, &attributes[given.attribute_count]),
                   "attribute '%s'", key);
            attributes[given.attribute_count++].name = key;
        }
    }
    struct node *node;
    struct value_list captures = site->captures;
    TRY(add_to_graph(site->scope, &given, &node));
    node->bodies = bodies;
    captures.items = arena_copy(&import->graph->arena, captures.items, captures.count * sizeof *captures.items);
    REQUIRE_MEMORY(captures.items);
    node->captures = captures;
    return XGRAPH_OK;
}

static xgraph_status inline_call(struct site *site, const struct local_function *function)
{
    const Onnx__FunctionProto *proto = function->proto;
    struct scope scope;
    REQUIRE_MODEL(site->proto->n_input <= proto->n_input && site->proto->n_output <= proto->n_output,
                  "it has more inputs or outputs than its function");
    TRY(open_scope(site, function, &scope));
    for (size_t i = 0; i < proto->n_node; i++)
        TRY(add_in_scope(&scope, proto->node[i]));
    for (size_t i = 0; i < site->proto->n_output; i++) {
        const char *result;
        TRY(resolve(&scope, proto->output[i], &site->scratch, &result));
        if (*site->outputs[i])
            TRY(add_to_graph(&scope,
                             &(xgraph_node){"Identity", site->name, &result, 1, &site->outputs[i], .output_count = 1},
                             &(struct node *){0}));
    }
    return XGRAPH_OK;
}

static bool is_called_by(const Onnx__FunctionProto *function, const Onnx__NodeProto *call)
{
    if (strcmp(or_empty(function->name), or_empty(call->op_type)) != 0 ||
        strcmp(or_empty(function->domain), or_empty(call->domain)) != 0)
        return false;
    ProtobufCBinaryData has = wire_newer_string(&function->base, FUNCTION_OVERLOAD);
    ProtobufCBinaryData wants = wire_newer_string(&call->base, NODE_OVERLOAD);
    return has.len == wants.len && !memcmp(has.data, wants.data, has.len);
}

static xgraph_status add_site(struct site *site)
{
    const Onnx__NodeProto *proto = site->proto;
    struct import *import = site->scope->import;
    TRY(local_name(site->scope, site->name, &site->scratch, &site->name));
    site->inputs = arena_allocate(&site->scratch, proto->n_input, sizeof *site->inputs);
    site->outputs = arena_allocate(&site->scratch, proto->n_output, sizeof *site->outputs);
    REQUIRE_MEMORY(site->inputs && site->outputs);
    for (size_t i = 0; i < proto->n_input; i++)
        TRY(resolve(site->scope, proto->input[i], &site->scratch, &site->inputs[i]));
    for (size_t i = 0; i < proto->n_output; i++)
        TRY(local_name(site->scope, proto->output[i], &site->scratch, &site->outputs[i]));
    TRY(spend(import, import->function_count));
    for (size_t i = 0; i < import->function_count; i++)
        if (is_called_by(import->functions[i].proto, proto))
            return inline_call(site, &import->functions[i]);
    return add_operator(site);
}

static xgraph_status add_in_scope(struct scope *scope, const Onnx__NodeProto *proto)
{
    struct site site = {.proto = proto, .scope = scope};
    bool standard = is_standard_domain(proto->domain);
    snprintf(site.op, sizeof site.op, "%s%s%s", standard ? "" : proto->domain, standard ? "" : ".",
             or_empty(proto->op_type));
    site.name = *or_empty(proto->name) || !proto->n_output ? or_empty(proto->name) : proto->output[0];
    xgraph_status status = add_site(&site);
    status = note_lack(&scope->import->lacks, status, "node", site.name, site.op);
    arena_free(&site.scratch);
    free(site.captures.items);
    return status;
}

xgraph_status import_node(struct import *import, const Onnx__NodeProto *proto)
{
    return add_in_scope(&(struct scope){.import = import}, proto);
}
