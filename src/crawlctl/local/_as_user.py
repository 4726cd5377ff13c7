"""A script for root: `_as_user.py WAY UID GID PROGRAM...` becomes the program, as that user.

It is a process of its own because none of this is safe between fork and exec in a program with
threads. It needs only the standard library.
"""

import ctypes
import os
import sys
from pathlib import Path

CAPABILITIES = {"read-search": 2, "override": 1}  # CAP_DAC_READ_SEARCH, CAP_DAC_OVERRIDE
CAPABILITY_VERSION_3 = 0x20080522
CLONE_NEWUSER = 0x10000000
PR_SET_SECUREBITS = 28
PR_SET_NO_NEW_PRIVS = 38
PR_CAP_AMBIENT = 47
PR_CAP_AMBIENT_RAISE = 2
SECBIT_NO_SETUID_FIXUP = 1 << 2


def call(function: str, *arguments: object) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments) != 0:
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")


def prctl(option: int, first: int, second: int = 0) -> None:
    call("prctl", option, *(ctypes.c_ulong(value) for value in (first, second, 0, 0)))


def become(uid: int, gid: int) -> None:
    os.setgroups([])
    os.setgid(gid)
    os.setuid(uid)


def become_keeping(capability: int, uid: int, gid: int) -> None:
    # This bit keeps capabilities through setuid, and makes them count in access(), with which
    # PostgreSQL checks its own programs.
    prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP)
    become(uid, gid)
    only = 1 << capability
    header = (ctypes.c_uint32 * 2)(CAPABILITY_VERSION_3, 0)
    call("capset", header, (ctypes.c_uint32 * 6)(only, only, only, 0, 0, 0))
    prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, capability)
    prctl(PR_SET_NO_NEW_PRIVS, 1)


def appear_as(uid: int, gid: int) -> None:
    """Enter a user namespace in which our own files belong to that user."""
    outer_uid, outer_gid = os.geteuid(), os.getegid()
    call("unshare", CLONE_NEWUSER)
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{uid} {outer_uid} 1")
    Path("/proc/self/gid_map").write_text(f"{gid} {outer_gid} 1")


def main(way: str, uid: int, gid: int, command: list[str]) -> None:
    if way == "plain":
        become(uid, gid)
    elif way == "namespace":
        appear_as(uid, gid)
    else:
        become_keeping(CAPABILITIES[way], uid, gid)
    os.execv(command[0], command)


if __name__ == "__main__":
    try:
        main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4:])
    except OSError as error:
        sys.exit(f"error: {error}")
