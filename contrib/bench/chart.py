"""Draws speed-ups as SVG: a panel for each setting, a row for each pattern, a dot for each installation."""

import math

Panels = dict[str, dict[str, dict[str, float]]]

LEFT, TOP, ROW, WIDTH, GAP = 120, 64, 19, 230, 24
LEAST, MOST = 0.35, 16
COLOURS = ["#1f62b4", "#d9730d", "#2e8b57", "#8a4fbf"]


def place(panel: int, speedup: float) -> float:
    share = math.log(min(max(speedup, LEAST), MOST) / LEAST) / math.log(MOST / LEAST)
    return round(LEFT + panel * (WIDTH + GAP) + share * WIDTH, 1)


def draw(panels: Panels) -> str:
    patterns = list(dict.fromkeys(pattern for panel in panels.values() for mine in panel.values() for pattern in mine))
    rows = {pattern: TOP + ROW * index for index, pattern in enumerate(patterns)}
    right, bottom = LEFT + len(panels) * (WIDTH + GAP), TOP + ROW * len(rows)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {right} {bottom + 36}" font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        f'<text x="{LEFT}" y="{bottom + 28}">Speed-up over the fastest other MPI; left of the dark line, Transom is slower</text>',
    ]
    for pattern, y in rows.items():
        parts.append(f'<text x="{LEFT - 10}" y="{y + 4}" text-anchor="end">{pattern}</text>')
        parts.append(f'<path d="M{LEFT} {y}H{right - GAP}" stroke="#eee"/>')
    for panel, (title, speedups) in enumerate(panels.items()):
        parts.append(f'<text x="{place(panel, LEAST)}" y="{TOP - 20}" font-weight="bold">{title}</text>')
        for tick in (0.5, 1, 2, 4, 8):
            x = place(panel, tick)
            parts.append(f'<path d="M{x} {TOP - 10}V{bottom - 6}" stroke="{"#333" if tick == 1 else "#ddd"}"/>')
            parts.append(f'<text x="{x}" y="{bottom + 8}" text-anchor="middle">{tick}x</text>')
        for index, (colour, (label, mine)) in enumerate(zip(COLOURS, speedups.items())):
            if panel == 0:
                parts.append(f'<text x="{LEFT + index * WIDTH}" y="18" fill="{colour}">&#9679; {label}</text>')
            for pattern, speedup in mine.items():
                parts.append(f'<circle cx="{place(panel, speedup)}" cy="{rows[pattern]}" r="4" fill="{colour}" opacity=".8"/>')
    return "\n".join([*parts, "</svg>\n"])
