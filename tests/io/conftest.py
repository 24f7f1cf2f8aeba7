from fractions import Fraction

import av
import numpy as np
import pytest

SOUND_RATE = 48_000


@pytest.fixture(scope="session")
def pictures(portrait):
    """`count` frames (64, 80, 3) that slide over the face, so that each differs from its neighbours."""

    def make(count):
        places = [(40 + 7 * (index // 40), 30 + 3 * (index % 40)) for index in range(count)]
        return [np.ascontiguousarray(portrait[top : top + 64, left : left + 80]) for top, left in places]

    return make


@pytest.fixture
def record(tmp_path):
    """Writes a video as other programs do. `sound` is the codec of a track that is silent but for `beeps`."""

    def write(name, images, codec="libx264", times=None, rate=25, **more):
        return _record(tmp_path / name, images, codec, times, Fraction(rate), **more)

    return write


def _record(
    path,
    images,
    codec,
    times,
    rate,
    pix_fmt="yuv420p",
    options=None,
    muxing=None,
    colours=None,
    prepare=lambda container, stream: None,
    sound=None,
    beeps=(),
    sound_rate=SOUND_RATE,
):
    tick = 1 / rate if times is None else Fraction(1, 1000)
    times = np.arange(len(images)) / rate if times is None else times
    with av.open(path, "w", container_options=muxing) as container:
        stream = container.add_stream(codec, rate, options or {})
        encoder = stream.codec_context
        encoder.height, encoder.width, encoder.pix_fmt, encoder.time_base = *images[0].shape[:2], pix_fmt, tick
        encoder.thread_count = 1
        prepare(container, stream)
        packets = _beeping(container, sound, sound_rate, float(times[-1] + 1 / rate), beeps) if sound else []
        for image, time in zip(images, times, strict=True):
            frame = av.VideoFrame.from_ndarray(image, "rgb24" if image.dtype == np.uint8 else "rgb48le")
            frame = frame.reformat(format=pix_fmt, **colours or {})
            frame.pts, frame.time_base, frame.pict_type = round(time / tick), tick, 0
            packets += stream.encode(frame)
        container.mux(sorted([*packets, *stream.encode()], key=lambda packet: packet.dts * packet.time_base))
    return path


def _beeping(container, codec, rate, seconds, beeps):
    time = np.arange(round(seconds * rate)) / rate
    loud = sum(((time >= beep) & (time < beep + 0.05) for beep in beeps), 0 * time)
    frame = av.AudioFrame.from_ndarray((0.5 * loud * np.sin(2000 * np.pi * time))[None].astype("f"), "fltp", "mono")
    frame.sample_rate, frame.pts, frame.time_base = rate, 0, Fraction(1, rate)
    stream = container.add_stream(codec, rate, layout="mono")
    stream.codec_context.bit_rate = 64_000
    return [*stream.encode(frame), *stream.encode()]
