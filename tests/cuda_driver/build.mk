# The CUDA driver that the tests run on. scripts/setup installs the header.
XPUSAN_TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/xpusan-tools
CUDA_HEADERS = $(wildcard $(XPUSAN_TOOLS)/venv/lib/*/site-packages/nvidia/cu13/include)
CUDA_DRIVER_OBJECTS := $(call objects,$(wildcard tests/cuda_driver/*.c))
TEST_PROGRAMS += $(BUILD)/tests/cuda/libcuda.so.1

$(CUDA_DRIVER_OBJECTS): MODULE_CFLAGS = $(addprefix -isystem ,$(CUDA_HEADERS)) -Wno-unused-parameter

$(BUILD)/tests/cuda/libcuda.so.1: $(CUDA_DRIVER_OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-z,defs,-z,nodelete,-Bsymbolic,-soname,libcuda.so.1 \
		-Wl,--version-script=tests/cuda_driver/exports.map $^ -pthread -o $@
