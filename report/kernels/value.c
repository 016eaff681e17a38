#include "report/kernels/value.h"

#include <string.h>

/* A stencil that leaves out so few elements at its edge still counts as starting at its pointer. */
enum { WIDEST_EDGE = 8 };

static struct value number_value(int64_t number)
{
    if (number < -INT32_MAX || number > INT32_MAX)
        return (struct value){.traits = VALUE_IS_SET | VALUE_HAS_OFFSET};
    return (struct value){.number = (int32_t)number, .traits = VALUE_IS_SET | VALUE_IS_NUMBER};
}

static struct value parameter_value(int64_t offset)
{
    struct value value = {.traits = VALUE_IS_SET | VALUE_FROM_PARAMETERS | VALUE_IS_PARAMETER};
    if (offset < 0 || offset / KERNEL_WORD_BYTES >= MOST_KERNEL_WORDS)
        return value_of(OPERAND(DATA, 0));
    value.source = (int16_t)(offset / (KERNEL_WORD_BYTES / 2) + 1);
    if (offset % KERNEL_WORD_BYTES)
        value.traits |= VALUE_HAS_OFFSET;
    else
        value.terms[0] = (int16_t)(offset / KERNEL_WORD_BYTES + 1);
    return value;
}

struct value value_of(struct operand operand)
{
    switch (operand.kind) {
    case OPERAND_NONE:
    case OPERAND_NUMBER:
        return number_value(operand.number);
    case OPERAND_PARAMETER:
        return parameter_value(operand.number);
    case OPERAND_INDEX:
        return (struct value){.traits = VALUE_IS_SET | VALUE_VARIES};
    case OPERAND_SIZE:
        return (struct value){.traits = VALUE_IS_SET | VALUE_HAS_OFFSET};
    case OPERAND_TRUE:
        return (struct value){.traits = VALUE_IS_SET | VALUE_HAS_OFFSET, .truth = 1};
    default:
        return (struct value){.traits = VALUE_IS_SET | VALUE_HAS_OFFSET | VALUE_FROM_DATA};
    }
}

struct value value_negated(struct value value)
{
    for (unsigned i = 0; i < MOST_TERMS; i++)
        value.terms[i] = -value.terms[i];
    value.number = -value.number;
    value.truth = -value.truth;
    return value;
}

static bool is_zero(struct value value)
{
    return !value.terms[0] && !value.number && !(value.traits & VALUE_HAS_OFFSET);
}

static bool is_number(struct value value, int least, int most)
{
    return (value.traits & VALUE_IS_NUMBER) && value.number >= least && value.number <= most;
}

/* A value that comes from both, and is no pointer. */
static struct value derived(struct value a, struct value b, bool stays_zero)
{
    struct value value = {.traits = (a.traits | b.traits) & ~(VALUE_HAS_OFFSET | VALUE_IS_NUMBER | VALUE_IS_PARAMETER)};
    value.source = a.source ? a.source : b.source;
    value.traits |= stays_zero ? 0 : VALUE_HAS_OFFSET;
    bool agree = !a.switch_source || !b.switch_source || a.switch_source == b.switch_source;
    value.switch_source = !agree ? ANY_SWITCH : a.switch_source ? a.switch_source : b.switch_source;
    return value;
}

/* Compilers step through several arrays with one pointer and the differences to the others, so terms must cancel. */
static struct value sum(struct value a, struct value b)
{
    if (is_number(a, 0, 0) || is_number(b, 0, 0))
        return is_number(b, 0, 0) ? a : b;
    struct value constant = number_value((int64_t)a.number + b.number);
    struct value value = derived(a, b, !((a.traits | b.traits | constant.traits) & VALUE_HAS_OFFSET));
    value.number = constant.number;
    int16_t terms[2 * MOST_TERMS];
    unsigned count = 0;
    memcpy(terms, a.terms, sizeof a.terms);
    memcpy(terms + MOST_TERMS, b.terms, sizeof b.terms);
    for (unsigned i = 0; i < LENGTH_OF(terms); i++) {
        for (unsigned other = i + 1; terms[i] && other < LENGTH_OF(terms); other++)
            if (terms[other] == -terms[i])
                terms[i] = terms[other] = 0;
        if (terms[i] && count == MOST_TERMS)
            return derived(a, b, false);
        if (terms[i])
            value.terms[count++] = terms[i];
    }
    return value;
}

/* For a thread's index against anything. Sizes are taken to be more than 0, and so are bounds such as `first`. */
static int16_t truth_for_first_thread(enum operation operation, struct value a, struct value b)
{
    struct value other = is_zero(a) ? b : a;
    if ((!is_zero(a) && !is_zero(b)) || (other.traits & VALUE_FROM_DATA))
        return 0;
    if (operation == OP_EQUAL)
        return is_zero(other) ? 1 : -1;
    if (is_zero(other) || is_number(other, -INT32_MAX, WIDEST_EDGE))
        return 0;
    return is_zero(a) ? 1 : -1;
}

static struct value comparison(enum operation operation, struct value a, struct value b)
{
    struct value value = derived(a, b, false), tested = a.traits & VALUE_IS_NUMBER ? b : a;
    if (value.traits & VALUE_VARIES)
        value.truth = truth_for_first_thread(operation, a, b);
    else if ((value.traits & VALUE_FROM_DATA) || !(value.traits & VALUE_FROM_PARAMETERS) || value.switch_source)
        return value;
    else if (operation == OP_LESS && (is_number(a, -1, 0) || is_number(b, 0, 1))) /* whether a loop runs at all */
        value.truth = a.traits & VALUE_IS_NUMBER ? 1 : -1;
    else if (operation == OP_EQUAL && (is_number(a, 0, 0) || is_number(b, 0, 0)) &&
             (tested.traits & VALUE_IS_PARAMETER))
        value.switch_source = tested.source;
    else
        value.switch_source = ANY_SWITCH;
    return value;
}

static struct value conjunction(struct value a, struct value b)
{
    struct value value = derived(a, b, false);
    value.truth = a.truth < b.truth ? a.truth : b.truth;
    return value;
}

struct value value_computed(enum operation operation, struct value a, struct value b)
{
    switch (operation) {
    case OP_ADD:
        return sum(a, b);
    case OP_MULTIPLY:
        return is_number(a, 0, 0) || is_number(b, 0, 0) ? number_value(0) : derived(a, b, is_zero(a) || is_zero(b));
    case OP_DIVIDE:
        return derived(a, b, is_zero(a));
    case OP_LESS:
    case OP_EQUAL:
        return comparison(operation, a, b);
    case OP_AND:
        return conjunction(a, b);
    case OP_OR:
        return value_negated(conjunction(value_negated(a), value_negated(b)));
    default:
        return is_number(b, 0, 0) && a.truth ? a : derived(a, b, is_zero(a) && is_zero(b));
    }
}

struct value value_either(struct value a, struct value b)
{
    if (!a.traits || !b.traits || memcmp(&a, &b, sizeof a) == 0)
        return a.traits ? a : b;
    bool has_same_terms = memcmp(a.terms, b.terms, sizeof a.terms) == 0;
    struct value value =
        derived(a, b, has_same_terms && a.number == b.number && !((a.traits | b.traits) & VALUE_HAS_OFFSET));
    if (has_same_terms)
        memcpy(value.terms, a.terms, sizeof value.terms);
    value.number = a.number == b.number ? a.number : 0;
    value.truth = a.truth == b.truth ? a.truth : 0;
    return value;
}
