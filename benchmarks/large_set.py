"""python -m benchmarks.large_set 300W_LP_FOLDER [BASEL_FOLDER]

The time and the memory that opening 300W-LP's training split takes, then reading from it. Run it twice: the first
start also reads every file.
"""

import sys
import time
import tracemalloc

import numpy as np

from facegan.data.catalogue import DataSettings

READS = 2000


def main(root: str, basel: str | None = None) -> None:
    data, began = DataSettings("300w_lp", root, basel=basel), time.perf_counter()
    photos, opened = data.open("train"), time.perf_counter()
    for index in np.random.default_rng(0).integers(len(photos), size=READS).tolist():
        photos[index]
    each = 1e3 * (time.perf_counter() - opened) / READS
    print(f"{len(photos)} photos: {opened - began:.1f} s to open, {each:.1f} ms to read one")
    tracemalloc.start()
    photos = data.open("train")
    held, most = (size / 2**20 for size in tracemalloc.get_traced_memory())
    print(f"Memory: {held:.1f} MB held, {most:.0f} MB at most while opening")


if __name__ == "__main__":
    main(*sys.argv[1:])
