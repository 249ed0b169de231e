"""Writes the README's animation: python tools/make_animation.py"""

from pathlib import Path

from PIL import Image

import osimrl

FILE = Path(__file__).parent.parent / "docs" / "figures" / "stairs.gif"
SKIPPED, SHOWN = 140, 140  # steps: two strides to settle, and two to show

env = osimrl.parallel_env("amputee-stairs", render_mode="rgb_array")
policy, (observations, _) = osimrl.load_policy("amputee-stairs"), env.reset(seed=0)
frames = []
for step in range(SKIPPED + SHOWN):
    observations, *_ = env.step(policy(observations))
    if step >= SKIPPED and step % 2:
        frames.append(
            Image.fromarray(env.render())
            .resize((320, 320))
            .quantize(128, Image.Quantize.FASTOCTREE)
        )
frames[0].save(FILE, save_all=True, append_images=frames[1:], duration=40, loop=0, optimize=True)
