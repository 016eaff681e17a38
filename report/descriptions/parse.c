/* Turns the text of a description into rows. A function that reads part of a line returns NULL, or what is wrong. */
#include "report/base/escape.h"
#include "report/base/files.h"
#include "report/base/lines.h"
#include "report/descriptions/descriptions.h"
#include "tracer/options/spelling.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_QUOTE = 80, LONGEST_TYPE_NAME = 63 };
enum { WORD_SUCCESS = VERBS, WORD_OPTIONAL, WORD_RETURNS_STRUCT };

static const char *const words[] = {
    "creates", "gives",   "retains",      "releases", "uses",         "executes",       "makes-thread-safe",
    "unties",  "locks",   "locks-shared", "tries",    "tries-shared", "holds",          "unlocks",
    "reads",   "borrows", "unborrows",    "success",  "optional",     "returns-struct",
};

struct parser {
    struct descriptions *all;
    uint32_t first_library, first_type; /* of this file */
    struct table lines;                 /* of the current library's functions, by name */
    int line;
    const char *rest; /* of the effect being read */
};

static const char *quoted(const char *text)
{
    return *text ? format("'%s'", cut_short(text, LONGEST_QUOTE)) : "nothing";
}

static const char *take_word(struct parser *parser)
{
    size_t length = strcspn(parser->rest, " ");
    const char *word = intern_part(parser->rest, length);
    parser->rest += length + (parser->rest[length] == ' ');
    return word;
}

static const char *unknown(const char *what, const char *word, const char *const *known, size_t count)
{
    return format("unknown %s %s; the nearest is '%s'", what, quoted(word),
                  known[nearest_name(word, strlen(word), known, count)]);
}

static const char *too_many(int limit, const char *what)
{
    return format("the descriptions have more than %d %s", limit, what);
}

static const char *add_text(struct descriptions *all, const char *text, uint32_t *offset)
{
    size_t bytes = strlen(text) + 1;
    all->text_bytes += !all->text_bytes; /* offset 0 is the empty text */
    if (bytes > DESCRIBED_TEXT_BYTES - all->text_bytes)
        return too_many(DESCRIBED_TEXT_BYTES, "bytes of names");
    memcpy(all->text + (*offset = all->text_bytes), text, bytes);
    all->text_bytes += bytes;
    return NULL;
}

static bool read_number(const char *text, long long lowest, long long highest, long long *number)
{
    char *end;
    errno = 0;
    *number = strtoll(text, &end, starts_with(text, "0x") ? 16 : 10);
    return end != text && !*end && !errno && *number >= lowest && *number <= highest;
}

static const char *read_operand(const char *word, struct operand *operand)
{
    static const char *const known[] = {"result", "once", "$1", "*$1"};
    long long number;
    if ((operand->is_int = starts_with(word, "int(") && ends_with(word, ")")))
        word = intern_part(word + strlen("int("), strlen(word) - strlen("int()"));
    if (strcmp(word, "result") == 0 || strcmp(word, "once") == 0) {
        operand->source = *word == 'r' ? FROM_RESULT : FROM_TYPE;
        return NULL;
    }
    const char *dollar = word + (*word == '*');
    if (!*word)
        return "something is missing at the end, such as $1, *$1 or result";
    if (*dollar != '$')
        return unknown("word", word, known, LENGTH_OF(known));
    if (!read_number(dollar + 1, 1, HIGHEST_PARAMETER, &number))
        return format("%s is no parameter: they run from $1 to $%d", quoted(word), HIGHEST_PARAMETER);
    operand->source = dollar == word ? FROM_PARAMETER : FROM_POINTEE;
    operand->index = number - 1;
    return NULL;
}

static const char *read_size(const char *word, struct effect *effect)
{
    unsigned factors = 0;
    effect->bytes = 1;
    for (const char *rest = word;; rest++) {
        const char *factor = intern_part(rest, strcspn(rest, "*"));
        struct operand operand = {0};
        long long number;
        if (read_number(factor, 0, INT64_MAX, &number)) {
            if (__builtin_mul_overflow(effect->bytes, number, &effect->bytes))
                return format("the size %s is too large", quoted(word));
        } else if (factors < MOST_SIZE_FACTORS && !read_operand(factor, &operand) && operand.source == FROM_PARAMETER) {
            effect->factors[factors++] = operand;
        } else {
            return format("expected a size, such as 336, $3 or $2*16, not %s", quoted(word));
        }
        if (!*(rest += strlen(factor)))
            return NULL;
    }
}

static struct described_type *find_type(const struct parser *parser, const char *name)
{
    struct descriptions *all = parser->all;
    for (uint32_t i = parser->first_type; i < all->type_count; i++)
        if (strcmp(all->text + all->types[i].name, name) == 0)
            return &all->types[i];
    return NULL;
}

static const char *read_type(struct parser *parser, uint16_t *index, bool needs_object)
{
    struct descriptions *all = parser->all;
    const char *name = take_word(parser);
    if (strchr("$*", *name) || (needs_object && !*parser->rest))
        return "expected a type and an object, as in: uses plan $1";
    if (strlen(name) > LONGEST_TYPE_NAME)
        return format("a type's name may have %d bytes", LONGEST_TYPE_NAME);
    const struct described_type *known = find_type(parser, name);
    *index = known ? known - all->types : all->type_count;
    if (known)
        return NULL;
    if (all->type_count == MOST_DESCRIBED_TYPES)
        return too_many(MOST_DESCRIBED_TYPES, "types");
    all->types[all->type_count++].library = parser->first_library;
    return add_text(all, name, &all->types[*index].name);
}

static const char *read_memory_effect(struct parser *parser, struct effect *effect)
{
    const char *fault = read_operand(take_word(parser), &effect->memory);
    if (fault || (fault = read_size(take_word(parser), effect)))
        return fault;
    if (effect->verb == VERB_READS)
        return effect->memory.source == FROM_PARAMETER ? NULL : "reads takes a parameter, as in: reads $2 $3";
    if (effect->memory.source == FROM_TYPE)
        return "once is no memory";
    const char *word = take_word(parser);
    if (strcmp(word, "for") != 0)
        return format("expected 'for' and an object after the size, not %s", quoted(word));
    return read_operand(take_word(parser), &effect->object);
}

static const char *read_operands(struct parser *parser, struct effect *effect)
{
    const char *fault;
    if (effect->verb == VERB_READS || effect->verb == VERB_BORROWS)
        return read_memory_effect(parser, effect);
    if (effect->verb == VERB_MAKES_THREAD_SAFE || effect->verb == VERB_UNTIES) {
        effect->object.source = FROM_TYPE;
        return read_type(parser, &effect->type, false);
    }
    if (effect->verb != VERB_UNBORROWS && (fault = read_type(parser, &effect->type, true)))
        return fault;
    if ((fault = read_operand(take_word(parser), &effect->object)))
        return fault;
    bool comes_first = effect->verb == VERB_RELEASES || effect->verb == VERB_EXECUTES || effect->verb == VERB_HOLDS ||
                       effect->verb == VERB_UNLOCKS || effect->verb == VERB_UNBORROWS;
    if (comes_first && effect->object.source == FROM_RESULT)
        return format("%s needs its object before the call, so that cannot be the result", words[effect->verb]);
    return NULL;
}

static void learn_about_type(struct parser *parser, const struct described_function *function,
                             const struct effect *effect)
{
    struct described_type *type = &parser->all->types[effect->type];
    if (verb_is_about_lock(effect->verb) && !type->is_lock) {
        for (uint32_t i = parser->first_type; i < parser->all->type_count; i++)
            type->lock_number += parser->all->types[i].is_lock;
        type->is_lock = true;
    }
    type->is_counted |= effect->verb == VERB_RETAINS;
    type->can_be_tried |= effect->verb == VERB_TRIES;
    if (effect->verb == VERB_RELEASES && !type->destroyer)
        type->destroyer = function->name;
}

/* A function that locks and then unlocks holds the lock while it runs. */
static bool ends_own_lock(struct descriptions *all, const struct effect *effect, uint32_t first)
{
    for (struct effect *earlier = all->effects + first; earlier < all->effects + all->effect_count; earlier++) {
        if (effect->verb == VERB_UNLOCKS && earlier->verb == VERB_LOCKS && earlier->type == effect->type &&
            memcmp(&earlier->object, &effect->object, sizeof effect->object) == 0) {
            earlier->verb = VERB_HOLDS;
            return true;
        }
    }
    return false;
}

static const char *add_effect(struct parser *parser, struct described_function *function, enum verb verb)
{
    struct descriptions *all = parser->all;
    struct effect effect = {.verb = verb};
    const char *fault = read_operands(parser, &effect);
    if (fault || ends_own_lock(all, &effect, function->first_effect))
        return fault;
    if (function->effect_count == MOST_EFFECTS_OF_A_FUNCTION)
        return format("a function may have %d effects", MOST_EFFECTS_OF_A_FUNCTION);
    if (all->effect_count == MOST_DESCRIBED_EFFECTS)
        return too_many(MOST_DESCRIBED_EFFECTS, "effects");
    learn_about_type(parser, function, &effect);
    all->effects[all->effect_count++] = effect;
    function->effect_count++;
    return NULL;
}

static const char *read_success(const char *word, struct described_function *function)
{
    long long status = 0;
    if (strcmp(word, "nonzero") == 0)
        function->success = SUCCESS_IS_NONZERO;
    else if (strcmp(word, "true") == 0)
        function->success = SUCCESS_IS_TRUE;
    else if (read_number(word, INT32_MIN, INT32_MAX, &status))
        function->success = SUCCESS_IS_STATUS;
    else
        return format("success takes a number, 'nonzero' or 'true', not %s", quoted(word));
    function->status = (int32_t)status;
    return NULL;
}

static const char *read_effect(struct parser *parser, struct described_function *function)
{
    const char *word = take_word(parser), *fault = NULL;
    if (!*word)
        return "an effect is missing, such as: uses plan $1";
    size_t index = 0;
    while (index < LENGTH_OF(words) && strcmp(word, words[index]) != 0)
        index++;
    if (index < VERBS)
        fault = add_effect(parser, function, index);
    else if (index == WORD_SUCCESS)
        fault = read_success(take_word(parser), function);
    else if (index == WORD_OPTIONAL)
        function->is_optional = true;
    else if (index == WORD_RETURNS_STRUCT)
        function->returns_struct = true;
    else
        return unknown("effect", word, words, LENGTH_OF(words));
    return fault || !*parser->rest ? fault : format("expected a comma before %s", quoted(parser->rest));
}

/* Borrowing for `once` means the one that the line names. */
static const char *complete(struct descriptions *all, const struct described_function *function)
{
    struct effect *first = all->effects + function->first_effect, *end = first + function->effect_count;
    for (struct effect *effect = first; effect < end; effect++) {
        if ((effect->verb == VERB_TRIES || effect->verb == VERB_TRIES_SHARED) && !function->success)
            return "tries needs the result that means success, as in: tries lock $1, success nonzero";
        if (effect->verb < VERB_BORROWS || effect->object.source != FROM_TYPE)
            continue;
        const struct effect *typed = first;
        while (typed < end && (typed->verb >= VERB_READS || typed->object.source != FROM_TYPE))
            typed++;
        if (typed == end)
            return "another effect must say which type's 'once' this is, as in: uses planner once";
        effect->type = typed->type;
    }
    return NULL;
}

static const char *read_function(struct parser *parser, const char *name, const char *effects)
{
    struct descriptions *all = parser->all;
    uintptr_t earlier = (uintptr_t)table_get(&parser->lines, (uintptr_t)name);
    if (all->library_count == parser->first_library)
        return "a line such as 'library libplan.so*' must come before the functions";
    if (!*name)
        return "the function's name is missing";
    if (earlier)
        return format("%s is described on line %d already", quoted(name), (int)earlier);
    if (all->function_count == MOST_DESCRIBED_FUNCTIONS)
        return too_many(MOST_DESCRIBED_FUNCTIONS, "functions");
    table_put(&parser->lines, (uintptr_t)name, (void *)(uintptr_t)parser->line);
    all->libraries[all->library_count - 1].function_count++;
    struct described_function *function = &all->functions[all->function_count++];
    function->first_effect = all->effect_count;
    const char *fault = add_text(all, name, &function->name);
    for (; !fault; effects++) {
        size_t length = strcspn(effects, ",");
        parser->rest = trimmed(effects, length);
        fault = read_effect(parser, function);
        if (!*(effects += length))
            break;
    }
    return fault ? fault : complete(all, function);
}

/* "fftw3" for "libfftw3.so*". */
static const char *api_name(const char *patterns)
{
    const char *name = base_name(intern_part(patterns, strcspn(patterns, " ")));
    name += starts_with(name, "lib") ? strlen("lib") : 0;
    size_t length = strcspn(name, ".*");
    return length ? intern_part(name, length < LONGEST_TYPE_NAME ? length : LONGEST_TYPE_NAME) : "described";
}

static const char *read_library(struct parser *parser)
{
    static const char optional[] = ", optional";
    struct descriptions *all = parser->all;
    bool is_optional = ends_with(parser->rest, optional);
    const char *patterns = trimmed(parser->rest, strlen(parser->rest) - (is_optional ? strlen(optional) : 0));
    if (!*patterns || strchr(patterns, ','))
        return "library takes file names with spaces between them, as in: library libplan.so*";
    if (all->library_count == MOST_DESCRIBED_LIBRARIES)
        return too_many(MOST_DESCRIBED_LIBRARIES, "libraries");
    table_free(&parser->lines);
    parser->lines = (struct table){0};
    struct described_library *library = &all->libraries[all->library_count++];
    *library = (struct described_library){
        .first_function = all->function_count, .first_of_file = parser->first_library, .is_optional = is_optional};
    const char *fault = add_text(all, patterns, &library->patterns);
    return fault ? fault : add_text(all, api_name(patterns), &library->api);
}

static const char *read_kept(struct parser *parser)
{
    const char *name = take_word(parser);
    struct described_type *type = find_type(parser, name);
    if (!type)
        return format("no-leaks takes types that earlier lines have named, not %s", quoted(name));
    type->may_be_kept = true;
    return *parser->rest ? read_kept(parser) : NULL;
}

/* A C++ name has colons too, but none with a space after it. */
static const char *read_line(struct parser *parser, const char *line)
{
    static const char *const directives[] = {"library", "no-leaks"};
    const char *colon = strstr(line, ": ");
    if (colon)
        return read_function(parser, trimmed(line, colon - line), colon + 1);
    parser->rest = line;
    const char *word = take_word(parser);
    if (strcmp(word, "library") == 0)
        return read_library(parser);
    if (strcmp(word, "no-leaks") == 0)
        return read_kept(parser);
    if (strpbrk(line, ":$"))
        return format("expected a function, a colon and a space, and its effects, not %s", quoted(line));
    return format("%s. A function needs a colon and a space after it",
                  unknown("word", word, directives, LENGTH_OF(directives)));
}

bool descriptions_parse(struct descriptions *all, const char *text, const char *file)
{
    struct parser parser = {all, all->library_count, all->type_count, .line = 1};
    struct lines lines = {text, 0};
    const char *fault = NULL;
    for (const char *line; !fault && (line = next_line(&lines));) {
        parser.line = lines.number;
        fault = read_line(&parser, with_plain_spaces(line));
    }
    if (!fault && all->library_count == parser.first_library)
        fault = "it describes nothing: start with a line such as 'library libplan.so*'";
    table_free(&parser.lines);
    return !fault || complain("%s:%d: %s", file, parser.line, fault);
}
