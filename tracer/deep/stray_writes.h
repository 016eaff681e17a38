/* Compares the copies around a launch. Hold no lock of the model. */
#ifndef TRACER_DEEP_STRAY_WRITES_H
#define TRACER_DEEP_STRAY_WRITES_H
#include "tracer/model/order/command.h"

struct inspection;
struct sample;

/* Before the copies are enqueued. A simulated device may complete them without carrying them out. */
void mark_as_not_copied(struct sample *sample);

/* `context` is a live handle if the driver may be asked for the names of arguments, or else NULL. */
bool find_stray_write(struct sample *sample);
void report_stray_writes(const struct inspection *inspection, const void *context);

#endif
