"""The Warp kernel of the image augmentation."""

from simgrasp.warp_setup import KERNEL_OPTIONS, wp

wp.set_module_options(KERNEL_OPTIONS)


@wp.func
def _blurred_column(images: wp.array3d[wp.vec3ub], image: int, y: int, x: int, side: float) -> wp.vec3:
    above = wp.vec3(images[image, wp.max(y - 1, 0), x])
    below = wp.vec3(images[image, wp.min(y + 1, images.shape[1] - 1), x])
    return side * (above + below) + (1.0 - 2.0 * side) * wp.vec3(images[image, y, x])


@wp.kernel
def recolor_and_blur(
    images: wp.array3d[wp.vec3ub],
    matrices: wp.array[wp.mat33],
    sides: wp.array[float],
    result: wp.array3d[wp.vec3ub],
) -> None:
    """One thread a row. `sides` is the weight of each neighbour in a three-tap kernel; edges repeat."""
    image, y = wp.tid()
    width = images.shape[2]
    side = sides[image]
    matrix = matrices[image]
    middle = _blurred_column(images, image, y, 0, side)
    left = wp.vec3(middle)
    for x in range(width):
        right = _blurred_column(images, image, y, wp.min(x + 1, width - 1), side)
        color = matrix * (side * (left + right) + (1.0 - 2.0 * side) * middle) + wp.vec3(0.5)
        result[image, y, x] = wp.vec3ub(wp.min(wp.max(color, wp.vec3(0.0)), wp.vec3(255.0)))
        left = middle
        middle = right
