/* Reads one kernel of a PTX module. */
#include "report/kernels/listing.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define SPACES " \t\r\n"

struct reader {
    struct listing *listing;
    struct table parameters; /* from interned names to their offsets + 1 */
};

static size_t name_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || (text[length] && strchr("_$%", text[length])))
        length++;
    return length;
}

static void blank_comments(char *text)
{
    while ((text = strchr(text, '/'))) {
        const char *end = text[1] == '/' ? strchrnul(text, '\n') : text[1] == '*' ? strstr(text + 2, "*/") : NULL;
        if (end)
            memset(text, ' ', end - text + (text[1] == '*' ? 2 : 0));
        text++;
    }
}

/* Just after the kernel's name in its definition, or NULL. */
static char *find_entry(char *text, const char *kernel)
{
    while ((text = strstr(text, ".entry"))) {
        text += strlen(".entry");
        text += strspn(text, SPACES);
        if (name_length(text) == strlen(kernel) && starts_with(text, kernel) && text[strcspn(text, "{;")] == '{')
            return text + strlen(kernel);
    }
    return NULL;
}

/* Each is as in ".param .align 8 .b8 name[32]" or ".param .u64 .ptr .align 16 name". */
static void lay_out_parameters(struct reader *reader, char *list)
{
    uint64_t offset = 0;
    for (char *declaration; (declaration = strsep(&list, ","));) {
        uint64_t bytes = 0, alignment = 0;
        for (char *word, *rest; (word = strtok_r(declaration, SPACES "()", &rest)); declaration = NULL) {
            if (isdigit((unsigned char)word[0])) {
                alignment = bytes ? alignment : strtoul(word, NULL, 0);
            } else if (word[0] == '.') {
                bytes = bytes || !word[1] ? bytes : strtoul(word + 2, NULL, 10) / 8;
            } else if (bytes) {
                size_t length = name_length(word);
                alignment = alignment ? alignment : bytes;
                offset = (offset + alignment - 1) / alignment * alignment;
                table_put(&reader->parameters, (uintptr_t)intern_part(word, length), (void *)(offset + 1));
                offset += bytes * (word[length] == '[' ? strtoul(word + length + 1, NULL, 0) : 1);
                break;
            }
        }
    }
}

static int64_t parameter_offset(const struct reader *reader, const char *name)
{
    return (intptr_t)table_get(&reader->parameters, (uintptr_t)intern_part(name, name_length(name))) - 1;
}

static struct operand operand_of(struct reader *reader, const char *text)
{
    text += *text == '{';
    if (!*text)
        return NO_OPERAND;
    if (*text == '!')
        return negated(operand_of(reader, text + strspn(text, "!")));
    if (*text == '-' || isdigit((unsigned char)*text))
        return OPERAND(NUMBER,
                       strtoll(text[0] == '0' && text[1] && strchr("fFdD", text[1]) ? text + 2 : text, NULL, 0));
    if (starts_with(text, "%tid.") || starts_with(text, "%ctaid.") || starts_with(text, "%laneid"))
        return OPERAND(INDEX, 0);
    if (starts_with(text, "%ntid.") || starts_with(text, "%nctaid."))
        return OPERAND(SIZE, 0);
    if (parameter_offset(reader, text) >= 0) /* its address is taken */
        reader->listing->indexes_parameters = true;
    return listing_register(reader->listing, text, name_length(text));
}

/* Gives `value` to each register of "%r1", "{%r1,%r2}" or "%p1|%p2". A parameter's offset goes up by `step`. */
static void set_each(struct reader *reader, const char *registers, struct operand value, unsigned step)
{
    while (*(registers += strspn(registers, "{(,|})"))) {
        for (unsigned byte = 0; byte < step && byte < 2 * KERNEL_WORD_BYTES; byte++)
            listing_parameter(reader->listing, value.number + byte);
        listing_add(reader->listing, OP_ADD, operand_of(reader, registers), value, NO_OPERAND);
        registers += strcspn(registers, ",|})");
        value.number += step;
    }
}

static int64_t displacement(const char *address)
{
    const char *plus = strchr(address, '+');
    return plus ? strtoll(plus + 1, NULL, 0) : 0;
}

static void read_parameter(struct reader *reader, const struct statement *statement)
{
    const char *address = statement->operands[1] + (statement->operands[1][0] == '[');
    int64_t offset = parameter_offset(reader, address);
    unsigned bytes = strtoul(strrchr(statement->opcode, '.') + 1 + !ends_with(statement->opcode, "."), NULL, 10) / 8;
    if (offset >= 0)
        set_each(reader, statement->operands[0], OPERAND(PARAMETER, offset + displacement(address)), bytes);
    else
        set_each(reader, statement->operands[0], OPERAND(DATA, 0), 0);
}

static void read_access(struct reader *reader, const struct statement *statement)
{
    bool is_copy = statement_is(statement, "cp") && statement_has(statement, "ca cg");
    bool is_strong = statement_has(statement, "volatile relaxed acquire release");
    bool stores = statement_is(statement, "st") || statement_has(statement, "store");
    bool loads = statement_is(statement, "ld ldu") || statement_has(statement, "load") || is_copy;
    bool has_result = statement->operands[0][0] != '[';
    const char *address = statement->operands[has_result || is_copy];
    struct operand loaded = OPERAND(DATA, 0);
    if (address[0] == '[' && (is_copy || !statement_has(statement, "shared local const param")) &&
        (stores || loads || statement_is(statement, "atom red"))) {
        enum operation operation = loads                  ? (is_strong ? OP_POLL : OP_LOAD)
                                   : stores && !is_strong ? OP_STORE
                                                          : OP_ATOMIC;
        loaded = listing_register(reader->listing, "", 0);
        listing_add(reader->listing, operation, loaded, operand_of(reader, address + 1),
                    OPERAND(NUMBER, displacement(address)));
    }
    if (has_result)
        set_each(reader, statement->operands[0], loaded, 0);
}

static struct operand compute(struct reader *reader, const struct statement *statement)
{
    struct listing *listing = reader->listing;
    struct operand a = operand_of(reader, statement->operands[1]), b = operand_of(reader, statement->operands[2]),
                   c = operand_of(reader, statement->operands[3]);
    enum operation logic = statement_is(statement, "and") || statement_has(statement, "and") ? OP_AND
                           : statement_is(statement, "or") || statement_has(statement, "or") ? OP_OR
                                                                                             : OP_MIX;
    if (statement_is(statement, "setp")) {
        struct operand compared = listing_compare(listing, statement, a, b);
        return c.kind ? listing_add(listing, logic, NO_OPERAND, compared, c) : compared;
    }
    if (statement_has(statement, "pred") && statement_is(statement, "and or xor not"))
        return statement_is(statement, "not") ? negated(a) : listing_add(listing, logic, NO_OPERAND, a, b);
    if (statement_is(statement, "mov cvta cvt"))
        return a;
    if (statement_is(statement, "neg"))
        return negated(a);
    if (statement_is(statement, "add sub"))
        return listing_add(listing, OP_ADD, NO_OPERAND, a, statement_is(statement, "sub") ? negated(b) : b);
    if (statement_is(statement, "mad mad24"))
        return listing_add(listing, OP_ADD, NO_OPERAND, listing_add(listing, OP_MULTIPLY, NO_OPERAND, a, b), c);
    if (statement_is(statement, "mul mul24 and min"))
        return listing_add(listing, OP_MULTIPLY, NO_OPERAND, a, b);
    if (statement_is(statement, "shl shr div rem bfe abs shfl"))
        return listing_add(listing, OP_DIVIDE, NO_OPERAND, a, b);
    if (statement_is(statement, "selp"))
        return listing_add(listing, OP_MIX, NO_OPERAND, listing_add(listing, OP_MULTIPLY, NO_OPERAND, c, a), b);
    struct operand mixed = listing_add(listing, OP_MIX, NO_OPERAND, a, b);
    bool keeps_zero = statement_is(statement, "or xor max bfi");
    return keeps_zero ? mixed : listing_add(listing, OP_MIX, NO_OPERAND, mixed, c.kind ? c : OPERAND(SIZE, 0));
}

static void read_statement(struct reader *reader, char *text)
{
    struct listing *listing = reader->listing;
    const struct statement statement = statement_split(text);
    const char *first = statement.operands[0];
    listing->guard = operand_of(reader, statement.guard);
    if (statement_is(&statement, "bra"))
        listing_add(listing, OP_JUMP, NO_OPERAND, listing_label(listing, first, name_length(first)), NO_OPERAND);
    else if (statement_is(&statement, "ret exit brx"))
        listing_add(listing, OP_EXIT, NO_OPERAND, NO_OPERAND, NO_OPERAND);
    else if (statement_is(&statement, "trap"))
        listing_add(listing, OP_TRAP, NO_OPERAND, NO_OPERAND, NO_OPERAND);
    else if (statement_is(&statement, "ld") && statement_has(&statement, "param"))
        read_parameter(reader, &statement);
    else if (first[0] == '[' || statement.operands[1][0] == '[')
        read_access(reader, &statement);
    else if (statement.count > 1 && !statement_is(&statement, "bar barrier"))
        set_each(reader, first, strpbrk(first, ",(") ? OPERAND(DATA, 0) : compute(reader, &statement), 0);
    else if (statement_is(&statement, "bar barrier") && statement_has(&statement, "red"))
        set_each(reader, first, OPERAND(DATA, 0), 0);
}

static void read_body(struct reader *reader, char *text)
{
    for (int depth = 1; depth > 0 && *(text += strspn(text, SPACES));) {
        size_t length = name_length(text);
        if (*text == '{' || *text == '}') {
            depth += *text++ == '{' ? 1 : -1;
        } else if (length && text[length + strspn(text + length, " ")] == ':') {
            listing_place(reader->listing, listing_label(reader->listing, text, length));
            text = strchr(text, ':') + 1;
        } else {
            char *statement = text;
            text += strcspn(text, starts_with(text, ".loc") && isspace((unsigned char)text[4]) ? "\n" : ";");
            if (*text)
                *text++ = 0;
            if (*statement != '.')
                read_statement(reader, statement);
        }
    }
}

bool read_ptx(struct listing *listing, char *text, const char *kernel)
{
    blank_comments(text);
    char *parameters = find_entry(text, kernel);
    if (!parameters)
        return false;
    struct reader reader = {listing, {0}};
    char *body = strchr(parameters, '{');
    *body = parameters[strcspn(parameters, "){")] = 0;
    lay_out_parameters(&reader, parameters);
    read_body(&reader, body + 1);
    table_free(&reader.parameters);
    return true;
}
