"""Checks folded stacks against the call graph of generate.py."""

import re
from collections import Counter

GENERATED = re.compile(r'[pl]\d+_')
STATE = re.compile(r';\[(sleeping|io|runnable|throttled)\]')
WAKER = re.compile(r';\[woken by ([^\]]*)\];?')
# A frame without a name, which may be any generated function. A missing name is not a wrong one.
UNNAMED = re.compile(r'\[?(first|second|new|library\.so)\b|\[(jit|unknown|anon)')
UNNAMED_SYSTEM = re.compile(r'\[?(lib|ld-)[^;]*\.so')
ROOT = re.compile(r'_start$|_dl_start_user$|_*(GI_+)?clone3?$')
SIGNAL_RETURN = re.compile(r'__restore_rt$|\[?libc\.so')
# A system function that matches is reached only from a function whose source has the word.
REACHED_BY = {word: re.compile(pattern) for word, pattern in {
    'usleep(': 'nanosleep|usleep', 'ppoll(': 'poll', 'dlopen(': 'dlopen', 'dlclose(': 'dlclose',
    'throw ': '__cxa_throw|_Unwind_RaiseException', 'fork(': '^_*(libc_)?fork', 'waitpid(': 'wait4|waitpid'}.items()}
# What a profile must have seen, to show that the disturbances were sampled.
SIGHTS = {name: re.compile(pattern) for name, pattern in {
    'a library': r'_to_l\d;l\d_enter', 'a signal handler': '_on_signal', 'an exception': '_fail[^;]*;__cxa_throw',
    'JIT code': r'_to_jit\d;p\d_jit\d', 'a forked child': r'_run_child;p\d_run_round', 'a thread': '_helper;',
    'a sleep': r'_by_usleep;.*\[sleeping\]', 'a waker': r'\[woken by p\d\].*_notify'}.items()}


def user_frames(text):
    names = (frame.removesuffix('_[j]') for frame in text.split(';') if frame and not frame.endswith('_[k]'))
    return [name.removesuffix('.cold') for name in names]


class Checker:
    def __init__(self, graph):
        self.graph = graph
        self.faults = {}  # an example of each
        self.weights = Counter()
        self.seen = set()
        self.verdicts = {}

    def edge_fault(self, caller, between, callee):
        """`between` holds system frames. `caller` or `callee` is None where no generated function is known."""
        if callee and callee.endswith('_on_signal'):
            if caller and not between:
                return f'{caller} calls a signal handler'
            between, callee = between[:-1], None
        elif between and not callee and SIGNAL_RETURN.match(between[-1]):
            between = between[:-1]
        if not caller:
            return None
        function = self.graph[caller]
        if between and function.is_pure:
            return f'{caller} does not call {between[0]}'
        for word, pattern in REACHED_BY.items():
            if word not in function.source and any(map(pattern.search, between)):
                return f'{caller} does not reach {word.strip("( ")}'
        if callee and between:
            is_right = caller.endswith('_swap_library') and callee.endswith('_on_load')
            return None if is_right else f'{caller} does not reach {callee} through {between[-1]}'
        return f'{caller} does not call {callee}' if callee and callee not in function.calls else None

    def cached_edge_fault(self, *edge):
        if edge not in self.verdicts:
            self.verdicts[edge] = self.edge_fault(*edge)
        return self.verdicts[edge]

    def root_fault(self, frames):
        if not (ROOT.match(frames[0]) or UNNAMED.match(frames[0]) or UNNAMED_SYSTEM.match(frames[0])):
            return f'complete, but begins at {frames[0]}'
        first = next((name for name in frames if GENERATED.match(name) or UNNAMED.match(name)), '')
        if GENERATED.match(first) and not first.endswith(('_main', '_helper', '_on_signal')):
            return f'complete, but its first generated function is {first}'
        return None

    def stack_fault(self, process, frames, is_complete):
        """`frames` go from the root to the leaf."""
        caller, between = None, ()
        for name in frames:
            if GENERATED.match(name):
                if name not in self.graph:
                    return f'there is no {name}'
                if not re.fullmatch(r'p\d+', process) or (name[0] == 'p' and not name.startswith(process + '_')):
                    return f'a name from another program: {name.split("_")[0]} in {process}'
                if fault := self.cached_edge_fault(caller, between, name):
                    return fault
                caller, between = name, ()
            elif UNNAMED.match(name):
                caller, between = None, ()
            else:
                between += (name,)
        return self.cached_edge_fault(caller, between, None) or (self.root_fault(frames) if is_complete else None)

    def share(self, kind):
        return self.weights[kind] / max(self.weights['all'], 1)

    def take(self, line):
        stack, weight = line.rsplit(' ', 1)
        own, *waker = WAKER.split(stack)
        process, _, rest = STATE.sub('', own).partition(';')
        frames = [name for name in user_frames(rest) if name not in ('[no frames]', '[not sampled]')]
        is_cut = frames[:1] == ['[incomplete]']
        fault = self.stack_fault(process, frames[is_cut:], bool(frames) and not is_cut)
        if waker and not fault:
            fault = self.stack_fault(waker[0], [name for name in reversed(user_frames(waker[1]))
                                                if name != '[incomplete]'], False)
        if fault:
            self.faults.setdefault(fault, stack)
            self.weights['wrong'] += float(weight)
        if process != 'spawner' and frames:
            self.weights['all'] += float(weight)
            self.weights['whole'] += 0 if is_cut or any(map(UNNAMED.match, frames)) else float(weight)
        for name in SIGHTS.keys() - self.seen:
            if SIGHTS[name].search(stack.replace('_[j]', '')):
                self.seen.add(name)
