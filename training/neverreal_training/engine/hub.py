"""The pretrained networks that neverreal uses, and finding their weights. Needs no torch."""

import os
from functools import cache
from pathlib import Path

RESNET = "resnet18.a1_in1k"
DINOV2 = "vit_small_patch14_dinov2.lvd142m"
# timm's names, and the licences of the weights.
BACKBONES = {RESNET: "Apache-2.0", DINOV2: "Apache-2.0"}

CONNECT_SECONDS = 5


@cache
def weights_file(name: str) -> str | None:
    """From the folder `NEVERREAL_WEIGHTS`, the Hugging Face cache or the hub; or else None."""
    if folder := os.environ.get("NEVERREAL_WEIGHTS"):
        carried = Path(folder, f"{name}.safetensors")
        if carried.is_file():
            return str(carried)
    import huggingface_hub as hub

    source = (f"timm/{name}", "model.safetensors")
    cached = hub.try_to_load_from_cache(*source)
    if isinstance(cached, str):
        return cached
    try:
        # The download retries for minutes on a dead network; this fails in seconds.
        hub.get_hf_file_metadata(hub.hf_hub_url(*source), timeout=CONNECT_SECONDS)
        return hub.hf_hub_download(*source)
    except Exception:  # the hub's HTTP library, and so its errors, differ between releases
        return None
