# A pretend kernel driver, on which Intel's own user-space GPU driver runs with no GPU: docs/platforms.md.
$(BUILD)/lib/libpretend_i915.so: $(call objects,$(wildcard tests/intel_gpu/*.c))
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-z,defs,-z,now $^ -o $@
