/* A kernel's code, reduced to what decides its addresses and its branches. ptx.c and sass.c write it, and flow.c
 * follows it. */
#ifndef REPORT_KERNELS_LISTING_H
#define REPORT_KERNELS_LISTING_H
#include "report/base/memory.h"
#include "tracer/options/kernel_answer.h"

enum operand_kind {
    OPERAND_NONE,
    OPERAND_REGISTER,
    OPERAND_NUMBER,
    OPERAND_PARAMETER, /* `number` is its offset in bytes */
    OPERAND_INDEX,     /* of the thread or its block: 0 for the first thread */
    OPERAND_SIZE,      /* of the block or the grid, or any other constant that is not known */
    OPERAND_DATA,      /* from memory, or from code that is not followed */
    OPERAND_TRUE,
};

struct operand {
    enum operand_kind kind;
    bool is_negated;
    int64_t number;
};
#define OPERAND(kind_, number_) ((struct operand){.kind = OPERAND_##kind_, .number = (number_)})

enum operation {
    OP_ADD,      /* also a move, with no second operand. Only this keeps a pointer one */
    OP_MULTIPLY, /* 0 if either operand is */
    OP_DIVIDE,   /* 0 if the first is */
    OP_MIX,      /* 0 if both are */
    OP_LESS,
    OP_EQUAL,
    OP_AND,
    OP_OR,
    OP_LOAD, /* these four are at the address a + b */
    OP_POLL,
    OP_STORE,
    OP_ATOMIC,
    OP_JUMP, /* to the label a.number */
    OP_EXIT,
    OP_TRAP,
};

struct step {
    enum operation operation;
    struct operand guard, result, a, b;
};

struct listing {
    LIST(struct step) steps;
    struct table registers, labels; /* from interned names to their numbers + 1 */
    struct table places;            /* from a label's number to its step + 1 */
    struct operand guard;           /* of the steps that are added from now on */
    bool reads_half[MOST_KERNEL_WORDS][2];
    bool indexes_parameters; /* it may use any of them, in a way that the steps do not show */
};

/* One instruction of either language, cut up in place. */
enum { MOST_OPERANDS = 12 };
struct statement {
    const char *guard, *opcode; /* as in "!P0" or "", and "LDG.E.64" */
    const char *operands[MOST_OPERANDS];
    unsigned count; /* those after these are "" */
};

struct statement statement_split(char *text);
bool statement_is(const struct statement *statement, const char *names); /* "add sub": its first part is one of these */
bool statement_has(const struct statement *statement, const char *names); /* a later part is */

struct operand listing_register(struct listing *listing, const char *name, size_t length);
struct operand listing_parameter(struct listing *listing, int64_t offset);
struct operand listing_label(struct listing *listing, const char *name, size_t length);
void listing_place(struct listing *listing, struct operand label);

/* With no `result`, it makes a new register. Returns the result. */
struct operand listing_add(struct listing *listing, enum operation operation, struct operand result, struct operand a,
                           struct operand b);
#define NO_OPERAND OPERAND(NONE, 0)

/* The comparison of a with b that a part of the opcode names, as in "setp.ge.s32" or "ISETP.GE.AND". */
struct operand listing_compare(struct listing *listing, const struct statement *statement, struct operand a,
                               struct operand b);

static inline struct operand negated(struct operand operand)
{
    operand.is_negated = !operand.is_negated;
    return operand;
}

/* Both change `text`, and return false if the kernel is not in it. */
bool read_ptx(struct listing *listing, char *text, const char *kernel);
bool read_sass(struct listing *listing, char *text, const char *kernel, unsigned parameters_begin);

/* Fills in `waits` and `words`. False if the kernel is too large. */
bool follow_listing(const struct listing *listing, struct kernel_answer *answer);

#endif
