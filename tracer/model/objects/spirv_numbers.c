/* An id keeps what its instruction last gave it. A private variable keeps what was stored first, until the next store. */
#include "tracer/model/objects/spirv_numbers.h"

static bool has_type(const struct module *module, uint32_t at, SpvOp type)
{
    return opcode_of(module, id_in(module, at, 1)->definition) == type;
}

static struct number estimated(const struct module *module, uint32_t at, struct estimate estimate)
{
    return (struct number){estimate, .type = id_in(module, at, 1)->definition};
}

/* The result of `at`, which is the part of an argument from this byte on. */
static struct number part_of(const struct module *module, uint32_t at, struct number whole, uint64_t offset)
{
    uint32_t bytes = id_in(module, at, 1)->bytes;
    if (!has_type(module, at, SpvOpTypeInt))
        return (struct number){.argument = offset ? NULL : whole.argument};
    return estimated(module, at, parameter_estimate(whole.argument, offset, bytes));
}

void numbers_take_parameter(const struct module *module, uint32_t at, uint32_t index)
{
    const struct parameter *argument = &module->launched->parameters[index];
    id_in(module, at, 2)->number = has_type(module, at, SpvOpTypeInt)
                                       ? estimated(module, at, parameter_own_estimate(argument))
                                       : (struct number){.argument = argument, .was_stored = true};
}

struct number number_in(const struct module *module, uint32_t at, uint32_t index)
{
    uint32_t definition = id_in(module, at, index)->definition;
    switch (opcode_of(module, definition)) {
    case SpvOpConstantTrue:
        return estimated(module, definition, exactly(1));
    case SpvOpConstantFalse:
    case SpvOpConstantNull:
        return estimated(module, definition, exactly(0));
    case SpvOpConstant: {
        uint32_t bytes = id_in(module, definition, 1)->bytes;
        uint64_t value = constant_in(module, at, index) | (bytes == 8 ? operand(module, definition, 4) : 0ULL) << 32;
        bool is_natural = has_type(module, definition, SpvOpTypeInt) && bytes - 1 < 8 && !(value >> (8 * bytes - 1));
        return estimated(module, definition, is_natural ? exactly(value) : UNKNOWN_NUMBER);
    }
    default:
        return id_in(module, at, index)->number;
    }
}

static struct estimate estimate_built_in(const struct module *module, uint32_t built_in)
{
    switch (built_in) {
    case SpvBuiltInGlobalInvocationId:
        return signature_first_index(module->launched);
    case SpvBuiltInLocalInvocationId:
    case SpvBuiltInWorkgroupId:
        return exactly(0);
    case SpvBuiltInGlobalSize:
    case SpvBuiltInWorkgroupSize:
    case SpvBuiltInNumWorkgroups:
        return at_least(1);
    default:
        return UNKNOWN_NUMBER;
    }
}

static struct number held_at(const struct module *module, struct value pointer)
{
    return pointer.variable && !pointer.span && !pointer.is_mixed ? module->ids[pointer.variable].number
                                                                  : (struct number){0};
}

static struct number load(const struct module *module, uint32_t at, struct value pointer)
{
    struct number held = held_at(module, pointer);
    if (id_in(module, at, 3)->built_in)
        return estimated(module, at, estimate_built_in(module, id_in(module, at, 3)->built_in));
    if (held.argument)
        return part_of(module, at, held, pointer.offset);
    bool is_whole = !pointer.offset && held.type == id_in(module, at, 1)->definition;
    return estimated(module, at, is_whole ? held.estimate : UNKNOWN_NUMBER);
}

static void store(const struct module *module, struct value pointer, struct number number)
{
    struct number *held = &module->ids[pointer.variable].number;
    *held = held->was_stored || pointer.offset || pointer.span || pointer.is_mixed ? (struct number){0} : number;
    held->was_stored = true;
}

/* An optimizer adds a negative constant where the source subtracts. */
static struct estimate add(const struct module *module, uint32_t at, struct estimate a, struct estimate b)
{
    uint32_t constant = id_in(module, at, 4)->definition, low = operand(module, constant, 3);
    bool is_negative =
        opcode_of(module, constant) == SpvOpConstant && low > INT32_MAX && operand(module, constant, 4) == UINT32_MAX;
    return is_negative ? estimate_difference(a, exactly(-low)) : estimate_sum(a, b);
}

static struct estimate call_library(const struct module *module, uint32_t at)
{
    enum { SIGNED_MINIMUM = 158, UNSIGNED_MINIMUM, SIGNED_MAD24 = 167, UNSIGNED_MAD24, SIGNED_MUL24, UNSIGNED_MUL24 };
    struct estimate a = number_in(module, at, 5).estimate, b = number_in(module, at, 6).estimate;
    switch (operand(module, at, 3) == module->library ? operand(module, at, 4) : 0) {
    case SIGNED_MINIMUM ... UNSIGNED_MINIMUM:
        return estimate_minimum(a, b);
    case SIGNED_MAD24 ... UNSIGNED_MAD24:
        return estimate_sum(estimate_product(a, b), number_in(module, at, 7).estimate);
    case SIGNED_MUL24 ... UNSIGNED_MUL24:
        return estimate_product(a, b);
    default:
        return UNKNOWN_NUMBER;
    }
}

static struct estimate compute(const struct module *module, uint32_t at)
{
    struct estimate a = number_in(module, at, 3).estimate, b = number_in(module, at, 4).estimate,
                    c = number_in(module, at, 5).estimate;
    switch (opcode_of(module, at)) {
    case SpvOpExtInst:
        return call_library(module, at);
    case SpvOpUConvert ... SpvOpSConvert:
    case SpvOpVectorExtractDynamic:
        return a;
    case SpvOpCompositeInsert:
        return opcode_of(module, id_in(module, at, 4)->definition) == SpvOpUndef ? a : estimate_either(a, b);
    case SpvOpIAdd:
        return add(module, at, a, b);
    case SpvOpBitwiseOr:
        return is_surely_zero(a) ? b : UNKNOWN_NUMBER;
    case SpvOpISub:
        return estimate_difference(a, b);
    case SpvOpIMul:
        return estimate_product(a, b);
    case SpvOpUDiv ... SpvOpSDiv:
        return estimate_quotient(a, b);
    case SpvOpShiftRightLogical ... SpvOpShiftRightArithmetic:
        return estimate_shift_right(a, b);
    case SpvOpShiftLeftLogical:
        return estimate_shift_left(a, b);
    case SpvOpUMod ... SpvOpSMod:
    case SpvOpBitwiseAnd:
        return estimate_if_zero(a);
    case SpvOpLogicalAnd:
        return estimate_and(a, b);
    case SpvOpLogicalOr:
        return estimate_or(a, b);
    case SpvOpLogicalNot:
        return estimate_not(a);
    case SpvOpSelect:
        return is_surely_true(a) ? b : is_surely_zero(a) ? c : estimate_either(b, c);
    case SpvOpIEqual:
        return estimate_not(estimate_unequal(a, b));
    case SpvOpINotEqual:
    case SpvOpLogicalNotEqual:
        return estimate_unequal(a, b);
    case SpvOpUGreaterThan ... SpvOpSGreaterThan:
        return estimate_less(b, a);
    case SpvOpUGreaterThanEqual ... SpvOpSGreaterThanEqual:
        return estimate_not(estimate_less(a, b));
    case SpvOpULessThan ... SpvOpSLessThan:
        return estimate_less(a, b);
    case SpvOpULessThanEqual ... SpvOpSLessThanEqual:
        return estimate_not(estimate_less(b, a));
    case SpvOpImageQuerySizeLod ... SpvOpImageQuerySize:
        return at_least(1);
    default:
        return UNKNOWN_NUMBER;
    }
}

/* Narrow numbers overflow all the time, and a vector may have such lanes. */
static struct estimate fitted(const struct module *module, uint32_t at, struct estimate estimate)
{
    const struct id *type = id_in(module, at, 1);
    if (has_type(module, at, SpvOpTypeVector))
        type = id_in(module, type->definition, 2);
    return type->bytes >= sizeof(int) || (estimate.is_exact && estimate.least <= INT8_MAX) ? estimate : UNKNOWN_NUMBER;
}

void numbers_step(const struct module *module, uint32_t at, struct value first, struct value second)
{
    struct id *result = id_in(module, at, 2);
    struct number whole = number_in(module, at, 3);
    switch (opcode_of(module, at)) {
    case SpvOpVariable:
        result->number = (struct number){.was_stored = length_of(module, at) > 4};
        break;
    case SpvOpLoad:
        result->number = load(module, at, first);
        break;
    case SpvOpStore:
        store(module, first, number_in(module, at, 2));
        break;
    case SpvOpCopyMemory ... SpvOpCopyMemorySized:
        store(module, first, (struct number){.argument = second.offset ? NULL : held_at(module, second).argument});
        break;
    case SpvOpBitcast:
    case SpvOpAccessChain ... SpvOpPtrAccessChain:
    case SpvOpInBoundsPtrAccessChain:
        result->built_in = id_in(module, at, 3)->built_in;
        break;
    case SpvOpCompositeExtract:
        result->number =
            whole.argument && type_is_vector(whole.argument->type, strlen(whole.argument->type))
                ? part_of(module, at, whole, (uint64_t)operand(module, at, 4) * id_in(module, at, 1)->bytes)
                : estimated(module, at, whole.estimate);
        break;
    case SpvOpExtInst:
    case SpvOpVectorExtractDynamic:
    case SpvOpCompositeInsert:
    case SpvOpImageQuerySizeLod ... SpvOpImageQuerySize:
    case SpvOpUConvert ... SpvOpSConvert:
    case SpvOpIAdd ... SpvOpBitwiseAnd:
        result->number = estimated(module, at, fitted(module, at, compute(module, at)));
        break;
    default:
        break;
    }
    module->ids[0] = (struct id){0};
}
