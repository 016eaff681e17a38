/* The containers of CUDA code: fat binaries, and the cubins in them. */
#ifndef REPORT_KERNELS_IMAGES_H
#define REPORT_KERNELS_IMAGES_H
#include "report/base/files.h"
#include "report/kernels/listing.h"

/* Reads the kernel from a fat binary, a cubin or PTX, as a device of this architecture would run it. These two return
 * NULL, or why they could not. */
const char *read_image(struct listing *listing, struct bytes image, const char *kernel, unsigned architecture);
const char *read_cubin(struct listing *listing, struct bytes cubin, const char *kernel);

#endif
