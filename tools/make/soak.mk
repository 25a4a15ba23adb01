# Too long for CI. `make test-all` runs it too.
SOAK_SECONDS ?= 600

soak: all
	EBPROF=$(BUILD)/ebprof tools/soak $(SOAK_SECONDS)

.PHONY: soak
