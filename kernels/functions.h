/* Every elementwise function, once for all back ends. It is both C and OpenCL C. A row with inputs is also the ONNX
 * operator of its name.
 *
 *   ROW(ID, name, class, inputs, attributes, real, integer)
 *
 * `inputs` is as in runtime/operators/table.h. The float `attributes`, with their defaults, become further operands.
 * If any operand is float32, the result is `real`, of the vectors a, b and c. Otherwise it is `integer`, of the longs
 * i, j and k. Integers wrap. kernels/cpu/functions.h and kernels/device/common.cl define the words that `real` uses. */
#ifndef KERNELS_FUNCTIONS_H
#define KERNELS_FUNCTIONS_H

enum function_class {
    PLAIN,
    ACTIVATION, /* with b and c constant, the step that makes its operand can apply it */
    FOLD,       /* reductions and scatters can use it */
    PREDICATE,  /* it gives bool */
    DIVISION,   /* an integer j of zero is an error */
    SLOW,       /* it calls the math library, so devices keep it out of their everyday kernels */
};

#define TRUTH(condition) CHOOSE(condition, 1.0F, 0.0F)
#define WRAPPING(i) ((unsigned long)(i))
#define ALPHA(value) ("alpha:f ", value)
#define NONE ("", 0)
/* Adding this to x leaves it `digits` fewer binary digits. */
#define ROUNDER(x, digits) (FROM_BITS(BITS(x) & 0x7f800000U) * (float)(1 << (digits)))
#define AS_HALF(x) ((x) + ROUNDER(larger(REAL(0x1p-14F), x), 13) - ROUNDER(larger(REAL(0x1p-14F), x), 13))

// clang-format off
#define EACH_FUNCTION(ROW) \
    ROW(ABS, "Abs", PLAIN, "n", NONE, magnitude(a), i < 0 ? -WRAPPING(i) : WRAPPING(i)) \
    ROW(ACOS, "Acos", SLOW, "f", NONE, LIBM(acos, a), 0) \
    ROW(ACOSH, "Acosh", SLOW, "f", NONE, LIBM(acosh, a), 0) \
    ROW(ADD, "Add", FOLD, "nn", NONE, a + b, WRAPPING(i) + j) \
    ROW(AND, "And", PREDICATE, "bb", NONE, a, i && j) \
    ROW(ASIN, "Asin", SLOW, "f", NONE, LIBM(asin, a), 0) \
    ROW(ASINH, "Asinh", SLOW, "f", NONE, LIBM(asinh, a), 0) \
    ROW(ATAN, "Atan", SLOW, "f", NONE, LIBM(atan, a), 0) \
    ROW(ATANH, "Atanh", SLOW, "f", NONE, LIBM(atanh, a), 0) \
    ROW(BITWISE_AND, "BitwiseAnd", PLAIN, "ww", NONE, a, i & j) \
    ROW(BITWISE_NOT, "BitwiseNot", PLAIN, "w", NONE, a, ~i) \
    ROW(BITWISE_OR, "BitwiseOr", PLAIN, "ww", NONE, a, i | j) \
    ROW(BITWISE_XOR, "BitwiseXor", PLAIN, "ww", NONE, a, i ^ j) \
    ROW(CAST, "Cast", PLAIN, "", NONE, a, i) \
    ROW(CEIL, "Ceil", SLOW, "f", NONE, LIBM(ceil, a), 0) \
    ROW(CELU, "Celu", PLAIN, "f", ALPHA(1), CHOOSE(a < 0.0F, b * exponential_less_one(a / b), a), 0) \
    ROW(CLIP, "Clip", ACTIVATION, "", NONE, smaller(c, larger(b, a)), (i < j ? j : i) > k ? k : i < j ? j : i) \
    ROW(COPY, "Copy", PLAIN, "", NONE, a, i) \
    ROW(COS, "Cos", SLOW, "f", NONE, LIBM(cos, a), 0) \
    ROW(COSH, "Cosh", SLOW, "f", NONE, LIBM(cosh, a), 0) \
    ROW(DIV, "Div", DIVISION, "nn", NONE, a / b, j == 0 || j == -1 ? (long)-WRAPPING(i) : i / j) \
    ROW(ELU, "Elu", PLAIN, "f", ALPHA(1), CHOOSE(a < 0.0F, b * exponential_less_one(a), a), 0) \
    ROW(EQUAL, "Equal", PREDICATE, "aa", NONE, TRUTH(a == b), i == j) \
    ROW(ERF, "Erf", PLAIN, "f", NONE, error_function(a), 0) \
    ROW(EXP, "Exp", PLAIN, "f", NONE, exponential(a), 0) \
    ROW(FLOOR, "Floor", SLOW, "f", NONE, LIBM(floor, a), 0) \
    ROW(FMOD, "FMod", DIVISION, "", NONE, LIBM_OF_TWO(fmod, a, b), integer_rest(i, j, 0)) \
    ROW(GELU, "Gelu", ACTIVATION, "", NONE, gelu(a), 0) \
    ROW(GELU_TANH, "GeluTanh", ACTIVATION, "", NONE, gated(a, a * (1.5957691F + 0.071354816F * a * a)), 0) \
    ROW(GREATER, "Greater", PREDICATE, "nn", NONE, TRUTH(a > b), i > j) \
    ROW(GREATER_OR_EQUAL, "GreaterOrEqual", PREDICATE, "nn", NONE, TRUTH(a >= b), i >= j) \
    ROW(HARD_SIGMOID, "HardSigmoid", ACTIVATION, "f", ("alpha:f beta:f ", 0.2F, 0.5F), saturated(a * b + c), 0) \
    ROW(HARD_SWISH, "HardSwish", ACTIVATION, "f", NONE, a * saturated(a * (1.0F / 6) + 0.5F), 0) \
    ROW(IS_NAN, "IsNaN", PREDICATE, "f", NONE, CHOOSE(a >= -INFINITY, 0.0F, 1.0F), 0) \
    ROW(LEAKY_RELU, "LeakyRelu", ACTIVATION, "f", ALPHA(0.01F), CHOOSE(a < 0.0F, a * b, a), 0) \
    ROW(LESS, "Less", PREDICATE, "nn", NONE, TRUTH(a < b), i < j) \
    ROW(LESS_OR_EQUAL, "LessOrEqual", PREDICATE, "nn", NONE, TRUTH(a <= b), i <= j) \
    ROW(LOG, "Log", SLOW, "f", NONE, LIBM(log, a), 0) \
    ROW(MAX, "Max", FOLD, "n*", NONE, CHOOSE(a >= -INFINITY, larger(a, b), a), i > j ? i : j) \
    ROW(MIN, "Min", FOLD, "n*", NONE, CHOOSE(a >= -INFINITY, smaller(a, b), a), i < j ? i : j) \
    ROW(MISH, "Mish", PLAIN, "f", NONE, a * hyperbolic_tangent(softplus(a)), 0) \
    ROW(MOD, "Mod", DIVISION, "", NONE, a, integer_rest(i, j, 1)) \
    ROW(MUL, "Mul", FOLD, "nn", NONE, a * b, WRAPPING(i) * j) \
    ROW(MULTIPLY_ADD, "MultiplyAdd", PLAIN, "", NONE, a * b + c, WRAPPING(i) * j + k) \
    ROW(NEG, "Neg", PLAIN, "n", NONE, -a, -WRAPPING(i)) \
    ROW(NOT, "Not", PREDICATE, "b", NONE, a, !i) \
    ROW(OR, "Or", PREDICATE, "bb", NONE, a, i || j) \
    ROW(POW, "Pow", SLOW, "", NONE, LIBM_OF_TWO(pow, a, b), integer_power(i, j)) \
    ROW(RECIPROCAL, "Reciprocal", PLAIN, "f", NONE, 1.0F / a, 0) \
    ROW(RELU, "Relu", ACTIVATION, "n", NONE, larger(REAL(0), a), i < 0 ? 0 : i) \
    ROW(ROUND, "Round", SLOW, "f", NONE, LIBM(rint, a), 0) \
    ROW(SELU, "Selu", PLAIN, "f", ("alpha:f gamma:f ", 1.6732632F, 1.050701F), \
        c * CHOOSE(a < 0.0F, b * exponential_less_one(a), a), 0) \
    ROW(SHRINK, "Shrink", PLAIN, "f", ("bias:f lambd:f ", 0, 0.5F), \
        CHOOSE(a < -c, a + b, CHOOSE(a > c, a - b, 0.0F)), 0) \
    ROW(SIGMOID, "Sigmoid", ACTIVATION, "f", NONE, gated(REAL(1), a), 0) \
    ROW(SIGN, "Sign", PLAIN, "n", NONE, CHOOSE(a > 0.0F, 1.0F, CHOOSE(a < 0.0F, -1.0F, a)), (i > 0) - (i < 0)) \
    ROW(SILU, "Silu", ACTIVATION, "", NONE, gated(a, a), 0) \
    ROW(SIN, "Sin", SLOW, "f", NONE, LIBM(sin, a), 0) \
    ROW(SINH, "Sinh", SLOW, "f", NONE, LIBM(sinh, a), 0) \
    ROW(SOFTPLUS, "Softplus", PLAIN, "f", NONE, softplus(a), 0) \
    ROW(SOFTSIGN, "Softsign", PLAIN, "f", NONE, a / (1.0F + magnitude(a)), 0) \
    ROW(SQRT, "Sqrt", PLAIN, "f", NONE, square_root(a), 0) \
    ROW(SQUARE, "Square", PLAIN, "", NONE, a * a, WRAPPING(i) * i) \
    ROW(SUB, "Sub", PLAIN, "nn", NONE, a - b, WRAPPING(i) - j) \
    ROW(SWISH, "Swish", ACTIVATION, "f", ALPHA(1), gated(a, a * b), 0) \
    ROW(TAN, "Tan", SLOW, "f", NONE, LIBM(tan, a), 0) \
    ROW(TANH, "Tanh", PLAIN, "f", NONE, hyperbolic_tangent(a), 0) \
    ROW(THRESHOLDED_RELU, "ThresholdedRelu", PLAIN, "f", ALPHA(1), CHOOSE(a > b, a, 0.0F), 0) \
    ROW(TO_BFLOAT16, "ToBFloat16", PLAIN, "", NONE, \
        CHOOSE(a >= -INFINITY, FROM_BITS((BITS(a) + 0x7fffU + (BITS(a) >> 16 & 1U)) & 0xffff0000U), a), 0) \
    ROW(TO_FLOAT16, "ToFloat16", PLAIN, "", NONE, \
        with_sign_of(CHOOSE(magnitude(a) >= 65520.0F, INFINITY, AS_HALF(magnitude(a))), a), 0) \
    ROW(WHERE, "Where", PLAIN, "baa", NONE, CHOOSE(a != 0.0F, b, c), i ? j : k) \
    ROW(XOR, "Xor", PREDICATE, "bb", NONE, a, i != j)
// clang-format on

#define ENUMERATE_FUNCTION(id, name, class, inputs, attributes, real, integer) FUNCTION_##id,
enum function { FUNCTION_NONE, EACH_FUNCTION(ENUMERATE_FUNCTION) FUNCTIONS };

/* One of class ACTIVATION with its constant operands, or FUNCTION_NONE. */
struct activation {
    enum function function;
    float b, c;
};

static inline long integer_rest(long i, long j, int takes_sign_of_divisor)
{
    long rest = j == 0 || j == -1 ? 0 : i % j; /* the smallest integer over -1 would trap */
    return takes_sign_of_divisor && rest && (rest < 0) != (j < 0) ? rest + j : rest;
}

static inline long integer_power(long base, long exponent)
{
    if (exponent < 0 && base != 1 && base != -1)
        return 0;
    unsigned long power = 1, square = base;
    for (unsigned long bits = exponent; bits; bits >>= 1, square *= square)
        power *= bits & 1 ? square : 1;
    return (long)power;
}

#define INTEGER_CASE(id, name, class, inputs, attributes, real, integer) \
    case FUNCTION_##id:                                                  \
        return (long)(integer);

static inline long integer_result(enum function function, long i, long j, long k)
{
    switch (function) {
        EACH_FUNCTION(INTEGER_CASE) // NOLINT(bugprone-branch-clone)
    default:
        return j;
    }
}

/* An integer that orders floats as TopK does: both zeros alike, and NaN above all. */
static inline int order_of_float(int bits)
{
    int size = bits & 0x7fffffff;
    return size > 0x7f800000 ? 0x7fffffff : bits < 0 ? -size : size;
}

#endif
