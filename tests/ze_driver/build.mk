# The Level Zero driver that the tests run on: docs/level-zero-test-driver.md.
TEST_PROGRAMS += $(BUILD)/lib/libze_test_driver.so

# nodelete: the loader unloads its drivers at exit, while their threads may still run.
$(BUILD)/lib/libze_test_driver.so: $(call objects,$(wildcard tests/ze_driver/*.c)) tests/ze_driver/exports.map
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-z,defs,-z,nodelete,--version-script=$(filter %.map,$^) \
		$(filter %.o,$^) -pthread -ldl -o $@
