"""The calls of Windows that Python does not offer. Only `system/` imports this."""

import ctypes
import errno
import msvcrt
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import byref
from ctypes.wintypes import BOOL, DWORD, HANDLE, LPVOID, LPWSTR
from functools import cache
from pathlib import Path
from typing import Any

assert sys.platform == "win32"

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_security = ctypes.WinDLL("advapi32", use_last_error=True)
_kernel.CreateFileW.restype = HANDLE

_READ, _WRITE, _DELETE, _READ_ATTRIBUTES = 0x8000_0000, 0x4000_0000, 0x1_0000, 0x80
_SHARE_NOTHING, _SHARE_ALL = 0, 7
_CREATE_NEW, _OPEN_EXISTING, _OPEN_ALWAYS = 1, 3, 4
_NORMAL, _DELETE_ON_CLOSE = 0x80, 0x0400_0000
_FAIL_IMMEDIATELY, _EXCLUSIVE = 1, 2
_ACCESS_DENIED, _SHARING_VIOLATION, _LOCK_VIOLATION = 5, 32, 33
_INVALID_HANDLE = HANDLE(-1).value
_OWN_TOKEN, _TOKEN_USER = HANDLE(-4), 1
_DACL = 4
_MAX_DESCRIPTOR_BYTES = 1 << 17
_PATIENCE_SECONDS = 2.0  # Virus scanners and the indexer hold a new file for a moment.
_RETRY_SECONDS = 0.02


class _SecurityAttributes(ctypes.Structure):
    _fields_ = (("length", DWORD), ("descriptor", LPVOID), ("inherit", BOOL))


class _Overlapped(ctypes.Structure):
    _fields_ = (("internal", LPVOID * 2), ("offset", ctypes.c_uint64), ("event", HANDLE))


def open_descriptor(path: Path, flags: int, *, private: bool, reserve_rename: bool) -> int:
    """As `os.open`, but binary, and the file can be renamed or removed while it is open.

    `reserve_rename` shuts out any program that would open it in a way that prevents a rename.
    """
    access = _READ | (_WRITE if flags & (os.O_WRONLY | os.O_RDWR) else 0)
    creation = _OPEN_EXISTING
    if flags & os.O_CREAT:
        creation = _CREATE_NEW if flags & os.O_EXCL else _OPEN_ALWAYS
    access |= _DELETE if reserve_rename else 0
    handle = _create(path, access, _SHARE_ALL, creation, _NORMAL, private=private)
    return msvcrt.open_osfhandle(handle, flags & os.O_APPEND | os.O_NOINHERIT)


@contextmanager
def claim(path: Path, *, wait: bool) -> Iterator[None]:
    """Holds a lock file, which Windows removes even after a kill. Raises `BlockingIOError`."""

    def create() -> int:
        try:
            return _create(path, _WRITE | _DELETE, _SHARE_NOTHING, _OPEN_ALWAYS, _DELETE_ON_CLOSE)
        except PermissionError as error:
            if error.winerror == _SHARING_VIOLATION:
                raise BlockingIOError(errno.EAGAIN, error.strerror) from None
            raise

    while True:
        try:
            handle = patiently(create)  # Access is denied while the last holder's file is removed.
            break
        except BlockingIOError:
            if not wait:
                raise
            time.sleep(_RETRY_SECONDS)
    try:
        yield
    finally:
        _kernel.CloseHandle(HANDLE(handle))


def lock(descriptor: int, *, shared: bool, wait: bool) -> None:
    flags = (0 if shared else _EXCLUSIVE) | (0 if wait else _FAIL_IMMEDIATELY)
    if not _kernel.LockFileEx(_handle(descriptor), flags, 0, 1, 0, _lock_position()):
        if ctypes.get_last_error() == _LOCK_VIOLATION:
            raise BlockingIOError(errno.EAGAIN, "another process has locked it")
        raise _last_error()


def unlock(descriptor: int) -> None:
    _check(_kernel.UnlockFileEx(_handle(descriptor), 0, 1, 0, _lock_position()))


def patiently(action: Callable[[], Any]) -> Any:
    """Tries again for a moment while another program has the file open."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            return action()
        except PermissionError as error:
            if error.winerror not in (_ACCESS_DENIED, _SHARING_VIOLATION):
                raise
            if time.monotonic() > deadline:
                raise
        time.sleep(_RETRY_SECONDS)


def copy_permissions(source: Path, target: Path) -> None:
    descriptor, size = ctypes.create_string_buffer(_MAX_DESCRIPTOR_BYTES), DWORD()
    _check(_security.GetFileSecurityW(str(source), _DACL, descriptor, len(descriptor), byref(size)))
    _check(_security.SetFileSecurityW(str(target), _DACL, descriptor))


def change_time_ns(path: Path) -> int:
    """Counts from 1601. Python's `st_ctime` is the time of creation here."""
    handle = HANDLE(_create(path, _READ_ATTRIBUTES, _SHARE_ALL, _OPEN_EXISTING, _NORMAL))
    basic = (ctypes.c_int64 * 5)()  # FILE_BASIC_INFO: created, read, written, changed, attributes
    try:
        _check(_kernel.GetFileInformationByHandleEx(handle, 0, basic, ctypes.sizeof(basic)))
    finally:
        _kernel.CloseHandle(handle)
    return 100 * int(basic[3])


def _create(
    path: Path, access: int, share: int, creation: int, flags: int, *, private: bool = False
) -> int:
    if "\0" in (name := os.fspath(path)):
        raise ValueError("embedded null character")
    security = byref(_owner_only()) if private else None
    handle: int = _kernel.CreateFileW(name, DWORD(access), share, security, creation, flags, None)
    if handle == _INVALID_HANDLE:
        raise _last_error(name)
    return handle


@cache
def _owner_only() -> _SecurityAttributes:
    """Names the account, since what an elevated process makes is owned by all administrators."""
    user, size, account = (LPVOID * 32)(), DWORD(), LPWSTR()
    _check(
        _security.GetTokenInformation(
            _OWN_TOKEN, _TOKEN_USER, user, ctypes.sizeof(user), byref(size)
        )
    )
    _check(_security.ConvertSidToStringSidW(LPVOID(user[0]), byref(account)))
    rules, descriptor = f"D:P(A;;FA;;;{account.value})", LPVOID()  # P inherits nothing.
    parse = _security.ConvertStringSecurityDescriptorToSecurityDescriptorW
    _check(parse(rules, 1, byref(descriptor), None))
    return _SecurityAttributes(ctypes.sizeof(_SecurityAttributes), descriptor, False)


def _lock_position() -> Any:
    """Far past any file's end, because nobody else can read a locked byte."""
    return byref(_Overlapped(offset=1 << 62))


def _handle(descriptor: int) -> HANDLE:
    return HANDLE(msvcrt.get_osfhandle(descriptor))


def _check(succeeded: int) -> None:
    if not succeeded:
        raise _last_error()


def _last_error(name: str | None = None) -> OSError:
    code = ctypes.get_last_error()
    return OSError(None, ctypes.FormatError(code).rstrip("."), name, code)
