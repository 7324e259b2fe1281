"""Processor time and peak memory of `abduce vision learn`, against embedding as many photos once.

ABDUCE_CACHE=EMPTY_FOLDER python benchmarks/vision_speed.py FOLDER

FOLDER holds train/CLASS/* and test/CLASS/*. One half is only embedded and the other is learned from, so that each photo
is embedded once, and the cache then serves benchmarks/vision.py. It needs Linux.
"""

import os
import sys
import tempfile
from pathlib import Path

from width import measure

from abduce.vision.photos import find_photos

EMBED = """
import pathlib, sys
from abduce.vision.critic import Critic
from abduce.vision.photos import find_photos
Critic().embed_photos(find_photos(pathlib.Path(sys.argv[1])))
"""


def timed(title: str, *arguments: str | Path) -> float:
    seconds, megabytes = measure(*arguments)
    print(f"{title:50} {seconds:6.1f} s  {megabytes / 1e3:.2f} GB", flush=True)
    return seconds


def main() -> None:
    assert not any(Path(os.environ["ABDUCE_CACHE"]).glob("*")), "the cache must start empty"
    first, second = (Path(sys.argv[1], half) for half in ("train", "test"))
    with tempfile.TemporaryDirectory() as scratch:
        learn = ("-m", "abduce", "vision", "learn", "--out", Path(scratch, "library.json"))
        embedding = timed("embedding the photos", "-c", EMBED, first) / len(find_photos(first))
        timed("learn: photos cached, vocabulary not", *learn, first)
        learning = timed("learn: vocabulary cached, photos not", *learn, second) / len(find_photos(second))
        timed("learn again", *learn, second)
    print(f"learning / embedding, for each photo: {learning / embedding:.2f}")


if __name__ == "__main__":
    main()
