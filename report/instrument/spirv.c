/* Changes to a SPIR-V module, before llvm-spirv reads it. */
#include "report/instrument/request.h"

#include <string.h>

/* From the specification. A wheel builds this helper on machines that lack its headers. */
enum { HEAD_WORDS = 5, LENGTH_SHIFT = 16, OPCODE_MASK = 0xffff, SPEC_ID = 1 };
enum { OP_EXTENSION = 10, OP_IMPORT, OP_EXTENDED, OP_TRUE = 48, OP_FALSE, OP_CONSTANT, OP_DECORATE = 71 };

/* The instruction after `word`, or with NULL the first. NULL at the end, and for one that does not fit. */
static uint32_t *next_instruction(struct bytes module, uint32_t *word)
{
    uint32_t *first = (uint32_t *)module.data;
    size_t count = module.size / sizeof *word,
           at = word ? (size_t)(word - first) + (*word >> LENGTH_SHIFT) : HEAD_WORDS;
    size_t length = at < count ? first[at] >> LENGTH_SHIFT : 0;
    return length && length <= count - at ? first + at : NULL;
}

static void set_default(struct bytes module, uint64_t id, uint64_t value)
{
    uint32_t target = 0;
    for (uint32_t *word = NULL; (word = next_instruction(module, word));) {
        uint32_t opcode = *word & OPCODE_MASK, length = *word >> LENGTH_SHIFT;
        if (opcode == OP_DECORATE && length == 4 && word[2] == SPEC_ID && word[3] == id)
            target = word[1];
        else if ((opcode == OP_TRUE || opcode == OP_FALSE) && length == 3 && word[2] == target)
            *word = length << LENGTH_SHIFT | (value ? OP_TRUE : OP_FALSE);
        else if (opcode == OP_CONSTANT && (length == 4 || length == 5) && word[2] == target)
            memcpy(word + 3, &value, (length - 3) * sizeof *word);
    }
}

void spirv_specialize(struct bytes module, struct bytes constants)
{
    uint64_t pair[2];
    for (size_t at = 0; at + sizeof pair <= constants.size; at += sizeof pair) {
        memcpy(pair, constants.data + at, sizeof pair);
        set_default(module, pair[0], pair[1]);
    }
}

bool spirv_drop_remarks(struct bytes *module)
{
    struct table sets = {0};
    char *end = module->data + HEAD_WORDS * sizeof(uint32_t);
    for (uint32_t *word = next_instruction(*module, NULL), *next; word; word = next) {
        uint32_t opcode = *word & OPCODE_MASK, length = *word >> LENGTH_SHIFT;
        next = next_instruction(*module, word);
        if (opcode == OP_IMPORT && length > 2 && starts_with((char *)(word + 2), "NonSemantic."))
            table_put(&sets, word[1], word);
        else if (!(opcode == OP_EXTENSION && length > 1 &&
                   starts_with((char *)(word + 1), "SPV_KHR_non_semantic_info")) &&
                 !(opcode == OP_EXTENDED && length > 3 && table_get(&sets, word[3])))
            end = (char *)memmove(end, word, length * sizeof *word) + length * sizeof *word;
    }
    bool is_shorter = (size_t)(end - module->data) < module->size;
    module->size = is_shorter ? (size_t)(end - module->data) : module->size;
    table_free(&sets);
    return is_shorter;
}
