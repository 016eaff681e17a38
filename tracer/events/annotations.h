/* What a program declares with xpusan.h, and what adapters declare for their libraries: uses that must not overlap,
 * borrowed memory, and leak checks on demand. These need no more than a call that has begun (events.h). */
#ifndef TRACER_EVENTS_ANNOTATIONS_H
#define TRACER_EVENTS_ANNOTATIONS_H
#include "tracer/checks/annotations/borrows.h"
#include "tracer/checks/annotations/instances.h"
#include "tracer/checks/lifetime/checkpoint.h"
#include "tracer/events/events.h"

#endif
