ONNX_PROTO ?= /usr/include/onnx/onnx.proto
XGRAPH_OBJECTS = $(call objects,$(filter-out runtime/command/%,$(wildcard runtime/*/*.c))) \
	$(BUILD)/obj/gen/onnx.pb-c.o $(CPU_KERNEL_OBJECTS) $(DEVICE_KERNEL_OBJECTS)
# The command is a user of the public API. It shares only the code that reads tensor files.
XGRAPH_COMMAND_OBJECTS := $(BUILD)/obj/gen/onnx.pb-c.o \
	$(call objects,$(wildcard runtime/command/*.c runtime/base/*.c) runtime/onnx/tensor.c runtime/onnx/wire.c \
		runtime/plan/view.c)
XGRAPH_LIBS := -lprotobuf-c -lm -pthread -ldl
# No -Bsymbolic: a preloaded library must see libxgraph's calls to itself (runtime/core/traced.h).
XGRAPH_LINK = $(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,libxgraph.so -Wl,--version-script=runtime/exports.map \
	$(if $(findstring -fsanitize,$(CFLAGS)),,-Wl,-z,defs) $(filter %.o,$^) $(XGRAPH_LIBS) -o $@

PRODUCTS += $(BUILD)/lib/libxgraph.so $(BUILD)/bin/xgraph $(BUILD)/include/xgraph.h

$(BUILD)/gen/onnx.pb-c.c $(BUILD)/gen/onnx.pb-c.h &: $(ONNX_PROTO)
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(BUILD)/obj/gen/onnx.pb-c.o: $(BUILD)/gen/onnx.pb-c.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_CFLAGS) $(CPPFLAGS) $(CFLAGS) -c $< -o $@

$(call objects,$(wildcard runtime/onnx/*.c)): $(BUILD)/gen/onnx.pb-c.h
$(BUILD)/obj/runtime/core/%.o $(BUILD)/obj/runtime/recording/%.o: MODULE_CFLAGS += -fsemantic-interposition

$(BUILD)/lib/libxgraph.so: $(XGRAPH_OBJECTS) runtime/exports.map
	@mkdir -p $(@D)
	$(XGRAPH_LINK)

$(BUILD)/bin/xgraph: $(XGRAPH_COMMAND_OBJECTS) $(BUILD)/lib/libxgraph.so
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $(filter %.o,$^) -L$(BUILD)/lib -lxgraph -Wl,-rpath,'$$ORIGIN/../lib' $(XGRAPH_LIBS) -o $@

$(BUILD)/include/xgraph.h: runtime/xgraph.h
	install -D -m 644 $< $@

$(BUILD)/tests/unit/xgraph_kernels: $(CPU_KERNEL_OBJECTS)
$(BUILD)/tests/unit/xgraph_api: $(call objects,runtime/command/vit.c) $(BUILD)/lib/libxgraph.so
$(BUILD)/tests/unit/xgraph_%: TEST_LIBS = -Wl,-rpath,'$$ORIGIN/../../lib' -lm -pthread

# libFuzzer targets. They need clang: tests/test_xgraph_sanitizers.py builds and runs them.
$(BUILD)/tests/fuzz_%: $(BUILD)/obj/tests/programs/xgraph/fuzz_%.o $(call objects,runtime/command/npy.c) $(XGRAPH_OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -fsanitize=fuzzer $^ $(XGRAPH_LIBS) -o $@
