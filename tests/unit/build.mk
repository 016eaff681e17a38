# tests/unit/NAME.c is a Check suite. A build.mk gives it the code that it tests, as prerequisites of
# $(BUILD)/tests/unit/NAME, and further libraries in TEST_LIBS.
TEST_PROGRAMS += $(patsubst %.c,$(BUILD)/%,$(filter-out %/main.c,$(wildcard tests/unit/*.c)))

$(BUILD)/tests/unit/%: $(BUILD)/obj/tests/unit/%.o $(BUILD)/obj/tests/unit/main.o
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(TEST_LIBS) $(shell pkg-config --libs check) -o $@
