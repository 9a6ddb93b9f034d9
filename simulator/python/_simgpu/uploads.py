"""Has a push to the Hugging Face Hub seem to succeed, so that the job goes on."""

from __future__ import annotations

import functools
from typing import Any

from _simgpu.notes import note

HUB_COMMITS = ("create_commit", "upload_file", "upload_folder", "delete_file", "delete_folder")
HUB_OTHERS = ("upload_large_folder", "preupload_lfs_files", "create_branch", "create_tag")


def patch_hub(module: Any) -> None:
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
