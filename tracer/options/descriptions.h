/* The descriptions of --describe, as the xpusan command hands them to the preload: one block with no pointers.
 * docs/describing.md has the format that users write. Nothing here allocates or prints. */
#ifndef TRACER_OPTIONS_DESCRIPTIONS_H
#define TRACER_OPTIONS_DESCRIPTIONS_H
#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* In the run folder: the block, and a mark for each library that some process has loaded. */
#define DESCRIPTIONS_FILE "descriptions"
#define LOADED_MARK "%s/described-%u"

/* Prints the block for the descriptions that the next word lists. With one more word, it only checks them. */
#define DESCRIPTIONS_FLAG "--read-descriptions"

#define NEVER_LOADED                                                                                                 \
    "%s was described, but no shared library of that name was loaded. If it is linked statically, its calls cannot " \
    "be seen"

/* Of all descriptions together. */
enum { MOST_DESCRIBED_LIBRARIES = 64, MOST_DESCRIBED_TYPES = 512, MOST_DESCRIBED_FUNCTIONS = 2048 };
enum { MOST_DESCRIBED_EFFECTS = 8192, DESCRIBED_TEXT_BYTES = 256 << 10 };
enum { MOST_EFFECTS_OF_A_FUNCTION = 16, HIGHEST_PARAMETER = 64, MOST_SIZE_FACTORS = 3 };

enum verb {
    VERB_CREATES,
    VERB_GIVES,
    VERB_RETAINS,
    VERB_RELEASES,
    VERB_USES,
    VERB_EXECUTES,
    VERB_MAKES_THREAD_SAFE,
    VERB_UNTIES,
    VERB_LOCKS,
    VERB_LOCKS_SHARED,
    VERB_TRIES,
    VERB_TRIES_SHARED,
    VERB_HOLDS,
    VERB_UNLOCKS,
    VERB_READS,
    VERB_BORROWS,
    VERB_UNBORROWS,
    VERBS,
};

static inline bool verb_is_about_lock(enum verb verb)
{
    return verb >= VERB_LOCKS && verb <= VERB_UNLOCKS;
}

enum operand_source { FROM_NOWHERE, FROM_PARAMETER, FROM_POINTEE, FROM_RESULT, FROM_TYPE };

struct operand {
    uint8_t source; /* enum operand_source */
    uint8_t index;  /* of a parameter, from 0 */
    bool is_int;    /* only its low 32 bits count */
};

struct effect {
    uint64_t bytes; /* times the factors */
    uint16_t type;
    uint8_t verb; /* enum verb */
    struct operand object, memory, factors[MOST_SIZE_FACTORS];
};

enum success { SUCCESS_UNSAID, SUCCESS_IS_STATUS, SUCCESS_IS_NONZERO, SUCCESS_IS_TRUE };

/* In these three, a name is an offset into `text`. */
struct described_function {
    uint32_t name;
    int32_t status;
    uint16_t first_effect;
    uint8_t effect_count;
    uint8_t success; /* enum success */
    bool is_optional, returns_struct;
};

struct described_type {
    uint32_t name, destroyer;
    uint8_t library; /* the first of its file */
    uint8_t lock_number;
    bool is_lock, is_counted, can_be_tried, may_be_kept;
};

struct described_library {
    uint32_t patterns; /* with spaces between them */
    uint32_t api;
    uint16_t first_function, function_count;
    uint8_t first_of_file;
    bool is_optional;
};

struct descriptions {
    uint32_t library_count, type_count, function_count, effect_count, text_bytes;
    char sources[PATH_MAX]; /* the value of the option */
    struct described_library libraries[MOST_DESCRIBED_LIBRARIES];
    struct described_type types[MOST_DESCRIBED_TYPES];
    struct described_function functions[MOST_DESCRIBED_FUNCTIONS];
    struct effect effects[MOST_DESCRIBED_EFFECTS];
    char text[DESCRIBED_TEXT_BYTES];
};

/* Whether a run that has loaded only these libraries should say that this one was missing. */
bool library_was_missed(const struct descriptions *all, unsigned library, const bool *was_loaded);

/* Whether one of the patterns fits the file's name, or its path if the pattern has a '/'. */
bool library_fits(const char *patterns, const char *path);

/* 1 + the index of the first of `names` that stands for a symbol or a demangled function, or 0. */
size_t first_name_for(const char *function, const char *const *names, size_t count);

#endif
