"""The three lights, and the shadow of the first."""

from simgrasp.render.kernels.raster import NEARNESS_SCALE
from simgrasp.render.kernels.records import Look, View
from simgrasp.render.protocol import NEAR
from simgrasp.warp_setup import KERNEL_OPTIONS, wp

wp.set_module_options(KERNEL_OPTIONS)


@wp.func
def place_shadow(view: View, point: wp.vec3) -> tuple[float, float, int]:
    """Returns a point's column and row in the shadow map, and the least nearness there that would shadow it."""
    seen = wp.transform_point(view.light_from_world, point)
    inverse = 1.0 / wp.max(seen[2], NEAR)
    x = seen[0] * inverse
    y = seen[1] * inverse
    inside = wp.min(wp.min(wp.min(x, y), seen[2] - NEAR), view.shadow_last - 0.001 - wp.max(x, y)) >= 0.0
    limit = NEARNESS_SCALE * inverse * (1.0 + view.shadow_texel * inverse)
    return wp.where(inside, x, 0.0), wp.where(inside, y, 0.0), int(wp.where(inside, limit, 2.0e9))


@wp.func
def lit_share(around: wp.vec4i, x: float, y: float, limit: int) -> float:
    """Compares with the four nearest entries of the shadow map, which softens the edge."""
    upper = wp.lerp(float(around[0] < limit), float(around[1] < limit), x - wp.floor(x))
    lower = wp.lerp(float(around[2] < limit), float(around[3] < limit), x - wp.floor(x))
    return wp.lerp(upper, lower, y - wp.floor(y))


@wp.func
def light(look: Look, normal: wp.vec3, ray: wp.vec3) -> tuple[wp.vec3, wp.vec3, float]:
    """Returns Lambert's light from the key, that from the fill and a sky, and the key's Blinn-Phong highlight."""
    key = look.key_color * wp.max(wp.dot(normal, look.key_direction), 0.0)
    fill = look.fill_color * wp.max(wp.dot(normal, look.fill_direction), 0.0)
    halfway = look.key_direction - ray * (1.0 / wp.sqrt(wp.dot(ray, ray)))
    cosine = wp.max(wp.dot(normal, halfway), 0.0) / (wp.length(halfway) + 1.0e-6)
    highlight = cosine / (look.shininess * (1.0 - cosine) + cosine)  # Schlick's stand-in for the power.
    return key, fill + look.ambient_color * (0.75 + 0.25 * normal[2]), highlight
