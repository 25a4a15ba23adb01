#include "tasks/roots.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "host/kernel_file.h"

/* statx has this only from Linux 5.8 on. Without it, the roots of many containers have the same inode. */
static bool read_mount_id(int fd, uint64_t *id)
{
	AUTO_FREE char *text = kernel_file_read("/proc/self/fdinfo/%d", fd);

	return kernel_file_number(text, "mnt_id:", id);
}

struct task_root *roots_of_task(struct roots *roots, const struct host *host, uint32_t tid)
{
	AUTO_CLOSE int fd = host->open_root(host, tid);
	struct statx status;
	uint64_t mount_id;

	if (fd < 0 || statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO, &status) ||
	    !read_mount_id(fd, &mount_id))
		return NULL;

	uint64_t key = hash_word(mount_id) ^ status.stx_ino;
	struct task_root *root = hashmap_get_pointer(&roots->by_key, key);

	if (!root) {
		root = NEW(struct task_root);
		*root = (struct task_root){ .roots = roots, .key = key, .fd = take_fd(&fd) };
		hashmap_put_pointer(&roots->by_key, key, root);
	}
	return task_root_retain(root);
}

struct task_root *task_root_retain(struct task_root *root)
{
	if (root)
		root->references++;
	return root;
}

void task_root_release(struct task_root *root)
{
	if (!root || --root->references)
		return;
	hashmap_remove(&root->roots->by_key, root->key);
	if (!root->roots->by_key.len)
		hashmap_free(&root->roots->by_key);
	close_indirect(&root->fd);
	free(root);
}

void roots_close_all(struct roots *roots)
{
	HASHMAP_EACH(entry, &roots->by_key)
		close_indirect(&((struct task_root *)entry->pointer)->fd);
}
