/* Files of the repository that are built into the command, as NUL-terminated text. */
#ifndef REPORT_EMBEDDED_H
#define REPORT_EMBEDDED_H

extern const char known_suppressions[]; /* packaging/known.supp */

#endif
