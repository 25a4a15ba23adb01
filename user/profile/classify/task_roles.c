#include "profile/classify/task_roles.h"

#include "profile/classify/own_code.h"
#include "profile/classify/wildcards.h"

/* A pool's worker waits for a job in the function that it began with, or in one that this calls. */
#define MAX_WORKER_DEPTH 2

enum mark {
	SERVES = 1,
	CALLS_PEER = 2, /* not the reading of a stream or a blocking pop, which may rightly never end */
	TAKES_CONNECTION = 4,
	LISTENS = 8,
	SENDS = 16,
	PLUMBING = 32,
};

static const struct {
	enum mark mark;
	wildcards names;
} rules[] = {
	{ SERVES, ANY_OF("net/http.serverHandler.ServeHTTP", "net/http.HandlerFunc.ServeHTTP",
			 "*serverConn).runHandler", "google.golang.org/grpc.(?Server).handleStream",
			 "RequestHandler._handle_request", "RequestResponseCycle.run_asgi",
			 "RequestHandler._execute", "BaseHTTPMiddleware.__call__*", "Route.handle") },
	{ CALLS_PEER,
	  ANY_OF("net/http.(?Transport).*oundTrip*", "net/http.(?persistConn).roundTrip",
		 "*ClientConn).*oundTrip", "net.(?Dialer).Dial*", "net.(?Resolver).*ookup*",
		 "google.golang.org/grpc.*nvoke", "database/sql.(?DB).*DC", "database/sql.(?Rows).Next*",
		 "*/pgconn.(?PgConn).*", "ClientSession._request", "AsyncClient.send", "Connection._execute",
		 "Connection.execute", "AsyncConnection.wait", "open_connection") },
	{ TAKES_CONNECTION, ANY_OF("database/sql.(?DB).conn", "*/pgxpool.(?Pool).Acquire") },
	{ LISTENS, ANY_OF("internal/poll.(?FD).Accept", "internal/poll.(?FD).ReadFrom*",
			  "net/http.(?connReader).backgroundRead", "net/http.(?persistConn).*Loop",
			  "*http2.(?Framer).ReadFrame*", "net/http.(?http2Framer).ReadFrame*",
			  "*websocket.(?Conn).*Reader", "google.golang.org/grpc.(?serverStream).RecvMsg",
			  "os/signal.*", "Server.serve_forever", "LifespanOn.receive", "*.sock_accept",
			  "*WebSocket*.receive", "Connection.recv", "WebSocketCommonProtocol.recv") },
	{ PLUMBING, ANY_OF("*.__aenter__", "*.__await__", "*.gowrap[0-9]*", "runtime.gopark*",
			   "runtime.netpollblock", "internal/*") },
	{ SENDS, ANY_OF("runtime.chansend*", "Queue.put", "MemoryObjectSendStream.send") },
};

/* What is known of a stack. All but SERVES and CALLS_PEER is about its innermost task. */
struct step {
	uint8_t marks;
	uint8_t own_depth;
	uint8_t reason;
};

static uint8_t marks_of(const char *name)
{
	uint8_t marks = 0;

	for (size_t i = 0; i < ARRAY_LEN(rules); i++)
		marks |= wildcards_match(rules[i].names, name) ? rules[i].mark : 0;
	return marks;
}

/* Outside any request, and not in a call of a client. */
static bool waits_for_work(struct step step)
{
	bool is_signalled = step.reason == REASON_CHANNEL || step.reason == REASON_SELECT ||
			    step.reason == REASON_CONDITION || step.reason == REASON_QUEUE;

	if (step.reason == REASON_COLLECTOR || (step.marks & SENDS))
		return false;
	if (step.own_depth)
		return is_signalled && step.own_depth <= MAX_WORKER_DEPTH;
	return step.reason != REASON_THREAD;
}

static enum task_role role_of(struct step step)
{
	if (step.reason == REASON_COUNT)
		return TASK_ROLE_OTHER;
	if (step.reason == REASON_LOCK ||
	    ((step.marks & TAKES_CONNECTION) && step.reason == REASON_SELECT && !(step.marks & CALLS_PEER)))
		return TASK_ROLE_QUEUED;
	if (step.marks & LISTENS)
		return TASK_ROLE_IDLE;
	if (step.reason == REASON_NETWORK && (step.marks & (SERVES | CALLS_PEER)))
		return TASK_ROLE_PEER;
	/* Go's clients hand a request to the connection's own goroutines, and select on the answer. */
	if (step.marks & CALLS_PEER)
		return step.reason == REASON_SELECT ? TASK_ROLE_PEER : TASK_ROLE_OTHER;
	return !(step.marks & SERVES) && waits_for_work(step) ? TASK_ROLE_IDLE : TASK_ROLE_OTHER;
}

struct task_doing *task_roles_find(const struct profile *profile, const uint8_t *owners)
{
	struct task_doing *doings = xcalloc(profile->stacks.len, sizeof(*doings));
	AUTO_FREE uint8_t *marks = xcalloc(profile->functions.len, sizeof(*marks));
	AUTO_FREE struct step *steps = xcalloc(profile->stacks.len, sizeof(*steps));

	/* The program's own names may be those of a library by chance. */
	for (function_id id = 0; id < profile->functions.len; id++)
		if (owners[id] != OWNER_PROGRAM || profile->functions.items[id].kind == KIND_NATIVE)
			marks[id] = marks_of(profile_function_name(profile, id));
	steps[0].reason = doings[0].reason = REASON_COUNT;
	for (stack_id id = 1; id < profile->stacks.len; id++) {
		function_id function = profile_leaf(profile, id) - profile->functions.items;
		const char *name = profile_function_name(profile, function);
		struct step step = steps[profile->stacks.items[id].parent];
		bool is_plumbing = owners[function] == OWNER_NONE || (marks[function] & PLUMBING);

		step.marks |= marks[function];
		step.own_depth +=
			owners[function] == OWNER_PROGRAM && !is_plumbing && step.own_depth < UINT8_MAX;
		if (owners[function] == OWNER_NONE && step.reason == REASON_COUNT)
			step.reason = task_reason_of_frame(name);
		if (owners[function] == OWNER_NONE && !strcmp(name, AWAITED_TASK_LABEL))
			step = (struct step){ step.marks & (SERVES | CALLS_PEER), .reason = REASON_COUNT };
		steps[id] = step;
		doings[id] =
			(struct task_doing){ step.reason, role_of(step), step.marks & SERVES, is_plumbing };
	}
	return doings;
}
