CPU_KERNEL_OBJECTS := $(call objects,$(wildcard kernels/cpu/*.c))

# Level Zero takes SPIR-V, which is made here.
SPIRV_LLVM ?= $(shell scripts/llvm-version)
SPIRV_FOLDER ?= $(BUILD)/spirv
DEVICE_PRELUDE := kernels/functions.h kernels/device/parameters.h kernels/device/common.cl
DEVICE_FILES := $(sort $(DEVICE_PRELUDE) $(wildcard kernels/device/*.cl kernels/device/tuning/*.txt)) \
	$(addprefix $(SPIRV_FOLDER)/,maps-0.spv maps-1.spv elements-0.spv rows-0.spv \
		$(shell awk -f kernels/device/variants.awk kernels/device/tuning/gpu.txt))
DEVICE_KERNEL_OBJECTS := $(BUILD)/obj/gen/device_files.o

# A module is named FILE-VARIANT.spv. The driver optimizes it: llvm-spirv cannot translate all that clang's passes make.
# The arguments' metadata tells tools what a kernel only reads.
$(SPIRV_FOLDER)/%.spv: kernels/build.mk $(DEVICE_PRELUDE) $(wildcard kernels/device/*.cl)
	@mkdir -p $(@D)
	clang-$(SPIRV_LLVM) -c -target spir64 -cl-std=CL1.2 -cl-kernel-arg-info -emit-llvm -Wno-constant-logical-operand \
		-O2 -Xclang -disable-llvm-passes \
		$(addprefix -include ,$(DEVICE_PRELUDE)) -DVARIANT=$(word 2,$(subst -, ,$*)) \
		kernels/device/$(firstword $(subst -, ,$*)).cl -o $(@:.spv=.bc)
	llvm-spirv-$(SPIRV_LLVM) --spirv-max-version=1.2 --preserve-ocl-kernel-arg-type-metadata-through-string \
		$(@:.spv=.bc) -o $@

$(DEVICE_KERNEL_OBJECTS): $(DEVICE_FILES) kernels/device/embed.sh kernels/device/files.h
	@mkdir -p $(@D)
	sh kernels/device/embed.sh $(DEVICE_FILES) >$(@:.o=.c)
	$(CC) $(PROJECT_CFLAGS) $(CPPFLAGS) $(CFLAGS) -fno-lto -c $(@:.o=.c) -o $@
