/* The chains of structures that hang from a descriptor's pNext. */
#include "interpose/level_zero/level_zero.h"

enum { LONGEST_CHAIN = 64 };

/* Those that the adapter reads, and those that change nothing about lifetimes or order. */
static const uint32_t known_types[] = {
    ZE_EXTENSION_MODULE_PROGRAM,
    ZE_EXTENSION_COUNTER_BASED_POOL,
    ZE_EXTENSION_SYSTEM_MEMORY,
    ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMPORT_FD,
    ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_DESC,
    ZE_STRUCTURE_TYPE_SAMPLER_DESC, /* of a bindless image */
    ZE_STRUCTURE_TYPE_SRGB_EXT_DESC,
    ZE_STRUCTURE_TYPE_RAYTRACING_MEM_ALLOC_EXT_DESC,
    ZE_STRUCTURE_TYPE_MEMORY_COMPRESSION_HINTS_EXT_DESC,
    ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC,
    ZE_STRUCTURE_TYPE_IMAGE_VIEW_PLANAR_EXP_DESC,
    ZE_STRUCTURE_TYPE_POWER_SAVING_HINT_EXP_DESC,
    0x00010010, /* a view of one plane */
    0x00010016, /* relaxed limits of an allocation */
    0x00020016, /* a mutable list: its updates are calls of their own */
    0x0002001E, /* a bindless image */
    0x0002001F, /* an image over an allocation */
    0x00020036, /* a cooperative launch */
    0x0002003C, /* how the host waits for an event */
    0x00020042, /* an image's pitches */
    0x00030016, /* Intel's earlier form of how the host waits */
    0x0003001B, /* Intel's hint to offload copies */
    0x00030028, /* Intel's priority of a queue */
};

static const ze_base_desc_t *readable(const void *structure)
{
    return array_is_readable(structure, 1, sizeof(ze_base_desc_t)) ? structure : NULL;
}

const void *ze_find_extension(const void *chain, uint32_t type)
{
    const ze_base_desc_t *link = readable(chain);
    for (unsigned seen = 0; link && seen < LONGEST_CHAIN; seen++, link = readable(link->pNext))
        if ((uint32_t)link->stype == type)
            return link;
    return NULL;
}

static bool is_known(uint32_t type)
{
    for (size_t i = 0; i < COUNT_OF(known_types); i++)
        if (known_types[i] == type)
            return true;
    return false;
}

bool ze_note_unknown_extensions(struct call *call, const void *chain)
{
    bool any = false;
    const ze_base_desc_t *link = readable(chain);
    for (unsigned seen = 0; link && seen < LONGEST_CHAIN; seen++, link = readable(link->pNext)) {
        if (is_known(link->stype))
            continue;
        any = true;
        note_unchecked(call_place(call), NOWHERE,
                       "%s was given a pNext structure of type %#x, which is unknown to xpusan. It was passed through, "
                       "and what it changes went unchecked",
                       call->function, (unsigned)link->stype);
    }
    return any;
}
