/* An integer of an odd width is kept in the next wider type, with zeros above it, and a vector of an odd length in the
 * next longer one. */
#include "report/instrument/kernel.h"

#include <llvm/Config/llvm-config.h>
#include <string.h>

bool is_pointer(LLVMTypeRef type)
{
#if LLVM_VERSION_MAJOR >= 16
    if (LLVMGetTypeKind(type) == LLVMTargetExtTypeKind)
        return true;
#endif
    return LLVMGetTypeKind(type) == LLVMPointerTypeKind;
}

LLVMOpcode opcode_of(LLVMValueRef value)
{
    return LLVMIsAConstantExpr(value) ? LLVMGetConstOpcode(value) : LLVMGetInstructionOpcode(value);
}

unsigned lanes_of(LLVMTypeRef type)
{
    return is_vector(type) ? LLVMGetVectorSize(type) : 1;
}

static LLVMTypeRef element_of(LLVMTypeRef type)
{
    return is_vector(type) ? LLVMGetElementType(type) : type;
}

static bool is_integer(LLVMTypeRef type)
{
    return LLVMGetTypeKind(element_of(type)) == LLVMIntegerTypeKind;
}

static unsigned bits_of(struct kernel *kernel, LLVMTypeRef type)
{
    LLVMTypeKind kind = LLVMGetTypeKind(element_of(type));
    unsigned bits = kind == LLVMIntegerTypeKind  ? LLVMGetIntTypeWidth(element_of(type))
                    : kind == LLVMHalfTypeKind   ? 16
                    : kind == LLVMFloatTypeKind  ? 32
                    : kind == LLVMDoubleTypeKind ? 64
                                                 : 0;
    if (!bits || bits > 64 || lanes_of(type) > 16)
        refuse(kernel, "computes with the type %s", LLVMPrintTypeToString(type));
    return bits;
}

static unsigned kept_bits(struct kernel *kernel, LLVMTypeRef type)
{
    unsigned bits = bits_of(kernel, type);
    return bits <= 8 ? 8 : bits <= 16 ? 16 : bits <= 32 ? 32 : 64;
}

static unsigned kept_lanes(LLVMTypeRef type)
{
    return lanes_of(type) <= 4 ? lanes_of(type) : lanes_of(type) <= 8 ? 8 : 16;
}

static const char *with_lanes(const char *element, LLVMTypeRef type)
{
    return lanes_of(type) > 1 ? format("%s%u", element, kept_lanes(type)) : element;
}

static const char *integer_name(unsigned bits, bool is_signed)
{
    return (bits == 8 ? "uchar" : bits == 16 ? "ushort" : bits == 32 ? "uint" : "ulong") + is_signed;
}

static const char *integer_type(struct kernel *kernel, LLVMTypeRef type, bool is_signed)
{
    return with_lanes(integer_name(kept_bits(kernel, type), is_signed), type);
}

const char *type_in_c(struct kernel *kernel, LLVMTypeRef type)
{
    unsigned bits = bits_of(kernel, type);
    if (is_integer(type))
        return bits == 1 && lanes_of(type) == 1 ? "bool" : integer_type(kernel, type, false);
    return with_lanes(bits == 16 ? "half" : bits == 32 ? "float" : "double", type);
}

static const char *converted(const char *name, LLVMTypeRef type, const char *value)
{
    return lanes_of(type) > 1 ? format("convert_%s(%s)", name, value) : format("(%s)(%s)", name, value);
}

/* For integers of one size. */
static const char *reinterpreted(const char *name, LLVMTypeRef type, const char *value)
{
    return lanes_of(type) > 1 ? format("as_%s(%s)", name, value) : format("(%s)(%s)", name, value);
}

/* An integer expression of the kept size, as a value of the type. */
static const char *kept(struct kernel *kernel, LLVMTypeRef type, const char *value)
{
    unsigned bits = bits_of(kernel, type);
    const char *name = integer_type(kernel, type, false);
    value = reinterpreted(name, type, value);
    return bits == kept_bits(kernel, type) ? value : format("%s & (%s)%#llxUL", value, name, (1ULL << bits) - 1);
}

static uint64_t half_bits(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    uint64_t sign = bits >> 63 << 15, fraction = bits >> 42 & 1023;
    int exponent = (int)(bits >> 52 & 2047) - 1023;
    if (exponent < -14)
        return sign | (exponent < -24 ? 0 : (fraction | 1024) >> (-14 - exponent));
    return sign | (uint64_t)(exponent > 15 ? 31 : exponent + 15) << 10 | fraction;
}

static uint64_t scalar_bits(struct kernel *kernel, LLVMValueRef constant)
{
    if (LLVMIsUndef(constant))
        return 0;
    if (LLVMIsAConstantInt(constant))
        return bits_of(kernel, LLVMTypeOf(constant)), LLVMConstIntGetZExtValue(constant);
    if (!LLVMIsAConstantFP(constant))
        refuse(kernel, "has a constant that holds an address");
    LLVMBool loses;
    double value = LLVMConstRealGetDouble(constant, &loses);
    float single = (float)value;
    uint64_t bits = 0;
    if (bits_of(kernel, LLVMTypeOf(constant)) == 16)
        return half_bits(value);
    bits_of(kernel, LLVMTypeOf(constant)) == 32 ? memcpy(&bits, &single, sizeof single)
                                                : memcpy(&bits, &value, sizeof value);
    return bits;
}

static LLVMValueRef part_of(LLVMValueRef aggregate, unsigned index)
{
#if LLVM_VERSION_MAJOR >= 15
    return LLVMGetAggregateElement(aggregate, index);
#else
    return LLVMIsAConstantDataSequential(aggregate) ? LLVMGetElementAsConstant(aggregate, index)
                                                    : LLVMGetOperand(aggregate, index);
#endif
}

void constant_bytes(struct kernel *kernel, LLVMValueRef constant, unsigned char *bytes)
{
    LLVMTypeRef type = LLVMTypeOf(constant);
    if (LLVMIsUndef(constant) || LLVMIsNull(constant))
        return;
    if (LLVMGetTypeKind(type) == LLVMStructTypeKind) {
        for (unsigned i = 0; i < LLVMCountStructElementTypes(type); i++)
            constant_bytes(kernel, part_of(constant, i), bytes + LLVMOffsetOfElement(kernel->layout, type, i));
    } else if ((is_vector(type) || LLVMGetTypeKind(type) == LLVMArrayTypeKind) && !LLVMIsAConstantExpr(constant)) {
        uint64_t stride = LLVMABISizeOfType(kernel->layout, LLVMGetElementType(type));
        for (unsigned i = 0; i < (is_vector(type) ? lanes_of(type) : LLVMGetArrayLength(type)); i++)
            constant_bytes(kernel, part_of(constant, i), bytes + i * stride);
    } else {
        uint64_t bits = scalar_bits(kernel, constant);
        memcpy(bytes, &bits, LLVMStoreSizeOfType(kernel->layout, type));
    }
}

static const char *zero_of(struct kernel *kernel, LLVMTypeRef type)
{
    return format("((%s)0)", type_in_c(kernel, type));
}

static const char *vector_of(struct kernel *kernel, LLVMTypeRef type, const char *const *lanes)
{
    const char *list = lanes[0];
    for (unsigned i = 1; i < kept_lanes(type); i++)
        list = format("%s, %s", list, lanes[i < lanes_of(type) ? i : 0]);
    return format("((%s)(%s))", type_in_c(kernel, type), list);
}

const char *value_in_c(struct kernel *kernel, LLVMValueRef value)
{
    LLVMTypeRef type = LLVMTypeOf(value);
    const char *name = type_in_c(kernel, type), *lanes[16] = {0};
    if (step_of(kernel, value))
        return format("v%u", step_of(kernel, value)->number);
    if (LLVMIsAArgument(value))
        return table_get(&kernel->handles, (uintptr_t)value);
    if (LLVMIsUndef(value) || LLVMIsNull(value))
        return zero_of(kernel, type);
    if (LLVMIsAConstantExpr(value))
        return format("((%s)(%s))", name, computation(kernel, value));
    if (is_vector(type)) {
        for (unsigned i = 0; i < lanes_of(type); i++)
            lanes[i] = value_in_c(kernel, part_of(value, i));
        return vector_of(kernel, type, lanes);
    }
    unsigned long long bits = scalar_bits(kernel, value);
    if (is_integer(type))
        return format("((%s)%lluUL)", name, bits);
    return format("as_%s((%s)%#llxUL)", name, integer_type(kernel, type, false), bits);
}

const char *signed_in_c(struct kernel *kernel, LLVMValueRef value)
{
    LLVMTypeRef type = LLVMTypeOf(value);
    const char *name = integer_type(kernel, type, true), *plain = value_in_c(kernel, value);
    unsigned spare = kept_bits(kernel, type) - bits_of(kernel, type);
    if (bits_of(kernel, type) == 1)
        return format("((%s)-%s)", name, reinterpreted(name, type, plain));
    if (!spare)
        return reinterpreted(name, type, plain);
    return format("((%s)(%s >> %u))", name, reinterpreted(name, type, format("%s << %u", plain, spare)), spare);
}

const char *lane_in_c(struct kernel *kernel, LLVMValueRef vector, unsigned lane)
{
    const char *whole = value_in_c(kernel, vector);
    return lanes_of(LLVMTypeOf(vector)) > 1 ? format("%s.s%x", whole, lane) : whole;
}

static const char *operand(struct kernel *kernel, LLVMValueRef value, unsigned index, bool is_signed)
{
    return (is_signed ? signed_in_c : value_in_c)(kernel, LLVMGetOperand(value, index));
}

static const char *binary(struct kernel *kernel, LLVMValueRef value, const char *sign, bool is_signed)
{
    LLVMTypeRef type = LLVMTypeOf(value);
    /* C would promote narrow numbers to int, which may overflow. */
    const char *wider =
        is_integer(type) && !is_signed && !is_vector(type) && kept_bits(kernel, type) < 32 ? "(uint)" : "";
    const char *text =
        format("%s%s %s %s", wider, operand(kernel, value, 0, is_signed), sign, operand(kernel, value, 1, is_signed));
    return is_integer(type) ? kept(kernel, type, text) : text;
}

static const char *condition(struct kernel *kernel, LLVMValueRef value)
{
    static const char *const integer_signs[] = {"==", "!=", ">", ">=", "<", "<=", ">", ">=", "<", "<="};
    static const char *const ordered_signs[] = {[LLVMRealOEQ] = "==", ">", ">=", "<", "<="};
    LLVMValueRef first = LLVMGetOperand(value, 0), second = LLVMGetOperand(value, 1);
    if (opcode_of(value) == LLVMICmp) {
        LLVMIntPredicate predicate = LLVMGetICmpPredicate(value);
        const char *sign = integer_signs[predicate - LLVMIntEQ];
        if (!is_pointer(LLVMTypeOf(first)))
            return format("%s %s %s", operand(kernel, value, 0, predicate >= LLVMIntSGT), sign,
                          operand(kernel, value, 1, predicate >= LLVMIntSGT));
        if (sole_origin(kernel, first) && sole_origin(kernel, first) == sole_origin(kernel, second))
            return format("%s %s %s", offset_in_c(kernel, first), sign, offset_in_c(kernel, second));
        const char *space = space_in_c(LLVMGetPointerAddressSpace(LLVMTypeOf(first)));
        return format("(%s uchar *)%s %s (%s uchar *)%s", space, address_in_c(kernel, first), sign, space,
                      address_in_c(kernel, second));
    }
    /* Each unordered predicate is the opposite of an ordered one. */
    unsigned predicate = LLVMGetFCmpPredicate(value);
    bool is_opposite = predicate >= LLVMRealUNO;
    predicate = is_opposite ? LLVMRealPredicateTrue - predicate : predicate;
    const char *a = value_in_c(kernel, first), *b = value_in_c(kernel, second);
    const char *text = predicate == LLVMRealPredicateFalse ? format("%s < %s", a, a)
                       : predicate == LLVMRealONE          ? format("(%s < %s) | (%s > %s)", a, b, a, b)
                       : predicate == LLVMRealORD          ? format("(%s == %s) & (%s == %s)", a, a, b, b)
                                                           : format("%s %s %s", a, ordered_signs[predicate], b);
    return is_opposite ? format("!(%s)", text) : text;
}

static const char *selection(struct kernel *kernel, LLVMValueRef value)
{
    LLVMTypeRef type = LLVMTypeOf(value);
    const char *yes = operand(kernel, value, 1, false), *no = operand(kernel, value, 2, false);
    if (lanes_of(LLVMTypeOf(LLVMGetOperand(value, 0))) == 1)
        return format("%s ? %s : %s", operand(kernel, value, 0, false), yes, no);
    return format("select(%s, %s, %s)", no, yes,
                  converted(integer_type(kernel, type, true), type, operand(kernel, value, 0, true)));
}

static const char *same_bits(struct kernel *kernel, LLVMValueRef value)
{
    LLVMValueRef from = LLVMGetOperand(value, 0);
    LLVMTypeRef type = LLVMTypeOf(value), old = LLVMTypeOf(from);
    if (kept_bits(kernel, type) != bits_of(kernel, type) || kept_bits(kernel, old) != bits_of(kernel, old) ||
        (kept_lanes(type) + (lanes_of(type) == 3)) * bits_of(kernel, type) !=
            (kept_lanes(old) + (lanes_of(old) == 3)) * bits_of(kernel, old))
        refuse(kernel, "turns %s into %s", LLVMPrintTypeToString(old), LLVMPrintTypeToString(type));
    return format("as_%s(%s)", type_in_c(kernel, type), value_in_c(kernel, from));
}

static const char *extraction(struct kernel *kernel, LLVMValueRef value)
{
    LLVMValueRef vector = LLVMGetOperand(value, 0), index = LLVMGetOperand(value, 1);
    unsigned count = lanes_of(LLVMTypeOf(vector));
    if (LLVMIsAConstantInt(index))
        return lane_in_c(kernel, vector, LLVMConstIntGetZExtValue(index) % count);
    const char *text = lane_in_c(kernel, vector, 0);
    for (unsigned i = 1; i < count; i++)
        text = format("%s == %u ? %s : %s", value_in_c(kernel, index), i, lane_in_c(kernel, vector, i), text);
    return text;
}

static const char *rearrangement(struct kernel *kernel, LLVMValueRef value)
{
    LLVMValueRef first = LLVMGetOperand(value, 0), second = LLVMGetOperand(value, 1);
    unsigned count = lanes_of(LLVMTypeOf(first));
    const char *lanes[16] = {0};
    type_in_c(kernel, LLVMTypeOf(value));
    for (unsigned i = 0; i < lanes_of(LLVMTypeOf(value)); i++) {
        if (opcode_of(value) == LLVMShuffleVector) {
            unsigned from = LLVMGetMaskValue(value, i) < 0 ? 0 : LLVMGetMaskValue(value, i);
            lanes[i] = lane_in_c(kernel, from < count ? first : second, from % count);
        } else if (LLVMIsAConstantInt(LLVMGetOperand(value, 2))) {
            lanes[i] = LLVMConstIntGetZExtValue(LLVMGetOperand(value, 2)) == i ? value_in_c(kernel, second)
                                                                               : lane_in_c(kernel, first, i);
        } else {
            lanes[i] =
                format("(%s)(%s == %u ? %s : %s)", type_in_c(kernel, LLVMTypeOf(second)),
                       operand(kernel, value, 2, false), i, value_in_c(kernel, second), lane_in_c(kernel, first, i));
        }
    }
    return vector_of(kernel, LLVMTypeOf(value), lanes);
}

const char *computation(struct kernel *kernel, LLVMValueRef value)
{
    static const char *const signs[] = {
        [LLVMAdd] = "+",   [LLVMFAdd] = "+",  [LLVMSub] = "-",  [LLVMFSub] = "-", [LLVMMul] = "*",  [LLVMFMul] = "*",
        [LLVMUDiv] = "/",  [LLVMSDiv] = "/",  [LLVMFDiv] = "/", [LLVMURem] = "%", [LLVMSRem] = "%", [LLVMShl] = "<<",
        [LLVMLShr] = ">>", [LLVMAShr] = ">>", [LLVMAnd] = "&",  [LLVMOr] = "|",   [LLVMXor] = "^"};
    LLVMOpcode opcode = opcode_of(value);
    LLVMTypeRef type = LLVMTypeOf(value);
    const struct step *step = step_of(kernel, value);
    if (opcode < LENGTH_OF(signs) && signs[opcode])
        return binary(kernel, value, signs[opcode],
                      opcode == LLVMSDiv || opcode == LLVMSRem || opcode == LLVMAShr ||
                          (opcode != LLVMShl && step && step->cannot_overflow));
    switch (opcode) {
    case LLVMFNeg:
        return format("-%s", operand(kernel, value, 0, false));
    case LLVMFRem:
        return format("fmod(%s, %s)", operand(kernel, value, 0, false), operand(kernel, value, 1, false));
    case LLVMFreeze:
        return operand(kernel, value, 0, false);
    case LLVMTrunc:
    case LLVMZExt:
    case LLVMSExt:
    case LLVMFPToUI:
    case LLVMFPToSI:
        return kept(kernel, type,
                    converted(integer_type(kernel, type, opcode == LLVMSExt || opcode == LLVMFPToSI), type,
                              operand(kernel, value, 0, opcode == LLVMSExt)));
    case LLVMUIToFP:
    case LLVMSIToFP:
    case LLVMFPTrunc:
    case LLVMFPExt:
        return converted(type_in_c(kernel, type), type, operand(kernel, value, 0, opcode == LLVMSIToFP));
    case LLVMPtrToInt:
        return kept(kernel, type,
                    format("(ulong)(%s uchar *)%s",
                           space_in_c(LLVMGetPointerAddressSpace(LLVMTypeOf(LLVMGetOperand(value, 0)))),
                           address_in_c(kernel, LLVMGetOperand(value, 0))));
    case LLVMBitCast:
        return same_bits(kernel, value);
    case LLVMICmp:
    case LLVMFCmp:
        return lanes_of(type) > 1
                   ? kept(kernel, type, converted(integer_type(kernel, type, true), type, condition(kernel, value)))
                   : condition(kernel, value);
    case LLVMSelect:
        return selection(kernel, value);
    case LLVMExtractElement:
        return extraction(kernel, value);
    case LLVMInsertElement:
    case LLVMShuffleVector:
        if (step)
            return rearrangement(kernel, value);
        break;
    default:
        break;
    }
    const char *text = LLVMPrintValueToString(value);
    text = strstr(text, "= ") ? strstr(text, "= ") + 2 : text + strspn(text, " ");
    refuse(kernel, "uses the instruction %.*s", (int)strcspn(text, " "), text);
}
