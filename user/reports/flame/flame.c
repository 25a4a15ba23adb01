/* What the two flame graphs share. */
#include "reports/flame/flame.h"

#include "base/hash.h"
#include "profile/classify/state_frames.h"
#include "profile/values.h"
#include "reports/readable.h"

uint32_t flame_colour(enum code_kind kind, const char *name)
{
	static const uint32_t ranges[KIND_COUNT][2] = {
		[KIND_NATIVE] = { 0xf6c350, 0xf08a5d }, [KIND_KERNEL] = { 0xa9cdf0, 0x7fa8e0 },
		[KIND_JIT] = { 0xb4e08a, 0x74c588 },    [KIND_INTERPRETED] = { 0xdcbcf0, 0xc096dd },
		[KIND_LABEL] = { 0xdddddd, 0xc8c8c8 },
	};
	uint32_t mix = *name ? hash_bytes(name, strlen(name), 0) % 256 : 128, colour = 0;

	for (int shift = 0; shift < 24; shift += 8) {
		uint32_t from = ranges[kind][0] >> shift & 0xff, to = ranges[kind][1] >> shift & 0xff;

		colour |= (from * (255 - mix) + to * mix) / 255 << shift;
	}
	return colour;
}

void flame_write_markup(struct output *out, const char *text, size_t len)
{
	for (const char *end = text + len; text < end;) {
		size_t plain = MIN(strcspn(text, "<>&"), (size_t)(end - text));

		output_write(out, text, plain);
		text += plain;
		if (text < end) {
			output_puts(out, *text == '<' ? "&lt;" : *text == '>' ? "&gt;" : "&amp;");
			text++;
		}
	}
}

/* Grouping by state puts the same name in front, so only the last such frame of a path counts. */
uint8_t *flame_wait_roles(const struct profile *names)
{
	uint8_t *roles = xcalloc(names->stacks.len, sizeof(*roles));
	AUTO_FREE bool *leads_to_state = xcalloc(names->stacks.len, sizeof(*leads_to_state));

	for (stack_id id = names->stacks.len - 1; id > 0; id--) {
		bool is_state = wait_is_state_name(profile_text(names, profile_leaf(names, id)->name));

		roles[id] = is_state && !leads_to_state[id] ? ROLE_STATE : ROLE_CODE;
		leads_to_state[names->stacks.items[id].parent] |= is_state || leads_to_state[id];
	}
	for (stack_id id = 1; id < names->stacks.len; id++) {
		if (roles[names->stacks.items[id].parent] != ROLE_CODE)
			roles[id] = ROLE_WAKER;
	}
	return roles;
}

void flame_append_title(struct buffer *title, const struct profile *profile)
{
	buffer_printf(title, "%.200s",
		      profile->target ? profile_text(profile, profile->target) : "Flame graph");
	if (profile_recorded_ns(profile))
		buffer_printf(title, ", %s", readable_duration(profile).text);
	if ((profile->unit == UNIT_MICROSECONDS || profile->lacks_states) && profile->event)
		buffer_printf(title, ", %.40s", profile_text(profile, profile->event));
	if (profile_weighs_bytes(profile))
		buffer_printf(title, ", %.40s", profile_measure_name(profile));
}
