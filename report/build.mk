OPTION_SOURCES := tracer/kinds.c tracer/base/options.c tracer/base/spelling.c

$(BUILD)/tests/unit/options: $(call objects,$(OPTION_SOURCES))
