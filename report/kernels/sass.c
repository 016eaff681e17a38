/* Reads one kernel of nvdisasm's listing. Of a 64-bit value only the low register is followed closely. An instruction
 * that is not known here makes its result unknown, which can lose a use of a pointer but invents none. */
#include "report/kernels/listing.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { REGISTER_BYTES = 4 };

struct line {
    const char *label; /* or else it is a statement */
    struct statement statement;
};

struct reader {
    struct listing *listing;
    unsigned parameters_begin; /* in constant bank 0 */
    LIST(struct line) lines;
};

static bool is_predicate(const char *text)
{
    text += *text == '!';
    text += *text == 'U';
    return text[0] == 'P' && (text[1] == 'T' || isdigit((unsigned char)text[1]));
}

static struct operand constant_at(struct reader *reader, const char *text, unsigned next)
{
    static const char bank[] = "c[0x0][";
    if (!starts_with(text, bank))
        return OPERAND(DATA, 0);
    text += strlen(bank);
    text += starts_with(text, "URZ+") ? strlen("URZ+") : starts_with(text, "RZ+") ? strlen("RZ+") : 0;
    if (!isdigit((unsigned char)*text) && !strstr(text, "RZ]")) {
        reader->listing->indexes_parameters = true;
        return OPERAND(DATA, 0);
    }
    int64_t offset = strtoll(text, NULL, 0) + (int64_t)next * REGISTER_BYTES - reader->parameters_begin;
    return offset >= 0 ? listing_parameter(reader->listing, offset) : OPERAND(SIZE, 0);
}

/* `next` counts on from a register or a constant that begins a wider one. */
static struct operand part_of(struct reader *reader, const char *text, unsigned next)
{
    if (*text && strchr("!-~", *text)) {
        struct operand plain = part_of(reader, text + strspn(text, "!-~"), next);
        if (*text == '~')
            return listing_add(reader->listing, OP_MIX, NO_OPERAND, plain, OPERAND(SIZE, 0));
        return plain.kind == OPERAND_NUMBER ? OPERAND(NUMBER, -(uint64_t)plain.number) : negated(plain);
    }
    text += *text == '|';
    size_t letters = strspn(text, "URP");
    if (!*text)
        return NO_OPERAND;
    if (isdigit((unsigned char)*text))
        return OPERAND(NUMBER, next ? 0 : text[1] == 'x' ? (int32_t)strtoll(text, NULL, 0) : strtod(text, NULL) != 0);
    if (letters && text[letters] == 'T')
        return OPERAND(TRUE, 0);
    if ((letters && text[letters] == 'Z') || starts_with(text, "SRZ"))
        return OPERAND(NUMBER, 0);
    if (letters && letters <= 2 && isdigit((unsigned char)text[letters])) {
        char name[32];
        int length =
            snprintf(name, sizeof name, "%.*s%lu", (int)letters, text, strtoul(text + letters, NULL, 10) + next);
        return listing_register(reader->listing, name, length);
    }
    if (starts_with(text, "SR_TID") || starts_with(text, "SR_CTAID") || starts_with(text, "SR_LANEID"))
        return OPERAND(INDEX, 0);
    return constant_at(reader, text, next);
}

static struct operand operand_of(struct reader *reader, const char *text)
{
    return part_of(reader, text, 0);
}

static void set(struct reader *reader, const char *name, unsigned next, struct operand value)
{
    struct operand result = part_of(reader, name, next);
    if (result.kind == OPERAND_REGISTER)
        listing_add(reader->listing, OP_ADD, result, value, NO_OPERAND);
}

static struct operand apply(struct reader *reader, enum operation operation, struct operand a, struct operand b)
{
    return listing_add(reader->listing, operation, NO_OPERAND, a, b);
}

/* The registers of its result. */
static unsigned width_of(const struct statement *statement)
{
    if (statement_has(statement, "128 256"))
        return statement_has(statement, "128") ? 4 : 8;
    bool is_pair = statement_has(statement, "64 WIDE") || statement_is(statement, "DADD DMUL DFMA") ||
                   (statement_is(statement, "CS2R") && !statement_has(statement, "32")) ||
                   (statement_is(statement, "F2I IMNMX") && statement_has(statement, "S64 U64")) ||
                   (statement_is(statement, "I2F") && statement_has(statement, "F64"));
    return is_pair ? 2 : 1;
}

/* Results come first: predicates, at most one register, and predicates for what is carried. Returns how many. */
static unsigned count_results(const struct statement *statement)
{
    unsigned count = 0;
    if (strchr(statement->operands[0], '[') || statement_is(statement, "BAR WARPSYNC NANOSLEEP RET BRX CALL BRA"))
        return 0;
    if (statement_is(statement, "PLOP3 UPLOP3") || strstr(statement->opcode, "SETP"))
        return 2;
    if (statement_is(statement, "FCHK R2P"))
        return 1;
    while (count < 1 && is_predicate(statement->operands[count]))
        count++;
    for (count++; count < 3 && count + 1 < statement->count && is_predicate(statement->operands[count]);)
        count++;
    return count;
}

static void set_results(struct reader *reader, const struct statement *statement, struct operand value)
{
    enum { PREDICATES = 7 };
    for (unsigned i = 0; i < count_results(statement); i++)
        for (unsigned next = 0; next < (is_predicate(statement->operands[i]) ? 1 : width_of(statement)); next++)
            set(reader, statement->operands[i], next, value);
    for (unsigned next = 0; next < PREDICATES && statement_is(statement, "R2P"); next++)
        set(reader, "P0", next, value);
}

/* The address is as in "desc[UR4][R2.64+0x10]" or "[R2.U32+UR4]", and the last of them is global. */
static void read_access(struct reader *reader, const struct statement *statement)
{
    bool is_strong = statement_has(statement, "STRONG MMIO") && !statement_has(statement, "SM CTA");
    enum operation operation = statement_is(statement, "LD LDG LDGSTS")          ? (is_strong ? OP_POLL : OP_LOAD)
                               : statement_is(statement, "ST STG") && !is_strong ? OP_STORE
                                                                                 : OP_ATOMIC;
    const char *term = NULL;
    for (unsigned i = 0; i < statement->count; i++)
        term = strchr(statement->operands[i], '[') ? strrchr(statement->operands[i], '[') : term;
    struct operand address = OPERAND(NUMBER, 0), loaded = listing_register(reader->listing, "", 0);
    for (; term; term = strchr(term + 1, '+'))
        address = apply(reader, OP_ADD, address, operand_of(reader, term + 1));
    listing_add(reader->listing, operation, loaded, address, NO_OPERAND);
    set_results(reader, statement, loaded);
}

static void read_comparison(struct reader *reader, const struct statement *statement)
{
    const char *const *operands = statement->operands;
    /* The second half of a 64-bit comparison is taken to agree with the first. */
    struct operand compared = statement_has(statement, "EX")
                                  ? operand_of(reader, operands[5])
                                  : listing_compare(reader->listing, statement, operand_of(reader, operands[2]),
                                                    operand_of(reader, operands[3]));
    enum operation logic = statement_has(statement, "AND") ? OP_AND : statement_has(statement, "OR") ? OP_OR : OP_MIX;
    struct operand with = operand_of(reader, operands[4]), result = apply(reader, logic, compared, with);
    set(reader, operands[1], 0, apply(reader, logic, negated(compared), with));
    set(reader, operands[0], 0, result);
}

/* A function of three predicates, as the table of its eight results. Compilers mostly make one row differ. */
static struct operand look_up_predicates(struct reader *reader, const struct operand *in, unsigned table)
{
    bool is_inverted = __builtin_popcount(table & 0xff) == 7;
    unsigned row = (is_inverted ? ~table : table) & 0xff;
    if (__builtin_popcount(row) != 1)
        return apply(reader, OP_MIX, apply(reader, OP_MIX, in[0], in[1]), in[2]);
    struct operand all = OPERAND(TRUE, 0);
    for (unsigned i = 0; i < 3; i++)
        all = apply(reader, OP_AND, all, __builtin_ctz(row) >> (2 - i) & 1 ? in[i] : negated(in[i]));
    return is_inverted ? negated(all) : all;
}

static struct operand look_up_bits(struct reader *reader, const struct operand *in, unsigned table)
{
    enum { A_AND_B = 0xc0, A_AND_B_OR_C = 0xea, A_OR_B_AND_C = 0xf8, WITH_A_CLEAR = 0x0f };
    if (table == A_AND_B || table == A_AND_B_OR_C)
        return apply(reader, OP_MIX, apply(reader, OP_MULTIPLY, in[0], in[1]), in[2]);
    if (table == A_OR_B_AND_C)
        return apply(reader, OP_MIX, in[0], apply(reader, OP_MULTIPLY, in[1], in[2]));
    struct operand others = apply(reader, OP_MIX, in[1], in[2]);
    if (!(table & WITH_A_CLEAR))
        return apply(reader, OP_DIVIDE, in[0], others);
    return apply(reader, OP_MIX, apply(reader, OP_MIX, in[0], others), table & 1 ? OPERAND(SIZE, 0) : NO_OPERAND);
}

static struct operand compute(struct reader *reader, const struct statement *statement, const struct operand *in)
{
    bool is_one = in[1].kind == OPERAND_NUMBER && in[1].number == 1;
    if (statement_is(statement, "MOV UMOV MOV32I LDC ULDC LDCU R2UR S2R S2UR CS2R"))
        return in[0];
    if (statement_is(statement, "IADD IADD3 UIADD3 IADD32I VIADD")) {
        struct operand sum = apply(reader, OP_ADD, in[0], in[1]);
        return statement_is(statement, "IADD3 UIADD3") ? apply(reader, OP_ADD, sum, in[2]) : sum;
    }
    if (statement_is(statement, "IMAD UIMAD"))
        return apply(reader, OP_ADD, is_one ? in[0] : apply(reader, OP_MULTIPLY, in[0], in[1]), in[2]);
    if (statement_is(statement, "LEA ULEA"))
        return apply(reader, OP_ADD, apply(reader, OP_DIVIDE, in[0], NO_OPERAND), in[1]);
    if (statement_is(statement, "SHF USHF PRMT UPRMT"))
        return apply(reader, OP_DIVIDE, apply(reader, OP_MIX, in[0], in[2]), in[1]);
    if (statement_is(statement, "IABS SGXT USGXT SHFL I2F I2FP F2I"))
        return apply(reader, OP_DIVIDE, in[0], in[1]);
    if (statement_is(statement, "SEL USEL"))
        return apply(reader, OP_MIX, apply(reader, OP_MULTIPLY, in[2], in[0]), in[1]);
    if (statement_is(statement, "IMNMX VIMNMX"))
        return apply(reader, in[2].kind == OPERAND_TRUE && !in[2].is_negated ? OP_MULTIPLY : OP_MIX, in[0], in[1]);
    if (statement_is(statement, "HFMA2")) /* how a constant is made */
        return apply(reader, OP_MIX, apply(reader, OP_MULTIPLY, in[0], in[1]), apply(reader, OP_MIX, in[2], in[3]));
    if (statement_is(statement, "LOP3 ULOP3"))
        return look_up_bits(reader, in, in[3].number);
    if (statement_is(statement, "PLOP3 UPLOP3"))
        return look_up_predicates(reader, in, in[3].number);
    struct operand mixed = statement_is(statement, "VOTE VOTEU MATCH") ? OPERAND(DATA, 0) : OPERAND(SIZE, 0);
    for (unsigned i = 0; i < 3; i++)
        mixed = apply(reader, OP_MIX, mixed, in[i]);
    return mixed;
}

static void read_computation(struct reader *reader, const struct statement *statement)
{
    unsigned results = count_results(statement);
    const char *const *sources = statement->operands + results;
    const char *result = statement->operands[results > 1 && !is_predicate(statement->operands[1])];
    struct operand in[4];
    for (unsigned i = 0; i < LENGTH_OF(in); i++)
        in[i] = operand_of(reader, sources[i]);
    if (statement_is(statement, "LDC ULDC LDCU") && in[0].kind == OPERAND_PARAMETER) {
        for (unsigned next = 0; next < width_of(statement); next++)
            set(reader, result, next, part_of(reader, sources[0], next));
        return;
    }
    if (statement_has(statement, "WIDE")) /* what it adds has a high half */
        part_of(reader, sources[2], 1);
    struct operand value = apply(reader, OP_ADD, compute(reader, statement, in), NO_OPERAND);
    set_results(reader, statement, apply(reader, OP_MIX, value, NO_OPERAND));
    set(reader, result, 0, value);
    if (statement_is(statement, "LOP3 ULOP3") && is_predicate(statement->operands[0]))
        set(reader, statement->operands[0], 0, negated(apply(reader, OP_EQUAL, value, OPERAND(NUMBER, 0))));
}

/* A subroutine is not followed: what it sets is unknown afterwards. Any other function returns in R4 to R7. */
static void read_call(struct reader *reader, const char *name, size_t length)
{
    bool is_inside = false, was_found = false;
    foreach (line, &reader->lines) {
        if (line->label && !starts_with(line->label, ".L"))
            is_inside = strlen(line->label) == length && strncmp(line->label, name, length) == 0;
        else if (!line->label && is_inside)
            set_results(reader, &line->statement, OPERAND(DATA, 0));
        was_found |= is_inside;
    }
    for (unsigned next = 0; next < 4 && !was_found; next++)
        set(reader, "R4", next, OPERAND(DATA, 0));
}

/* Its targets are as in "`(.L_x_1)", or for a switch "(*"BRANCH_TARGETS .L_x_1,.L_x_2"*)". */
static void read_jump(struct reader *reader, const struct statement *statement)
{
    struct listing *listing = reader->listing;
    const char *last = statement->operands[statement->count - (statement->count > 0)], *target = strstr(last, ".L_");
    if (statement_is(statement, "CALL") && !target) {
        const char *name = last + strspn(last, "`(");
        read_call(reader, name, strcspn(name, ")"));
        return;
    }
    struct operand guard = listing->guard.kind ? listing->guard : OPERAND(TRUE, 0);
    if (statement_has(statement, "DIV CONV")) /* to a second copy of the code, for a warp that has come apart */
        return;
    if (statement->count > 1 && is_predicate(statement->operands[0])) {
        listing->guard = NO_OPERAND;
        listing->guard = apply(reader, OP_AND, guard, operand_of(reader, statement->operands[0]));
    }
    while (target) {
        const char *next = strstr(target + 1, ".L_");
        struct operand label = listing_label(listing, target, strcspn(target, ",)\""));
        if (statement_is(statement, "BRX BRXU")) {
            listing->guard = NO_OPERAND;
            struct operand is_chosen =
                apply(reader, OP_EQUAL, operand_of(reader, statement->operands[0]), OPERAND(SIZE, 0));
            listing->guard = next ? is_chosen : NO_OPERAND;
        }
        listing_add(listing, OP_JUMP, NO_OPERAND, label, NO_OPERAND);
        if (!(target = next))
            return;
    }
    listing_add(listing, OP_EXIT, NO_OPERAND, NO_OPERAND, NO_OPERAND);
}

static void read_statement(struct reader *reader, const struct statement *statement)
{
    reader->listing->guard = operand_of(reader, statement->guard);
    if (statement_is(statement, "BRA BRX BRXU JMP JMX CALL RET EXIT"))
        read_jump(reader, statement);
    else if (statement_is(statement, "BPT"))
        listing_add(reader->listing, OP_TRAP, NO_OPERAND, NO_OPERAND, NO_OPERAND);
    else if (statement_is(statement, "LD LDG LDGSTS ST STG ATOM ATOMG RED REDG"))
        read_access(reader, statement);
    else if (strstr(statement->opcode, "SETP"))
        read_comparison(reader, statement);
    else if (statement->count && count_results(statement))
        read_computation(reader, statement);
    /* Tensor maps are read from the parameters' own address. */
    reader->listing->indexes_parameters |= starts_with(statement->opcode, "UTMA");
}

/* A line is a label and a colon, or an address in a comment and a statement. */
static void split_lines(struct reader *reader, char *text)
{
    for (char *line; (line = strsep(&text, "\n")) && !starts_with(line, "//--");) {
        char *statement = strstr(line, "*/"), *end = statement ? strrchr(statement, ';') : NULL;
        if (end) {
            *end = 0;
            list_add(&reader->lines)->statement = statement_split(statement + strlen("*/"));
        } else if (ends_with(line, ":")) {
            line[strlen(line) - 1] = 0;
            list_add(&reader->lines)->label = line;
        }
    }
}

bool read_sass(struct listing *listing, char *text, const char *kernel, unsigned parameters_begin)
{
    char *body = strstr(text, format("\n.text.%s:\n", kernel));
    if (!body)
        return false;
    struct reader reader = {listing, parameters_begin, {0}};
    split_lines(&reader, body);
    foreach (line, &reader.lines)
        if (line->label)
            listing_place(listing, listing_label(listing, line->label, strlen(line->label)));
        else
            read_statement(&reader, &line->statement);
    free(reader.lines.items);
    return true;
}
