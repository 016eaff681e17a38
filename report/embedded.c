#include "report/embedded.h"

/* report/build.mk names the same files as prerequisites. */
#define EMBED(name, path) \
    __asm__(".pushsection .rodata\n.globl " #name "\n" #name ":\n.incbin \"" path "\"\n.byte 0\n.popsection")

EMBED(known_suppressions, "packaging/known.supp");
EMBED(findings_page, "docs/findings.md");
EMBED(page_style, "report/html/page.css");
EMBED(page_script, "report/html/page.js");
EMBED(abseil_description, "packaging/descriptions/abseil.xpusan");
EMBED(arm_compute_description, "packaging/descriptions/arm-compute.xpusan");
EMBED(clfft_description, "packaging/descriptions/clfft.xpusan");
EMBED(fftw_description, "packaging/descriptions/fftw.xpusan");
EMBED(llama_description, "packaging/descriptions/llama.xpusan");
EMBED(openmp_description, "packaging/descriptions/openmp.xpusan");
