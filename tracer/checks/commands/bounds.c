/* A range that a call names must lie inside its object. */
#include "tracer/checks/commands/checks.h"
#include "tracer/checks/describe.h"
#include "tracer/model/memory/memory.h"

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
    finding_rule(finding, "range-outside", FACT("parameter", parameter), OBJECT_FACT("object", object),
                 FACT("bytes", object->bytes), FACT("first", region->begin), FACT("last", region->end - 1),
                 FACT("excess", region->end - object->bytes), FACT("overflows", region->end == UINT64_MAX));
    finding_add_creation(finding, object);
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
        finding_rule(finding, "region-outside", FACT("parameter", parameter), OBJECT_FACT("object", image),
                     FACT("axis", axis), FACT("origin", origin[axis]), FACT("size", size[axis]),
                     FACT("width", extent[0]), FACT("height", extent[1]), FACT("depth", extent[2]));
        finding_add_creation(finding, image);
        finding_end(finding);
    }
    return axis == 3;
}
