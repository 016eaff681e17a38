/* The recording calls of cl_khr_command_buffer before version 0.9.5. */
#include "interpose/opencl/command_buffers.h"

struct api cl_early_command_buffers;

RECORDING_ROWS(cl_early_command_buffers, INTO_BUFFER)
