# tests/unit/NAME.c is a Check suite. The linker takes what it needs of tracer/ from an archive. A build.mk gives it other
# code as prerequisites of $(BUILD)/tests/unit/NAME, and further libraries in TEST_LIBS.
TEST_PROGRAMS += $(patsubst %.c,$(BUILD)/%,$(filter-out %/main.c,$(wildcard tests/unit/*.c)))
TRACER_ARCHIVE := $(BUILD)/obj/tracer.a

$(TRACER_ARCHIVE): $(filter $(BUILD)/obj/tracer/%,$(PRELOAD_OBJECTS))
	rm -f $@
	$(AR) rcsPT $@ $^

$(BUILD)/tests/unit/%: $(BUILD)/obj/tests/unit/%.o $(BUILD)/obj/tests/unit/main.o $(TRACER_ARCHIVE)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $(filter-out %.a,$^) $(TRACER_ARCHIVE) $(TEST_LIBS) $(shell pkg-config --libs check) -o $@
