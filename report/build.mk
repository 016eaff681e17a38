OPTION_SOURCES := tracer/options/kinds.c tracer/options/options.c tracer/options/spelling.c
HELPER_SOURCES := $(wildcard report/instrument/*.c)
REPORT_SOURCES := $(filter-out $(HELPER_SOURCES),$(wildcard report/*.c report/*/*.c)) \
	$(OPTION_SOURCES) $(addprefix tracer/options/,descriptions.c libraries.c preloadable.c)
REPORT_LIBS := -pthread -ldw -lelf -ljansson -liberty -llz4 -lzstd -lm -ldl

PRODUCTS += $(BUILD)/bin/xpusan

# Objects of its own, since the preload compiles the shared sources with other flags.
$(BUILD)/obj/command/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/bin/xpusan: $(call objects,$(addprefix command/,$(REPORT_SOURCES)))
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(REPORT_LIBS) -o $@

$(BUILD)/obj/command/report/embedded.o: packaging/known.supp docs/findings.md \
	$(wildcard report/html/page.*s packaging/descriptions/*)

$(BUILD)/tests/unit/options: $(call objects,command/report/option_text.c command/report/base/memory.c)

# The helper of --kernels. Everything else is built and works without LLVM.
LLVM_CONFIG ?= $(shell command -v llvm-config-$$(scripts/llvm-version 2>/dev/null) || command -v llvm-config)
LLVM_CONFIG := $(LLVM_CONFIG)
LLVM_HEADERS := $(if $(LLVM_CONFIG),$(shell $(LLVM_CONFIG) --includedir))
HELPER_OBJECTS := $(call objects,$(addprefix command/,$(HELPER_SOURCES)))

ifneq ($(wildcard $(LLVM_HEADERS)/llvm-c/Transforms/PassBuilder.h),)
PRODUCTS += $(BUILD)/libexec/xpusan-instrument
else ifneq ($(origin LLVM_CONFIG),command line)
$(warning LLVM's headers are missing, so --kernels is left out: run scripts/setup, or set LLVM_CONFIG)
endif

$(HELPER_OBJECTS): CPPFLAGS += -isystem $(LLVM_HEADERS) -DLLVM_FOLDER='"$(shell $(LLVM_CONFIG) --bindir)"'
$(BUILD)/obj/command/report/instrument/twin.o: $(wildcard kernels/checks/*)

$(BUILD)/libexec/xpusan-instrument: $(HELPER_OBJECTS) $(call objects,$(addprefix command/report/base/,files.c memory.c escape.c))
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(shell $(LLVM_CONFIG) --ldflags --libs) -o $@
