PROCESSOR := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))
PRELOAD_SOURCES := $(sort $(shell find tracer interpose -name arch -prune -o -name "*.[cS]" -print) \
	$(wildcard tracer/os/arch/$(PROCESSOR)/*.[cS]))
PRELOAD_OBJECTS := $(call objects,$(PRELOAD_SOURCES))

PRODUCTS += $(BUILD)/lib/libxpusan.so $(BUILD)/include/xpusan.h

$(BUILD)/include/xpusan.h: tracer/xpusan.h
	install -D -m 644 $< $@

$(PRELOAD_OBJECTS): MODULE_CFLAGS := -fvisibility=hidden -fno-semantic-interposition -fno-plt \
	-fasynchronous-unwind-tables -include tracer/os/old_glibc.h

# Bound at once and to itself: lazy binding in a hook could wait for the dynamic loader's lock.
$(BUILD)/lib/libxpusan.so: $(PRELOAD_OBJECTS) interpose/exports.map
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-z,defs,-z,now,-z,relro,-z,nodelete,-z,separate-code,-Bsymbolic \
		-Wl,--version-script=interpose/exports.map \
		$(PRELOAD_OBJECTS) -Wl,--exclude-libs,libiberty.a -liberty -pthread -ldl -o $@
