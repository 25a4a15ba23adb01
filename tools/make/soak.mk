# Too long for CI: see docs/continuous.md.
SOAK_SECONDS ?= 600

soak: all
	EBPROF=$(BUILD)/ebprof tools/soak $(SOAK_SECONDS)

.PHONY: soak
