/* Reading and writing whole files, and paths. Failures leave their cause in errno, and print nothing. */
#ifndef REPORT_BASE_FILES_H
#define REPORT_BASE_FILES_H
#include "report/base/memory.h"

#include <limits.h>
#include <stdio.h>

struct bytes {
    char *data; /* with a NUL after it; the caller frees it */
    size_t size;
};

/* Also reads pipes. A file of more than `limit` bytes is EFBIG. */
bool read_file(const char *path, size_t limit, struct bytes *content);

/* Removes a byte order mark, and converts UTF-16 that has one, as PowerShell writes it, to UTF-8. */
bool decode_text(struct bytes *content);

/* Reads and decodes a file that a user wrote. Unlike the others, it complains when it fails. */
bool read_text(const char *path, size_t limit, struct bytes *content);

/* A stream that collects its text in `content`, which is valid after collect_end. */
FILE *collect(struct bytes *content) __attribute__((returns_nonnull));
void collect_end(FILE *stream);
const char *collect_interned(FILE *stream, struct bytes *content) __attribute__((returns_nonnull));

bool write_all(int file, const char *data, size_t size);

/* A file that appears whole or not at all. Links are followed. A device or a pipe is written in place. */
struct output_file {
    FILE *stream;
    const char *target, *temporary;
};

bool output_open(struct output_file *file, const char *path);
bool output_commit(struct output_file *file);
void output_abandon(struct output_file *file);
bool is_written_in_place(const char *path);

bool make_folders(const char *path);
bool is_regular_file(const char *path);
const char *base_name(const char *path);

/* "/a" for "/a/b", "" for "/a", "." for "a". */
const char *folder_of(const char *path);

/* With links resolved, or NULL. */
const char *real_path(const char *path);

/* Where scratch files go: an absolute path with none of LD_PRELOAD's separators in it. */
const char *scratch_folder(void);

#endif
