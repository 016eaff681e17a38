# A libFuzzer program for the readers of SPIR-V and of OpenCL C. tests/test_spirv.py builds and runs it.
FUZZ_SPIRV_SOURCES := tests/fuzz_spirv/reader.c tracer/model/objects/spirv.c tracer/model/objects/spirv_flow.c \
	tracer/model/objects/spirv_numbers.c tracer/model/objects/signature.c $(wildcard interpose/opencl/kernel_*.c)

$(BUILD)/tests/fuzz_spirv: $(FUZZ_SPIRV_SOURCES) $(wildcard tracer/model/objects/*.h interpose/opencl/kernel_*.h)
	@mkdir -p $(@D)
	clang $(PROJECT_CFLAGS) $(CPPFLAGS) -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
		$(FUZZ_SPIRV_SOURCES) -o $@
