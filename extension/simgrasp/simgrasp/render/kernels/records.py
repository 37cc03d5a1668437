"""The structs that the kernels share."""

from simgrasp.warp_setup import wp

BLOCK = 32
"""Triangles that are set up together."""
Block = wp.types.matrix((9, BLOCK), float)
"""One column a triangle: its three corners."""


@wp.struct
class Job:
    """One mesh in one image."""

    image_from_body: wp.mat44
    first: int  # Of its blocks.
    end: int


@wp.struct
class Look:
    """The fields of `protocol.LOOK` that shading reads."""

    table_surface: int
    table_tint: wp.vec3
    table_period: float
    table_shift: wp.vec2
    table_specular: float
    backdrop_surface: int
    backdrop_tint: wp.vec3
    backdrop_light: wp.vec3
    key_direction: wp.vec3
    key_color: wp.vec3
    fill_direction: wp.vec3
    fill_color: wp.vec3
    ambient_color: wp.vec3
    specular: float
    shininess: float
    object_tint: wp.vec3
    robot_tint: wp.vec3


@wp.struct
class View:
    """What one image needs besides its look."""

    eye: wp.vec3
    ray_from_sample: wp.mat33  # Takes (u, v, 1) to a ray in the world that advances one metre of depth.
    table_from_sample: wp.mat33  # Takes it to the table's (x, y, 1), over the depth at which it meets the table.
    table_half_size: wp.vec2
    light_from_world: wp.mat44
    pixel_angle: float  # A little less than a pixel's width, which keeps textures sharp.
    shadow_texel: float  # Metres.
    shadow_last: float  # The last row and column of the shadow map that this image uses.


@wp.struct
class Face:
    """What shading needs of a triangle, in its body's frame."""

    origin: wp.vec3  # The first corner.
    second: wp.vec3  # Its product with an offset from the origin is the second corner's weight.
    third: wp.vec3
    normals: wp.mat33  # One column a corner.
    colors: wp.mat33
    u: wp.vec3
    v: wp.vec3
    uv_per_metre: float
    texture: int
    body: int


@wp.struct
class Atlas:
    """See `atlas.pack_textures`."""

    texels: wp.array[int]
    index: wp.array[wp.vec2i]
    to_linear: wp.array[float]  # By quarters of a byte's step.


@wp.struct
class Scene:
    """What shading needs in every call."""

    faces: wp.array[Face]
    facets: wp.array[wp.vec4]  # Each face's normal, then its mesh's number.
    lookup: wp.array2d[wp.vec2i]  # See `lens.Cover`. It is empty for a pinhole.
    atlas: Atlas
    to_srgb: wp.array[wp.uint8]
    links: int
    side: int  # Samples along a pixel's side.
