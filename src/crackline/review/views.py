"""What the page is told about a photo."""

from typing import Any

from crackline.outputs.legend import Legend, Units, css
from crackline.outputs.overlay import widest_first
from crackline.results.inspection import Crack
from crackline.results.record import Record


def list_entry(result: Record, units: Units) -> dict[str, Any]:
    found = result.inspection
    widest = next(iter(widest_first(found)), None)
    return {
        "name": result.place.name,
        "status": found.status,
        "cracks": len(found.cracks),
        "widest": widest and units.width(widest),
        "colour": widest and css(Legend(found).colour(widest)),
        "done": found.fully_reviewed,
    }


def _crack(crack: Crack, legend: Legend, units: Units) -> dict[str, Any]:
    figures = {
        "Length": units.length(crack.length_mm, crack.length_px),
        "Mean width": units.width(crack, "mean"),
        "Greatest width": units.width(crack),
        "Grade": crack.grade,
        "Pattern": crack.pattern,
        "Confidence": crack.confidence and f"{crack.confidence:.0%}",
    }
    return {
        "id": crack.id,
        "figures": {name: value for name, value in figures.items() if value},
        "review": crack.review,
        "gauge": units.of(crack.review.gauge_mm),
        "resolved": crack.width_resolved,
        "widest_at": crack.widest_at,
        "branches": [
            {
                "points": branch.points,
                "widths": branch.widths_px,
                "per_px": units.of(branch.mean_width_mm / branch.mean_width_px) if branch.mean_width_mm else 1,
                "colour": css(legend.colour(branch)),
            }
            for branch in crack.branches
        ],
    }


def photo_view(result: Record, units: Units, revision: str, can_undo: bool) -> dict[str, Any]:
    found, legend = result.inspection, Legend(result.inspection)
    scale = found.scale and f"{units.of(found.scale.mm_per_px):.4g} {units.name}/px ({found.scale.source})"
    return {
        "entry": list_entry(result, units),
        "revision": revision,
        "can_undo": can_undo,
        "sha256": result.photo.sha256,
        "width": found.width,
        "height": found.height,
        "scale": scale,
        "unit": units.name,
        "notices": [
            *([f"Unusable: {found.unusable}. It cannot show that the surface is sound."] if found.unusable else []),
            *found.warnings,
        ],
        "legend": {name: css(colour) for name, colour in legend.colours.items()},
        "excluded": found.excluded,
        "cracks": [_crack(crack, legend, units) for crack in (*widest_first(found), *found.dismissed)],
    }
