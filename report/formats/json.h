/* The JSON report (docs/reports.md), and what the other formats that are JSON share with it. */
#ifndef REPORT_FORMATS_JSON_H
#define REPORT_FORMATS_JSON_H
#include "report/model.h"

#include <jansson.h>
#include <stdio.h>

/* `whole` adds the private fields from which saved.c can build the report again. */
json_t *report_as_json(const struct report *report, bool whole);

extern const char *const note_keys[NOTE_TOPICS];
const char *hidden_by(enum visibility visibility);

/* Text that is NULL is left out. */
void put_text(json_t *object, const char *key, const char *text);
void put_number(json_t *object, const char *key, uint64_t number);
json_t *put_object(json_t *object, const char *key);
json_t *put_array(json_t *object, const char *key);
json_t *add_object(json_t *array);

/* Interned. What is missing or of another type is NULL or 0. */
const char *get_text(const json_t *object, const char *key);
uint64_t get_number(const json_t *object, const char *key);

/* Writes the value and a newline, and frees it. */
void dump_json(FILE *out, json_t *value, size_t flags);

/* Complains and returns NULL if the file is not JSON. */
json_t *load_json(const char *path);

#endif
