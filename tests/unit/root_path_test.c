/* The walk that stands in for openat2, against the kernel's own answer. */
#include "seeded.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/root_path.h"
#include "fake_root.h"

#define AUTO_ROOT CLEANUP(fake_root_free) char *

/* The inode, or the negative errno. */
static int64_t outcome(int result)
{
	AUTO_CLOSE int fd = result;
	struct stat status;

	return fd < 0 || fstat(fd, &status) ? result : (int64_t)status.st_ino;
}

static char *random_path(uint64_t *seed)
{
	static const char *const names[] = { "a", "a", "b", "file", "x", "y", "z", ".", "..", "..", "" };
	struct buffer path = { 0 };

	buffer_puts(&path, seeded_below(seed, 3) ? "./" : "/");
	for (uint64_t left = 1 + seeded_below(seed, 4); left--;)
		buffer_printf(&path, "%s%s", names[seeded_below(seed, ARRAY_LEN(names))], left ? "/" : "");
	return path.data;
}

static void random_paths_lead_where_the_kernel_leads(void **state)
{
	static const char *const links[] = { "x", "y", "z", "a/x", "a/y", "a/b/x", "a/b/z", "b/y" };
	AUTO_ROOT top = fake_root_new();
	AUTO_FREE char *root = xasprintf("%s/root", top);
	unsigned int found = 0, loops = 0;
	uint64_t seed = 18;

	(void)state;
	fake_root_write(top, "/file", "outside");
	fake_root_write(top, "/root/file", "1");
	fake_root_write(top, "/root/a/b/file", "2");
	fake_root_write(top, "/root/b/file", "3");

	AUTO_CLOSE int root_fd = open(root, O_PATH | O_CLOEXEC);

	for (int tree = 0; tree < 40; tree++) {
		for (size_t i = 0; i < ARRAY_LEN(links); i++) {
			AUTO_FREE char *target = random_path(&seed);

			unlinkat(root_fd, links[i], 0);
			assert_int_equal(symlinkat(target, root_fd, links[i]), 0);
		}
		for (int i = 0; i < 100; i++) {
			AUTO_FREE char *path = random_path(&seed);
			int64_t expected = outcome(root_path_locate(root_fd, path));

			if (expected != -EAGAIN && outcome(root_path_walk(root_fd, path)) != expected)
				fail_msg("%s in tree %d", path, tree);
			found += expected > 0;
			loops += expected == -ELOOP;
		}
	}
	assert_true(found > 500 && loops > 50);
}

static void links_of_proc_are_not_followed(void **state)
{
	AUTO_CLOSE int root_fd = open("/", O_PATH | O_CLOEXEC);
	AUTO_FREE char *path = xasprintf("/proc/%d/root/etc", getpid());

	(void)state;
	assert_int_equal(root_path_walk(root_fd, path), -ELOOP);
}

static void a_path_of_great_depth_is_refused(void **state)
{
	AUTO_ROOT root = fake_root_new();
	CLEANUP(buffer_free) struct buffer path = { 0 };
	AUTO_CLOSE int root_fd = open(root, O_PATH | O_CLOEXEC);
	int next_fd = dup(root_fd);

	(void)state;
	close(next_fd);
	for (int depth = 1; depth <= 129; depth++) {
		buffer_puts(&path, "d/");
		assert_int_equal(mkdirat(root_fd, path.data, 0700), 0);
		assert_int_equal(outcome(root_path_walk(root_fd, path.data)) == -ENAMETOOLONG, depth == 129);
	}

	AUTO_CLOSE int fd = dup(root_fd);

	assert_int_equal(fd, next_fd); /* none has leaked */
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_paths_lead_where_the_kernel_leads),
		cmocka_unit_test(links_of_proc_are_not_followed),
		cmocka_unit_test(a_path_of_great_depth_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
