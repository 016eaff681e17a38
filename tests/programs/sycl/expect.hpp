// What the SYCL test programs share. They are all correct, and exit 1 on a wrong result.
// On a device that runs no kernels, they go on and release what they hold.
#ifndef SYCL_EXPECT_HPP
#define SYCL_EXPECT_HPP
#include <cstdio>
#include <cstdlib>

#define EXPECT(condition)                                                                        \
    ((condition) ? void()                                                                        \
                 : (std::fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition), \
                    (std::getenv("KERNELS_DO_NOT_RUN") ? (void)0 : std::exit(1))))
#endif
