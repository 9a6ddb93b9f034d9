"""Why the Hugging Face Hub did not give a file. Libraries call most causes a lost connection."""

from __future__ import annotations

import sys


def explain(error: BaseException | None) -> str | None:
    chain: list[BaseException] = []
    while error and error not in chain:
        chain.append(error)
        error = error.__cause__ or error.__context__
    of_hub = [each for each in chain if type(each).__module__.startswith("huggingface_hub")]
    if not of_hub:
        return None
    kinds = {type(each).__name__ for each in chain}
    responses = [vars(each)["response"] for each in of_hub if "response" in vars(each)]
    responses = [each for each in responses if each is not None]
    constants = sys.modules["huggingface_hub.constants"]
    if "GatedRepoError" in kinds:
        return "The model is gated: accept its licence on the Hub, and put your token in HF_TOKEN"
    if "RepositoryNotFoundError" in kinds:
        return "The Hub has no such model, or it is private and your token cannot read it"
    if responses:
        status, url = responses[-1].status_code, str(responses[-1].url).partition("?")[0]
        return f"The Hub answered {status} for {url}"
    if "LocalEntryNotFoundError" not in kinds and "OfflineModeIsEnabled" not in kinds:
        return None
    cause = "HF_HUB_OFFLINE is set" if constants.HF_HUB_OFFLINE else "it is out of reach"
    return (
        f"The Hub at {constants.ENDPOINT} was not read, since {cause}. "
        "A local folder with the model's config.json will do"
    )
