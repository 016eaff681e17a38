/* An id keeps what its instruction last gave it. A private variable keeps what was stored first, until the next store. */
#include "tracer/model/objects/spirv_signs.h"

static bool has_type(const struct module *module, uint32_t at, SpvOp type)
{
    return opcode_of(module, id_in(module, at, 1)->definition) == type;
}

static struct number with_sign(const struct module *module, uint32_t at, enum sign sign)
{
    return (struct number){sign, .type = id_in(module, at, 1)->definition};
}

/* The result of `at`, which is the part of an argument from this byte on. */
static struct number part_of(const struct module *module, uint32_t at, struct number whole, uint64_t offset)
{
    uint32_t bytes = id_in(module, at, 1)->bytes;
    if (!has_type(module, at, SpvOpTypeInt))
        return (struct number){.argument = offset ? NULL : whole.argument};
    return with_sign(module, at, parameter_sign(whole.argument, offset, bytes));
}

void signs_take_parameter(const struct module *module, uint32_t at, uint32_t index)
{
    const struct parameter *argument = &module->launched->parameters[index];
    id_in(module, at, 2)->number = has_type(module, at, SpvOpTypeInt)
                                       ? with_sign(module, at, parameter_own_sign(argument))
                                       : (struct number){.argument = argument, .was_stored = true};
}

struct number number_in(const struct module *module, uint32_t at, uint32_t index)
{
    uint32_t definition = id_in(module, at, index)->definition;
    switch (opcode_of(module, definition)) {
    case SpvOpConstantTrue:
        return with_sign(module, definition, SIGN_POSITIVE);
    case SpvOpConstantFalse:
    case SpvOpConstantNull:
        return with_sign(module, definition, SIGN_ZERO);
    case SpvOpConstant: {
        uint32_t bytes = id_in(module, definition, 1)->bytes;
        uint64_t value = constant_in(module, at, index) | (bytes == 8 ? operand(module, definition, 4) : 0ULL) << 32;
        bool is_natural = has_type(module, definition, SpvOpTypeInt) && bytes - 1 < 8 && !(value >> (8 * bytes - 1));
        return with_sign(module, definition, is_natural ? sign_of_constant(value) : SIGN_UNKNOWN);
    }
    default:
        return id_in(module, at, index)->number;
    }
}

static enum sign sign_of_built_in(const struct module *module, uint32_t built_in)
{
    switch (built_in) {
    case SpvBuiltInGlobalInvocationId:
        return signature_first_index(module->launched);
    case SpvBuiltInLocalInvocationId:
    case SpvBuiltInWorkgroupId:
        return SIGN_ZERO;
    case SpvBuiltInGlobalSize:
    case SpvBuiltInWorkgroupSize:
    case SpvBuiltInNumWorkgroups:
        return SIGN_POSITIVE;
    default:
        return SIGN_UNKNOWN;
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
        return with_sign(module, at, sign_of_built_in(module, id_in(module, at, 3)->built_in));
    if (held.argument)
        return part_of(module, at, held, pointer.offset);
    bool is_whole = !pointer.offset && held.type == id_in(module, at, 1)->definition;
    return with_sign(module, at, is_whole ? held.sign : SIGN_UNKNOWN);
}

static void store(const struct module *module, struct value pointer, struct number number)
{
    struct number *held = &module->ids[pointer.variable].number;
    *held = held->was_stored || pointer.offset || pointer.span || pointer.is_mixed ? (struct number){0} : number;
    held->was_stored = true;
}

/* An optimizer writes "at most 0" as "less than 1". */
static enum sign sign_of_less_in(const struct module *module, uint32_t at, uint32_t low, uint32_t high)
{
    enum sign a = number_in(module, at, low).sign, b = number_in(module, at, high).sign;
    return b && constant_in(module, at, high) == 1 ? sign_of_not(a) : sign_of_less(a, b);
}

/* Returns false for an instruction that is no such operation. */
static bool compute(const struct module *module, uint32_t at, enum sign *sign)
{
    enum sign a = number_in(module, at, 3).sign, b = number_in(module, at, 4).sign, c = number_in(module, at, 5).sign;
    switch (opcode_of(module, at)) {
    case SpvOpUConvert ... SpvOpSConvert:
        return *sign = has_type(module, at, SpvOpTypeInt) && id_in(module, at, 1)->bytes >= sizeof(int)
                           ? a
                           : sign_of_part(a),
               true;
    case SpvOpVectorExtractDynamic:
        return *sign = a, true;
    case SpvOpCompositeInsert:
        return *sign = opcode_of(module, id_in(module, at, 4)->definition) == SpvOpUndef ? a : sign_of_either(a, b),
               true;
    case SpvOpIAdd:
    case SpvOpBitwiseOr:
        return *sign = sign_of_sum(a, b), true;
    case SpvOpISub:
        return *sign = sign_of_difference(a, b), true;
    case SpvOpIMul:
    case SpvOpLogicalAnd:
        return *sign = sign_of_product(a, b), true;
    case SpvOpUDiv ... SpvOpSDiv:
    case SpvOpUMod ... SpvOpSMod:
    case SpvOpShiftRightLogical ... SpvOpShiftLeftLogical:
    case SpvOpBitwiseAnd:
        return *sign = sign_of_part(a), true;
    case SpvOpLogicalOr:
        return *sign = sign_of_or(a, b), true;
    case SpvOpLogicalNot:
        return *sign = sign_of_not(a), true;
    case SpvOpSelect:
        return *sign = !a ? sign_of_either(b, c) : a == SIGN_ZERO ? c : b, true;
    case SpvOpIEqual:
        return *sign = sign_of_not(sign_of_unequal(a, b)), true;
    case SpvOpINotEqual:
    case SpvOpLogicalNotEqual:
        return *sign = sign_of_unequal(a, b), true;
    case SpvOpUGreaterThan ... SpvOpSGreaterThan:
        return *sign = sign_of_less_in(module, at, 4, 3), true;
    case SpvOpUGreaterThanEqual ... SpvOpSGreaterThanEqual:
        return *sign = sign_of_not(sign_of_less_in(module, at, 3, 4)), true;
    case SpvOpULessThan ... SpvOpSLessThan:
        return *sign = sign_of_less_in(module, at, 3, 4), true;
    case SpvOpULessThanEqual ... SpvOpSLessThanEqual:
        return *sign = sign_of_not(sign_of_less_in(module, at, 4, 3)), true;
    case SpvOpImageQuerySizeLod ... SpvOpImageQuerySize:
        return *sign = SIGN_POSITIVE, true;
    default:
        return false;
    }
}

void signs_step(const struct module *module, uint32_t at, struct value first, struct value second)
{
    struct id *result = id_in(module, at, 2);
    struct number whole = number_in(module, at, 3);
    enum sign sign;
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
                : with_sign(module, at, whole.sign);
        break;
    default:
        if (compute(module, at, &sign))
            result->number = with_sign(module, at, sign);
    }
    module->ids[0] = (struct id){0};
}
