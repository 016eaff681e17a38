OPTION_SOURCES := tracer/options/kinds.c tracer/options/options.c tracer/options/spelling.c
REPORT_SOURCES := $(wildcard report/*.c report/*/*.c) $(OPTION_SOURCES) tracer/options/libraries.c tracer/options/preloadable.c
REPORT_LIBS := -ldw -lelf -ljansson -liberty -llz4 -lzstd -lm -ldl

PRODUCTS += $(BUILD)/bin/xpusan

# Objects of its own, since the preload compiles the shared sources with other flags.
$(BUILD)/obj/command/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/bin/xpusan: $(call objects,$(addprefix command/,$(REPORT_SOURCES)))
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(REPORT_LIBS) -o $@

$(BUILD)/obj/command/report/embedded.o: packaging/known.supp docs/findings.md $(wildcard report/html/page.*s)

$(BUILD)/tests/unit/options: $(call objects,command/report/option_text.c command/report/base/memory.c)
