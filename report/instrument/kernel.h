/* One kernel on its way from LLVM's form to its twin in OpenCL C.
 *
 * Each value becomes a variable, and each block a label. A pointer becomes an offset in the object that it came from,
 * so that no access can land in a neighbour unnoticed. */
#ifndef REPORT_INSTRUMENT_KERNEL_H
#define REPORT_INSTRUMENT_KERNEL_H
#include "report/instrument/request.h"

#include <llvm-c/DebugInfo.h>
#include <llvm-c/Target.h>
#include <setjmp.h>

enum { MOST_ORIGINS = 16, MOST_CALL_PARAMETERS = 16, SPARE_BYTES = 128 };
enum { MOST_LANES = 16, ALL_LANES = (1 << MOST_LANES) - 1 };

#define USES_EACH(use, value) for (LLVMUseRef use = LLVMGetFirstUse(value); use; (use) = LLVMGetNextUse(use))

/* What a pointer can point into: an argument's memory, a variable, or with no value nothing. */
struct object {
    LLVMValueRef value;
    unsigned number;
    enum twin_space space;
    int parameter;
    const char *name;
    const char *base, *size; /* in C */
    bool is_padded;          /* the twin declares it, with room at its end for bad accesses */
    uint64_t bytes;          /* unless it is a pointer argument */
    unsigned alignment, widest, granule, padded_to;
    unsigned first_word; /* of a local array's shadow */
    unsigned read_sites, last_read, visit;
    bool is_used, is_written, has_atomics;
    struct origins *held; /* of the pointers that are stored in a private array, or NULL */
    bool is_needed;       /* a value that is read from it is used */
    bool escapes;         /* it may be accessed where we do not see it */
};

struct origins {
    struct object *objects[MOST_ORIGINS];
    unsigned count;
    bool has_unknown;
};

enum action { READS, PEEKS, UPDATES, WRITES }; /* as in kernels/checks/shadows.cl */

struct access {
    LLVMValueRef pointer;
    enum action action;
    uint64_t bytes; /* 0 if that varies */
    unsigned alignment;
    unsigned first_site; /* then one for each further origin */
    bool is_atomic;
    bool is_contested; /* what it accesses may be written between the same two barriers */
};

enum call_kind {
    CALL_PLAIN,
    CALL_IGNORED,
    CALL_BARRIER,
    CALL_OF_GROUP,
    CALL_OF_SUB_GROUP,
    CALL_VECTOR_LOAD,
    CALL_VECTOR_STORE,
    CALL_ATOMIC,
    CALL_FENCE,
    CALL_SECOND_RESULT,
    CALL_GROUP_COPY,
    CALL_COPY,
    CALL_FILL,
    CALL_SAMPLER,
    CALL_PRINT,
};

/* A built-in function's parameter, from its mangled name. For a pointer it is what that points to. */
struct c_type {
    const char *name; /* "int4", "memory_order"; NULL for an image, a sampler or an event */
    unsigned bytes, lanes;
    bool is_pointer, is_atomic;
};

struct callee {
    const char *name;
    enum call_kind kind;
    unsigned count;
    struct c_type parameters[MOST_CALL_PARAMETERS];
};

/* An instruction. */
struct step {
    LLVMValueRef value;
    unsigned number;
    struct block *block;
    struct origins *origins;     /* of a pointer */
    const struct callee *callee; /* of a call */
    struct access accesses[2];
    unsigned access_count, barrier_site, visit;
    unsigned used_lanes;              /* a bit for each */
    bool cannot_overflow;             /* as a signed number */
    bool varies;                      /* between the work-items of a group */
    bool is_enclosed;                 /* always by the same two barriers */
    bool may_be_stale;                /* it comes from local memory */
    bool orders_local, orders_global; /* what it accesses there may be ordered by other means than barriers */
};

struct block {
    LLVMBasicBlockRef handle;
    unsigned number, rank, visit;
    struct step *first, *last;
    LIST(struct block *) next, previous;
    struct block *rejoin;   /* its nearest post-dominator, or NULL */
    struct block *loop_end; /* of a loop that starts here, and is to be unrolled */
    const char *unrolling;
};

struct kernel {
    LLVMValueRef function;
    LLVMTargetDataRef layout;
    bool checks_all, is_for_level_zero;
    bool takes_turns; /* PoCL runs a group's work-items in loops, one after another */
    jmp_buf refusal;
    const char *why_refused, *gaps;

    struct step *steps;
    struct block *blocks;
    size_t step_count, block_count;
    unsigned visit;
    struct table by_value; /* steps and blocks */
    struct table objects_by_value, handles;
    LIST(struct object *) objects;
    LIST(struct twin_site) sites;
    struct object null;
    unsigned local_words, global_checks;

    bool has_barriers, has_fences, has_collectives;
    bool has_conditional_barrier; /* some path leaves it out */
    bool confuses_driver;         /* PoCL miscompiles what lies between such barriers, unless they are those of loops */
    bool may_diverge;
    bool has_meetings; /* see kernels/checks/bounds.cl */
    bool needs_spare[TWIN_NO_POINTER];

    FILE *head, *body; /* before the kernel, and its statements */
    struct table types;
};

#define STEPS_EACH(item, kernel) \
    for (struct step *item = (kernel)->steps; (item) < (kernel)->steps + (kernel)->step_count; (item)++) /* NOLINT */

/* Whether a check may branch. PoCL miscompiles branches near a barrier that some path leaves out. */
static inline bool may_branch(const struct kernel *kernel, const struct step *step)
{
    return !kernel->takes_turns || !kernel->has_conditional_barrier || step->is_enclosed || kernel->has_meetings;
}

/* Meetings give every barrier a path from the kernel's start. Intel's compiler takes such paths with all lanes of its
 * vectors switched off, and deletes the kernel's code if it then branches on a variable with no value. */
static inline bool starts_with_zeros(const struct kernel *kernel)
{
    return kernel->has_meetings && !kernel->takes_turns;
}

/* twin.c */

struct twin_kernel make_twin(LLVMValueRef function, const struct request *request);

/* This kernel gets no twin, because it "uses ...". */
_Noreturn void refuse(struct kernel *kernel, const char *pattern, ...) PRINTF_LIKE(2);
void note_gap(struct kernel *kernel, const char *gap);
void emit(struct kernel *kernel, const char *pattern, ...) PRINTF_LIKE(2);

/* metadata.c */

unsigned attribute_kind(const char *name);
const char *name_of(LLVMValueRef value);

/* An operand of what is attached to the kernel under this name: a text, or a number as one. NULL if there is none. */
const char *kernel_metadata(LLVMValueRef function, const char *name, unsigned index);
const char *unrolling_of(LLVMValueRef branch); /* a pragma, or NULL */

/* With no instruction it is the kernel's head. Returns its number. */
unsigned add_site(struct kernel *kernel, LLVMValueRef instruction, struct twin_site site);

/* flow.c */

void read_blocks(struct kernel *kernel);
void study_flow(struct kernel *kernel); /* once the accesses are known */

static inline struct step *step_of(const struct kernel *kernel, LLVMValueRef value)
{
    return LLVMIsAInstruction(value) ? table_get(&kernel->by_value, (uintptr_t)value) : NULL;
}

static inline struct block *block_of(const struct kernel *kernel, LLVMBasicBlockRef block)
{
    return table_get(&kernel->by_value, (uintptr_t)block);
}

/* values.c: types, constants and arithmetic in C. Integers are kept unsigned. */

static inline bool is_vector(LLVMTypeRef type)
{
    return LLVMGetTypeKind(type) == LLVMVectorTypeKind;
}

bool is_pointer(LLVMTypeRef type);        /* or an image, a sampler or an event */
LLVMOpcode opcode_of(LLVMValueRef value); /* also of a constant expression; or 0 */
unsigned lanes_of(LLVMTypeRef type);
const char *type_in_c(struct kernel *kernel, LLVMTypeRef type);
const char *value_in_c(struct kernel *kernel, LLVMValueRef value);
const char *signed_in_c(struct kernel *kernel, LLVMValueRef value);
const char *lane_in_c(struct kernel *kernel, LLVMValueRef vector, unsigned lane);
const char *computation(struct kernel *kernel, LLVMValueRef value); /* of what only depends on its operands */
void constant_bytes(struct kernel *kernel, LLVMValueRef constant, unsigned char *bytes);

/* pointers.c */

/* Adds the constant part of a getelementptr to `offset`. Returns the rest in C, or NULL if there is none.
 * With no kernel, that text means nothing. */
const char *element_offset(LLVMTargetDataRef layout, LLVMValueRef element, int64_t *offset, struct kernel *kernel);

struct object *add_object(struct kernel *kernel, LLVMValueRef value, struct object object);
void find_origins(struct kernel *kernel);
struct origins origins_of(struct kernel *kernel, LLVMValueRef pointer);
struct object *sole_origin(struct kernel *kernel, LLVMValueRef pointer); /* or NULL */
enum twin_space space_of(struct kernel *kernel, LLVMValueRef pointer);   /* of address_in_c */
const char *space_in_c(enum twin_space space);
const char *address_in_c(struct kernel *kernel, LLVMValueRef pointer); /* a pointer to uchar */
const char *offset_in_c(struct kernel *kernel, LLVMValueRef pointer);
const char *origin_in_c(struct kernel *kernel, LLVMValueRef pointer); /* an object's number, or 0 */

/* A phi has a second set of variables, with the suffix "_in". */
void declare_pointer(struct kernel *kernel, FILE *out, const struct step *step, const char *suffix);
void copy_pointer(struct kernel *kernel, const struct step *to, const char *suffix, LLVMValueRef from);
void emit_pointer(struct kernel *kernel, const struct step *step);
void emit_held_pointer(struct kernel *kernel, const struct step *step); /* after a load or store of one */
void emit_unknown_pointer(struct kernel *kernel, const struct step *step, const char *number);

/* callees.c */

const struct callee *callee_of(struct kernel *kernel, LLVMValueRef call);

/* ranges.c: whether an access to an array of fixed size can never leave it. */

bool stays_inside(struct kernel *kernel, const struct step *step, const struct access *access);

/* accesses.c */

void find_accesses(struct kernel *kernel);
bool is_shadowed(const struct kernel *kernel, const struct object *object);

/* One execution of an access. All but the first two may be NULL. */
struct use {
    const struct step *step;
    const struct access *access;
    const char *extra;   /* bytes to add to the pointer */
    const char *bytes;   /* if they vary. The caller must then obey `fits` itself */
    const char *written; /* the address of a private copy of the bytes, by which equal writes are told */
    const char *stale;   /* the staleness of what is written, or a variable that takes that of what is read */
};

/* Gives a write its value. */
void use_value(struct kernel *kernel, struct use *use, LLVMValueRef value);

/* Emits the checks, which declare variables: open a block first. Returns the address to use. */
const char *emit_checks(struct kernel *kernel, const struct use *use);
const char *fits_in_c(const struct use *use);
const char *alias_in_c(struct kernel *kernel, const char *type, unsigned bytes, unsigned alignment);
void emit_load_or_store(struct kernel *kernel, const struct step *step);

/* unused.c: which parts of what is read make a difference. */

void find_used_lanes(struct kernel *kernel);
unsigned used_lanes_of(struct kernel *kernel, const struct step *step, const struct access *access);

/* stale.c: which values come from local memory that nothing has written. */

void find_stale_values(struct kernel *kernel);
const char *stale_in_c(struct kernel *kernel, LLVMValueRef value); /* "0" if it cannot be */
void emit_staleness(struct kernel *kernel, const struct step *step);
void emit_result(struct kernel *kernel, const char *stale); /* such a value leaves the kernel */

/* calls.c */

void find_call_accesses(struct kernel *kernel, struct step *step);
void emit_call(struct kernel *kernel, const struct step *step);

/* statements.c */

void emit_statements(struct kernel *kernel);
void declare_variables(struct kernel *kernel, FILE *out);

#endif
