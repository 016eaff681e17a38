/* A range that a call names must lie inside its object. */
#include "tracer/checks/commands/checks.h"
#include "tracer/checks/describe.h"
#include "tracer/model/memory/memory.h"

#include <inttypes.h>

static struct finding *begin(struct call *call)
{
    return finding_at_call(call, KIND_OUT_OF_BOUNDS, SEVERITY_ERROR, NOWHERE, "used");
}

bool check_bounds(struct call *call, struct object *object, const struct region *region, const char *parameter)
{
    if (likely(region->end <= object->bytes))
        return true;
    struct finding *finding = begin(call);
    if (!finding)
        return false;
    if (region->end == UINT64_MAX)
        finding_message(finding, "the range in %s starts at byte %" PRIu64 ", and its end overflows", parameter,
                        region->begin);
    else
        finding_message(finding, "the range in %s is bytes %" PRIu64 " to %" PRIu64 ", which ends %" PRIu64 " too far",
                        parameter, region->begin, region->end - 1, region->end - object->bytes);
    finding_message(finding, ": %s has %" PRIu64 " bytes", object_name(object).text, object->bytes);
    finding_add_creation(finding, object);
    finding_help(finding, "offsets and sizes are in bytes, and their sum must not exceed the object's size.");
    finding_end(finding);
    return false;
}

bool check_image_bounds(struct call *call, struct object *image, const uint64_t origin[3], const uint64_t size[3],
                        const char *parameter)
{
    const uint64_t *extent = image->as_memory.layout->extent;
    int axis = 0;
    while (axis < 3 && capped_sum(origin[axis], size[axis]) <= extent[axis])
        axis++;
    struct finding *finding = axis < 3 ? begin(call) : NULL;
    if (finding) {
        finding_message(finding,
                        "along %c, the region in %s starts at %" PRIu64 " and has size %" PRIu64 ", but %s is %" PRIu64
                        " x %" PRIu64 " x %" PRIu64,
                        "xyz"[axis], parameter, origin[axis], size[axis], object_name(image).text, extent[0], extent[1],
                        extent[2]);
        finding_add_creation(finding, image);
        finding_help(finding,
                     "origins and regions are in pixels. A dimension that is not used has origin 0 and size 1.");
        finding_end(finding);
    }
    return axis == 3;
}
