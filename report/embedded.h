/* Files of the repository that are built into the command, as NUL-terminated text. */
#ifndef REPORT_EMBEDDED_H
#define REPORT_EMBEDDED_H

extern const char known_suppressions[];        /* packaging/known.supp */
extern const char findings_page[];             /* docs/findings.md */
extern const char page_style[], page_script[]; /* in report/html/ */

/* in packaging/descriptions/ */
extern const char abseil_description[], arm_compute_description[], clfft_description[], fftw_description[],
    llama_description[], openmp_description[];

#endif
