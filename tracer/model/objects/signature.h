/* What kernels declare about their parameters. Finding that out can cost a build, so it waits until a check needs
 * it. Any thread may call this. */
#ifndef TRACER_MODEL_OBJECTS_SIGNATURE_H
#define TRACER_MODEL_OBJECTS_SIGNATURE_H
#include "tracer/model/objects/estimate.h"
#include "tracer/options/kernel_answer.h"
#include "tracer/os/lock.h"

enum parameter_use {
    PARAMETER_VALUE,
    PARAMETER_HANDLE,
    PARAMETER_READ,
    PARAMETER_MAY_WRITE,
    PARAMETER_WRITE,
    PARAMETER_POINTER, /* to memory, and whether it is const has been lost */
    PARAMETER_ATOMIC,  /* it writes there only by atomic operations */
};

enum { ARGUMENT_WORD_BYTES = 4, FOLLOWED_ARGUMENT_WORDS = 64, LEAST_LARGE_NUMBER = 64, LARGEST_SIZE = 1 << 28 };

/* A bit for each word of an argument, taken as a signed number. One above LARGEST_SIZE counts as 0: it may be a seed, or
 * hold flags, and what is computed from it may overflow. */
struct low_words {
    uint64_t not_positive, not_large;
};

struct parameter {
    uint8_t use;               /* enum parameter_use */
    char name[47];             /* may be empty, as may the next */
    char type[31];             /* as OpenCL C spells it, with no qualifiers: "float4*" */
    bool is_local;             /* a pointer to a group's own memory, which is given as a size */
    bool is_volatile;          /* the kernel uses it atomically, or may wait for it to change */
    uint8_t reach;             /* enum reach, where the signature `is_scanned` */
    bool is_member;            /* of a structure */
    uint16_t argument, offset; /* in that argument */

    /* All atomic, and valid before the rest is known. */
    struct low_words low_words; /* that it has ever had */
    uint32_t need_shown_in;     /* 1 more than the signature's `revision` in which it was */
    bool may_be_unneeded;
};

/* For a type's name, which is 0 bytes and no vector unless OpenCL C has it built in. */
unsigned type_bytes(const char *name, size_t length);
bool type_is_vector(const char *name, size_t length);
bool type_has_integers(const char *name, size_t length);

/* In all launches so far: an argument that is a whole number, and one within an argument. */
struct estimate parameter_own_estimate(const struct parameter *parameter);
struct estimate parameter_estimate(const struct parameter *parameter, uint64_t offset, uint64_t bytes);

/* The size of a value of its type, and of what it points to. 0 where that is not known. */
unsigned parameter_bytes(const struct parameter *parameter);
unsigned parameter_element_bytes(const struct parameter *parameter);

/* It lives as long as its code. */
struct signature {
    struct signature *next;
    struct code *code;
    char *name;
    bool known; /* the parameters are filled in. Set it last, with STORE */
    /* The API does not tell which arguments are pointers. Each word of them is a parameter, and may be a stale one. */
    bool is_scanned;
    bool waits;        /* it loops until memory changes */
    uint32_t count;    /* as the API counts arguments */
    uint32_t total;    /* with the pointers inside structures, which come after those */
    uint8_t shapes;    /* enum odd_shape, of all its launches. Atomic */
    uint32_t revision; /* counts the changes to those, and to the `low_words`. Atomic */
    struct parameter parameters[];
};

enum odd_shape { SHAPE_MAY_BE_EMPTY = 1, SHAPE_HAS_OFFSET = 2 };

void signature_add_shapes(struct signature *signature, unsigned shapes);
void signature_add_low_words(struct signature *signature, uint32_t index, struct low_words words);

static inline struct estimate signature_first_index(const struct signature *signature)
{
    return LOAD(signature->shapes) & SHAPE_HAS_OFFSET ? UNKNOWN_NUMBER : exactly(0);
}

/* A built program or module. An adapter embeds it in a struct that holds the source. */
struct code {
    /* Fills in the signatures that it can, through code_signature. `context` is a live handle of the code's context. */
    void (*describe)(struct code *code, const void *context);
    void (*destroy)(struct code *code);
    uint64_t (*digest)(const struct code *code); /* equal for two builds of one thing. It may be NULL */
    /* See signature_plainly_needs. It may be NULL. */
    bool (*shows_need)(const struct signature *kernel, uint32_t index);
    uint32_t references; /* starts at 1 */
    bool described;
    struct lock list_lock, describing_lock;
    struct signature *signatures;
};

struct signature *code_signature(struct code *code, const char *name, uint32_t parameter_count);
struct signature *code_signature_with_members(struct code *code, const char *name, uint32_t parameter_count,
                                              uint32_t member_count);
struct signature *code_find_signature(struct code *code, const char *name); /* or NULL */
void code_end(struct code *code);

/* These four take NULL. */
static inline void code_drop(struct code *code)
{
    if (code && unlikely(ADD(code->references, -1) == 0))
        code_end(code);
}

static inline bool signature_is_known(const struct signature *signature)
{
    return signature && LOAD(signature->known);
}

static inline struct signature *signature_hold(struct signature *signature)
{
    if (signature)
        ADD(signature->code->references, 1);
    return signature;
}

static inline void signature_drop(struct signature *signature)
{
    if (signature)
        code_drop(signature->code);
}

/* Tries to make it known, and says whether it is. It may call the driver, so hold no lock. */
bool signature_resolve(struct signature *signature, const void *context);

/* Whether the first work-item of each launch so far reads or writes through the pointer, on every path that its
 * arguments have left open. What cannot be followed shows no need. It may read the kernel's whole code. */
bool signature_plainly_needs(struct signature *signature, uint32_t index);

#endif
