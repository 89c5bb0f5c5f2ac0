"""Line charts as SVG, which need no plotting library."""

from collections.abc import Mapping, Sequence
from html import escape

import numpy as np

COLOURS = ("#1f5fa8", "#d1491f", "#2b8a3e", "#8a4fbf", "#b08800", "#0b8793", "#666666")
LEFT, TOP, RIGHT, BOTTOM = 60, 40, 560, 340


def line_chart(title: str, x_label: str, curves: Mapping[str, Sequence[tuple[float, float]]]) -> str:
    drawn = {name: np.array(points, float) for name, points in curves.items() if len(points)}
    everything = np.concatenate(list(drawn.values()) or [np.zeros((1, 2))])
    low = np.array([0, everything[:, 1].min()])
    span = np.maximum(everything.max(axis=0) - low, 1e-6)
    parts = [
        f'<text x="{LEFT}" y="24" font-size="16" font-weight="bold">{escape(title)}</text>',
        f'<text x="{(LEFT + RIGHT) // 2}" y="{BOTTOM + 40}" text-anchor="middle">{escape(x_label)}</text>',
    ]
    for share in np.linspace(0, 1, 6):
        x, y = LEFT + share * (RIGHT - LEFT), BOTTOM - share * (BOTTOM - TOP)
        parts += [
            f'<path d="M{LEFT} {y}H{RIGHT}" stroke="#ddd"/>',
            f'<text x="{LEFT - 6}" y="{y + 4}" text-anchor="end">{low[1] + share * span[1]:.3f}</text>',
            f'<text x="{x}" y="{BOTTOM + 18}" text-anchor="middle">{share * span[0]:.4g}</text>',
        ]
    for number, (name, points) in enumerate(drawn.items()):
        colour = COLOURS[number % len(COLOURS)]
        placed = (points - low) / span * [RIGHT - LEFT, TOP - BOTTOM] + [LEFT, BOTTOM]
        path = " ".join(f"{x:.1f},{y:.1f}" for x, y in [placed[0], *placed])
        parts += [
            f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2" stroke-linecap="round"/>',
            f'<text x="{RIGHT + 12}" y="{TOP + 18 * number + 6}" fill="{colour}">{escape(name)}</text>',
        ]
    frame = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 740 400" font-family="sans-serif" font-size="12">'
    return f'{frame}<rect width="740" height="400" fill="white"/>{"".join(parts)}</svg>\n'
