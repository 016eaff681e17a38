#include "report/base/memory.h"

#include "tracer/options/options.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct table_slot {
    uint64_t key;
    void *value;
};

void out_of_memory(void)
{
    fputs("xpusan: out of memory\n", stderr);
    exit(EXIT_OWN_FAILURE);
}

void *allocate(size_t bytes)
{
    void *memory = calloc(1, bytes ? bytes : 1);
    if (!memory)
        out_of_memory();
    return memory;
}

void *list_grow(void *items, size_t count, size_t item_size)
{
    bool full = (count & (count - 1)) == 0;
    if (full || !items)
        items = reallocarray(items, count ? 2 * count : 1, item_size);
    if (!items)
        out_of_memory();
    memset((char *)items + count * item_size, 0, item_size);
    return items;
}

static struct table_slot *slot_of(const struct table *table, uint64_t key)
{
    size_t index = key * UINT64_C(0x9e3779b97f4a7c15) >> 32;
    for (;; index++) {
        struct table_slot *slot = &table->slots[index & (table->capacity - 1)];
        if (!slot->value || slot->key == key)
            return slot;
    }
}

void *table_get(const struct table *table, uint64_t key)
{
    return table->capacity ? slot_of(table, key)->value : NULL;
}

static void table_grow(struct table *table)
{
    struct table old = *table;
    table->capacity = old.capacity ? 2 * old.capacity : 16;
    table->slots = allocate(table->capacity * sizeof *table->slots);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].value)
            *slot_of(table, old.slots[i].key) = old.slots[i];
    free(old.slots);
}

void table_put(struct table *table, uint64_t key, void *value)
{
    if (2 * table->count >= table->capacity)
        table_grow(table);
    struct table_slot *slot = slot_of(table, key);
    table->count += !slot->value;
    *slot = (struct table_slot){key, value};
}

size_t table_count_up(struct table *table, uint64_t key)
{
    uintptr_t count = (uintptr_t)table_get(table, key) + 1;
    table_put(table, key, (void *)count);
    return count;
}

void table_free(struct table *table)
{
    free(table->slots);
    *table = (struct table){0};
}

/* FNV-1a, with its offset basis folded in so that 0 is the start. */
uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t length)
{
    const uint64_t basis = UINT64_C(0xcbf29ce484222325), prime = UINT64_C(0x100000001b3);
    hash ^= basis;
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * prime;
    return hash ^ basis;
}

uint64_t hash_text(uint64_t hash, const char *text)
{
    return text ? hash_bytes(hash, text, strlen(text) + 1) : hash_bytes(hash, "", 1);
}

uint64_t hash_number(uint64_t hash, uint64_t number)
{
    return hash_bytes(hash, &number, sizeof number);
}

const char *intern_part(const char *text, size_t length)
{
    static struct table strings;
    length = strnlen(text, length);
    uint64_t key = hash_bytes(0, text, length);
    for (const char *known; (known = table_get(&strings, key)); key++)
        if (strncmp(known, text, length) == 0 && !known[length])
            return known;
    char *copy = memcpy(allocate(length + 1), text, length);
    table_put(&strings, key, copy);
    return copy;
}

const char *intern(const char *text)
{
    return intern_part(text, strlen(text));
}

const char *format_list(const char *pattern, va_list arguments)
{
    char *text;
    if (vasprintf(&text, pattern, arguments) < 0)
        out_of_memory();
    const char *lasting = intern(text);
    free(text);
    return lasting;
}

const char *format(const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    const char *text = format_list(pattern, arguments);
    va_end(arguments);
    return text;
}

bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), wanted = strlen(suffix);
    return length >= wanted && strcmp(text + length - wanted, suffix) == 0;
}

const char *counted(uint64_t count, const char *noun)
{
    return format("%" PRIu64 " %s%s", count, noun, count == 1 ? "" : ends_with(noun, "s") ? "es" : "s");
}
