// Absolute paths as text, and whole files.
#pragma once

#include <limits.h>
#include <stdbool.h>

// What follows `folder` in `path`: "" or "/...". NULL if the path is not that folder or in it.
const char *path_below(const char *path, const char *folder);
// `rest` is as path_below() gives it. False if the result is too long.
bool path_join(char path[PATH_MAX], const char *folder, const char *rest);
bool path_append(char path[PATH_MAX], const char *name);
void path_cut_last(char *path);
bool path_read_link(const char *link, char target[PATH_MAX]);

// These return 0 or a negative errno, as do all functions on files here that return an int.
int path_create_folders(const char *path, unsigned mode);
// Keeps the holes. `copy` is an open, empty file.
int path_copy_contents(const char *path, int copy);
