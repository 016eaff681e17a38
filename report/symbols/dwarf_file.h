/* Opens a module's debug information, also in the forms that the installed libdw may not know. */
#ifndef REPORT_SYMBOLS_DWARF_FILE_H
#define REPORT_SYMBOLS_DWARF_FILE_H
#include <elfutils/libdwfl.h>

/* As dwfl_module_getdwarf. */
Dwarf *open_dwarf(Dwfl_Module *module, Dwarf_Addr *bias);

#endif
