# Scenarios for xgraph's back ends and recordings, and builds of libxgraph in which one function has a fault.
# A test picks a faulty build with LD_LIBRARY_PATH.
TEST_PROGRAMS += $(BUILD)/tests/xgraph_scenarios \
	$(foreach fault,dropped_edge foreign_queue forgotten_list,$(BUILD)/device_faults/$(fault)/libxgraph.so)

$(BUILD)/tests/xgraph_scenarios: $(call objects,$(wildcard tests/xgraph_devices/*.c)) $(BUILD)/lib/libxgraph.so
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $(filter %.o,$^) -L$(BUILD)/lib -lxgraph \
		-Wl,--enable-new-dtags,-rpath,'$$ORIGIN/../lib' -lm -pthread -o $@

$(BUILD)/device_faults/dropped_edge/libxgraph.so: SWAPPED := recording_derive_edges
$(BUILD)/device_faults/foreign_queue/libxgraph.so: SWAPPED := opencl_write
$(BUILD)/device_faults/forgotten_list/libxgraph.so: SWAPPED := lanes_close
$(BUILD)/device_faults/%/libxgraph.so: $(BUILD)/obj/tests/xgraph_devices/faults/%.o $(XGRAPH_OBJECTS) runtime/exports.map
	@mkdir -p $(@D)
	$(XGRAPH_LINK) -Wl,--wrap=$(SWAPPED)
