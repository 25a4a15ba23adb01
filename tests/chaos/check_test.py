"""The checker must pass right stacks, and catch each kind of wrong one."""

import unittest

from check import Checker
from generate import generate

_, GRAPH = generate(1)
MAIN = 'p0;_start;__libc_start_main;libc.so.6+0x27249;main;p0_main'
ROUND = f'{MAIN};p0_run_round'
CALLEE = min(GRAPH['p0_f0'].calls)
NOT_CALLEE = min({f'p0_f{i}' for i in range(1, 5)} - GRAPH['p0_f0'].calls)
HELPER = 'p0;clone3;start_thread;p0_helper;read;vfs_read_[k];[sleeping]'


def faults(stack):
    checker = Checker(GRAPH)
    checker.take(f'{stack} 1')
    return ' '.join(checker.faults)


class CheckerTest(unittest.TestCase):
    def test_right_stacks_pass(self):
        for stack in [
            f'{ROUND};p0_f0;{CALLEE}',
            f'{ROUND};p0_call_library;p0_to_l2;l2_enter;l2_f0;__restore_rt;p0_on_signal;p0_g0',
            f'{ROUND};p0_call_jit;p0_to_jit1;p0_jit1_[j];p0_from_jit1',
            f'{ROUND};p0_call_jit;p0_to_jit1;[jit];p0_from_jit1',
            f'{MAIN};p0_swap_library;dlopen;_dl_init;l3_on_load;l3_g0',
            'p0;[incomplete];l1_by_ppoll;ppoll;do_poll_[k];[sleeping];[woken by interrupt];hrtimer_wakeup_[k]',
            f'{HELPER};[woken by p0];pipe_write_[k];write;p0_notify;p0_main;main',
            'p0;do_exit_[k]',
        ]:
            self.assertEqual(faults(stack), '', stack)

    def test_wrong_stacks_fail(self):
        for stack, fault in [
            (f'{ROUND};p0_f0;{NOT_CALLEE}', 'does not call'),
            (f'p0;[incomplete];p0_f0;{NOT_CALLEE}', 'does not call'),
            (f'{MAIN};p0_f0', 'does not call'),
            (f'{ROUND};p0_call_library;p0_to_l2;l1_enter', 'does not call l1_enter'),
            (f'{ROUND};p0_call_jit;p0_to_jit1;p0_jit2_[j]', 'does not call p0_jit2'),
            (f'{ROUND};p0_call_jit;p0_to_jit1;p1_jit1_[j]', 'another program'),
            (ROUND.replace('p0_', 'p3_'), 'another program'),
            ('spawner;[incomplete];l0_f0', 'another program'),
            (f'{ROUND};p0_f0;memcpy', 'does not call memcpy'),
            (f'{ROUND};qsort;p0_f0', 'does not reach p0_f0'),
            (f'{ROUND};p0_on_signal', 'calls a signal handler'),
            ('p0;[incomplete];p0_by_usleep;ppoll;[sleeping]', 'does not reach ppoll'),
            (f'p0;p0_f0;{CALLEE}', 'begins at p0_f0'),
            ('p0;_Unwind_RaiseException', 'begins at _Unwind'),
            ('p0;_start;p0_f0', 'first generated function'),
            (f'{HELPER};[woken by p0];write;p0_notify;p0_f0', 'does not call p0_notify'),
            (f'{HELPER};[woken by p1];write;p0_notify', 'another program'),
        ]:
            self.assertIn(fault, faults(stack), stack)


if __name__ == '__main__':
    unittest.main()
