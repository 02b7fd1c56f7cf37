"""Benchmark sets by name, downloaded once and checked against their checksums."""

import os
import tomllib
from importlib.resources import files
from pathlib import Path

NAMES = tomllib.loads((files(__package__) / "downloads.toml").read_text("utf-8"))
_HOME = "https://raw.githubusercontent.com"


def targets(name: str) -> tuple[str, ...]:
    return tuple(NAMES[name].get("targets", ()))


def fetch(name: str) -> Path:
    """The folder that holds the set. A file that is missing or damaged is downloaded."""
    import pooch

    cache = Path(os.environ.get("EDGEWISE_CACHE") or pooch.os_cache("edgewise")).expanduser()
    address = f"{os.environ.get('EDGEWISE_MIRROR', _HOME).rstrip('/')}/{NAMES[name]['folder']}/"
    source = pooch.create(cache / name, address, registry=NAMES[name]["files"])
    for file in source.registry:
        try:
            source.fetch(file)
        except (OSError, ValueError) as error:
            cause = "it fails its checksum" if "SHA256" in str(error) else type(error).__name__
            raise ValueError(
                f"cannot download {address}{file} ({cause}); if you have the files of {name}, "
                "give their folder in place of the name"
            ) from error
    return cache / name
