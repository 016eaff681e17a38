#include "tracer/os/mappings.h"

#include "tracer/limits.h"
#include "tracer/os/map.h"
#include "tracer/os/system.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

system_mapping_list system_mappings(void)
{
    system_mapping_list list = {0};
    char *text = arena_alloc(MAPPINGS_TEXT_BYTES);
    system_read_file("/proc/self/maps", text, MAPPINGS_TEXT_BYTES);
    for (char *line = text, *end; (end = strchr(line, '\n')); line = end + 1) {
        struct system_mapping mapping = {0};
        char rights[5] = "", device[16] = "", name;
        *end = '\0';
        /* NOLINTNEXTLINE(cert-err34-c): the system wrote it */
        mapping.has_name = sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %15s %" SCNu64 " %c", &mapping.begin,
                                  &mapping.end, rights, &mapping.offset, device, &mapping.file, &name) == 7;
        mapping.file = mapping.file ? hash_bytes(mapping.file, device, sizeof device) : 0;
        mapping.is_writable = rights[1] == 'w';
        mapping.is_executable = rights[2] == 'x';
        mapping.is_shared = rights[3] == 's';
        *ARRAY_NEXT(list) = mapping;
    }
    arena_free(text, MAPPINGS_TEXT_BYTES);
    return list;
}

bool system_may_execute(uint64_t begin, uint64_t end)
{
    bool is_executable = false;
    system_mapping_list list = system_mappings();
    ARRAY_EACH (mapping, list)
        is_executable |= mapping->is_executable && mapping->begin < end && begin < mapping->end;
    ARRAY_FREE(list);
    return is_executable;
}

bool system_has_alias(uint64_t begin, uint64_t end)
{
    bool has_alias = false;
    system_mapping_list list = system_mappings();
    ARRAY_EACH (own, list) {
        if (!own->file || own->end <= begin || own->begin >= end)
            continue;
        ARRAY_EACH (other, list)
            has_alias |= other != own && other->file == own->file && other->is_shared && other->is_writable &&
                         other->offset < own->offset + own->end - own->begin &&
                         own->offset < other->offset + other->end - other->begin;
    }
    ARRAY_FREE(list);
    return has_alias;
}
