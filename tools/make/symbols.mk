# Looks addresses up without a recording, for tools/symbols/compare.py and for measurements.
$(BUILD)/symbolize: $(BUILD)/tools/symbols/symbolize.o $(BUILD)/libebprof.a
	$(call quietly,LINK)$(CC) $(ALL_LDFLAGS) $^ $(LIBS) -o $@

-include $(BUILD)/tools/symbols/symbolize.d
