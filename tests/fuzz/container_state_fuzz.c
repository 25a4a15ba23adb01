/* A runtime's state file: the input stands in for each of them in turn, by its length. */
#include "containers/names.h"
#include "tests/unit/fake_root.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static const char *const files[] = {
	"/var/lib/docker/containers/" ID "/config.v2.json",
	"/var/lib/containers/storage/overlay-containers/containers.json",
	"/run/containers/storage/overlay-containers/" ID "/userdata/config.json",
	"/run/containerd/io.containerd.runtime.v2.task/k8s.io/" ID "/config.json",
	"/run/runc/" ID "/state.json",
	"/run/containerd/io.containerd.runtime.v2.task/moby/" ID "/config.json",
	"/run/user/1000/crun/" ID "/status",
	"/run/runc/job/state.json",
	"/etc/docker/daemon.json",
	"/etc/passwd",
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(json_strings_free) struct json_strings document = { 0 };
	CLEANUP(fake_root_free) char *root = fake_root_new();
	CLEANUP(container_names_free) struct container_names names = { 0 };
	AUTO_FREE char *text = xstrndup((const char *)data, size);

	json_strings_parse(&document, text, strlen(text));
	fake_root_write(root, files[size % ARRAY_LEN(files)], "%s", text);
	container_names_add_root(&names, root);
	container_names_identify(&names, "/user@1000.service/" ID);
	if (container_names_identify(&names, "/job/" ID).kind < CONTAINER_UNNAMED)
		abort();
	return 0;
}
