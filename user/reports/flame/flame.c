/* What the two flame graphs share. */
#include "reports/flame/flame.h"

#include "base/hash.h"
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

static void write_profile(const struct profile *profile, const struct view *view, struct tree_request request,
			  void (*write)(const struct flame *, struct output *), struct output *out)
{
	CLEANUP(shaped_stacks_free) struct shaped_stacks shaped = { 0 };
	CLEANUP(buffer_free) struct buffer title = { 0 };

	view_shape(profile, view, request, &shaped);
	buffer_printf(&title, "%.200s",
		      profile->target ? profile_text(profile, profile->target) : "Flame graph");
	if (profile_recorded_ns(profile))
		buffer_printf(&title, ", %s", readable_duration(profile).text);
	if ((profile->unit == UNIT_MICROSECONDS || profile->lacks_states) && profile->event)
		buffer_printf(&title, ", %.40s", profile_text(profile, profile->event));
	write(&(struct flame){ .shaped = &shaped, .view = view, .title = buffer_text(&title) }, out);
}

struct error *svg_write(const struct profile *profile, const struct write_options *options,
			struct output *out)
{
	write_profile(profile, options->view, flame_svg_request(options->view), flame_write_svg, out);
	return NULL;
}

struct error *html_write(const struct profile *profile, const struct write_options *options,
			 struct output *out)
{
	write_profile(profile, options->view, flame_html_request(options->view), flame_write_html, out);
	return NULL;
}
