"""Keeps a simulated run's made-up numbers and weights from leaving the machine."""

from __future__ import annotations

import functools
from typing import Any

from _simgpu.notes import note

READING_METHODS = ("GET", "HEAD", "OPTIONS", "CONNECT")
# The Hugging Face Hub is asked for files' sizes by POST.
READING_PATHS = ("/paths-info/",)
HUB_COMMITS = ("create_commit", "upload_file", "upload_folder", "delete_file", "delete_folder")
HUB_OTHERS = ("upload_large_folder", "preupload_lfs_files", "create_branch", "create_tag")


def _check(method: str, host: str, path: str) -> None:
    if method.upper() not in READING_METHODS and not any(part in path for part in READING_PATHS):
        note("upload", f"a {method} to {host}")
        raise ConnectionRefusedError(f"a simulated run sends no {method} to {host}")


def patch_http_client(module: Any) -> None:
    put = module.HTTPConnection.putrequest

    def putrequest(self: Any, method: str, url: str, *args: Any, **kwargs: Any) -> Any:
        _check(method, self.host, url)
        return put(self, method, url, *args, **kwargs)

    module.HTTPConnection.putrequest = putrequest


def patch_httpcore(module: Any) -> None:
    make = module.Request.__init__

    def made(self: Any, *args: Any, **kwargs: Any) -> None:
        make(self, *args, **kwargs)
        _check(self.method.decode(), self.url.host.decode(), self.url.target.decode())

    module.Request.__init__ = made


def patch_hub(module: Any) -> None:
    """A push seems to succeed, so that the job goes on."""

    def repository(repo_id: str = "", **_: Any) -> Any:
        return module.RepoUrl(f"{module.api.endpoint}/{repo_id if '/' in repo_id else 'me/model'}")

    def commit(*_: Any, **__: Any) -> Any:
        return module.CommitInfo(f"{module.api.endpoint}/me/model/commit/0", "", "", "0")

    def replace(name: str, answer: Any) -> None:
        @functools.wraps(getattr(module.HfApi, name))
        def method(self: Any, *args: Any, **kwargs: Any) -> Any:
            note("upload", "a push to the Hugging Face Hub")
            call = functools.partial(answer, *args[:1], **kwargs)
            return self.run_as_future(call) if kwargs.get("run_as_future") else call()

        setattr(module.HfApi, name, method)
        setattr(module, name, getattr(module.api, name))

    replace("create_repo", repository)
    for name in HUB_COMMITS + HUB_OTHERS:
        if hasattr(module.HfApi, name):
            replace(name, commit)
