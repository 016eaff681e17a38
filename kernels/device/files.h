/* The files of this folder, and the SPIR-V made from them, as the build embeds them. */
#ifndef KERNELS_DEVICE_FILES_H
#define KERNELS_DEVICE_FILES_H

struct device_file {
    const char *name;        /* without its folder */
    const char *start, *end; /* a zero byte follows */
};

/* Ends with a row that has no name. */
extern const struct device_file device_files[];

#endif
