"""Finds out which functions a program runs, with a breakpoint on each that is taken away at its first use."""

import ctypes
import os
import signal
import sys
from pathlib import Path

TRACE_ME, READ_REGISTER, WRITE_REGISTER, CONTINUE, SET_OPTIONS = 0, 3, 6, 7, 0x4200
FOLLOW_THREADS, DIE_WITH_TRACER, ANY_THREAD = 0x8, 0x100000, 0x40000000
NO_HUGE_PAGES = 41
# These two are x86_64's.
BREAKPOINT, INSTRUCTION_POINTER = 0xCC, 128

libc = ctypes.CDLL(None)
libc.ptrace.argtypes, libc.ptrace.restype = [ctypes.c_long] * 4, ctypes.c_long
libc.prctl.argtypes = [ctypes.c_long] * 5


def start(command: list[str]) -> int:
    """Returns the process, stopped at its first instruction."""
    if pid := os.fork():
        os.waitpid(pid, 0)
        libc.ptrace(SET_OPTIONS, pid, 0, FOLLOW_THREADS | DIE_WITH_TRACER)
        return pid
    try:
        os.setpgid(0, 0)
        for stream in (sys.stdout, sys.stderr):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        # `becket run` would otherwise start itself again, without the breakpoints.
        libc.prctl(NO_HUGE_PAGES, 1, 0, 0, 0)
        libc.ptrace(TRACE_ME, 0, 0, 0)
        os.execv(command[0], command)
    finally:
        os._exit(127)


def functions_run(command: list[str], functions: list[int]) -> set[int]:
    """Functions are given by their addresses in the file. The set is empty if the program fails."""
    used: set[int] = set()
    pid = start(command)
    mappings = Path(f"/proc/{pid}/maps").read_text().splitlines()
    base = next(int(line.partition("-")[0], 16) for line in mappings if line.endswith(command[0]))
    with open(f"/proc/{pid}/mem", "r+b", buffering=0) as memory:
        # There may be a hole before the code, at which a read from the base would stop.
        first = min(functions)
        code = os.pread(memory.fileno(), max(functions) + 1 - first, base + first)
        trapped = bytearray(code)
        for function in functions:
            trapped[function - first] = BREAKPOINT
        os.pwrite(memory.fileno(), trapped, base + first)
        libc.ptrace(CONTINUE, pid, 0, 0)
        while True:
            thread, status = os.waitpid(-pid, ANY_THREAD)
            if not os.WIFSTOPPED(status):
                if thread == pid:
                    return used if status == 0 else set()
                continue
            cause, is_new_thread = os.WSTOPSIG(status), status >> 16
            function = libc.ptrace(READ_REGISTER, thread, INSTRUCTION_POINTER, 0) - 1 - base
            # A thread that the end of the process has overtaken has no registers.
            if cause == signal.SIGTRAP and not is_new_thread and function > 0:
                os.pwrite(memory.fileno(), bytes([code[function - first]]), base + function)
                libc.ptrace(WRITE_REGISTER, thread, INSTRUCTION_POINTER, base + function)
                used.add(function)
            libc.ptrace(CONTINUE, thread, 0, 0 if cause in (signal.SIGTRAP, signal.SIGSTOP) else cause)
