"""What an inspection of one photo found."""

from dataclasses import dataclass, field
from typing import Literal

from crackline.results.arrays import Floats, Points
from crackline.results.mask import Mask
from crackline.results.scale import Scale
from crackline.results.standard import Standard

REGION_PATTERNS = ("alligator", "block", "network")


@dataclass(frozen=True, kw_only=True)
class Figures:
    """The measurements of a crack or a branch. Those in millimetres are None without a scale.

    Where `width_resolved` is False, the widths are upper bounds and have no uncertainty.
    """

    length_px: float
    mean_width_px: float
    median_width_px: float
    max_width_px: float
    mean_width_uncertainty_px: float | None = None
    median_width_uncertainty_px: float | None = None
    max_width_uncertainty_px: float | None = None
    length_mm: float | None = None
    mean_width_mm: float | None = None
    median_width_mm: float | None = None
    max_width_mm: float | None = None
    mean_width_uncertainty_mm: float | None = None
    median_width_uncertainty_mm: float | None = None
    max_width_uncertainty_mm: float | None = None
    width_resolved: bool
    widest_at: tuple[float, float]
    orientation_deg: float  # 0 to 180, anticlockwise from the picture's horizontal
    pattern: str
    grades: tuple[str, ...] = ()  # every class that the uncertainty allows, mildest first

    @property
    def grade(self) -> str | None:
        if len(self.grades) > 2:
            return f"{self.grades[0]} to {self.grades[-1]}"
        return " or ".join(self.grades) or None


@dataclass(frozen=True, kw_only=True)
class Branch(Figures):
    """A stretch of crack between tips or junctions."""

    points: Points = field(repr=False, compare=False)
    widths_px: Floats = field(repr=False, compare=False)
    uncertainties_px: Floats = field(repr=False, compare=False)


@dataclass(frozen=True)
class Review:
    """What a person said of a crack."""

    status: Literal["unreviewed", "accepted", "sealed", "rejected", "duplicate"] = "unreviewed"
    reason: str = ""  # why it was rejected, or which crack it repeats
    note: str = ""
    gauge_mm: float | None = None
    drawn: bool = False
    matched: bool = True  # False where the current model finds nothing in its place


@dataclass(frozen=True, kw_only=True)
class Crack(Figures):
    """One connected network of branches."""

    id: int
    confidence: float | None = None  # None where the mask was not a model's
    cells: int = 0  # the closed loops in it
    review: Review = Review()
    branches: tuple[Branch, ...] = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class Area:
    """A patch of alligator or block cracking, or of a model's class that is not a line."""

    kind: str
    area_px: float
    area_mm2: float | None = None
    pieces: int | None = None
    piece_size_px: float | None = None  # the median of the pieces' longest sides
    piece_size_mm: float | None = None
    outline: Points = field(repr=False, compare=False)


@dataclass(frozen=True, kw_only=True)
class Inspection:
    width: int
    height: int
    cracks: tuple[Crack, ...]
    areas: tuple[Area, ...] = ()
    scale: Scale | None = None
    standard: Standard | None = None
    axis_deg: float | None = None
    smallest_width_px: float  # the thinnest crack whose width this photo resolves
    unusable: str | None = None  # why the photo cannot show that the surface is sound
    warnings: tuple[str, ...] = ()
    dismissed: tuple[Crack, ...] = ()  # rejected or duplicate, and so in no total
    excluded: tuple[Points, ...] = field(default=(), repr=False, compare=False)
    fully_reviewed: bool = False
    mask: Mask | None = field(default=None, repr=False, compare=False)

    @property
    def length_px(self) -> float:
        return round(sum(crack.length_px for crack in self.cracks), 2)

    @property
    def length_mm(self) -> float | None:
        return round(sum(crack.length_mm or 0 for crack in self.cracks), 3) if self.scale else None

    @property
    def status(self) -> str:
        return "unusable" if self.unusable else "cracked" if self.cracks else "no cracks found"
