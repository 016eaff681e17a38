# One libFuzzer program for all the parsers of the xpusan command. tests/test_fuzz_report.py builds and runs it.
FUZZ_REPORT_FLAGS := -O1 -g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all

$(BUILD)/obj/fuzz-report/%.o: %.c
	@mkdir -p $(@D)
	clang $(PROJECT_CFLAGS) $(FUZZ_REPORT_FLAGS) -MMD -MP -c $< -o $@

$(BUILD)/tests/fuzz_report: $(call objects,$(addprefix fuzz-report/,tests/fuzz_report/parsers.c \
		$(filter-out report/main.c report/commands/%,$(REPORT_SOURCES))))
	@mkdir -p $(@D)
	clang $(FUZZ_REPORT_FLAGS) -fsanitize=fuzzer $^ $(REPORT_LIBS) -o $@
