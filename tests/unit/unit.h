/* What every Check suite in this folder provides to main.c. */
#ifndef TESTS_UNIT_H
#define TESTS_UNIT_H
#include <check.h>

void add_tests(TCase *tests);

#endif
