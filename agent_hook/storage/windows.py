"""Files on Windows: access lists keep them private, and sharing modes say who has one.

A lock there keeps readers out too, so a file that others must read is "locked" by being open with no second writer
allowed. Python's own `open` lets nobody rename or delete a file meanwhile, so these are opened with `CreateFileW`.
"""

import sys

assert sys.platform == "win32"

import contextlib
import ctypes
import functools
import msvcrt
import os
import time
from collections.abc import Iterator
from ctypes import byref
from ctypes.wintypes import BOOL, DWORD, HANDLE, LPCWSTR, LPVOID, LPWSTR
from pathlib import Path
from typing import Any

_READ, _WRITE, _APPEND, _DELETE = 0x80000000, 0x40000000, 0x00100004, 0x00010000
_SHARE_ALL, _SHARE_ALL_BUT_WRITING = 7, 5
_CREATE_NEW, _OPEN_EXISTING, _OPEN_ALWAYS = 1, 3, 4
_DELETE_ON_CLOSE = 0x04000000
_SHARING_VIOLATION, _END_OF_FILE = 32, 38
_SYSTEM, _ADMINISTRATORS = "S-1-5-18", "S-1-5-32-544"
_PATIENCE_SECONDS, _LOOK_SECONDS = 2.0, 0.005

# Not `ctypes.windll`, whose declarations the program shares.
_kernel, _security = (ctypes.WinDLL(name, use_last_error=True) for name in ("kernel32", "advapi32"))
_kernel.CreateFileW.restype = _kernel.ReOpenFile.restype = _kernel.GetCurrentProcess.restype = HANDLE
_kernel.CreateFileW.argtypes = LPCWSTR, DWORD, DWORD, LPVOID, DWORD, DWORD, HANDLE


class _SecurityAttributes(ctypes.Structure):
    _fields_ = (("size", DWORD), ("descriptor", LPVOID), ("is_inherited", BOOL))


class _Overlapped(ctypes.Structure):
    _fields_ = (("internal", LPVOID * 2), ("offset", ctypes.c_uint64), ("event", HANDLE))


def _check(succeeded: object, path: Path | str | None = None) -> None:
    if not succeeded:
        code = ctypes.get_last_error()
        raise OSError(None, ctypes.FormatError(code).rstrip("."), path and str(path), code)


def _name_of(account: LPVOID) -> str:
    text = LPWSTR()
    _check(_security.ConvertSidToStringSidW(account, byref(text)))
    name = str(text.value)
    _kernel.LocalFree(text)
    return name


@functools.cache
def _user() -> str:
    token, answer, query, about_its_user = HANDLE(), (LPVOID * 32)(), 8, 1
    _check(_security.OpenProcessToken(HANDLE(_kernel.GetCurrentProcess()), query, byref(token)))
    try:
        _check(_security.GetTokenInformation(token, about_its_user, answer, ctypes.sizeof(answer), byref(DWORD())))
    finally:
        _kernel.CloseHandle(token)
    return _name_of(LPVOID(answer[0]))


@functools.cache
def _private() -> Any:
    """Full access for the user alone, handed down to what a folder holds, and nothing taken over from its parent."""
    descriptor, convert = LPVOID(), _security.ConvertStringSecurityDescriptorToSecurityDescriptorW
    _check(convert(f"D:P(A;OICI;FA;;;{_user()})", 1, byref(descriptor), None))
    return ctypes.pointer(_SecurityAttributes(ctypes.sizeof(_SecurityAttributes), descriptor, False))


def make_private_folder(path: Path) -> None:
    """Before Python 3.11.10 and 3.12.4, `mkdir` ignores its mode."""
    if not path.is_dir():
        path.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileExistsError):
            _check(_kernel.CreateDirectoryW(str(path), _private()), path)


def is_owned_by_user_or_system(path: Path) -> bool:
    owner, descriptor, of_a_file, its_owner = LPVOID(), LPVOID(), 1, 1
    if _security.GetNamedSecurityInfoW(str(path), of_a_file, its_owner, byref(owner), *[None] * 3, byref(descriptor)):
        return False
    try:
        return bool(owner) and _name_of(owner) in (_user(), _SYSTEM, _ADMINISTRATORS)
    finally:
        _kernel.LocalFree(descriptor)


def _descriptor(handle: int, path: Path | str | None = None) -> int:
    _check(handle != HANDLE(-1).value, path)
    return msvcrt.open_osfhandle(handle, os.O_BINARY | os.O_NOINHERIT)


def _open(path: Path | str, access: int, how: int = _OPEN_EXISTING, shares: int = _SHARE_ALL, flags: int = 0) -> int:
    return _descriptor(_kernel.CreateFileW(str(path), access, shares, _private(), how, flags, None), path)


def open_to_read(path: Path) -> int:
    return _open(path, _READ)


def open_to_append(path: Path) -> int:
    """`O_APPEND` would seek and then write, and two processes could write to the same place."""
    return _open(path, _READ | _APPEND, _OPEN_ALWAYS)


def create_locked(path: Path) -> int:
    return _open(path, _READ | _WRITE, _CREATE_NEW, _SHARE_ALL_BUT_WRITING)


def create_segment(path: Path) -> int:
    """Only to append, since `read_at` moves the position from another thread."""
    return _open(path, _READ | _APPEND, _CREATE_NEW)


def read_at(descriptor: int, most: int, offset: int) -> bytes:
    handle, data, count = HANDLE(msvcrt.get_osfhandle(descriptor)), ctypes.create_string_buffer(most), DWORD()
    succeeded = _kernel.ReadFile(handle, data, most, byref(count), byref(_Overlapped(offset=offset)))
    _check(succeeded or ctypes.get_last_error() == _END_OF_FILE)
    return data.raw[: count.value]


@contextlib.contextmanager
def _writable(descriptor: int) -> Iterator[int]:
    again = _descriptor(_kernel.ReOpenFile(HANDLE(msvcrt.get_osfhandle(descriptor)), DWORD(_WRITE), _SHARE_ALL, 0))
    try:
        yield again
    finally:
        os.close(again)


def write_at(descriptor: int, data: bytes, offset: int) -> None:
    with _writable(descriptor) as writable:
        os.lseek(writable, offset, os.SEEK_SET)
        os.write(writable, data)


def truncate(descriptor: int, size: int) -> None:
    with _writable(descriptor) as writable:
        os.ftruncate(writable, size)


def replace(draft: Path, path: Path) -> None:
    """A file cannot be replaced while anyone reads it, such as another process of the launch or a virus scanner."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with contextlib.suppress(PermissionError):
            return os.replace(draft, path)
        time.sleep(_LOOK_SECONDS)
    return os.replace(draft, path)


def is_locked(path: Path) -> bool:
    try:
        os.close(_open(path, _WRITE))
    except PermissionError as error:
        return error.winerror == _SHARING_VIOLATION
    return False


def pin(descriptor: int) -> None:
    """Being open is enough."""


def remove_unpinned(path: str) -> None:
    """Raises `OSError` if anyone has it open."""
    os.close(_open(path, _READ | _DELETE, shares=0, flags=_DELETE_ON_CLOSE))


def set_aside(path: Path, name: Path) -> bool:
    """Gives an open file a new name. Whether another file can now take the old one."""
    try:
        os.rename(path, name)
    except OSError as error:  # Another program, such as an editor, may have it open.
        return isinstance(error, FileNotFoundError)
    return True
