"""What the edge cannot do as the container would ends the attempt, and no handler runs."""

import textwrap

import pytest

from heavy_runtime.proxy import proxy_environment
from twolane import Status

pytestmark = pytest.mark.anyio

NEEDS = {
    "import numpy": "imports numpy",
    "import ssl": "imports ssl",
    "import compression.zstd": "imports compression.zstd",
    "import importlib.util; importlib.util.find_spec('requests')": "imports requests",
    "import importlib; importlib.import_module('yaml')": "imports yaml",
    "import pickle; pickle.loads(b'cnumpy\\nndarray\\n.')": "imports numpy",
    "import importlib.metadata as m; m.version('pip')": "/usr",
    "import pkgutil; list(pkgutil.iter_modules())": "lists the installed modules",
    "import subprocess, fcntl; fcntl.LOCK_EX": "fcntl",
    "import shutil; shutil.make_archive('a', 'xztar')": "lzma",
    "import os; os.mkdir('p'); open('p/m.abi3.so', 'w').close(); import p.m": "imports p.m",
    "import subprocess; subprocess.run(['true'], capture_output=True)": "subprocess",
    "import os; os.system('true')": "os.system",
    "from os import fork; fork()": "os.fork",
    "import multiprocessing; multiprocessing.Pool(2)": "the edge",
    "import threading; threading.Thread().start()": "thread",
    "import asyncio; asyncio.run(asyncio.to_thread(print))": "the edge",
    "import socket; socket.socket()": "socket",
    "import urllib.request as r, os; os.environ['http_proxy'] = 'a'; r.getproxies()": "environment",
    "import urllib.request as r; r.HTTPSHandler(check_hostname=False)": "ssl",
    "import urllib.request, ssl; ssl.create_default_context()": "ssl",
    "import http.client as c; c.HTTPConnection('127.0.0.1').connect()": "the edge",
    "import http.client as c; c.HTTPConnection('127.0.0.1').send(b'PING\\r\\n\\r\\n')": "HTTP/1.1",
    "import socket; socket.create_connection(('127.0.0.1', 80))": "the edge",
    "import signal; signal.alarm(1)": "signal.alarm",
    "import hashlib; hashlib.new('sha512_256')": "hash function",
    "import hashlib; hashlib.scrypt(b'')": "hashlib.scrypt",
    "import sqlite3; sqlite3.connect('a').execute('pragma journal_mode=WAL')": "SQLite",
    "import sqlite3; sqlite3.connect('').enable_load_extension": "enable_load_extension",
    "import sqlite3; sqlite3.sqlite_version": "sqlite_version",
    "import sys; sys.executable": "sys.executable",
    "import sys; sys.version": "sys.version",
    "import platform; platform.machine()": "platform.machine",
    "import sysconfig; sysconfig.get_paths()": "sysconfig.get_paths",
    "import os; os.cpu_count()": "machine",
    "import os; os.getenv('PATH')": "PATH",
    "import os; dict(os.environ)": "environment",
    "import os; os.environ['TZ'] = 'Asia/Tokyo'": "time zone",
    "import locale; locale.setlocale(locale.LC_ALL, 'de_DE')": "setlocale",
    "import time; time.strftime('%10Y')": "strftime",
    "open('/etc/passwd')": "/etc",
    "import os; os.listdir(os.open('.', 0))": "descriptor",
    "import os; os.link('a', 'b')": "hard link",
    "open('/home/user/notes', 'w')": "/home/user",
    "import os; os.listdir('/')": "uses /,",
    "import urllib.request as r; r.getproxies()": "environment",
    "import os, unittest.mock as m; m.patch.dict(os.environ).start(); len(os.environ)": "environ",
    "exec('from os import *; system')": "system",
    "exec('from sys import *; version')": "version",
    "exec('from decimal import *; MAX_PREC')": "MAX_PREC",
    "import sys; str(sys.version_info)": "patch release",
    "import sys; sys.version_info[:3]": "patch release",
    "import sys; sys.version_info.micro": "patch release",
    "import sys; sys.version_info >= (3, 14, 1)": "patch release",
    "import argparse; p = argparse.ArgumentParser(); p.add_argument('a', choices='xy')\n"
    "p.parse_args(['z'])": "invalid choice",
    "import base64; base64.b64decode('YQ==YQ==')": "padding",
    "import statistics; statistics.stdev([1, float('nan')])": "NaN",
    "import shutil, zipfile; zipfile.ZipFile('a.zip', 'w').writestr('a..b', '')\n"
    "shutil.unpack_archive('a.zip')": "two dots",
    "import hashlib; hashlib.pbkdf2_hmac('sha1', b'', b'', 10**5, 100)": "rounds",
    "import hashlib; hashlib.pbkdf2_hmac('sha1', 'text', b'', 1)": "such arguments",
    "import io, tarfile; tarfile.open(fileobj=io.BytesIO(b'BZh9'))": "bz2",
    "import tarfile, pwd; pwd.getpwuid(1000)": "pwd",
    "import itertools; itertools.islice([], 0, 1, 10**10)": "32 bits",
    "hash(1.5)": "hash",
    "[1][2**40]": "32 bits",
    "import functools as t, sys; sys.setrecursionlimit(10**6)\n"
    "f = t.cache(lambda n: n and f(n - 1)); f(9000)": "stack",
    "len(range(10**10))": "32 bits",
    "import itertools, sys; itertools.islice([], sys.maxsize)": "32 bits",
    "import decimal; decimal.getcontext().prec = 10**9": "32 bits",
    "x = []\nfor _ in range(10**5): x = [x]\nrepr(x)": "stack",
}


def guarded(code):
    return f"try:\n{textwrap.indent(code, ' ')}\nexcept BaseException: print(1)\nfinally: print(2)"


@pytest.mark.parametrize("code", NEEDS)
async def test_the_job_moves_though_it_would_catch_the_error(run, code):
    outcome, output = await run(guarded(code))
    assert (outcome.status, output.stdout) == (Status.UNSUPPORTED, "")
    assert NEEDS[code] in outcome.need


@pytest.mark.parametrize(
    "code", ["bytearray(300 << 20)", "[0] * 10**9", "x = []\nwhile True: x.append(bytes(9999))"]
)
async def test_running_out_of_memory_cannot_be_caught(run, code):
    outcome, output = await run(guarded(code))
    assert (outcome.status, output.stdout) == (Status.OUT_OF_MEMORY, "")


@pytest.mark.parametrize("name", ["PYTHONPATH", "PYTHONHASHSEED", "TZ", "LC_ALL", "LANG"])
async def test_a_variable_that_python_reads_as_it_starts_moves_the_job(run, name):
    outcome, _ = await run("pass", env={name: "1"})
    assert name in outcome.need


@pytest.mark.parametrize("name", proxy_environment(["example.com"], b""))
async def test_reading_a_variable_of_the_containers_proxy_moves_the_job(run, name):
    code = f"import os; print(os.getenv({name!r}))"
    outcome, _ = await run(code)
    _, output = await run(code, env={name: "own"})
    assert name in outcome.need
    assert output.stdout == "own\n"


def test_the_router_can_ask_what_is_lacking(lane):
    names = [
        "json",
        "os.path",
        "math",
        "subprocess",
        "numpy",
        "ssl",
        "ctypes.util",
        "compression.bz2",
    ]
    assert [name for name in names if lane.gaps("python").lacks_module(name)] == names[4:]
