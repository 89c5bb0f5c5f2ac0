"""What the names of a data set's folders say."""

import re
from functools import lru_cache
from pathlib import Path

from crackline.datasets.samples import Split

_SPLITS: dict[str, Split] = {
    **dict.fromkeys(("train", "training", "traincrop", "traindata"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "valcrop", "valdata"), "val"),
    **dict.fromkeys(("test", "testing", "testcrop", "testdata"), "test"),
}
_MASK_ENDING = re.compile(r"[-_. ](mask|label|lab|gt|seg|pred)$", re.IGNORECASE)


@lru_cache(maxsize=4096)
def words(name: str) -> tuple[str, ...]:
    """`Test_Images` and `testImages` are both test, images."""
    return tuple(re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def folder_words(path: Path, root: Path) -> list[str]:
    return [word for part in path.parts[len(root.parts) : -1] for word in words(part)]


def split_in(found: list[str] | tuple[str, ...]) -> Split | None:
    return next((_SPLITS[word] for word in reversed(found) if word in _SPLITS), None)


def is_split(word: str) -> bool:
    return word in _SPLITS


def is_named_as_mask(path: Path) -> bool:
    return bool(_MASK_ENDING.search(path.stem))


def picture_stem(path: Path) -> str:
    """`a.png`, `a_mask.png` and `a.jpg.mask.png` are all of the picture `a`."""
    return re.sub(r"\.(jpe?g|png|tiff?|bmp|webp)$", "", _MASK_ENDING.sub("", path.stem).casefold())
