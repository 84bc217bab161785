#!/bin/sh
# Makes a synthetic call in noise, and copies of it through FFmpeg's codecs and its resampler.
set -e
cd "$(dirname "$0")"
ffmpeg="ffmpeg -v error -y"
$ffmpeg -f lavfi -i 'aevalsrc=0.3*sin(2*PI*(900+400*t)*t)*sin(9*t)^2+0.05*(random(0)-0.5):s=11025:d=1.5' \
    -sample_fmt s16 call.flac
$ffmpeg -i call.flac -q:a 3 vorbis.ogg
# Without this header, the decoder cannot know of the encoder's delay.
$ffmpeg -i call.flac -ar 22050 -b:a 64k -write_xing 0 delayed.mp3
