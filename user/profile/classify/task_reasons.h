/*
 * How the time of goroutines and async tasks appears in a profile. Such a profile holds no time of threads.
 * Its unit is microseconds, summed over tasks, and its event is one of those below. A stack is
 *
 *   [started by FUNCTION], if that is known; the task's frames; the reason; the state frame
 *
 * Only a sleeping task has a reason, and a running one has no state frame. Each process has one thread, with
 * tid 0. A sample of the timeline stands for `count` tasks from its time on, for weight / count each.
 */
#pragma once

#include "profile/profile.h"

#define TASK_WALL_EVENT "async-wall"
#define TASK_OFF_CPU_EVENT "async-off-cpu" /* without the tasks that are running */
#define TASK_UNNAMED_EVENT "async"         /* either of those: folded stacks do not say */
#define AWAITED_TASK_LABEL "[task]" /* between the frames of a task and those of a task that it awaits */
#define TASK_CREATOR_PREFIX "[started by "

enum task_reason {
	REASON_OTHER,
	REASON_LOCK, /* a mutex or a semaphore */
	REASON_CONDITION,
	REASON_CHANNEL,
	REASON_QUEUE,
	REASON_SELECT,
	REASON_NETWORK, /* or any other descriptor that the runtime polls */
	REASON_TIMER,
	REASON_TASKS,       /* for other tasks to end */
	REASON_SYSTEM_CALL, /* or a call of foreign code, in which the task keeps a thread */
	REASON_COLLECTOR,
	REASON_THREAD, /* for work that it has handed to a thread */
	REASON_COUNT,
};

/* The name of the reason's frame, which is of KIND_LABEL. */
static inline const char *task_reason_frame(enum task_reason reason)
{
	static const char *const names[REASON_COUNT] = {
		[REASON_OTHER] = "[other wait]",
		[REASON_LOCK] = "[lock]",
		[REASON_CONDITION] = "[condition]",
		[REASON_CHANNEL] = "[channel]",
		[REASON_QUEUE] = "[queue]",
		[REASON_SELECT] = "[select]",
		[REASON_NETWORK] = "[network]",
		[REASON_TIMER] = "[sleep]",
		[REASON_TASKS] = "[other tasks]",
		[REASON_SYSTEM_CALL] = "[system call]",
		[REASON_COLLECTOR] = "[garbage collector]",
		[REASON_THREAD] = "[thread pool]",
	};

	return names[reason];
}

/* REASON_COUNT if this is not the name of a reason's frame. */
static inline enum task_reason task_reason_of_frame(const char *name)
{
	enum task_reason reason = 0;

	while (reason < REASON_COUNT && strcmp(name, task_reason_frame(reason)) != 0)
		reason++;
	return reason;
}

/* Whether this is the name of a frame that only the stack of a task has. */
static inline bool task_is_label(const char *name)
{
	return name[0] == '[' &&
	       (!strcmp(name, AWAITED_TASK_LABEL) || task_reason_of_frame(name) != REASON_COUNT ||
		!strncmp(name, TASK_CREATOR_PREFIX, strlen(TASK_CREATOR_PREFIX)));
}

static inline bool profile_measures_tasks(const struct profile *profile)
{
	const char *event = profile_text(profile, profile->event);

	return !strcmp(event, TASK_WALL_EVENT) || !strcmp(event, TASK_OFF_CPU_EVENT) ||
	       !strcmp(event, TASK_UNNAMED_EVENT);
}
