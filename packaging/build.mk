# `make install`. No installed file names the prefix, so the tree can be moved.
PREFIX ?= /usr/local
INSTALL_ROOT = $(DESTDIR)$(PREFIX)
PACKAGING_FILES := $(patsubst packaging/%.in,$(BUILD)/packaging/%,$(wildcard packaging/*.in))

PLUGIN_FOLDER := lib/python3/dist-packages
PLUGIN_FILES := pytest_xpusan.py pytest_xpusan-1.dist-info/METADATA pytest_xpusan-1.dist-info/entry_points.txt

all: $(PACKAGING_FILES) $(BUILD)/$(PLUGIN_FOLDER)/pytest_xpusan.py

# What pip would make of packaging/pytest. Debian's Python looks in this folder of /usr.
$(BUILD)/$(PLUGIN_FOLDER)/pytest_xpusan.py: packaging/pytest/pytest_xpusan.py
	mkdir -p $(@D)/pytest_xpusan-1.dist-info
	printf 'Metadata-Version: 2.1\nName: pytest-xpusan\nVersion: 1\n' >$(@D)/pytest_xpusan-1.dist-info/METADATA
	printf '[pytest11]\nxpusan = pytest_xpusan\n' >$(@D)/pytest_xpusan-1.dist-info/entry_points.txt
	cp $< $@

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
	$(if $(filter $(BUILD)/libexec/%,$(PRODUCTS)),install -D -m 755 -t "$(INSTALL_ROOT)/libexec" $(filter $(BUILD)/libexec/%,$(PRODUCTS)))
	install -D -m 644 -t "$(INSTALL_ROOT)/lib" $(filter $(BUILD)/lib/%,$(PRODUCTS))
	install -D -m 644 -t "$(INSTALL_ROOT)/include" $(filter $(BUILD)/include/%,$(PRODUCTS))
	install -D -m 644 -t "$(INSTALL_ROOT)/lib/pkgconfig" $(filter %.pc,$(PACKAGING_FILES))
	install -D -m 644 -t "$(INSTALL_ROOT)/lib/cmake/xpusan" $(filter %.cmake,$(PACKAGING_FILES)) packaging/*.cmake
	install -D -m 644 -t "$(INSTALL_ROOT)/share/man/man1" $(filter %.1,$(PACKAGING_FILES))
	for file in $(addprefix $(PLUGIN_FOLDER)/,$(PLUGIN_FILES)); do \
		install -D -m 644 $(BUILD)/$$file "$(INSTALL_ROOT)/$$file" || exit; done
	install -D -m 644 packaging/completion.bash "$(INSTALL_ROOT)/share/bash-completion/completions/xpusan"
	install -D -m 644 -t "$(INSTALL_ROOT)/share/xpusan" packaging/known.supp packaging/gitlab-ci.yml
	install -D -m 644 -t "$(INSTALL_ROOT)/share/doc/xpusan" $(wildcard LICENSE* docs/*.*)
