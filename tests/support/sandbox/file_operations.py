"""Seeded operations on a tree of files, with each result printed.

usage: file_operations.py make|change SEED
"""

import errno
import mmap
import os
import random
import shutil
import stat
import sys
import zlib

NAMES = ["a", "b", "c"]
LARGE = 17 << 20
choices = random.Random(sys.argv[1] + sys.argv[2])


def path():
    return os.path.join(*choices.choices(NAMES, k=choices.randint(1, 3)))


def write(name, mode):
    with open(name, mode) as file:
        return file.write(b"%d" % choices.randrange(1000))


def write_mapped(name):
    with open(name, "r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
        mapped[0] ^= 1
        return file.read(1)


def read(name):
    with open(name, "rb") as file:
        return zlib.crc32(file.read(4096)), os.fstat(file.fileno()).st_size


def from_inside(folder):
    start = os.getcwd()
    os.chdir(folder)
    try:
        return os.path.relpath(os.getcwd(), start), sorted(os.listdir()), read(NAMES[0])
    finally:
        os.chdir(start)


def tree():
    return sorted((top, sorted(folders), sorted(files)) for top, folders, files in os.walk("."))


MAKING = [
    lambda: os.makedirs(path()),
    lambda: write(path(), "wb"),
    lambda: write(path(), "xb"),
    lambda: os.truncate(path(), LARGE),
    lambda: os.symlink(path(), path()),
]
CHANGING = [
    lambda: write(path(), "ab"),
    lambda: write(path(), "r+b"),
    lambda: write_mapped(path()),
    lambda: os.rename(path(), path()),
    lambda: os.replace(path(), path()),
    lambda: os.remove(path()),
    lambda: os.rmdir(path()),
    lambda: shutil.copyfile(path(), path()),
    lambda: read(path()),
    lambda: os.readlink(path()),
    lambda: stat.S_IFMT(os.lstat(path()).st_mode),
    lambda: from_inside(path()),
    tree,
]

if sys.argv[1] == "make":
    for name in NAMES[:2]:
        os.mkdir(name)
for _ in range(40 if sys.argv[1] == "make" else 300):
    try:
        print(choices.choice(MAKING + CHANGING * (sys.argv[1] == "change"))())
    except OSError as error:
        # Where two things are wrong with a call, the kernel's choice of error is its own.
        print("failed", error.errno in (errno.EROFS, errno.EXDEV, errno.EACCES))
