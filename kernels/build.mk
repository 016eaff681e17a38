CPU_KERNEL_OBJECTS := $(call objects,$(wildcard kernels/cpu/*.c))
