"""The steps from a mask to an inspection."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from crackline.imagery.source import Source
from crackline.measurement import blur, quality
from crackline.measurement.figures import Terms, branch_grades, figures, worst_grades
from crackline.measurement.gauge import Gauged, gauge
from crackline.measurement.graph import Graph
from crackline.measurement.regions import FEWEST_PIECES, class_areas, pattern_regions
from crackline.measurement.skeleton import thin
from crackline.measurement.stations import Runs, Stations
from crackline.results.arrays import Floats, Ints
from crackline.results.errors import InputError
from crackline.results.inspection import Area, Branch, Crack, Inspection
from crackline.results.mask import Mask


def _stations(graph: Graph) -> tuple[Stations, Runs]:
    """Stations on every branch, and how the branches divide into cracks, numbered from the top of the picture."""
    edges, network, skeleton = list(graph.edges), graph.networks(), graph.skeleton
    first = np.array([min(graph.xy[edge.path[end]][::-1] for end in (0, -1)) for edge in edges])
    from_top = np.lexsort(first.T[::-1])
    rank = np.argsort(np.argsort(np.unique(network[from_top], return_index=True)[1]))[network]
    edges = [edges[each] for each in from_top[np.argsort(rank[from_top], kind="stable")]]
    tips = np.array([[len(graph.at[edge.path[end]]) == 1 for end in (0, -1)] for edge in edges])
    paths = [np.array(edge.path) for edge in edges]
    stations = Stations.along_paths(
        [skeleton.points[path] for path in paths], [skeleton.radii[path] for path in paths], tips
    )
    return stations, Runs(np.bincount(rank))


def assemble(
    lines: Gauged, members: Runs, terms: Terms, chances: Floats | None = None
) -> tuple[list[Crack], list[Area]]:
    """Cracks from gauged branches; `members` says which branches make each one."""
    runs = lines.runs
    if terms.scale and not terms.scale.covers(lines.points):
        raise InputError(
            "a crack lies at or past the horizon of the scale's plane; check the scale, or crop the photo to that"
            " surface"
        )
    cuts: Ints = runs.starts[1:]
    parts = zip(
        *(np.split(each.round(2), cuts) for each in (lines.points, lines.widths, lines.uncertainties)), strict=True
    )
    branches = [
        Branch(**found, grades=branch_grades(found, terms), points=points, widths_px=widths, uncertainties_px=doubts)
        for found, (points, widths, doubts) in zip(figures(lines, runs, terms), parts, strict=True)
    ]
    whole = Runs(np.add.reduceat(runs.counts, members.starts))
    cracks, areas = [], []
    for number, found in enumerate(figures(lines, whole, terms)):
        own = tuple(branches[members.starts[number] : members.ends[number] + 1])
        cells = max(0, len(own) + 1 - len({tuple(branch.points[end].tolist()) for branch in own for end in (0, -1)}))
        if cells >= FEWEST_PIECES:
            regions, patterns = pattern_regions([branch.points for branch in own], terms.scale)
            own = tuple(
                replace(branch, pattern=patterns.get(place, branch.pattern)) for place, branch in enumerate(own)
            )
            areas += regions
            if sum(own[place].length_px for place in patterns) > found["length_px"] / 2:
                found["pattern"] = max(regions, key=lambda region: region.area_px).kind
        confidence = None if chances is None else round(float(chances[number]), 3)
        found |= {"id": number + 1, "confidence": confidence, "cells": cells}
        cracks.append(Crack(**found, grades=worst_grades(own, terms.standard), branches=own))
    return cracks, areas


def inspect(source: Source, mask: Mask, terms: Terms, patches: Mapping[str, Mask] | None = None) -> Inspection:
    """`patches` are a model's other classes; None means that the mask is not a model's and holds no chances."""
    cracks: list[Crack] = []
    areas: list[Area] = []
    sigma, warnings = None, []
    graph = Graph(thin(mask)).clean()
    if graph.edges:
        stations, members = _stations(graph)
        lines = gauge(source, mask, stations)
        chances = None
        if patches is not None:
            on_line = mask.at(*np.round(stations.points[:, ::-1]).astype(int).T) / 255
            by_crack = Runs(np.add.reduceat(stations.runs.counts, members.starts))
            chances = by_crack.mean(on_line) / by_crack.mean(on_line > 0).clip(1e-6)
        cracks, areas = assemble(lines, members, terms, chances)
        sigma = lines.sigma
    if mask.area > 0.5 * mask.shape[0] * mask.shape[1]:
        warnings.append("the mask covers most of the picture; if it is inverted, cracks should be the light pixels")
    return Inspection(
        width=source.shape[1],
        height=source.shape[0],
        cracks=tuple(cracks),
        areas=(
            *areas,
            *(area for kind, patch in (patches or {}).items() for area in class_areas(kind, patch, terms.scale)),
        ),
        scale=terms.scale,
        standard=terms.standard,
        axis_deg=terms.axis_deg,
        smallest_width_px=round(float(blur.smallest_resolved(sigma or blur.USUAL)), 2),
        unusable=quality.fault(source, sigma),
        warnings=tuple(warnings),
        mask=mask,
    )
