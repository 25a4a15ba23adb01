/*
 * Uses Python's thread states as an embedding program does. interpreted.py loads it with ctypes. It needs
 * only the stable ABI and no C library, so one build serves every version.
 */
void *PyThreadState_Get(void);
void *PyThreadState_New(void *interpreter);
void *PyThreadState_Swap(void *state);
void *PyInterpreterState_Main(void);
void *Py_NewInterpreter(void);
void Py_EndInterpreter(void *state);
void *PyEval_SaveThread(void);
void PyEval_RestoreThread(void *state);
int PyRun_SimpleString(const char *source);
unsigned long PyThread_start_new_thread(void (*function)(void *), void *argument);

void run_in_new_interpreter(const char *source);
void *lend_state(const char *source);
void borrow_state(void *state);
void run_on_other_thread(const char *source);

static char other_source[4096];

void run_in_new_interpreter(const char *source)
{
	void *outer = PyThreadState_Get();
	void *inner = Py_NewInterpreter();

	PyRun_SimpleString(source);
	Py_EndInterpreter(inner);
	PyThreadState_Swap(outer);
}

void borrow_state(void *state)
{
	PyEval_RestoreThread(state);
	PyRun_SimpleString(other_source);
	PyEval_SaveThread();
}

void *lend_state(const char *source)
{
	for (unsigned long i = 0; source[i] && i + 1 < sizeof(other_source); i++)
		other_source[i] = source[i];
	return PyThreadState_New(PyInterpreterState_Main());
}

void run_on_other_thread(const char *source)
{
	PyThread_start_new_thread(borrow_state, lend_state(source));
}
