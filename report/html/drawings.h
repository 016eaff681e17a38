/* The HTML report's pictures, as inline SVG that page.css colours. */
#ifndef REPORT_HTML_DRAWINGS_H
#define REPORT_HTML_DRAWINGS_H
#include "report/model.h"

#include <stdio.h>

/* The arrow head that the drawings share. Once for each page. */
void draw_definitions(FILE *out);

/* Draws a cycle of locks, or the two sides of a race. Nothing for other findings. */
void draw_finding(FILE *out, const struct finding *finding);

/* The two sides of a conflict, or NULLs. Of two commands, the earlier is on the left. */
struct sides {
    const struct stack *left, *right;
};

struct sides sides_of(const struct finding *finding);

void draw_timelines(FILE *out, const struct report *report);

#endif
