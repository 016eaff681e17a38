#include "report/manual.h"

#include "report/base/memory.h"
#include "report/embedded.h"

#include <string.h>

const char *kind_section(enum finding_kind kind)
{
    const char *heading = format("\n## %s\n\n", kind_name(kind)), *start = strstr(findings_page, heading);
    start = start ? start + strlen(heading) : "";
    const char *end = strstr(start, "\n## ");
    return end ? intern_part(start, end - start) : intern(start);
}

const char *kind_summary(enum finding_kind kind)
{
    const char *section = kind_section(kind);
    return intern_part(section, strcspn(section, "\n"));
}
