#!/usr/bin/env python3
"""Records the README's pictures by running `surety demo` in tmux.

    assets/pictures/record.py [BINARY]

Requires tmux, Pillow, fontconfig and the DejaVu fonts. Writes screen.png, review.png and task.gif
to the directory of this script.
"""

import functools
import os
import re
import subprocess
import sys
import tempfile
import time
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw, ImageFont

COLUMNS = 112
ROWS = 36
FONT_SIZE = 15
CELL_WIDTH = 9
CELL_HEIGHT = 18
MARGIN = 14
TIMEOUT_SECONDS = 30

# Background, foreground, and then red, green, yellow, blue, magenta and cyan.
PALETTE = ["#16181d", "#d7dae0", "#ef7b7b", "#8fce84", "#e5c07b", "#71aff5", "#c792ea", "#5fc6d0"]

Style = dict[str, Any]

SGR_SET_CODES = {1: "bold", 2: "dim", 3: "italic", 4: "underline", 7: "reverse"}
SGR_RESET_CODES = {
    22: ["bold", "dim"],
    23: ["italic"],
    24: ["underline"],
    27: ["reverse"],
    39: ["fg"],
    49: ["bg"],
}


@functools.cache
def load_font(pattern: str) -> ImageFont.FreeTypeFont:
    file = subprocess.check_output(["fc-match", "--format=%{file}", pattern], text=True)
    return ImageFont.truetype(file, FONT_SIZE)


def parse_color(color: str) -> tuple[int, ...]:
    return tuple(bytes.fromhex(color[1:]))


def apply_sgr(style: Style, parameters: str) -> None:
    """Applies the SGR sequence with `parameters` to `style`."""
    codes = [int(code or 0) for code in parameters.split(";")]
    while codes:
        code = codes.pop(0)
        if code == 0:
            style.clear()
        elif code in SGR_SET_CODES:
            style[SGR_SET_CODES[code]] = True
        elif code in SGR_RESET_CODES:
            for name in SGR_RESET_CODES[code]:
                style.pop(name, None)
        elif 31 <= code <= 36:
            style["fg"] = parse_color(PALETTE[code - 29])
        elif code in (38, 48):
            is_truecolor = codes.pop(0) == 2
            color = (
                tuple(codes.pop(0) for _ in range(3))
                if is_truecolor
                else parse_color(PALETTE[codes.pop(0) + 1])
            )
            style["fg" if code == 38 else "bg"] = color


def draw_cell(
    draw: ImageDraw.ImageDraw, x: int, y: int, character: str, width: int, style: Style
) -> None:
    foreground = style.get("fg", parse_color(PALETTE[1]))
    background = style.get("bg", parse_color(PALETTE[0]))
    if style.get("dim"):
        foreground = tuple(
            (3 * a + 2 * b) // 5 for a, b in zip(foreground, background, strict=True)
        )
    if style.get("reverse"):
        foreground, background = background, foreground
    draw.rectangle([x, y, x + width * CELL_WIDTH - 1, y + CELL_HEIGHT - 1], fill=background)
    font_pattern = (
        "DejaVu Sans Mono" + ":bold" * style.get("bold", 0) + ":oblique" * style.get("italic", 0)
    )
    # The monospaced font has no Braille glyphs.
    is_braille = "\u2800" <= character <= "\u28ff"
    draw.text(
        (x, y),
        character,
        font=load_font("DejaVu Sans" if is_braille else font_pattern),
        fill=foreground,
    )
    if style.get("underline"):
        draw.line(
            [x, y + CELL_HEIGHT - 2, x + width * CELL_WIDTH, y + CELL_HEIGHT - 2], fill=foreground
        )


def render_capture(capture: str, row_count: int = ROWS) -> Image.Image:
    """Renders `capture`, the output of `tmux capture-pane -e`, as an image."""
    image = Image.new(
        "RGB", (COLUMNS * CELL_WIDTH + 2 * MARGIN, row_count * CELL_HEIGHT + 2 * MARGIN), PALETTE[0]
    )
    draw = ImageDraw.Draw(image)
    style: Style = {}
    for row, line in enumerate(capture.split("\n")):
        column = 0
        for parameters, character in re.findall(r"\x1b\[([\d;]*)m|(.)", line):
            if not character:
                apply_sgr(style, parameters)
                continue
            width = 2 if unicodedata.east_asian_width(character) in "WF" else 1
            draw_cell(
                draw,
                MARGIN + column * CELL_WIDTH,
                MARGIN + row * CELL_HEIGHT,
                character,
                width,
                style,
            )
            column += width
    return image


@dataclass
class Frame:
    capture: str
    seconds: float = 0


class Recording:
    """A private tmux server and the frames captured from it."""

    def __init__(self, socket: str) -> None:
        self.socket = socket
        self.frames: list[Frame] = []

    def run_tmux(self, *arguments: str) -> str:
        command = ["tmux", "-S", self.socket, "-f", os.devnull, "-u", *arguments]
        return subprocess.check_output(command, text=True)

    def capture_frame(self) -> str:
        """Records the current screen and returns its text without SGR sequences."""
        start_time = time.monotonic()
        time.sleep(0.08)
        capture = self.run_tmux("capture-pane", "-p", "-e", "-N")
        if not self.frames or self.frames[-1].capture != capture:
            self.frames.append(Frame(capture))
        self.frames[-1].seconds += time.monotonic() - start_time
        return re.sub(r"\x1b\[[\d;]*m", "", capture)

    def record_until(self, pattern: str, hold_seconds: float) -> str:
        """Records until `pattern` matches, then for `hold_seconds`. Returns the last capture."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not re.search(pattern, screen := self.capture_frame()):
            if time.monotonic() > deadline:
                sys.exit(f"timed out waiting for {pattern!r}:\n{screen}")
        deadline = time.monotonic() + hold_seconds
        while time.monotonic() < deadline:
            self.capture_frame()
        return self.frames[-1].capture

    def press_key(self, key: str) -> None:
        self.run_tmux("send-keys", key)


def record_demo(recording: Recording, binary: Path) -> dict[str, str]:
    """Runs the demo and returns the capture of each screenshot, keyed by file stem."""
    recording.run_tmux(
        "new-session",
        "-d",
        "-x",
        str(COLUMNS),
        "-y",
        str(ROWS),
        "env",
        "-u",
        "NO_COLOR",
        str(binary),
        "demo",
    )
    recording.record_until("Enter send", 2)
    del recording.frames[:-1]
    recording.press_key("Enter")
    recording.record_until(r"\[ Review \]", 1.5)
    recording.press_key("Enter")
    review = recording.record_until("y apply", 3)
    recording.press_key("y")
    recording.record_until(r"(?s)FAILED.*\[ Review \]", 3)
    recording.press_key("C-y")
    return {"review": review, "screen": recording.record_until("done and verified", 4)}


def main() -> None:
    output_directory = Path(__file__).resolve().parent
    binary = Path(
        sys.argv[1]
        if len(sys.argv) > 1
        else output_directory.parent.parent / "target/release/surety"
    ).resolve()
    with tempfile.TemporaryDirectory() as temp_directory:
        recording = Recording(f"{temp_directory}/tmux")
        try:
            screenshots = record_demo(recording, binary)
        finally:
            recording.run_tmux("kill-server")
    for name, capture in screenshots.items():
        render_capture(capture).save(output_directory / f"{name}.png", optimize=True)
    images = [render_capture(frame.capture) for frame in recording.frames]
    # A shared palette lets the GIF encoder store only the pixels that differ between frames.
    sample = render_capture(
        "\n".join(frame.capture.rstrip("\n") for frame in recording.frames[::8]),
        ROWS * len(images[::8]),
    )
    palette = sample.quantize(128, Image.Quantize.MAXCOVERAGE)
    first, *rest = [image.quantize(palette=palette, dither=Image.Dither.NONE) for image in images]
    durations = [round(frame.seconds * 1000) for frame in recording.frames]
    first.save(
        output_directory / "task.gif",
        save_all=True,
        append_images=rest,
        duration=durations,
        loop=0,
        optimize=True,
    )


if __name__ == "__main__":
    main()
