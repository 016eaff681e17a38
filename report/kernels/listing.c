#include "report/kernels/listing.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#define SPACES " \t\r\n"

static char *cut_word(char **text)
{
    char *word = *text + strspn(*text, SPACES), *end = word + strcspn(word, SPACES);
    *text = end + (*end != 0);
    *end = 0;
    return word;
}

struct statement statement_split(char *text)
{
    struct statement statement = {.guard = "", .opcode = cut_word(&text)};
    if (statement.opcode[0] == '@') {
        statement.guard = statement.opcode + 1;
        statement.opcode = cut_word(&text);
    }
    for (unsigned i = 0; i < MOST_OPERANDS; i++) {
        char *kept = text;
        int depth = 0;
        statement.operands[i] = text;
        for (; *text && (depth > 0 || *text != ','); text++) {
            depth += (strchr("[{(", *text) != NULL) - (strchr("]})", *text) != NULL);
            if (!isspace((unsigned char)*text))
                *kept++ = *text;
        }
        text += *text != 0;
        *kept = 0;
        statement.count += statement.operands[i][0] != 0;
    }
    return statement;
}

static bool is_one_of(const char *part, const char *names)
{
    size_t length = strcspn(part, ".:");
    for (size_t step; *names; names += step + (names[step] != 0)) {
        step = strcspn(names, " ");
        if (step == length && strncasecmp(part, names, length) == 0)
            return true;
    }
    return false;
}

bool statement_is(const struct statement *statement, const char *names)
{
    return is_one_of(statement->opcode, names);
}

bool statement_has(const struct statement *statement, const char *names)
{
    for (const char *dot = statement->opcode; (dot = strchr(dot, '.')); dot++)
        if (is_one_of(dot + 1, names))
            return true;
    return false;
}

static int64_t number_in(struct table *table, uint64_t key)
{
    if (!table_get(table, key))
        table_put(table, key, (void *)(table->count + 1));
    return (intptr_t)table_get(table, key) - 1;
}

struct operand listing_register(struct listing *listing, const char *name, size_t length)
{
    return OPERAND(REGISTER, number_in(&listing->registers, (uintptr_t)intern_part(name, length)));
}

struct operand listing_parameter(struct listing *listing, int64_t offset)
{
    if (offset >= 0 && offset / KERNEL_WORD_BYTES < MOST_KERNEL_WORDS)
        listing->reads_half[offset / KERNEL_WORD_BYTES][offset % KERNEL_WORD_BYTES >= KERNEL_WORD_BYTES / 2] = true;
    return OPERAND(PARAMETER, offset);
}

struct operand listing_label(struct listing *listing, const char *name, size_t length)
{
    return OPERAND(NUMBER, number_in(&listing->labels, (uintptr_t)intern_part(name, length)));
}

void listing_place(struct listing *listing, struct operand label)
{
    table_put(&listing->places, label.number, (void *)(listing->steps.count + 1));
}

struct operand listing_add(struct listing *listing, enum operation operation, struct operand result, struct operand a,
                           struct operand b)
{
    enum { SPARE_REGISTERS = 16 }; /* no instruction needs more */
    if (result.kind == OPERAND_NONE && operation < OP_LOAD)
        result = OPERAND(REGISTER, number_in(&listing->registers, 1 + listing->steps.count % SPARE_REGISTERS));
    *list_add(&listing->steps) = (struct step){operation, listing->guard, result, a, b};
    return result;
}

struct operand listing_compare(struct listing *listing, const struct statement *statement, struct operand a,
                               struct operand b)
{
    bool is_swapped = statement_has(statement, "gt le hi ls");
    enum operation operation = is_swapped || statement_has(statement, "lt ge lo hs") ? OP_LESS
                               : statement_has(statement, "eq ne")                   ? OP_EQUAL
                                                                                     : OP_MIX;
    struct operand result = listing_add(listing, operation, NO_OPERAND, is_swapped ? b : a, is_swapped ? a : b);
    return statement_has(statement, "ne ge hs le ls") ? negated(result) : result;
}
