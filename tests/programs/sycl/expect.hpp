// What the SYCL test programs share. They are all correct, and exit 1 on a wrong result.
#ifndef SYCL_EXPECT_HPP
#define SYCL_EXPECT_HPP
#include <cstdio>
#include <cstdlib>

#define EXPECT(condition) \
    ((condition) ? void() : (std::fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition), std::exit(1)))
#endif
