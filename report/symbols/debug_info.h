/* Finds the function, file and line of an address in one module's DWARF, with the calls inlined there. */
#ifndef REPORT_SYMBOLS_DEBUG_INFO_H
#define REPORT_SYMBOLS_DEBUG_INFO_H
#include "report/model.h"

#include <elfutils/libdw.h>

struct debug_info;

struct debug_info *debug_info_index(Dwarf *dwarf);
bool debug_info_lacks_split_units(const struct debug_info *info);

/* Adds frames, innermost first, with only function, file and line set. Adds none for an address it does not cover.
 * Returns whether the last frame's function has its whole name, which the symbol table cannot better. */
bool debug_info_frames(struct debug_info *info, Dwarf_Addr address, struct backtrace *trace);

#endif
