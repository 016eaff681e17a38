/* Builds the helper's one reply. The first two return offsets in it. */
#ifndef REPORT_INSTRUMENT_REPLY_H
#define REPORT_INSTRUMENT_REPLY_H
#include "report/base/files.h"
#include "tracer/options/twin_format.h"

uint32_t reply_bytes(const void *bytes, size_t size);
uint32_t reply_text(const char *text); /* 0 for NULL */
struct bytes reply_end(struct twin_reply head);

#endif
