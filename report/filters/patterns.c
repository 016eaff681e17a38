/* A piece is what stands between a pattern's stars. A text that matches has every piece in it, so each pattern is filed
 * under one of them, in a trie that is walked from each position of the text. */
#include "report/filters/patterns.h"

#include <stdlib.h>
#include <string.h>

struct filed_piece {
    position_list patterns;
    uint64_t found_in; /* the number of a search */
};

/* Stands for each start of a piece that is no filed piece itself. */
static struct filed_piece only_a_start;

bool pattern_matches(const char *pattern, const char *text)
{
    bool tied_to_start = *pattern == '^', tied_to_end = ends_with(pattern, "$");
    const char *end = pattern + strlen(pattern) - tied_to_end;
    for (pattern += tied_to_start;; tied_to_start = false) {
        const char *star = memchr(pattern, '*', end - pattern);
        size_t length = (star ? star : end) - pattern, left = strlen(text);
        if (!star && tied_to_end)
            return (tied_to_start ? left == length : left >= length) &&
                   memcmp(text + left - length, pattern, length) == 0;
        const char *found = memmem(text, left, pattern, length);
        if (!found || (tied_to_start && found != text))
            return false;
        if (!star)
            return true;
        text = found + length;
        pattern = star + 1;
    }
}

struct piece {
    const char *text;
    size_t length;
};

/* '^' and '$' end a piece wherever they stand: a part of a piece is in the text too. */
static struct piece piece_at(const char *text)
{
    text += strspn(text, "*^$");
    return (struct piece){text, strcspn(text, "*^$")};
}

#define foreach_piece(piece, pattern) \
    for (struct piece piece = piece_at(pattern); (piece).length; (piece) = piece_at((piece).text + (piece).length))

static struct piece rarest_piece(const char *pattern, const struct table *uses)
{
    struct piece rarest = {pattern, 0};
    uintptr_t fewest = UINTPTR_MAX;
    foreach_piece (piece, pattern) {
        uintptr_t count = (uintptr_t)table_get(uses, hash_bytes(0, piece.text, piece.length));
        if (count < fewest || (count == fewest && piece.length > rarest.length)) {
            rarest = piece;
            fewest = count;
        }
    }
    return rarest;
}

static void file_under(struct pattern_index *index, struct piece piece, size_t position)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < piece.length; hash = hash_bytes(hash, &piece.text[i++], 1))
        if (!table_get(&index->starts, hash))
            table_put(&index->starts, hash, &only_a_start);
    struct filed_piece *filed = table_get(&index->starts, hash);
    if (!filed || filed == &only_a_start) {
        filed = *list_add(&index->pieces) = allocate(sizeof *filed);
        table_put(&index->starts, hash, filed);
    }
    *list_add(&filed->patterns) = position;
}

void pattern_index_build(struct pattern_index *index, const char *const *patterns, size_t count)
{
    struct table uses = {0};
    for (size_t i = 0; i < count; i++)
        foreach_piece (piece, patterns[i])
            table_count_up(&uses, hash_bytes(0, piece.text, piece.length));
    for (size_t i = 0; i < count; i++)
        file_under(index, rarest_piece(patterns[i], &uses), i);
    table_free(&uses);
}

void pattern_index_free(struct pattern_index *index)
{
    foreach (piece, &index->pieces) {
        free((*piece)->patterns.items);
        free(*piece);
    }
    free(index->pieces.items);
    table_free(&index->starts);
    *index = (struct pattern_index){0};
}

static void add_pieces_at(struct pattern_index *index, const char *text, position_list *found)
{
    uint64_t hash = 0;
    for (struct filed_piece *filed; (filed = table_get(&index->starts, hash)); hash = hash_bytes(hash, text++, 1)) {
        if (filed->found_in != index->searches)
            foreach (position, &filed->patterns)
                *list_add(found) = *position;
        filed->found_in = index->searches;
        if (!*text)
            return;
    }
}

position_list pattern_candidates(struct pattern_index *index, const char *text)
{
    position_list found = {0};
    index->searches++;
    do
        add_pieces_at(index, text, &found);
    while (*text++);
    return found;
}
