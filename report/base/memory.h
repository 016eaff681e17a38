/* Memory, lists, tables and interned strings for the xpusan command, which has one thread.
 * Running out of memory ends the command. What belongs to a report lives until the command ends. */
#ifndef REPORT_BASE_MEMORY_H
#define REPORT_BASE_MEMORY_H
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, (format_index), (format_index) + 1)))
#define LENGTH_OF(array) (sizeof(array) / sizeof *(array))

/* Zeroed. */
void *allocate(size_t bytes) __attribute__((returns_nonnull));
_Noreturn void out_of_memory(void);

/* A growing array. list_add gives a new zeroed item, and may move the others. */
#define LIST(type)    \
    struct {          \
        type *items;  \
        size_t count; \
    }
#define list_add(list) \
    ((list)->items = list_grow((list)->items, (list)->count, sizeof *(list)->items), &(list)->items[(list)->count++])
/* NOLINTNEXTLINE(bugprone-macro-parentheses): `item` is being declared */
#define foreach(item, list) \
    for (__typeof__(*(list)->items) *item = (list)->items; (item) && (item) < (list)->items + (list)->count; (item)++)
#define list_sort(list, compare) \
    ((list)->count ? qsort((list)->items, (list)->count, sizeof *(list)->items, compare) : (void)0)
void *list_grow(void *items, size_t count, size_t item_size) __attribute__((returns_nonnull));

/* From numbers to pointers that are not NULL. A zeroed table is empty. */
struct table {
    struct table_slot *slots;
    size_t count, capacity;
};

void *table_get(const struct table *table, uint64_t key);
void table_put(struct table *table, uint64_t key, void *value);
void table_free(struct table *table);

/* Uses a table as counters: returns how often it has been called with this key, from 1. */
size_t table_count_up(struct table *table, uint64_t key);

/* Fingerprints are made with these, so they must never change. Start from 0. NULL hashes as "". */
uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t length);
uint64_t hash_text(uint64_t hash, const char *text);
uint64_t hash_number(uint64_t hash, uint64_t number);

/* The one lasting copy of a string: equal strings give the same pointer. */
const char *intern(const char *text) __attribute__((returns_nonnull));
const char *intern_part(const char *text, size_t length) __attribute__((returns_nonnull));
const char *format(const char *pattern, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));
const char *format_list(const char *pattern, va_list arguments) __attribute__((returns_nonnull));

bool starts_with(const char *text, const char *prefix);
bool ends_with(const char *text, const char *suffix);

/* "1 error", "2 errors". */
const char *counted(uint64_t count, const char *noun);

#endif
