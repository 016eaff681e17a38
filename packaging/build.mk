# `make install`. No installed file names the prefix, so the tree can be moved.
PREFIX ?= /usr/local
INSTALL_ROOT = $(DESTDIR)$(PREFIX)
PACKAGING_FILES := $(patsubst packaging/%.in,$(BUILD)/packaging/%,$(wildcard packaging/*.in))

all: $(PACKAGING_FILES)

$(BUILD)/packaging/%: packaging/%.in Makefile
	@mkdir -p $(@D)
	sed 's/@VERSION@/$(VERSION)/' $< >$@

$(filter %.1,$(PACKAGING_FILES)): $(BUILD)/packaging/%.1: packaging/%.1.in packaging/manual.awk $(BUILD)/bin/%
	@mkdir -p $(@D)
	{ $(BUILD)/bin/$* --help && $(if $(filter xpusan,$*),$(BUILD)/bin/$* explain,true); } | \
		awk -v version=$(VERSION) -f packaging/manual.awk - $< >$@

.PHONY: install
install: all
	install -D -m 755 -t "$(INSTALL_ROOT)/bin" $(filter $(BUILD)/bin/%,$(PRODUCTS))
	install -D -m 644 -t "$(INSTALL_ROOT)/lib" $(filter $(BUILD)/lib/%,$(PRODUCTS))
	install -D -m 644 -t "$(INSTALL_ROOT)/include" $(filter $(BUILD)/include/%,$(PRODUCTS))
	install -D -m 644 -t "$(INSTALL_ROOT)/lib/pkgconfig" $(filter %.pc,$(PACKAGING_FILES))
	install -D -m 644 -t "$(INSTALL_ROOT)/lib/cmake/xpusan" $(filter %.cmake,$(PACKAGING_FILES)) packaging/*.cmake
	install -D -m 644 -t "$(INSTALL_ROOT)/share/man/man1" $(filter %.1,$(PACKAGING_FILES))
	install -D -m 644 packaging/completion.bash "$(INSTALL_ROOT)/share/bash-completion/completions/xpusan"
	install -D -m 644 -t "$(INSTALL_ROOT)/share/xpusan" packaging/known.supp packaging/gitlab-ci.yml
	install -D -m 644 -t "$(INSTALL_ROOT)/share/doc/xpusan" $(wildcard LICENSE* docs/*.*)
