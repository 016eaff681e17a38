/* Each call is followed as if it were inlined, and a function with a loop until nothing changes. Code that is not
 * optimised keeps its pointers in private variables, so what those hold is followed too, by offset.
 *
 * `paths` are the sources that some path to a place has left alone. Numbers close paths only in a function's first pass, and
 * the later passes follow those that have come back to an earlier block. */
#include "tracer/model/objects/spirv_flow.h"

#include "tracer/model/objects/spirv_numbers.h"
#include "tracer/os/arena.h"

enum { POINTER_BYTES = 8 };

struct state {
    struct value value;
    uint32_t type;                 /* its definition */
    uint32_t frame;                /* the call in which the rest holds */
    uint64_t paths, looping_paths; /* to a label: from earlier blocks in this pass, and from later ones */
};

struct cell {
    uint32_t variable, offset;
    struct value value;
};

struct flow {
    const struct module *module;
    struct flow_result result;
    uint64_t steps_left, module_steps_left;
    uint64_t paths; /* to the current instruction */
    uint64_t subtracted;
    uint32_t repeating_frames;
    uint32_t last_frame, cell_count;
    struct cell cells[MOST_PRIVATE_POINTERS];
    struct state states[];
};

struct frame {
    struct flow *flow;
    uint32_t number, depth;
    uint32_t block; /* the current one's label */
    uint64_t to_return;
    struct value returned;
    bool has_changed, has_loop, is_repeating;
};

static size_t flow_bytes(const struct module *module)
{
    return sizeof(struct flow) + module->bound * sizeof(struct state);
}

struct flow *flow_new(const struct module *module)
{
    struct flow *flow = arena_try_alloc(flow_bytes(module));
    if (flow) {
        flow->module = module;
        flow->module_steps_left = MOST_FLOW_STEPS + (uint64_t)FLOW_STEPS_PER_WORD * module->words;
    }
    return flow;
}

void flow_free(struct flow *flow)
{
    if (flow)
        arena_free(flow, flow_bytes(flow->module));
}

/* An address that may be in either of two memories is no sure use of one. */
static void touch(struct flow *flow, uint64_t *result, struct value pointer)
{
    uint64_t sure = pointer.is_mixed || pointer.sources & (pointer.sources - 1) ? 0 : pointer.sources;
    *result |= pointer.sources;
    flow->paths &= ~sure;
}

static bool take_steps(struct flow *flow, uint64_t count)
{
    flow->steps_left -= smaller(flow->steps_left, count);
    return flow->steps_left != 0;
}

static struct state *state_in(struct flow *flow, uint32_t at, uint32_t index)
{
    return &flow->states[id_in(flow->module, at, index) - flow->module->ids];
}

static struct value value_in(const struct frame *frame, uint32_t at, uint32_t index)
{
    const struct state *state = state_in(frame->flow, at, index);
    return state->frame == frame->number ? state->value : (struct value){0};
}

static bool cell_is_in(const struct cell *cell, struct value pointer, uint64_t bytes)
{
    return cell->variable == pointer.variable && cell->offset >= pointer.offset &&
           cell->offset - pointer.offset < pointer.span + bytes;
}

/* Also what the `bytes` that it points to lead to. Each cell is emptied first, as they may form a cycle. */
static void lose_reach(struct flow *flow, struct value value, uint64_t bytes) /* NOLINT(misc-no-recursion) */
{
    touch(flow, &flow->result.lost, mixed(value));
    for (uint32_t i = 0; value.variable && i < flow->cell_count && take_steps(flow, 1); i++) {
        struct value held = flow->cells[i].value;
        if (!cell_is_in(&flow->cells[i], value, bytes) || !(held.sources || held.variable))
            continue;
        flow->cells[i].value = (struct value){0};
        numbers_forget(flow->module, held);
        lose_reach(flow, held, ANYWHERE);
    }
}

static void lose(struct flow *flow, struct value value)
{
    numbers_forget(flow->module, value);
    lose_reach(flow, value, ANYWHERE);
}

static void lose_contents(struct flow *flow, struct value pointer, uint64_t bytes)
{
    pointer.sources = 0;
    lose_reach(flow, pointer, bytes);
}

/* Of two variables, the first is kept. */
static struct value join(struct flow *flow, struct value a, struct value b)
{
    a.sources = b.sources |= a.sources;
    a.is_mixed = b.is_mixed |= a.is_mixed;
    if (!a.variable || !b.variable)
        return a.variable ? a : b;
    if (a.variable == b.variable)
        return a.offset == b.offset && a.span == b.span ? a : anywhere_in(a);
    numbers_forget(flow->module, a);
    numbers_forget(flow->module, b);
    lose_contents(flow, a, ANYWHERE);
    lose_contents(flow, b, ANYWHERE);
    return a;
}

/* Gives the result of the instruction `at` this value too. */
static void define(struct frame *frame, uint32_t at, struct value value)
{
    struct state *state = state_in(frame->flow, at, 2);
    struct value old = value_in(frame, at, 2);
    if (state == frame->flow->states)
        return;
    value = join(frame->flow, old, value);
    frame->has_changed |= value.sources != old.sources || value.variable != old.variable || value.span != old.span ||
                          (value.sources && value.is_mixed != old.is_mixed);
    *state = (struct state){value, id_in(frame->flow->module, at, 1)->definition, .frame = frame->number};
}

static struct cell *cell_at(struct flow *flow, struct value pointer)
{
    take_steps(flow, flow->cell_count / 16);
    for (uint32_t i = 0; pointer.variable && !pointer.span && i < flow->cell_count; i++)
        if (cell_is_in(&flow->cells[i], pointer, 1))
            return &flow->cells[i];
    return NULL;
}

static void store(struct flow *flow, struct value pointer, struct value value)
{
    touch(flow, &flow->result.written, pointer);
    if (!value.sources && !value.variable && !value.is_mixed)
        return;
    struct cell *cell = cell_at(flow, pointer);
    if (cell)
        cell->value = join(flow, cell->value, value);
    else if (pointer.variable && !pointer.span && flow->cell_count < MOST_PRIVATE_POINTERS)
        flow->cells[flow->cell_count++] = (struct cell){pointer.variable, pointer.offset, value};
    else
        lose(flow, value);
}

/* `bytes` is 0 where that is not known. */
static struct value load(struct flow *flow, struct value pointer, uint32_t bytes)
{
    touch(flow, &flow->result.read, pointer);
    const struct cell *cell = bytes == POINTER_BYTES ? cell_at(flow, pointer) : NULL;
    if (!cell && (!bytes || bytes >= POINTER_BYTES))
        lose_contents(flow, pointer, bytes ? bytes : ANYWHERE);
    return cell ? cell->value : (struct value){0};
}

static void copy(struct flow *flow, struct value to, struct value from, uint32_t bytes)
{
    bool may_be_empty = !bytes || bytes >= ANYWHERE;
    touch(flow, &flow->result.written, may_be_empty ? mixed(to) : to);
    touch(flow, &flow->result.read, may_be_empty ? mixed(from) : from);
    if (from.span || bytes >= ANYWHERE)
        lose_contents(flow, from, smaller(bytes, ANYWHERE));
    for (uint32_t i = 0, count = flow->cell_count; from.variable && i < count && take_steps(flow, 1); i++) {
        struct value target = to;
        target.offset += flow->cells[i].offset - from.offset;
        if (cell_is_in(&flow->cells[i], from, bytes))
            store(flow, target, flow->cells[i].value);
    }
}

/* With `has_element`, the first index steps over whole objects. */
static struct value follow_chain(const struct frame *frame, uint32_t at, bool has_element)
{
    const struct module *module = frame->flow->module;
    struct value pointer = value_in(frame, at, 3);
    if (!pointer.variable)
        return pointer;
    const struct id *type = id_in(module, state_in(frame->flow, at, 3)->type, 3);
    uint64_t element = has_element ? constant_in(module, at, 4) : 0;
    pointer = moved(pointer, element * (type->bytes ? type->bytes : ANYWHERE), 0);
    for (uint32_t i = 4 + has_element; i < length_of(module, at) && take_steps(frame->flow, 1); i++) {
        uint32_t index = constant_in(module, at, i);
        bool is_struct = opcode_of(module, type->definition) == SpvOpTypeStruct;
        const struct id *part = id_in(module, type->definition, is_struct ? 2 + index : 2);
        if (!type->bytes || (is_struct && !take_steps(frame->flow, length_of(module, type->definition) / 16)))
            return anywhere_in(pointer);
        if (is_struct)
            pointer = moved(pointer, spirv_member_offset(module, type->definition, index), 0);
        else if (index == UINT32_MAX)
            pointer = moved(pointer, 0, type->bytes - part->bytes);
        else
            pointer = moved(pointer, (uint64_t)index * part->bytes, 0);
        type = part;
    }
    return pointer;
}

static void lose_operands(struct frame *frame, uint32_t at, uint32_t first)
{
    for (uint32_t i = first; i < length_of(frame->flow->module, at); i++)
        lose(frame->flow, value_in(frame, at, i));
}

static void access_atomically(struct frame *frame, uint32_t at, uint32_t index, bool writes)
{
    struct flow_result *result = &frame->flow->result;
    struct value pointer = value_in(frame, at, index);
    result->atomic |= pointer.sources;
    touch(frame->flow, writes ? &result->written : &result->read, pointer);
    lose_operands(frame, at, index + 1);
}

/* Other sets hold debug information. */
static void call_library(struct frame *frame, uint32_t at)
{
    enum { LOAD_N = 171, STORE_N, LOAD_HALF, LOAD_HALF_N, LOAD_ALIGNED = 179, LAST_STORE = 181, PREFETCH = 185 };
    struct flow *flow = frame->flow;
    uint32_t function = operand(flow->module, at, 4);
    if (operand(flow->module, at, 3) != flow->module->library || function == PREFETCH)
        return;
    if (function == LOAD_N || function == LOAD_HALF || function == LOAD_HALF_N || function == LOAD_ALIGNED)
        load(flow, anywhere_in(value_in(frame, at, 6)), 0);
    else if (function >= STORE_N && function <= LAST_STORE)
        store(flow, anywhere_in(value_in(frame, at, 7)), value_in(frame, at, 5));
    else
        lose_operands(frame, at, 5);
    numbers_forget(flow->module, value_in(frame, at, 7));
}

static struct state *label_in(const struct frame *frame, uint32_t at, uint32_t index)
{
    struct state *label = state_in(frame->flow, at, index);
    if (label->frame != frame->number)
        *label = (struct state){.frame = frame->number};
    return label;
}

/* A number among the operands that equals a label adds a path, which can only hide a need. */
static void branch(struct frame *frame, uint32_t at, uint32_t first)
{
    struct flow *flow = frame->flow;
    const struct module *module = flow->module;
    bool is_decided = opcode_of(module, at) == SpvOpBranchConditional && !flow->repeating_frames;
    struct estimate test = is_decided ? number_in(module, at, 1).estimate : UNKNOWN_NUMBER;
    for (uint32_t i = first; i < length_of(module, at); i++) {
        uint32_t target = id_in(module, at, i)->definition;
        if (opcode_of(module, target) != SpvOpLabel)
            continue;
        struct state *label = label_in(frame, at, i);
        uint64_t paths = (i == first ? is_surely_zero(test) : is_surely_true(test)) ? 0 : flow->paths;
        frame->has_loop |= target < at;
        frame->has_changed |= target < at && paths & ~label->looping_paths;
        *(target < at ? &label->looping_paths : &label->paths) |= paths;
    }
    flow->paths = 0;
}

static void follow_numbers(const struct frame *frame, uint32_t at)
{
    const struct module *module = frame->flow->module;
    uint32_t first = opcode_of(module, at) == SpvOpLoad ? 3 : 1;
    if (module->launched)
        numbers_step(module, at, value_in(frame, at, first), value_in(frame, at, 2));
}

/* An address that is kept as a number is never a sure one. */
static struct value value_to_store(const struct frame *frame, uint32_t at)
{
    const struct module *module = frame->flow->module;
    struct value value = value_in(frame, at, 2);
    uint32_t type = opcode_of(module, id_in(module, state_in(frame->flow, at, 1)->type, 3)->definition);
    if (type == SpvOpTypePointer || type == SpvOpTypeImage)
        return one_of_several(value);
    value.is_mixed = value.sources;
    return value;
}

static void note_volatile(struct frame *frame, uint32_t at, uint32_t pointer, uint32_t mask)
{
    if (mask < length_of(frame->flow->module, at) &&
        operand(frame->flow->module, at, mask) & SpvMemoryAccessVolatileMask)
        frame->flow->result.atomic |= value_in(frame, at, pointer).sources;
}

/* This and the next return false for an instruction that is not theirs. */
static bool step_on_memory(struct frame *frame, uint32_t at)
{
    struct flow *flow = frame->flow;
    const struct module *module = flow->module;
    switch (opcode_of(module, at)) {
    case SpvOpLoad:
    case SpvOpSubgroupBlockReadINTEL:
        define(frame, at, load(flow, value_in(frame, at, 3), id_in(module, at, 1)->bytes));
        note_volatile(frame, at, 3, 4);
        return true;
    case SpvOpStore:
    case SpvOpSubgroupBlockWriteINTEL:
        store(flow, value_in(frame, at, 1), value_to_store(frame, at));
        note_volatile(frame, at, 1, 3);
        return true;
    case SpvOpCopyMemory:
        copy(flow, value_in(frame, at, 1), value_in(frame, at, 2), ANYWHERE);
        return true;
    case SpvOpCopyMemorySized:
        copy(flow, value_in(frame, at, 1), value_in(frame, at, 2), constant_in(module, at, 3));
        return true;
    case SpvOpGroupAsyncCopy:
        copy(flow, value_in(frame, at, 4), value_in(frame, at, 5), ANYWHERE);
        return true;
    case SpvOpAtomicLoad:
        access_atomically(frame, at, 3, false);
        return true;
    case SpvOpAtomicStore:
    case SpvOpAtomicFlagClear:
        access_atomically(frame, at, 1, true);
        return true;
    case SpvOpAtomicExchange ... SpvOpAtomicXor:
    case SpvOpAtomicFlagTestAndSet:
    case SpvOpAtomicFAddEXT:
    case SpvOpAtomicFMinEXT:
    case SpvOpAtomicFMaxEXT:
        access_atomically(frame, at, 3, true);
        return true;
    case SpvOpImageRead:
    case SpvOpSampledImage:
    case SpvOpImageWrite:
        touch(flow, &flow->result.lost, value_in(frame, at, opcode_of(module, at) == SpvOpImageWrite ? 1 : 3));
        return true;
    case SpvOpExtInst:
        call_library(frame, at);
        return true;
    default:
        return false;
    }
}

static bool step_on_address(struct frame *frame, uint32_t at)
{
    struct flow *flow = frame->flow;
    switch (opcode_of(flow->module, at)) {
    case SpvOpVariable:
        define(frame, at, (struct value){.variable = state_in(flow, at, 2) - flow->states});
        return true;
    case SpvOpCopyObject:
    case SpvOpConvertPtrToU:
    case SpvOpConvertUToPtr ... SpvOpBitcast:
    case SpvOpPtrCastToCrossWorkgroupINTEL:
    case SpvOpCrossWorkgroupCastToPtrINTEL:
        define(frame, at, value_in(frame, at, 3));
        return true;
    case SpvOpAccessChain:
    case SpvOpInBoundsAccessChain:
        define(frame, at, follow_chain(frame, at, false));
        return true;
    case SpvOpPtrAccessChain:
    case SpvOpInBoundsPtrAccessChain:
        define(frame, at, follow_chain(frame, at, true));
        return true;
    case SpvOpIAdd:
    case SpvOpBitwiseAnd:
    case SpvOpBitwiseOr:
        define(frame, at, mixed(anywhere_in(join(flow, value_in(frame, at, 3), value_in(frame, at, 4)))));
        return true;
    case SpvOpISub: /* the distance between two pointers leads to neither, but can lead from one to the other */
        flow->subtracted |= value_in(frame, at, 4).sources;
        define(frame, at, value_in(frame, at, 4).sources ? (struct value){0} : anywhere_in(value_in(frame, at, 3)));
        return true;
    case SpvOpSelect:
        define(frame, at, join(flow, one_of_several(value_in(frame, at, 4)), one_of_several(value_in(frame, at, 5))));
        return true;
    case SpvOpPhi:
        for (uint32_t i = 3; i < length_of(flow->module, at); i += 2)
            if (frame->is_repeating || id_in(flow->module, at, i + 1)->definition < frame->block)
                define(frame, at, one_of_several(value_in(frame, at, i)));
            else /* it comes from further on, so the next pass tells */
                define(frame, at, value_in(frame, at, i)), frame->has_changed = true;
        return true;
    default:
        return false;
    }
}

static void call(struct frame *frame, uint32_t at);

static void step(struct frame *frame, uint32_t at) /* NOLINT(misc-no-recursion) */
{
    struct flow *flow = frame->flow;
    follow_numbers(frame, at);
    switch (opcode_of(flow->module, at)) {
    case SpvOpFunctionCall:
        call(frame, at);
        break;
    case SpvOpReturnValue:
        frame->returned = join(flow, frame->returned, one_of_several(value_in(frame, at, 1)));
        __attribute__((fallthrough));
    case SpvOpReturn:
        frame->to_return |= flow->paths;
        __attribute__((fallthrough));
    case SpvOpUnreachable:
        flow->paths = 0;
        break;
    case SpvOpLabel:
        frame->block = at;
        flow->paths |= label_in(frame, at, 1)->paths | label_in(frame, at, 1)->looping_paths;
        label_in(frame, at, 1)->paths = 0;
        break;
    case SpvOpBranch:
        branch(frame, at, 1);
        break;
    case SpvOpBranchConditional:
    case SpvOpSwitch:
        branch(frame, at, 2);
        break;
    /* These compare pointers, or have numbers among their operands that may equal an id. */
    case SpvOpIEqual ... SpvOpSLessThanEqual:
    case SpvOpPtrEqual ... SpvOpPtrDiff:
    case SpvOpGenericPtrMemSemantics:
    case SpvOpLifetimeStart:
    case SpvOpLifetimeStop:
    case SpvOpLine:
    case SpvOpLoopMerge:
    case SpvOpLoopControlINTEL:
    case SpvOpFunction:
    case SpvOpFunctionParameter:
        break;
    default:
        if (!step_on_memory(frame, at) && !step_on_address(frame, at))
            lose_operands(frame, at, 1);
    }
}

static uint64_t sum_of_cells(const struct flow *flow)
{
    uint64_t sum = flow->cell_count;
    for (const struct cell *cell = flow->cells; cell < flow->cells + flow->cell_count; cell++)
        sum += cell->value.is_mixed +
               hash_word(cell->value.sources + hash_word(cell->value.variable + ((uint64_t)cell->value.span << 32)));
    return sum;
}

static void drop_variables(const struct frame *frame)
{
    struct flow *flow = frame->flow;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < flow->cell_count; i++)
        if (flow->states[flow->cells[i].variable].frame != frame->number)
            flow->cells[kept++] = flow->cells[i];
    flow->cell_count = kept;
}

static void run(struct frame *frame, uint32_t function) /* NOLINT(misc-no-recursion) */
{
    struct flow *flow = frame->flow;
    const struct module *module = flow->module;
    const uint32_t outer_repeating = flow->repeating_frames;
    uint64_t sum;
    do {
        sum = sum_of_cells(flow);
        frame->has_changed = false;
        EACH_INSTRUCTION (module, at, function) {
            if (opcode_of(module, at) == SpvOpFunctionEnd || !take_steps(flow, 1 + length_of(module, at) / 16))
                break;
            step(frame, at);
        }
        frame->is_repeating = true;
        flow->repeating_frames = outer_repeating + 1;
    } while (take_steps(flow, flow->cell_count / 16) && frame->has_loop &&
             (frame->has_changed || sum != sum_of_cells(flow)));
    flow->repeating_frames = outer_repeating;
    flow->paths = frame->to_return;
    drop_variables(frame);
}

static void call(struct frame *frame, uint32_t at) /* NOLINT(misc-no-recursion) */
{
    struct flow *flow = frame->flow;
    const struct module *module = flow->module;
    uint32_t function = id_in(module, at, 3)->definition, last = function;
    struct frame callee = {flow, ++flow->last_frame, .depth = frame->depth + 1};
    if (callee.depth > DEEPEST_FOLLOWED_CALL)
        flow->steps_left = 0;
    for (uint32_t i = 4; next_parameter(module, last) && take_steps(flow, 1); i++) {
        last = next_parameter(module, last);
        define(&callee, last, value_in(frame, at, i));
        id_in(module, last, 2)->number = number_in(module, at, i);
    }
    bool is_imported = opcode_of(module, last + length_of(module, last)) == SpvOpFunctionEnd;
    if (is_imported || opcode_of(module, function) != SpvOpFunction)
        lose_operands(frame, at, 4);
    else
        run(&callee, function);
    define(frame, at, callee.returned);
}

static bool points_to_global_memory(const struct module *module, uint32_t type)
{
    return opcode_of(module, type) == SpvOpTypePointer && spirv_class_is_global(operand(module, type, 2));
}

static struct value add_source(struct flow *flow, struct flow_source source)
{
    if (flow->result.count == MOST_FOLLOWED_POINTERS)
        return (struct value){0};
    flow->result.sources[flow->result.count] = source;
    return (struct value){.sources = UINT64_C(1) << flow->result.count++};
}

/* Makes a source of each pointer in a part of a struct. A type that has a size is made of earlier ones. */
static void add_inner_sources(struct flow *flow, uint32_t parameter, struct value part, const struct id *type,
                              unsigned depth) /* NOLINT(misc-no-recursion) */
{
    const struct module *module = flow->module;
    uint32_t at = type->definition;
    if (type->bytes < POINTER_BYTES || part.span || depth > DEEPEST_FOLLOWED_CALL || !take_steps(flow, 1))
        return;
    if (points_to_global_memory(module, at))
        store(flow, part, add_source(flow, (struct flow_source){parameter, at, part.offset, true}));
    for (uint32_t i = 2; opcode_of(module, at) == SpvOpTypeStruct && i < length_of(module, at) && take_steps(flow, i);
         i++)
        add_inner_sources(flow, parameter, moved(part, spirv_member_offset(module, at, i - 2), 0), id_in(module, at, i),
                          depth + 1);
    const struct id *element = id_in(module, at, 2);
    if (opcode_of(module, at) == SpvOpTypeArray && element->bytes >= POINTER_BYTES)
        for (uint32_t offset = 0; offset < type->bytes && flow->steps_left; offset += element->bytes)
            add_inner_sources(flow, parameter, moved(part, offset, 0), element, depth + 1);
}

/* Parameters come before the parts of structs, in case there are too many. */
static void add_sources(struct frame *frame, uint32_t function, bool are_inner)
{
    struct flow *flow = frame->flow;
    const struct module *module = flow->module;
    for (uint32_t i = 0, at = function; (at = next_parameter(module, at)) && take_steps(flow, 1); i++) {
        uint32_t type = id_in(module, at, 1)->definition;
        const struct value variable = {.variable = state_in(flow, at, 2) - flow->states};
        bool is_constant =
            opcode_of(module, type) == SpvOpTypePointer && operand(module, type, 2) == SpvStorageClassUniformConstant;
        if (module->launched)
            numbers_take_parameter(module, at, i);
        if (!are_inner &&
            (points_to_global_memory(module, type) || is_constant || opcode_of(module, type) == SpvOpTypeImage)) {
            define(frame, at, add_source(flow, (struct flow_source){i, .type = type}));
        } else if (are_inner && opcode_of(module, type) == SpvOpTypePointer &&
                   operand(module, type, 2) == SpvStorageClassFunction) {
            define(frame, at, variable);
            add_inner_sources(flow, i, variable, id_in(module, type, 3), 0);
        }
    }
}

const struct flow_result *flow_follow(struct flow *flow, uint32_t function)
{
    uint64_t steps = flow->steps_left = smaller(flow->module_steps_left, MOST_FLOW_STEPS);
    struct frame frame = {flow, .number = ++flow->last_frame};
    flow->result = (struct flow_result){0};
    flow->cell_count = flow->subtracted = 0;
    add_sources(&frame, function, false);
    add_sources(&frame, function, true);
    flow->paths = UINT64_MAX;
    if (flow->result.count)
        run(&frame, function);
    flow->result.needed = flow->paths ? ~(flow->paths | flow->subtracted) : 0;
    flow->module_steps_left -= steps - flow->steps_left;
    if (!flow->steps_left)
        flow->result.count = 0;
    return &flow->result;
}
