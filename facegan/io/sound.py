"""Carrying the sound of one video over into another."""

import math
from collections.abc import Iterator
from typing import Any

import av

_PLAYS_IN_MP4 = ("aac", "mp3", "ac3", "eac3", "alac", "flac", "opus")
_LOWEST_MP3_RATE = 16_000  # that MP4 takes
_LEAD_IN = 0.1  # seconds that a decoder needs before the first sample heard; players skip them


def carried_sound(source: Any, target: Any, start: float, end: float) -> Iterator[Any]:
    """Adds the audio tracks of the container `source` to `target`, then gives the packets to mux there.

    `start` and `end` are seconds on the source's own clock, and `start` becomes 0.
    """
    # A phone's spatial track has no decoder, and comes beside a plain one.
    tracks = {
        stream.index: (_Copied if _fits_mp4(stream.codec_context) else _Encoded)(stream, target)
        for stream in source.streams.audio
        if stream.codec_context and stream.codec_context.sample_rate
    }
    following = dict.fromkeys(tracks, 0)  # for each unfinished track, where its last packet ended
    for packet in source.demux():
        if not following:
            break
        index = packet.stream_index
        if index not in following or not packet.size:
            continue
        rate = packet.stream.codec_context.sample_rate
        packet.rescale_ts(av.AVRational(1, rate))  # AVI counts whole packets, too coarse for the shift
        stamp = following[index] if packet.pts is None else packet.pts
        following[index] = stamp + (packet.duration or 0)
        if stamp / rate >= end:
            del following[index]
        elif following[index] / rate > start - _LEAD_IN:
            packet.pts = packet.dts = stamp - round(start * rate)
            yield from tracks[index].convert(packet)
    for track in tracks.values():
        yield from track.rest()


def _fits_mp4(decoder: Any) -> bool:
    name = decoder.codec.canonical_name
    return name in _PLAYS_IN_MP4 and (name != "mp3" or decoder.sample_rate >= _LOWEST_MP3_RATE)


class _Copied:
    def __init__(self, source: Any, target: Any) -> None:
        self.stream, self.latest = target.add_stream_from_template(source, opaque=True), -math.inf

    def convert(self, packet: Any) -> list[Any]:
        if packet.pts <= self.latest:  # a recorder's clock can step back, and MP4's can't
            return []
        packet.stream, self.latest = self.stream, packet.pts
        return [packet]

    def rest(self) -> list[Any]:
        return []


class _Encoded:
    def __init__(self, source: Any, target: Any) -> None:
        rate = 44_100 if source.codec_context.sample_rate == 44_100 else 48_000
        layout = {1: "mono", 6: "5.1"}.get(source.codec_context.channels, "stereo")
        self.stream = target.add_stream("aac", rate, layout=layout)
        # These options drop what comes before 0, and fill gaps with silence.
        self.resampler = av.AudioResampler("fltp", layout, rate, options={"async": "1", "first_pts": "0"})

    def convert(self, packet: Any) -> list[Any]:
        try:
            frames = packet.decode()
        except av.InvalidDataError:  # a moment of silence, as in a player
            return []
        return [encoded for frame in frames for encoded in self._encode(frame)]

    def rest(self) -> list[Any]:
        return [*self._encode(None), *self.stream.encode(None)]

    def _encode(self, frame: Any) -> list[Any]:
        return [encoded for part in self.resampler.resample(frame) for encoded in self.stream.encode(part)]
