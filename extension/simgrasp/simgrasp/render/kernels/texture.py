"""Samples the atlas."""

from simgrasp.warp_setup import KERNEL_OPTIONS, wp

wp.set_module_options(KERNEL_OPTIONS)


@wp.func
def mipmap(texture: wp.vec2i, footprint: float) -> wp.vec2i:
    """Takes a texture's first texel and its side's logarithm to those of the level with texels `footprint` wide."""
    most = int(wp.min(1.5 / wp.max(footprint, 1.0e-9), float(1 << texture[1])))
    power = int(0)
    for step in range(4):  # A logarithm without a branch.
        power += wp.where(most >> (power + (8 >> step)) > 0, 8 >> step, 0)
    skipped = wp.uint32((4 << (2 * texture[1])) - (4 << (2 * power))) // wp.uint32(3)
    return wp.vec2i(texture[0] + int(skipped), power)


@wp.func
def place_texels(level: wp.vec2i, u: float, v: float) -> tuple[wp.vec4i, wp.vec4i]:
    """Returns the four nearest texels of a texture that repeats, and their weights in 256ths."""
    mask = (1 << level[1]) - 1
    x = int((u - wp.floor(u)) * float(256 << level[1])) - 128
    y = int((v - wp.floor(v)) * float(256 << level[1])) - 128
    lower = level[0] + (((y >> 8) & mask) << level[1])
    upper = level[0] + ((((y >> 8) + 1) & mask) << level[1])
    left = (x >> 8) & mask
    right = (left + 1) & mask
    both = ((x & 255) * (y & 255)) >> 8
    weights = wp.vec4i(256 - (x & 255) - (y & 255) + both, (x & 255) - both, (y & 255) - both, both)
    return wp.vec4i(lower + left, lower + right, upper + left, upper + right), weights


@wp.func
def mix_texels(texels: wp.vec4i, weights: wp.vec4i) -> wp.vec3i:
    """Returns the colour in quarters of a byte's step."""
    color = wp.vec3i()
    for channel in range(3):
        for corner in range(4):
            color[channel] += ((texels[corner] >> (8 * channel)) & 255) * weights[corner]
        color[channel] >>= 6
    return color
