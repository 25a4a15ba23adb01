/* The layouts of Docker, podman, containerd, CRI-O, the kubelet, runc and crun. */
#include "containers/runtimes.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"

#define PLACED_FRESH_NS (10 * NS_PER_MS)
#define CGROUP_MOUNT "/sys/fs/cgroup"
#define CONTAINERD_TASKS "io.containerd.runtime.v2.task"
#define DOCKER_TASKS "docker/containerd/daemon/" CONTAINERD_TASKS /* below /run, or a user's folder there */
#define DOCKER_NAMESPACE "moby"
#define SANDBOX_NAME "POD" /* Kubernetes' own name for the container that holds a pod's namespaces */

#define AUTO_DOCUMENT CLEANUP(state_document_free) struct state_document
#define AUTO_LISTING CLEANUP(state_listing_free) struct state_listing

static void set_text(char field[CONTAINER_NAME_SIZE], const char *text)
{
	snprintf(field, CONTAINER_NAME_SIZE, "%s", text ? text : "");
}

static bool set_name(struct container_identity *identity, const char *name, const char *runtime)
{
	if (!name || !*name)
		return false;
	identity->kind = CONTAINER_NAMED;
	identity->runtime = runtime;
	set_text(identity->name, name);
	return true;
}

/*
 * Docker's labels and CRI-O's annotations are the kubelet's own. containerd has keys of its own for the same.
 */
static bool name_from_kubernetes(const struct json_strings *json, const char *parent, const char *runtime,
				 struct container_identity *identity)
{
	static const struct {
		const char *name;
		const char *pod;
		const char *pod_namespace;
	} keys[] = {
		{ "container.name", "pod.name", "pod.namespace" },
		{ "cri.container-name", "cri.sandbox-name", "cri.sandbox-namespace" },
	};

	for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
		const char *pod = json_strings_find(json, "%s/io.kubernetes.%s", parent, keys[i].pod);
		const char *name = json_strings_find(json, "%s/io.kubernetes.%s", parent, keys[i].name);

		if (!pod && !name)
			continue;
		set_text(identity->pod, pod);
		set_text(identity->pod_namespace,
			 json_strings_find(json, "%s/io.kubernetes.%s", parent, keys[i].pod_namespace));
		return set_name(identity, name && *name ? name : SANDBOX_NAME, runtime);
	}
	return false;
}

static bool name_in_docker_data(int root_fd, const char *data, struct container_identity *identity)
{
	AUTO_DOCUMENT config = { 0 };

	if (!state_document_load(&config, root_fd, "%s/containers/%s/config.v2.json", data, identity->id))
		return false;

	const char *name = json_strings_find(&config.json, "/Name");

	return name_from_kubernetes(&config.json, "/Config/Labels", "docker", identity) ||
	       (name && set_name(identity, name + (*name == '/'), "docker"));
}

/* With userns-remap, the daemon keeps its data one level down, in a folder called UID.GID. */
static bool name_in_remapped_docker_data(int root_fd, const char *data, struct container_identity *identity)
{
	AUTO_LISTING folders = state_list(root_fd, data);

	VEC_EACH(folder, &folders.names) {
		AUTO_FREE char *remapped = xasprintf("%s/%s", data, *folder);

		if (!(*folder)[strspn(*folder, "0123456789.")] &&
		    name_in_docker_data(root_fd, remapped, identity))
			return true;
	}
	return false;
}

/*
 * Wherever the daemon's data has been moved to, a running container's /etc/hostname is mounted from
 * DATA/containers/ID/hostname. The id is another container's if the two share a network. `tasks` is the
 * folder of one containerd namespace.
 */
static bool name_from_docker_mounts(int root_fd, const char *tasks, struct container_identity *identity)
{
	const size_t tail_len = strlen("/containers/") + CONTAINER_ID_DIGITS + strlen("/hostname");
	AUTO_DOCUMENT config = { 0 };

	if (!state_document_load(&config, root_fd, "%s/%s/config.json", tasks, identity->id))
		return false;
	VEC_EACH(string, &config.json.strings) {
		size_t len = strlen(string->value);

		if (!text_starts_with(string->path, "/mounts/") || len <= tail_len ||
		    !text_starts_with(string->value + len - tail_len, "/containers/") ||
		    !text_ends_with(string->value, "/hostname"))
			continue;

		AUTO_FREE char *data = xstrndup(string->value, len - tail_len);

		return name_in_docker_data(root_fd, data, identity);
	}
	return false;
}

static bool name_from_docker(struct runtime_state *state, struct container_identity *identity)
{
	/* The system's containerd, or one that the daemon has started itself. */
	static const char *const task_roots[] = { "/run/containerd/" CONTAINERD_TASKS, "/run/" DOCKER_TASKS,
						  "/run/snap." DOCKER_TASKS };
	AUTO_DOCUMENT settings = { 0 };

	state_document_load(&settings, state->root_fd, "/etc/docker/daemon.json");

	const char *const data_roots[] = { json_strings_find(&settings.json, "/data-root"), "/var/lib/docker",
					   "/var/snap/docker/common/var-lib-docker" };

	for (size_t i = 0; i < ARRAY_LEN(data_roots); i++) {
		if (data_roots[i] && (name_in_docker_data(state->root_fd, data_roots[i], identity) ||
				      name_in_remapped_docker_data(state->root_fd, data_roots[i], identity)))
			return true;
	}
	for (size_t i = 0; i < ARRAY_LEN(task_roots); i++) {
		AUTO_LISTING namespaces = state_list(state->root_fd, task_roots[i]);

		VEC_EACH(name, &namespaces.names) {
			AUTO_FREE char *tasks = xasprintf("%s/%s", task_roots[i], *name);

			/* With userns-remap, the namespace is moby-UID.GID. */
			if (text_starts_with(*name, DOCKER_NAMESPACE) &&
			    name_from_docker_mounts(state->root_fd, tasks, identity))
				return true;
		}
	}
	return false;
}

static bool name_in_podman_list(const struct json_strings *list, struct container_identity *identity)
{
	VEC_EACH(string, &list->strings) {
		if (strcmp(string->value, identity->id) != 0 || !text_ends_with(string->path, "/id"))
			continue;

		int entry_len = (int)(strlen(string->path) - strlen("/id"));

		return set_name(identity, json_strings_find(list, "%.*s/names/0", entry_len, string->path),
				"podman");
	}
	return false;
}

static bool name_in_podman_directory(struct runtime_state *state, const char *directory,
				     struct container_identity *identity)
{
	static const char *const files[ARRAY_LEN(state->lists)] = { "containers.json",
								    "volatile-containers.json" };

	for (size_t i = 0; i < ARRAY_LEN(files); i++) {
		if (state_document_load(&state->lists[i], state->root_fd, "%s/%s", directory, files[i]) &&
		    name_in_podman_list(&state->lists[i].json, identity))
			return true;
	}
	return false;
}

static bool name_in_podman_storage(struct runtime_state *state, const char *parent,
				   struct container_identity *identity)
{
	static const char *const drivers[] = { "overlay", "vfs", "btrfs", "zfs" };

	for (size_t i = 0; i < ARRAY_LEN(drivers); i++) {
		AUTO_FREE char *directory =
			xasprintf("%s/containers/storage/%s-containers", parent, drivers[i]);

		if (name_in_podman_directory(state, directory, identity))
			return true;
	}
	return false;
}

/* The directory of the container's config.json, as runc or crun has noted it. The caller frees it. */
static char *find_bundle(int root_fd, const char *run, const char *id)
{
	AUTO_DOCUMENT status = { 0 };

	if (!state_document_load(&status, root_fd, "%s/runc/%s/state.json", run, id) &&
	    !state_document_load(&status, root_fd, "%s/crun/%s/status", run, id))
		return NULL;
	VEC_EACH(string, &status.json.strings) {
		if (strcmp(string->path, "/bundle") == 0)
			return xstrdup(string->value);
		if (text_starts_with(string->path, "/config/labels/") &&
		    text_starts_with(string->value, "bundle="))
			return xstrdup(string->value + strlen("bundle="));
	}
	return NULL;
}

/* Wherever the storage has been moved to, a bundle is DIRECTORY/ID/userdata. */
static bool name_from_podman_bundle(struct runtime_state *state, const char *run,
				    struct container_identity *identity)
{
	AUTO_FREE char *directory = find_bundle(state->root_fd, run, identity->id);
	char *id = directory ? strstr(directory, identity->id) : NULL;

	if (!id)
		return false;
	*id = '\0';
	return name_in_podman_directory(state, directory, identity);
}

static bool name_from_podman(struct runtime_state *state, struct container_identity *identity)
{
	return name_in_podman_storage(state, "/var/lib", identity) ||
	       name_in_podman_storage(state, "/run", identity) ||
	       name_from_podman_bundle(state, "/run", identity);
}

static bool name_from_crio(struct runtime_state *state, struct container_identity *identity)
{
	AUTO_DOCUMENT config = { 0 };

	return state_document_load(&config, state->root_fd,
				   "/run/containers/storage/overlay-containers/%s/userdata/config.json",
				   identity->id) &&
	       name_from_kubernetes(&config.json, "/annotations", "cri-o", identity);
}

static bool name_from_containerd(struct runtime_state *state, struct container_identity *identity)
{
	static const char *const states[] = { "/run/containerd", "/run/k3s/containerd", "/run/k0s/containerd",
					      "/var/snap/microk8s/common/run/containerd" };

	for (size_t i = 0; i < ARRAY_LEN(states); i++) {
		AUTO_FREE char *tasks = xasprintf("%s/" CONTAINERD_TASKS, states[i]);
		AUTO_LISTING namespaces = state_list(state->root_fd, tasks);
		AUTO_DOCUMENT config = { 0 };

		VEC_EACH(name, &namespaces.names) {
			if (!state_document_load(&config, state->root_fd, "%s/%s/%s/config.json", tasks,
						 *name, identity->id))
				continue;
			if (!*identity->runtime)
				identity->runtime = "containerd";
			return name_from_kubernetes(&config.json, "/annotations", "containerd", identity) ||
			       set_name(identity,
					json_strings_find(&config.json, "/annotations/nerdctl/name"),
					"containerd");
		}
	}
	return false;
}

/* Under any runtime the kubelet links POD_NAMESPACE_CONTAINER-ID.log. None of these names may hold a "_". */
static bool name_from_kubelet(struct runtime_state *state, struct container_identity *identity)
{
	AUTO_LISTING links = state_list(state->root_fd, "/var/log/containers");
	AUTO_FREE char *suffix = xasprintf("-%s.log", identity->id);

	VEC_EACH(link, &links.names) {
		if (!text_ends_with(*link, suffix))
			continue;

		AUTO_FREE char *names = xstrndup(*link, strlen(*link) - strlen(suffix));
		char *rest = names;
		const char *pod = strsep(&rest, "_");
		const char *pod_namespace = strsep(&rest, "_");

		if (!set_name(identity, rest, *identity->runtime ? identity->runtime : "kubernetes"))
			continue;
		set_text(identity->pod, pod);
		set_text(identity->pod_namespace, pod_namespace);
		return true;
	}
	return false;
}

static bool name_from_home(struct runtime_state *state, uid_t owner, struct container_identity *identity)
{
	AUTO_FREE char *home = state_home_of(state->root_fd, owner);

	if (!home)
		return false;

	AUTO_FREE char *share = xasprintf("%s/.local/share", home);
	AUTO_FREE char *docker = xasprintf("%s/docker", share);

	return name_in_podman_storage(state, share, identity) ||
	       name_in_docker_data(state->root_fd, docker, identity);
}

/*
 * A user from a directory service has no line in /etc/passwd, and XDG_DATA_HOME can move the data. But the
 * runtime's folder for that uid leads to it.
 */
static bool name_from_user(struct runtime_state *state, uid_t owner, struct container_identity *identity)
{
	AUTO_FREE char *run = xasprintf("/run/user/%u", owner);
	AUTO_FREE char *tasks = xasprintf("%s/" DOCKER_TASKS "/" DOCKER_NAMESPACE, run);

	return name_from_podman_bundle(state, run, identity) ||
	       name_from_docker_mounts(state->root_fd, tasks, identity) ||
	       name_from_home(state, owner, identity);
}

bool runtime_state_name(struct runtime_state *state, uid_t owner, struct container_identity *identity)
{
	static const struct {
		const char *runtime;
		bool (*name)(struct runtime_state *state, struct container_identity *identity);
	} sources[] = {
		{ "docker", name_from_docker },
		{ "cri-o", name_from_crio }, /* before podman, whose storage it shares */
		{ "containerd", name_from_containerd },
		{ "podman", name_from_podman },
	};

	if (owner)
		return name_from_user(state, owner, identity);
	for (size_t i = 0; i < ARRAY_LEN(sources); i++) {
		bool may_be_its = !*identity->runtime || strcmp(identity->runtime, sources[i].runtime) == 0;

		if (may_be_its && sources[i].name(state, identity))
			return true;
	}
	return name_from_kubelet(state, identity);
}

static void add_placed(struct runtime_state *state, const char *cgroup, const char *id, const char *runtime)
{
	if (cgroup && cgroup[0] == '/' && cgroup[1])
		VEC_PUSH(&state->placed, (struct placed_container){
						 arena_copy(&state->placed_arena, cgroup, strlen(cgroup)),
						 arena_copy(&state->placed_arena, id, strlen(id)), runtime });
}

/* runc notes directories. Where there are v1 hierarchies, each has a mount of its own below CGROUP_MOUNT. */
static const char *cgroup_of_directory(const char *directory, bool has_v1)
{
	if (!directory || !text_starts_with(directory, CGROUP_MOUNT "/"))
		return NULL;
	directory += strlen(CGROUP_MOUNT);
	return has_v1 ? strchr(directory + 1, '/') : directory;
}

/*
 * A container whose name is a full id was started by a manager such as Docker, and its cgroup path shows
 * that.
 */
static void scan_placed(struct runtime_state *state, const char *directory, const char *runtime)
{
	AUTO_LISTING ids = state_list(state->root_fd, directory);
	AUTO_DOCUMENT status = { 0 };

	VEC_EACH(id, &ids.names) {
		if (container_starts_with_id(*id) ||
		    (!state_document_load(&status, state->root_fd, "%s/%s/state.json", directory, *id) &&
		     !state_document_load(&status, state->root_fd, "%s/%s/status", directory, *id)))
			continue;

		const char *v1 = json_strings_find(&status.json, "/cgroup_paths/cpu");
		const char *v2 = json_strings_find(&status.json, "/cgroup_paths/");

		add_placed(state, cgroup_of_directory(v1, true), *id, runtime);
		add_placed(state, cgroup_of_directory(v2, v1 != NULL), *id, runtime);
		add_placed(state, json_strings_find(&status.json, "/cgroup-path"), *id, runtime);
	}
}

static void refresh_placed(struct runtime_state *state)
{
	AUTO_LISTING namespaces = state_list(state->root_fd, "/run/containerd/runc");

	state->placed.len = 0;
	arena_free(&state->placed_arena);
	scan_placed(state, "/run/runc", "runc");
	scan_placed(state, "/run/crun", "crun");
	VEC_EACH(name, &namespaces.names) {
		AUTO_FREE char *directory = xasprintf("/run/containerd/runc/%s", *name);

		scan_placed(state, directory, "containerd");
	}
}

bool runtime_state_find_placed(struct runtime_state *state, const char *path, size_t len,
			       struct container_identity *identity)
{
	uint64_t start_ns = monotonic_ns();

	if (start_ns >= state->placed_until_ns) {
		refresh_placed(state);
		/* However many there are, scanning takes at most a tenth of the time. */
		state->placed_until_ns = start_ns + MAX(PLACED_FRESH_NS, 10 * (monotonic_ns() - start_ns));
	}
	VEC_EACH(placed, &state->placed) {
		if (strncmp(placed->cgroup, path, len) != 0 || placed->cgroup[len])
			continue;
		*identity = (struct container_identity){ .path_len = len };
		set_text(identity->id, placed->id);
		return set_name(identity, placed->id, placed->runtime);
	}
	return false;
}

void runtime_state_free(struct runtime_state *state)
{
	for (size_t i = 0; i < ARRAY_LEN(state->lists); i++)
		state_document_free(&state->lists[i]);
	VEC_FREE(&state->placed);
	arena_free(&state->placed_arena);
	close_indirect(&state->root_fd);
}
