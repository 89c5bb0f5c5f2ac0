import csv
from fractions import Fraction

import av
import numpy as np
import pytest
from conftest import read_json

TIMES = [0, 40, 80, 500, 1700, 1740]  # ms


@pytest.fixture
def clip(tmp_path, wall):
    """Stored on its side, at an uneven rate. Only the last two frames show cracks."""
    with av.open(str(tmp_path / "clip.mp4"), "w", options={"movflags": "faststart"}) as container:
        stream = container.add_stream("libx264", width=600, height=400, options={"crf": "10"})
        stream.codec_context.time_base = Fraction(1, 1000)
        stream.set_display_rotation(-90)
        for time in TIMES:
            frame = av.VideoFrame.from_ndarray(wall if time > 1000 else np.maximum(wall, 165), "rgb24")
            frame.pts, frame.time_base = time, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return tmp_path / "clip.mp4"


@pytest.mark.parametrize("every", [1, 2])
def test_a_video_keeps_its_times_and_rotation(run, clip, tmp_path, stand_in, every):
    out = tmp_path / "out"
    run("detect", clip, "--out", out, "--model", stand_in, "--every", every, "--mm-per-px", 1)
    with (out / "clip.mp4.frames.csv").open(encoding="utf-8-sig") as file:
        rows = [(round(float(row["time_s"]) * 1000), int(row["cracks"])) for row in csv.DictReader(file)]
    assert rows == [(time, 2 * (time > 1000)) for time in TIMES[::every]]
    with av.open(str(out / "clip.mp4.overlay.mp4")) as container:
        assert [(round(each.time * 1000), each.height) for each in container.decode(video=0)] == [
            (time, 600) for time in TIMES[::every]
        ]
    (worst,) = (out / "clip.mp4.frames").glob("*.json")
    assert read_json(worst)["cracks"][0]["widest_at"][1] < 200  # the wide crack was on the left
    assert "<b>-</b>Length" in (out / "report.html").read_text(encoding="utf-8")
    assert (
        "1 already done"
        in run("detect", clip, "--out", out, "--model", stand_in, "--every", every, "--mm-per-px", 1).output
    )


def test_a_cut_video_gets_no_result(run, clip, tmp_path):
    clip.write_bytes(clip.read_bytes()[: clip.stat().st_size // 2])
    assert "truncated" in run("detect", clip, "--out", tmp_path / "out", status=1).output
    assert not list((tmp_path / "out").glob("clip*"))
