/* Each runtime's layout, as fixtures: from a cgroup's path and the state files to a name. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"
#include "containers/names.h"
#include "fake_root.h"

#define SHORT "0123456789ab"
#define ID SHORT "cdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define OTHER_ID "ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff"
#define POD_SLICE "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod12_34.slice"
#define USER_SLICE "/user.slice/user-1000.slice/user@1000.service/user.slice"
#define DOCKER_CONFIG "/var/lib/docker/containers/" ID "/config.v2.json"
#define PODMAN_LIST \
	"[{\"id\":\"" OTHER_ID "\",\"names\":[\"no\"]},7,{\"names\":[\"web\",\"b\"],\"id\":\"" ID "\"}]"
#define TASKS "/io.containerd.runtime.v2.task"
#define DOCKER_MOUNTS(data, id)                                                                             \
	"{\"mounts\":[{\"source\":\"/etc/hostname\"},{\"destination\":\"/etc/hostname\",\"source\":\"" data \
	"/containers/" id "/hostname\"}]}"
#define KUBELET_KEYS                                                                       \
	"{\"io.kubernetes.container.name\":\"app\",\"io.kubernetes.pod.name\":\"shop-1\"," \
	"\"io.kubernetes.pod.namespace\":\"prod\"}"

struct layout {
	const char *cgroup;
	const char *expected; /* runtime|namespace|pod|name|what the container's path leaves over */
	const char *files[2][2];
};

static const struct layout layouts[] = {
	{ "/docker/" ID,
	  "docker|||web|",
	  { { DOCKER_CONFIG, "{\"Config\":{\"Name\":\"no\"},\"Name\":\"/web\"}" } } },
	{ "/system.slice/docker-" ID ".scope/system.slice/cron.service",
	  "docker|||web|/system.slice/cron.service",
	  { { "/etc/docker/daemon.json", "{\"data-root\": \"/srv/d\"}" },
	    { "/srv/d/containers/" ID "/config.v2.json", "{\"Name\":\"/web\"}" } } },
	/* userns-remap, then --data-root, then both with a shared network. */
	{ "/docker/" ID,
	  "docker|||web|",
	  { { "/var/lib/docker/165536.165536/containers/" ID "/config.v2.json", "{\"Name\":\"/web\"}" } } },
	{ "/docker/" ID,
	  "docker|||web|",
	  { { "/run/containerd" TASKS "/moby/" ID "/config.json", DOCKER_MOUNTS("/srv/d", ID) },
	    { "/srv/d/containers/" ID "/config.v2.json", "{\"Name\":\"/web\"}" } } },
	{ "/docker/" ID,
	  "docker|||web|",
	  { { "/run/docker/containerd/daemon" TASKS "/moby-7.7/" ID "/config.json",
	      DOCKER_MOUNTS("/srv/containers/7.7", OTHER_ID) },
	    { "/srv/containers/7.7/containers/" ID "/config.v2.json", "{\"Name\":\"/web\"}" } } },
	/* Owners who are not in /etc/passwd. */
	{ USER_SLICE "/docker-" ID ".scope",
	  "docker|||web|",
	  { { "/run/user/1000/docker/containerd/daemon" TASKS "/moby/" ID "/config.json",
	      DOCKER_MOUNTS("/net/u/d", ID) },
	    { "/net/u/d/containers/" ID "/config.v2.json", "{\"Name\":\"/web\"}" } } },
	{ USER_SLICE "/libpod-" ID ".scope",
	  "podman|||web|",
	  { { "/run/user/1000/crun/" ID "/status",
	      "{\"bundle\":\"/net/u/overlay-containers/" ID "/userdata\"}" },
	    { "/net/u/overlay-containers/containers.json", PODMAN_LIST } } },
	{ USER_SLICE "/libpod-" ID ".scope",
	  "podman|||web|",
	  { { "/run/user/1000/runc/" ID "/state.json",
	      "{\"config\":{\"labels\":[\"bundle=/net/u/vfs-containers/" ID "/userdata\"]}}" },
	    { "/net/u/vfs-containers/containers.json", PODMAN_LIST } } },
	{ "/kubepods/pod1/" ID,
	  "docker|prod|shop-1|app|",
	  { { DOCKER_CONFIG, "{\"Name\":\"/k8s_app\",\"Config\":{\"Labels\":" KUBELET_KEYS "}}" } } },
	{ USER_SLICE "/docker-" ID ".scope",
	  "docker|||web|",
	  { { "/etc/passwd", "root:x:0:0::/root:/bin/sh\nu:x:1000:1000::/home/u:/bin/sh\n" },
	    { "/home/u/.local/share/docker/containers/" ID "/config.v2.json", "{\"Name\":\"/web\"}" } } },
	{ "/machine.slice/libpod-" ID ".scope/container",
	  "podman|||web|/container",
	  { { "/var/lib/containers/storage/overlay-containers/containers.json", PODMAN_LIST } } },
	{ "/libpod_parent/libpod-" ID,
	  "podman|||web|",
	  { { "/var/lib/containers/storage/vfs-containers/containers.json", "[]" },
	    { "/var/lib/containers/storage/vfs-containers/volatile-containers.json", PODMAN_LIST } } },
	{ "/libpod_parent/libpod-" ID,
	  "podman|||web|",
	  { { "/run/crun/" ID "/status", "{\"bundle\":\"/data/overlay-containers/" ID "/userdata\"}" },
	    { "/data/overlay-containers/containers.json", PODMAN_LIST } } },
	{ USER_SLICE "/libpod-" ID ".scope/container",
	  "podman|||web|/container",
	  { { "/etc/passwd", "u:x:1000:1000:A, B:/home/u:/bin/sh" },
	    { "/home/u/.local/share/containers/storage/overlay-containers/containers.json", PODMAN_LIST } } },
	{ POD_SLICE "/cri-containerd-" ID ".scope",
	  "containerd|prod|shop-1|app|",
	  { { "/run/containerd/io.containerd.runtime.v2.task/k8s.io/" ID "/config.json",
	      "{\"annotations\":{\"io.kubernetes.cri.container-name\":\"app\",\"io.kubernetes.cri.sandbox-name\":"
	      "\"shop-1\",\"io.kubernetes.cri.sandbox-namespace\":\"prod\"}}" } } },
	{ "/system.slice/containerd.service/kubepods-pod1.slice:cri-containerd:" ID,
	  "containerd||shop-1|POD|",
	  { { "/run/k3s/containerd/io.containerd.runtime.v2.task/k8s.io/" ID "/config.json",
	      "{\"annotations\":{\"io.kubernetes.cri.sandbox-name\":\"shop-1\"}}" } } },
	{ "/default/" ID,
	  "containerd|||web|",
	  { { "/run/containerd/io.containerd.runtime.v2.task/default/" ID "/config.json",
	      "{\"annotations\":{\"nerdctl/name\":\"web\"}}" } } },
	{ "/default/web",
	  "containerd|||web|",
	  { { "/run/containerd/runc/default/web/state.json",
	      "{\"cgroup_paths\":{\"\":\"/sys/fs/cgroup/default/web\"}}" } } },
	{ POD_SLICE "/crio-" ID ".scope",
	  "cri-o|prod|shop-1|app|",
	  { { "/run/containers/storage/overlay-containers/" ID "/userdata/config.json",
	      "{\"annotations\":" KUBELET_KEYS "}" } } },
	{ "/kubepods/besteffort/pod1/" ID,
	  "kubernetes|prod|shop-1|side-car|",
	  { { "/var/log/containers/shop-1_prod_side-car-" ID ".log", "" } } },
	{ "/a.service/b/c",
	  "runc|||job|/c",
	  { { "/run/runc/job/state.json", "{\"cgroup_paths\":{\"\":\"/sys/fs/cgroup/unified/x\","
					  "\"cpu\":\"/sys/fs/cgroup/cpu,cpuacct/a.service/b\"}}" } } },
	{ "/job", "crun|||job|", { { "/run/crun/job/status", "{\"pid\":5,\"cgroup-path\":\"/job\"}" } } },
	{ "/system.slice/runc-job.scope", "runc|||job|", { { 0 } } },
	{ "/lxc.payload.db/system.slice/docker-" ID ".scope",
	  "lxc|||db|/system.slice/docker-" ID ".scope",
	  { { 0 } } },
	{ "/lxc/101/ns", "lxc|||101|/ns", { { 0 } } },
	{ "/machine.slice/machine-my\\x2dbox.scope/payload", "machine|||my-box|/payload", { { 0 } } },
	{ "/system.slice/nginx.service/workers", "systemd|||nginx.service|/workers", { { 0 } } },
	{ USER_SLICE "/sync.service", "systemd|||sync.service|", { { 0 } } },
	{ "/docker/" ID "/docker/" OTHER_ID, "docker|||" SHORT "|/docker/" OTHER_ID, { { 0 } } },
	{ "/ecs/task/" ID, "|||" SHORT "|", { { 0 } } },
	{ "/docker/" ID, "docker|||" SHORT "|", { { DOCKER_CONFIG, "{\"ID\":1,\"Name\":\"/we" } } },
	/* A user's cgroup cannot borrow the name of one of root's containers. */
	{ USER_SLICE "/docker-" ID ".scope",
	  "docker|||" SHORT "|",
	  { { DOCKER_CONFIG, "{\"Name\":\"/web\"}" } } },
	{ "/machine.slice/libpod-conmon-" ID ".scope", "none", { { 0 } } },
	{ "/user.slice/user-0.slice/session-3.scope", "none", { { 0 } } },
	{ "/lxc.monitor.db", "none", { { 0 } } },
	{ "/", "none", { { "/run/crun/job/status", "{\"cgroup-path\":\"/\"}" } } },
};

static void assert_identity(const char *root, const char *cgroup, const char *expected)
{
	CLEANUP(container_names_free) struct container_names names = { 0 };

	container_names_add_root(&names, root);

	struct container_identity found = container_names_identify(&names, cgroup);
	AUTO_FREE char *text = xasprintf("%s|%s|%s|%s|%s", found.runtime, found.pod_namespace, found.pod,
					 found.name, cgroup + found.path_len);

	assert_string_equal(found.kind == CONTAINER_NONE ? "none" : text, expected);
}

static void every_layout_gives_its_name(void **state)
{
	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(layouts); i++) {
		CLEANUP(fake_root_free) char *root = fake_root_new();

		for (size_t file = 0; file < ARRAY_LEN(layouts[i].files) && layouts[i].files[file][0]; file++)
			fake_root_write(root, layouts[i].files[file][0], "%s", layouts[i].files[file][1]);
		assert_identity(root, layouts[i].cgroup, layouts[i].expected);
	}
}

static void bad_state_files_leave_the_short_id(void **state)
{
	CLEANUP(fake_root_free) char *root = fake_root_new();
	CLEANUP(fake_root_free) char *outside = fake_root_new();
	AUTO_FREE char *config = xasprintf("%s" DOCKER_CONFIG, root);
	AUTO_FREE char *secret = xasprintf("%s/secret", outside);
	CLEANUP(buffer_free) struct buffer brackets = { 0 };

	(void)state;
	memset(buffer_extend(&brackets, 1000000), '[', 1000000);
	fake_root_write(root, DOCKER_CONFIG, "%s", brackets.data);
	assert_identity(root, "/docker/" ID, "docker|||" SHORT "|");

	fake_root_write(root, DOCKER_CONFIG, "{\"Name\":\"/web\"}");
	assert_int_equal(truncate(config, 1LL << 32), 0);
	assert_identity(root, "/docker/" ID, "docker|||" SHORT "|");

	assert_int_equal(unlink(config) | mkfifo(config, 0600), 0);
	assert_identity(root, "/docker/" ID, "docker|||" SHORT "|");

	fake_root_write(outside, "/secret", "{\"Name\":\"/secret\"}");
	assert_int_equal(unlink(config) | symlink(secret, config), 0);
	assert_identity(root, "/docker/" ID, "docker|||" SHORT "|");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_layout_gives_its_name),
		cmocka_unit_test(bad_state_files_leave_the_short_id),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
