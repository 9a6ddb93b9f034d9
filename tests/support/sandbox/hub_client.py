"""Downloads with the Hub's own client under simulate, and then reads its cache offline."""

import os
import subprocess
import sys

import mocks

JOB = f"""
from huggingface_hub import hf_hub_download as get
print([len(open(get("me/model", name), "rb").read()) for name in {[*mocks.FILES]}])
"""
os.environ.update(mocks.start(), HF_HOME="hub", no_proxy="*")
os.environ["HF_ENDPOINT"] = os.environ["HTTPS"]
subprocess.call([sys.argv[1], "simulate", "--", sys.executable, "-c", JOB])
subprocess.check_call([sys.executable, "-c", JOB], env=dict(os.environ, HF_HUB_OFFLINE="1"))
