#include "report/embedded.h"

/* report/build.mk names the same files as prerequisites. */
#define EMBED(name, path) \
    __asm__(".pushsection .rodata\n.globl " #name "\n" #name ":\n.incbin \"" path "\"\n.byte 0\n.popsection")

EMBED(known_suppressions, "packaging/known.supp");
EMBED(findings_page, "docs/findings.md");
EMBED(page_style, "report/html/page.css");
EMBED(page_script, "report/html/page.js");
