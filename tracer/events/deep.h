/* What an adapter needs for --deep: guard bytes, the copies around a launch, and the end of a download. */
#ifndef TRACER_EVENTS_DEEP_H
#define TRACER_EVENTS_DEEP_H
#include "tracer/deep/destination.h"
#include "tracer/deep/fences.h"
#include "tracer/deep/fresh_memory.h"
#include "tracer/deep/heap_blocks.h"
#include "tracer/deep/inspection.h"
#include "tracer/events/events.h"
#include "tracer/model/memory/padding.h"
#include "tracer/model/order/event.h"

#endif
