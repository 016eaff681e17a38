# Each folder's build.mk adds its targets to PRODUCTS (what `make` builds) or TEST_PROGRAMS.
VERSION := 0.1.0
BUILD ?= build
CFLAGS ?= -O2 -g
XPUSAN_TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/xpusan-tools
PROJECT_CFLAGS := -std=gnu11 -D_GNU_SOURCE -DPROJECT_VERSION='"$(VERSION)"' -I. -I$(BUILD)/gen -fPIC \
	-Wall -Wextra -Wshadow -Wstrict-prototypes $(if $(WERROR),-Werror) \
	$(addprefix -idirafter ,$(wildcard $(XPUSAN_TOOLS)/level-zero-headers/usr/include))

objects = $(patsubst %,$(BUILD)/obj/%.o,$(basename $(1)))

.PHONY: all test-programs clean
.DELETE_ON_ERROR:
.SECONDARY:
all:

include $(wildcard */build.mk tests/*/build.mk)

all: $(PRODUCTS)
test-programs: all $(TEST_PROGRAMS)

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_CFLAGS) $(CPPFLAGS) $(CFLAGS) $(MODULE_CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/obj/%.o: %.S
	@mkdir -p $(@D)
	$(CC) -I. $(CPPFLAGS) -MMD -MP -c $< -o $@

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
