/* Finds the name of a test that CTest has started. CTest does not tell the test, so we ask it for its list. */
#ifndef REPORT_LOG_CTEST_H
#define REPORT_LOG_CTEST_H

/* `description` is interned, and is what tracer/log/record.h says of CTEST_VARIABLE. NULL unless exactly one test
 * fits it best. */
const char *ctest_name(const char *description);

#endif
