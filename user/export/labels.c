#include "export/labels.h"

#include <ctype.h>

#include "base/text.h"

#define MAX_USER_LABELS 20 /* of Pyroscope's 30 for a series */
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789"

struct error *push_labels_add(push_labels *labels, const char *text)
{
	size_t len = strspn(text, NAME_CHARACTERS);
	AUTO_FREE char *name = xstrndup(text, len);

	if (!len || len > MAX_LABEL_NAME_BYTES || text[len] != '=' || !text[len + 1] ||
	    isdigit((unsigned char)*text) || text_starts_with(text, "__"))
		return error_hint(error_usage("'%s' is not NAME=VALUE", text),
				  "a name is letters, digits and _, and starts with neither a digit nor __");
	if (strlen(text + len + 1) > MAX_LABEL_VALUE_BYTES || labels->len == MAX_USER_LABELS)
		return error_usage("at most %d labels are allowed, with values of at most %d bytes",
				   MAX_USER_LABELS, MAX_LABEL_VALUE_BYTES);
	if (push_labels_find(labels, name))
		return error_usage("the label %s is given twice", name);
	push_labels_set(labels, name, text + len + 1);
	return NULL;
}

void push_labels_set(push_labels *labels, const char *name, const char *value)
{
	if (!*value)
		return;
	VEC_EACH(label, labels)
		if (!strcmp(label->name, name)) {
			free(label->value);
			label->value = xstrdup(value);
			return;
		}
	VEC_PUSH(labels, (struct push_label){ xstrdup(name), xstrdup(value) });
}

const char *push_labels_find(const push_labels *labels, const char *name)
{
	VEC_EACH(label, labels)
		if (!strcmp(label->name, name))
			return label->value;
	return NULL;
}

void push_labels_free(push_labels *labels)
{
	VEC_EACH(label, labels) {
		free(label->name);
		free(label->value);
	}
	VEC_FREE(labels);
}

char *label_name_from(const char *text)
{
	char *name = xstrdup(text);

	for (char *at = name; *(at += strspn(at, NAME_CHARACTERS));)
		*at = '_';
	return name;
}

char *label_text_from(const char *text, size_t max)
{
	char *clean = text_clean(text);
	size_t len = strnlen(clean, max);

	while ((clean[len] & 0xc0) == 0x80)
		len--;
	clean[len] = '\0';
	return clean;
}
