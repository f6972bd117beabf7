"""Taking over a run folder of format 1, which held one recipe in place of each job's settings."""

from typing import Any

from neverreal_training.runs.folder import Definition, RunFolder

_RENAMED = {
    "warm_rate": "warm_lr",
    "generator_rate": "generator_lr",
    "critic_rate": "critic_lr",
    "rate": "lr",
    "decay": "lr_decay",
    "averaging": "ema",
}
# What was fixed in the code that wrote format 1.
_GENERATOR = {
    "family": "scratch",
    "full_set": 3900,
    "encoder_widths": [16, 32, 64],
    "warm_betas": [0.9, 0.99],
    "kl_weight": 5e-4,
    "reconstruction_weight": 70,
    "feature_weight": 5,
    "texture_weight": 0.1,
    "widenings": [0.1, 0.1, 0.15, 0.2, 0.25],
}
_CLASSIFIER = {
    "network": None,
    "pretrained": False,
    "input_size": None,
    "growth": 0.6,
    "betas": [0.9, 0.99],
    "weight_decay": 0.05,
    "label_smoothing": 0.05,
    "augmentation": {
        **{"turn": 0.3, "zoom": 1.2, "stretch": 1.1, "shift": 0.12},
        **{"light": 1.3, "saturation": 1.3, "tint": 0.03},
    },
}


def upgrade(folder: RunFolder) -> None:
    """In memory: the folder changes only once a run adopts it."""
    options = folder.state.settings
    if (recipe := options.pop("recipe", None)) is None:
        return
    options |= {"--generator": "scratch", "generator reason": "the run began with it"}
    options |= {"data rules": 1, "--folds": 0}
    names = [path.name for path in folder.jobs.glob("*")]
    for name in names:
        kind, *tags = name.split("-")
        if (settings := job_settings(kind, tags, recipe, options)) is None:
            continue
        seen = [tag for tag in tags[1:] if options["--protocol"] == "matched" or tag[0] == "s"]
        waits = kind == "classifier" and options["command"] != "audit"
        needs = ["-".join(["generator", *seen])] if waits else []
        folder.definitions[name] = Definition(settings=settings, needs=needs)


def job_settings(
    kind: str, tags: list[str], recipe: dict[str, Any], options: dict[str, Any]
) -> dict[str, Any] | None:
    """Of the study's generators and classifiers. Every other kind of job has changed since."""
    if kind == "generator":
        return {
            **_GENERATOR,
            **_renamed(recipe["generator"]),
            "threaded": recipe["name"] in ("best", "reference"),
            "prior_by_appearance": recipe["generator"]["component_photographs"] > 12,
        }
    if kind != "classifier":
        return None
    settings = _CLASSIFIER | _renamed(recipe[kind])
    if tags[0] != "real":
        settings |= {"fakes_per_class": recipe["fakes_per_class"], "fakes_bytes": 256 * 2**20}
    if options["--network"]:
        pretrained = options["--pretrained"]
        settings |= {"network": options["--network"], "pretrained": pretrained}
        settings |= {"lr": 2e-4 if pretrained else 1e-3, "weight_decay": 0}
    return settings


def _renamed(settings: dict[str, Any]) -> dict[str, Any]:
    kept = (name for name in settings if name != "seconds_per_step")
    return {_RENAMED.get(name, name): settings[name] for name in kept}
