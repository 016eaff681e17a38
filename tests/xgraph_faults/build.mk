# Builds of libxgraph that each undo one safe design, and a program that serves the ViT with each.
# `make faults` gives $(BUILD)/faults/NAME/serve_vit. The name `none` is the library as it is.
FAULTS := none shared_instance locked_visitor changing_import
FAULT_PROGRAMS := $(FAULTS:%=$(BUILD)/faults/%/serve_vit)
TEST_PROGRAMS += $(FAULT_PROGRAMS)

.PHONY: faults
faults: $(FAULT_PROGRAMS)

# $(1).c takes the place of runtime/core/$(2).c.
define FAULT_RULE
$(BUILD)/faults/$(1)/libxgraph.so: $(call objects,tests/xgraph_faults/$(1).c) runtime/exports.map \
		$(filter-out $(call objects,runtime/core/$(2).c),$(XGRAPH_OBJECTS))
	@mkdir -p $$(@D)
	$$(XGRAPH_LINK)
endef
$(eval $(call FAULT_RULE,shared_instance,instance_pool))
$(eval $(call FAULT_RULE,locked_visitor,visit))
$(eval $(call FAULT_RULE,changing_import,tensor_import))

$(BUILD)/faults/none/libxgraph.so: $(BUILD)/lib/libxgraph.so
	install -D -m 644 $< $@

$(BUILD)/faults/%/serve_vit: $(call objects,tests/xgraph_faults/serve_vit.c runtime/command/vit.c) \
		$(BUILD)/faults/%/libxgraph.so
	$(CC) $(CFLAGS) $(LDFLAGS) $(filter %.o,$^) -L$(@D) -lxgraph -Wl,-rpath,'$$ORIGIN' -lm -o $@
