/* A command is held, released and reaped, and gets what ebprof was started with. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fake_root.h"
#include "host/launch.h"

static int status_of(char *script, const struct launch_inheritance *inherited, bool as_root)
{
	CLEANUP(launch_close) struct launch launch = { 0 };

	assert_null(launch_hold(&launch, (char *[]){ "sh", "-c", script, NULL }, inherited, as_root));
	assert_null(launch_release(&launch));
	assert_true(launch_wait(&launch, -1));
	return launch.status;
}

static void statuses_are_a_shells(void **state)
{
	struct launch_inheritance inherited = launch_inherit();

	(void)state;
	assert_int_equal(status_of("exit 7", &inherited, true), 7);
	assert_int_equal(status_of("kill -KILL $$", &inherited, true), 137);
}

static void a_failed_exec_is_an_error(void **state)
{
	static const struct {
		char *program;
		int status;
	} cases[] = { { "no-such-program-here", 127 },
		      { "/etc/passwd/x", 127 },
		      { "/etc/passwd", 126 },
		      { "/", 126 } };
	struct launch_inheritance inherited = launch_inherit();

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		CLEANUP(launch_close) struct launch launch = { 0 };
		char *argv[] = { cases[i].program, NULL };

		assert_null(launch_hold(&launch, argv, &inherited, true));

		struct error *error = launch_release(&launch);

		assert_true(error && strstr(error->message, cases[i].program));
		assert_int_equal(launch.status, cases[i].status);
		error_free(error);
	}
}

static void signals_and_limits_are_restored(void **state)
{
	struct launch_inheritance inherited = launch_inherit();
	sigset_t term;

	(void)state;
	inherited.descriptors.rlim_cur = 77;
	sigaddset(&inherited.ignored, SIGUSR2);
	sigemptyset(&term);
	sigaddset(&term, SIGTERM);
	sigprocmask(SIG_BLOCK, &term, NULL);
	signal(SIGUSR1, SIG_IGN);
	assert_int_equal(status_of("exit $(ulimit -n)", &inherited, true), 77);
	assert_int_equal(status_of("kill -USR2 $$; kill -USR1 $$", &inherited, true), 128 + SIGUSR1);
	assert_int_equal(status_of("kill -TERM $$", &inherited, true), 128 + SIGTERM);
	sigprocmask(SIG_UNBLOCK, &term, NULL);
	signal(SIGUSR1, SIG_DFL);
}

static void closing_ends_a_running_command(void **state)
{
	struct launch_inheritance inherited = launch_inherit();
	char *argv[] = { "sleep", "100", NULL };
	struct launch launch;

	(void)state;
	assert_null(launch_hold(&launch, argv, &inherited, true));
	assert_null(launch_release(&launch));
	assert_false(launch_wait(&launch, 1));
	launch_close(&launch);
	assert_int_equal(launch.status, 128 + SIGTERM);
}

static void a_held_command_dies_with_its_parent(void **state)
{
	CLEANUP(fake_root_free) char *root = fake_root_new();
	AUTO_FREE char *mark = xasprintf("%s/ran", root);

	(void)state;
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	if (fork() == 0) {
		struct launch_inheritance inherited = launch_inherit();
		struct launch launch;

		error_free(launch_hold(&launch, (char *[]){ "touch", mark, NULL }, &inherited, true));
		raise(SIGKILL);
	}
	assert_true(wait(NULL) > 0);
	assert_true(wait(NULL) > 0);
	assert_int_equal(access(mark, F_OK), -1);
}

static void under_sudo_the_invoking_user_runs_it(void **state)
{
	struct launch_inheritance inherited = launch_inherit();

	(void)state;
	setenv("SUDO_UID", "54321", 1);
	setenv("SUDO_GID", "54322", 1);
	setenv("SUDO_USER", "someone", 1);
	setenv("SUDO_HOME", "/home/someone", 1);
	if (getuid() != 0) {
		/* Without root, what sudo left in the environment means nothing. */
		assert_int_equal(status_of("[ $(id -u) != 54321 ]", &inherited, false), 0);
		return;
	}
	assert_int_equal(
		status_of("[ \"$(id -u) $(id -G) $USER $HOME\" = '54321 54322 someone /home/someone' ]",
			  &inherited, false),
		0);
	assert_int_equal(status_of("[ $(id -u) = 0 ]", &inherited, true), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(statuses_are_a_shells),
		cmocka_unit_test(a_failed_exec_is_an_error),
		cmocka_unit_test(signals_and_limits_are_restored),
		cmocka_unit_test(closing_ends_a_running_command),
		cmocka_unit_test(a_held_command_dies_with_its_parent),
		cmocka_unit_test(under_sudo_the_invoking_user_runs_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
