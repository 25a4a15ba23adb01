"""Makes programs p0, p1... and libraries l0, l1..., and says which calls each function makes.

All have much the same size and layout, and differ in their calls and their frame sizes.
"""

import random
import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).resolve().parent
PROGRAMS = 4
LIBRARIES = 4
JIT_FUNCTIONS = 3
FUNCTIONS = 14
LEAVES = 4
DEFINITION = re.compile(r'^(FUNCTION|PURE)\([^\n]*?, (\w+)\)\(.*?^}', re.M | re.S)


@dataclass
class Function:
    calls: set = field(default_factory=set)
    is_pure: bool = True  # it calls no system library
    source: str = ''


def define(name, body, macro='PURE', parameters='state *s'):
    return f'{macro}(void, {name})({parameters})\n{{\n\t{body}\n}}\n'


def switch(value, statements):
    cases = ''.join(f'\tcase {i}: {statement} break;\n' for i, statement in enumerate(statements))
    return f'switch ({value}) {{\n{cases}\t}}'


def work(chance):
    return f'WORK({8 * chance.randint(1, 40)}, {chance.randint(2000, 9000)});\n\t'


def random_graph(chance):
    """f0 leads to sleeps and exceptions. g0 only computes, so a signal handler may call it."""
    text = ''
    for i in reversed(range(LEAVES)):
        callees = [f'CALL(g{j})(s);' for j in chance.sample(range(i + 1, LEAVES), min(2, LEAVES - 1 - i))]
        text += define(f'g{i}', work(chance) + switch('pick(&s->seed, 2)', callees))
    ends = ['by_usleep', 'by_ppoll', 'fail'] + [f'g{i}' for i in range(LEAVES)]
    for i in reversed(range(FUNCTIONS)):
        later = [f'f{j}' for j in range(i + 1, min(i + 5, FUNCTIONS))]
        callees = chance.sample(later, min(2, len(later))) or ends
        if i >= FUNCTIONS - 4:
            callees = sorted({*callees, *chance.sample(ends, 2)})
        calls = switch(f'pick(&s->seed, {len(callees)})', [f'CALL({name})(s);' for name in callees])
        if i % 5 == 3:
            text += define(f'f{i}', f'{work(chance)}try {{ {calls} }} catch (int) {{ CALL(g0)(s); }}', 'FUNCTION')
        else:
            text += define(f'f{i}', work(chance) + calls)
    return text


def crossings():
    """Each library and each JIT function has a caller of its own, so that a wrong name makes a wrong edge."""
    text = ''
    for i in range(LIBRARIES):
        text += define(f'to_l{i}', 'loaded->enter(s);', parameters='state *s, const library *loaded')
    text += define('call_library', switch('loaded->unit', [f'CALL(to_l{i})(s, loaded);' for i in range(LIBRARIES)]),
                   parameters='state *s, const library *loaded')
    for i in range(JIT_FUNCTIONS):
        text += define(f'from_jit{i}', 'CALL(g0)(s);')
        text += define(f'to_jit{i}', f'((void (*)(state *, void (*)(state *)))code)(s, ENTRY(from_jit{i}));',
                       parameters='state *s, long code')
    calls = [f'CALL(to_jit{i})(s, code + {i} * size);' for i in range(JIT_FUNCTIONS)]
    return text + define('call_jit', switch(f'pick(&s->seed, {JIT_FUNCTIONS})', calls),
                         parameters='state *s, long code, long size')


def read_graph(unit, source):
    return {f'{unit}_{found[2]}': Function({f'{unit}_{name}' for name in re.findall(r'\bCALL\((\w+)\)', found[0])},
                                           found[1] == 'PURE', found[0])
            for found in DEFINITION.finditer(source)}


def generate(seed):
    """Returns each unit's source, and each function by its name."""
    chance = random.Random(seed)
    sources, graph = {}, {}
    for unit in [f'p{i}' for i in range(PROGRAMS)] + [f'l{i}' for i in range(LIBRARIES)]:
        is_program = unit[0] == 'p'
        own = random_graph(chance) + (crossings() if is_program else '')
        ending = 'program.h' if is_program else 'library.h'
        sources[unit] = f'#include "unit.h"\n{own}#include "{ending}"\n'
        graph |= read_graph(unit, (HERE / 'unit.h').read_text() + own + (HERE / ending).read_text())
        for i in range(LIBRARIES if is_program else 0):
            graph[f'{unit}_to_l{i}'].calls.add(f'l{i}_enter')
        for i in range(JIT_FUNCTIONS if is_program else 0):
            graph[f'{unit}_to_jit{i}'].calls.add(f'{unit}_jit{i}')
            graph[f'{unit}_jit{i}'] = Function({f'{unit}_from_jit{i}'})
    return sources, graph


def build(sources, folder):
    folder.mkdir()
    compiler = ['g++', '-O2', '-fomit-frame-pointer',
                '-fno-optimize-sibling-calls', '-fno-stack-protector', '-pthread', f'-I{HERE}',
                f'-DPROGRAMS={PROGRAMS}', f'-DLIBRARIES={LIBRARIES}', f'-DJIT_FUNCTIONS={JIT_FUNCTIONS}']
    subprocess.run([*compiler, HERE / 'spawner.cc', '-o', folder / 'spawner'], check=True)
    for unit, source in sources.items():
        number = int(unit[1:])
        kind = ['-shared', '-fPIC'] if unit[0] == 'l' else ['-no-pie'] if number % 2 else ['-pie', '-fPIE']
        build_id = 'sha1' if number < 2 else 'none'
        (folder / f'{unit}.cc').write_text(source)
        subprocess.run([*compiler, *kind, f'-Wl,--build-id={build_id}', f'-DUNIT={unit}', f'-DUNIT_NUMBER={number}',
                        folder / f'{unit}.cc', '-o', folder / unit], check=True)
