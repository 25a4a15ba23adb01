# The version, and the commit that --version prints. Outside a git checkout, give COMMIT=.
VERSION = $(shell sed -n 's/.*define EBPROF_VERSION "\(.*\)"/\1/p' user/base/version.h)
COMMIT = $(shell [ -e .git ] && git rev-parse --short=12 HEAD 2>/dev/null | tr -d '\n' && \
	git --no-optional-locks status --porcelain --untracked-files=no 2>/dev/null | sed -n '1s/.*/-dirty/p')

# It is rewritten only when the commit changes. If git cannot say, as for another user, the last answer stays.
$(BUILD)/commit: FORCE
	@mkdir -p $(@D); commit='$(COMMIT)'; last=$$(cat $@ 2>/dev/null); commit=$${commit:-$${last:-unknown}}; \
		[ "$$commit" = "$$last" ] || echo "$$commit" >$@

$(BUILD)/user/cli/main.o: $(BUILD)/commit
$(BUILD)/user/cli/main.o: ALL_CFLAGS += -DEBPROF_COMMIT="\"$$(cat $(BUILD)/commit)\""

.PHONY: FORCE
