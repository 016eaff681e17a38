/* Guesses a description. A type is followed if some function's name says that it destroys one. */
#include "report/base/escape.h"
#include "report/descriptions/descriptions.h"
#include "report/descriptions/exports.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum guess { GUESS_NONE, GUESS_MAKES, GUESS_INITS, GUESS_ENDS, GUESS_RETAINS, GUESS_LOCKS, GUESS_TRIES, GUESS_UNLOCKS };
enum { LONGEST_TYPE = 63, LONGEST_NAME = 400, MOST_UNDESCRIBED = 500, MOST_USED_PARAMETERS = 14 };

/* By rank: "lock_destroy" destroys, and "try_lock" tries. */
static const struct {
    const char *words;
    enum guess guess;
} vocabulary[] = {
    {" destroy free delete close release unref dispose fini deinit ", GUESS_ENDS},
    {" create new alloc open make clone dup ", GUESS_MAKES},
    {" init ", GUESS_INITS},
    {" retain ref ", GUESS_RETAINS},
    {" unlock ", GUESS_UNLOCKS},
    {" try trylock ", GUESS_TRIES},
    {" lock ", GUESS_LOCKS},
};

struct reading {
    enum guess guess;
    const char *type; /* that the name or the parameters suggest, or NULL */
    bool is_method;
};

/* For each type: a bit for each guess that some function has. */
static struct table guesses;

static bool has(const char *type, enum guess guess)
{
    return type && ((uintptr_t)table_get(&guesses, (uintptr_t)type) >> guess & 1);
}

static const char *usable(const char *type)
{
    return type && *type && strlen(type) <= LONGEST_TYPE && !strpbrk(type, " ,#$*") && as_line(type) == type ? type
                                                                                                             : NULL;
}

/* "plan_create" for "planCreate". */
static const char *in_snake_case(const char *name)
{
    char text[2 * LONGEST_NAME + 1], *end = text;
    for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
        if (isupper(*at) && end > text && islower(at[-1]))
            *end++ = '_';
        *end++ = (char)tolower(*at);
    }
    return intern_part(text, end - text);
}

/* The type is what is left of the name without its verb. */
static struct reading read_name(const char *name)
{
    const char *text = in_snake_case(name);
    for (size_t rank = 0; rank < LENGTH_OF(vocabulary); rank++) {
        for (const char *word = text; *word; word += strspn(word, "_")) {
            int length = (int)strcspn(word, "_"), before = (int)(word - text);
            const char *after = word + length;
            if (strstr(vocabulary[rank].words, format(" %.*s ", length, word))) {
                after += vocabulary[rank].guess == GUESS_TRIES && starts_with(after, "_lock") ? strlen("_lock") : 0;
                const char *type =
                    before ? format("%.*s%s", before - 1, text, after) : intern(after + (*after != '\0'));
                return (struct reading){vocabulary[rank].guess, usable(type), false};
            }
            word += length;
        }
    }
    return (struct reading){0};
}

static struct reading read_function(const struct exported *function)
{
    const char *name = intern_part(function->name, strcspn(function->name, "(")), *scope_end = NULL;
    for (const char *at = name; (at = strstr(at, "::")); at += 2)
        scope_end = at;
    struct reading reading = read_name(scope_end ? scope_end + 2 : name);
    if (scope_end) {
        const char *scope = intern_part(name, scope_end - name), *own = scope_end + 2;
        bool is_constructor = strcmp(scope, own) == 0 || ends_with(scope, format("::%s", own));
        enum guess guess = reading.guess >= GUESS_LOCKS ? reading.guess : GUESS_NONE;
        return (struct reading){*own == '~' ? GUESS_ENDS : is_constructor ? GUESS_INITS : guess, usable(scope), true};
    }
    if (!function->has_types)
        return reading;
    const struct value_type *subject = function->parameters.items;
    if (reading.guess == GUESS_MAKES || reading.guess == GUESS_INITS) {
        foreach (parameter, &function->parameters)
            subject = parameter->record && parameter->pointers == 2 ? parameter : subject;
        subject = function->result.record ? &function->result : subject;
        reading.guess =
            subject && subject == function->parameters.items && subject->pointers == 1 ? GUESS_INITS : GUESS_MAKES;
    }
    if (subject && subject->record)
        reading.type = usable(subject->record);
    else if (!subject || (reading.guess == GUESS_ENDS && !subject->pointers))
        reading.type = reading.guess == GUESS_MAKES && function->result.pointers ? reading.type : NULL;
    return reading;
}

static bool is_owned(const char *type)
{
    return has(type, GUESS_ENDS) && (has(type, GUESS_MAKES) || has(type, GUESS_INITS));
}

static const char *joined(const char *effects, const char *effect)
{
    return *effects ? format("%s, %s", effects, effect) : effect;
}

/* The longest start of a name that is a followed type: "plan" for plan_run. */
static const char *type_by_prefix(const char *name)
{
    const char *text = in_snake_case(name);
    for (size_t length = strlen(text); length-- > 1;)
        if (text[length] == '_' && is_owned(intern_part(text, length)))
            return intern_part(text, length);
    return NULL;
}

static const char *effects_on_first(const struct exported *function, struct reading reading)
{
    const char *type = reading.type;
    bool is_lock = has(type, GUESS_LOCKS) && has(type, GUESS_UNLOCKS);
    bool is_by_address = function->parameters.count && function->parameters.items->pointers == 2;
    if (reading.guess == GUESS_ENDS && is_owned(type))
        return format("releases %s %s$1", type, is_by_address ? "*" : "");
    if (reading.guess == GUESS_INITS && is_owned(type) && (reading.is_method || !has(type, GUESS_MAKES)))
        return format("creates %s $1", type);
    if (reading.guess == GUESS_RETAINS && is_owned(type))
        return format("retains %s $1", type);
    if (reading.guess == GUESS_TRIES && is_lock)
        return format("tries %s $1, success %s", type, function->result.is_bool || reading.is_method ? "true" : "0");
    if (reading.guess >= GUESS_LOCKS && is_lock)
        return format("%s %s $1", reading.guess == GUESS_LOCKS ? "locks" : "unlocks", type);
    if (reading.is_method && is_owned(type))
        return format("uses %s $1", type);
    return "";
}

static const char *effects_of(const struct exported *function)
{
    struct reading reading = read_function(function);
    const char *effects = effects_on_first(function, reading), *type = reading.type;
    bool first_is_done = *effects, makes = reading.guess == GUESS_MAKES && is_owned(type);
    if (makes && (!function->has_types || function->result.pointers))
        effects = format("creates %s result", type);
    else if (function->result.pointers == 1 && is_owned(function->result.record))
        effects = joined(effects, format("gives %s result", function->result.record));
    if (!*effects && !function->has_types && !reading.is_method && (type = type_by_prefix(function->name)))
        return format("uses %s $1", type);
    for (size_t i = first_is_done; i < function->parameters.count && i < MOST_USED_PARAMETERS; i++) {
        const struct value_type *parameter = &function->parameters.items[i];
        if (!is_owned(parameter->record) || parameter->pointers > 2 || (parameter->pointers == 2 && !makes))
            continue;
        effects = joined(
            effects, format(parameter->pointers == 1 ? "uses %s $%zu" : "creates %s *$%zu", parameter->record, i + 1));
        if (parameter->pointers == 2 && function->result.is_integer)
            effects = joined(effects, function->result.is_bool ? "success true" : "success 0");
    }
    return *effects && function->result.is_large ? joined(effects, "returns-struct") : effects;
}

static bool can_be_written(const char *name)
{
    return strlen(name) <= LONGEST_NAME && as_line(name) == name && !strstr(name, ": ") && !strchr(name, '#') &&
           *name != '_' && !starts_with(name, "std::") && !strstr(name, " thunk to ");
}

bool description_draft(const char *path)
{
    struct exports exports;
    if (!read_exports(path, &exports))
        return false;
    bool has_types = false;
    foreach (function, &exports.functions) {
        struct reading reading = can_be_written(function->name) ? read_function(function) : (struct reading){0};
        uintptr_t key = (uintptr_t)reading.type;
        if (key && (guesses.count < MOST_DESCRIBED_TYPES || table_get(&guesses, key)) && reading.guess)
            table_put(&guesses, key, (void *)((uintptr_t)table_get(&guesses, key) | 1U << reading.guess));
        has_types |= function->has_types;
    }
    const char *suffix = strstr(exports.soname, ".so");
    printf("# A draft, guessed from %s. Check each line against the library's manual.\n"
           "# Write executes for uses where a call must have its object to itself.\n"
           "library %s*\n\n",
           has_types ? "names and debug information" : "names alone: results and parameters may be others",
           as_line(suffix ? intern_part(exports.soname, suffix + strlen(".so") - exports.soname) : exports.soname));
    size_t described = 0, bytes = 0, left_out = 0;
    LIST(const char *) others = {0};
    foreach (function, &exports.functions) {
        const char *effects = can_be_written(function->name) ? effects_of(function) : NULL;
        if (effects && *effects && described++ < MOST_DESCRIBED_FUNCTIONS && bytes < DESCRIBED_TEXT_BYTES / 2)
            bytes += printf("%s: %s\n", function->name, effects);
        else if (effects && !*effects && others.count < MOST_UNDESCRIBED)
            *list_add(&others) = function->name;
        else
            left_out += effects != NULL;
    }
    if (others.count)
        puts("\n# Nothing was guessed for these:");
    foreach (name, &others)
        printf("# %s\n", *name);
    if (left_out)
        printf("# %zu more functions are left out for their number.\n", left_out);
    return true;
}
