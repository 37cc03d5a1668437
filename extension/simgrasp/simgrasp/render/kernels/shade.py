"""Turns a buffer into an image.

A fragment is what one pixel shows of one surface, and is shaded once. A row's fragments are gathered in lanes, which
then pass through short loops. Those that read no array have no branch either, so a CPU does many lanes at once.
Warp's `range` of a variable, or a `vec2`, in one of those would keep the compiler from vectorizing it.
"""

from simgrasp.render.kernels.lighting import light, lit_share, place_shadow
from simgrasp.render.kernels.raster import INDEX_BITS, hit
from simgrasp.render.kernels.records import Look, Scene, View
from simgrasp.render.kernels.texture import mipmap, mix_texels, place_texels
from simgrasp.render.protocol import NOTHING, TABLE
from simgrasp.scene.color import STEPS
from simgrasp.warp_setup import KERNEL_OPTIONS, wp

wp.set_module_options(KERNEL_OPTIONS)

LANES = 96
SMOOTH = 0.85
"""Faces of one mesh whose normals have a greater cosine are one surface, within a pixel."""
Ints, Floats = wp.types.vector(LANES, int), wp.types.vector(LANES, float)
Pairs, Triples = wp.types.matrix((2, LANES), float), wp.types.matrix((3, LANES), float)
Fours = wp.types.matrix((4, LANES), int)


@wp.func
def _bare_columns(scene: Scene, view: View, y: int, width: int) -> wp.vec2i:
    """Returns the first and the end of a pinhole's pixels whose samples all meet the table, if nothing is nearer."""
    side = float(scene.side)
    first = float(0.0)
    last = wp.where(scene.lookup.shape[0] > 0, -1.0, side * float(width))
    for edge in range(4):
        axis = view.table_from_sample[edge // 2] * float(2 * (edge % 2) - 1)
        line = view.table_from_sample[2] * view.table_half_size[edge // 2] + axis
        rest = line[2] + line[1] * side * float(y) + wp.min(line[1] * (side - 1.0), 0.0)
        crossing = wp.clamp(-rest / wp.where(line[0] == 0.0, 1.0e-20, line[0]), -2.0, 1.0e6)
        first = wp.where(line[0] >= 0.0, wp.max(first, crossing), first)
        last = wp.where(line[0] < 0.0, wp.min(last, crossing), last)
    on_table = wp.min(view.table_half_size) > 0.0
    return wp.vec2i(int(wp.ceil(first / side)), wp.where(on_table, int(wp.floor(last / side)), 0))


@wp.func
def _is_one_surface(scene: Scene, view: View, found: int, nearness: float, other: int, other_nearness: float) -> bool:
    if found == other or wp.min(found, other) < 0:
        return found == other
    a = scene.facets[found]
    b = scene.facets[other]
    is_near = wp.abs(other_nearness - nearness) < 3.0 * view.pixel_angle * nearness
    return is_near and a[3] == b[3] and a[0] * b[0] + a[1] * b[1] + a[2] * b[2] > SMOOTH


@wp.kernel
def shade(
    scene: Scene,
    looks: wp.array[Look],
    views: wp.array[View],
    body_from_world: wp.array2d[wp.mat44],
    first_image: int,
    buffer: wp.array3d[wp.int64],
    shadows: wp.array3d[wp.int64],
    rgb: wp.array3d[wp.vec3ub],
) -> None:
    """One thread a row."""
    image, y = wp.tid()
    look = looks[first_image + image]
    view = views[first_image + image]
    side = scene.side
    width = rgb.shape[2]
    bare = _bare_columns(scene, view, y, width)
    table = scene.atlas.index[look.table_surface]
    backdrop = scene.atlas.index[look.backdrop_surface]
    glow = wp.cw_mul(look.backdrop_tint, look.backdrop_light)
    middle = 0.5 * float(side - 1)

    founds, pixels, on_faces, starts, powers, limits = Ints(), Ints(), Ints(), Ints(), Ints(), Ints()
    shares, footprints, glosses = Floats(), Floats(), Floats()
    samples, points, normals, albedos = Triples(), Triples(), Triples(), Triples()
    uvs, places = Pairs(), Pairs()
    texels, weights, around = Fours(), Fours(), Fours()
    x = int(0)
    while x < width:
        count = int(0)
        while x < width and count + side * side <= LANES:
            entries = wp.int64(1)
            if x >= bare[0] and x < bare[1]:
                entries = wp.int64(0)
                for row in range(y * side, (y + 1) * side):
                    for column in range(x * side, (x + 1) * side):
                        entries |= buffer[image, row, column]
            if entries == wp.int64(0):
                founds[count] = TABLE
                pixels[count] = x
                shares[count] = 1.0
                samples[0, count] = float(x * side) + middle
                samples[1, count] = float(y * side) + middle
                count += 1
            else:
                own = int(count)
                for row in range(y * side, (y + 1) * side):
                    for column in range(x * side, (x + 1) * side):
                        found, sample = hit(view, scene.lookup, buffer, image, row, column)
                        i = int(own)
                        while i < count:
                            if _is_one_surface(scene, view, founds[i], footprints[i], found, sample[2]):
                                break
                            i += 1
                        if i == count:
                            founds[i] = found
                            pixels[i] = x
                            footprints[i] = sample[2]  # Until its footprint is known, that of its first sample.
                            shares[i] = 0.0
                            for k in range(3):
                                samples[k, i] = 0.0
                            count += 1
                        shares[i] += 1.0
                        for k in range(3):
                            samples[k, i] += sample[k]
                for i in range(own, count):  # Over one plane, the mean inverse depth is that of the centre.
                    for k in range(3):
                        samples[k, i] *= 1.0 / shares[i]
                    shares[i] *= 1.0 / float(side * side)
            x += 1
        lanes = (count + 15) & ~15

        # All are first taken for the table, or for the backdrop: a cube at infinity with its texture on each face.
        i = int(0)
        while i < lanes:
            sample = wp.vec3(samples[0, i], samples[1, i], 1.0)
            ray = view.ray_from_sample * sample
            flat = view.table_from_sample * sample
            is_far = founds[i] == NOTHING
            distance = 1.0 / wp.max(wp.where(founds[i] >= 0, samples[2, i], flat[2]), 1.0e-4)
            repeats = distance / look.table_period
            far = ray * (0.5 / wp.max(wp.abs(ray)))
            slant = wp.sqrt(wp.abs(ray[2]) + 1.0e-12)
            footprints[i] = view.pixel_angle * wp.where(is_far, 1.0, repeats / slant)
            starts[i] = wp.where(is_far, backdrop[0], table[0])
            powers[i] = wp.where(is_far, backdrop[1], table[1])
            glosses[i] = look.table_specular
            for k in range(2):
                uvs[k, i] = wp.where(is_far, far[k] + far[k + 1], flat[k] * repeats + look.table_shift[k])
            for k in range(3):
                points[k, i] = view.eye[k] + ray[k] * distance
                normals[k, i] = float(k == 2)
                albedos[k, i] = wp.where(is_far, glow[k], look.table_tint[k])
            i += 1

        faces = int(0)
        i = int(0)
        while i < count:
            on_faces[faces] = i
            faces += int(founds[i] >= 0)
            i += 1
        for index in range(faces):
            i = on_faces[index]
            face = scene.faces[founds[i]]
            matrix = body_from_world[first_image + image, face.body]
            offset = wp.transform_point(matrix, wp.vec3(points[0, i], points[1, i], points[2, i])) - face.origin
            second = wp.dot(face.second, offset)
            third = wp.dot(face.third, offset)
            corners = wp.max(wp.vec3(1.0 - second - third, second, third), wp.vec3(0.0))
            corners *= 1.0 / (corners[0] + corners[1] + corners[2])
            normal = wp.transform_vector(wp.transpose(matrix), face.normals * corners)
            tint = wp.where(face.body < scene.links, look.robot_tint, look.object_tint)
            albedo = wp.cw_mul(face.colors * corners, tint)
            texture = scene.atlas.index[face.texture]
            starts[i] = texture[0]
            powers[i] = texture[1]
            uvs[0, i] = wp.dot(face.u, corners)
            uvs[1, i] = wp.dot(face.v, corners)
            footprints[i] = view.pixel_angle * face.uv_per_metre / samples[2, i]
            glosses[i] = look.specular
            for k in range(3):
                normals[k, i] = normal[k]
                albedos[k, i] = albedo[k]

        i = int(0)
        while i < lanes:
            normal = wp.vec3(normals[0, i], normals[1, i], normals[2, i])
            normal *= 1.0 / wp.sqrt(wp.dot(normal, normal) + 1.0e-20)
            clearance = wp.where(founds[i] >= 0, 1.5 * view.shadow_texel, 0.0)
            lifted = wp.vec3(points[0, i], points[1, i], points[2, i]) + normal * clearance
            across, down, limit = place_shadow(view, lifted)
            level = mipmap(wp.vec2i(starts[i], powers[i]), footprints[i])
            nearest, nearest_weights = place_texels(level, uvs[0, i], uvs[1, i])
            limits[i] = limit
            places[0, i] = across
            places[1, i] = down
            for k in range(3):
                normals[k, i] = normal[k]
            for k in range(4):
                texels[k, i] = nearest[k]
                weights[k, i] = nearest_weights[k]
            i += 1

        i = int(0)
        while i < count:
            left = wp.max(int(places[0, i]), 0)
            top = wp.max(int(places[1, i]), 0)
            for k in range(4):
                texels[k, i] = scene.atlas.texels[texels[k, i] & 0x7FFFFFFF]
                around[k, i] = int(shadows[image, top + k // 2, left + k % 2] >> wp.int64(INDEX_BITS))
            i += 1
        i = int(0)
        while i < lanes:
            color = mix_texels(
                wp.vec4i(texels[0, i], texels[1, i], texels[2, i], texels[3, i]),
                wp.vec4i(weights[0, i], weights[1, i], weights[2, i], weights[3, i]),
            )
            for k in range(3):
                texels[k, i] = color[k]
            i += 1
        i = int(0)
        while i < count:
            for k in range(3):
                albedos[k, i] *= scene.atlas.to_linear[texels[k, i] & 1023]
            i += 1

        i = int(0)
        while i < lanes:
            ray = view.ray_from_sample * wp.vec3(samples[0, i], samples[1, i], 1.0)
            key, rest, highlight = light(look, wp.vec3(normals[0, i], normals[1, i], normals[2, i]), ray)
            entry = wp.vec4i(around[0, i], around[1, i], around[2, i], around[3, i])
            key *= lit_share(entry, places[0, i], places[1, i], limits[i])
            for k in range(3):
                reflected = albedos[k, i] * (key[k] + rest[k]) + key[k] * glosses[i] * highlight
                shown = wp.min(wp.max(wp.where(founds[i] == NOTHING, albedos[k, i], reflected), 0.0), 1.0)
                texels[k, i] = int(shown * shares[i] * float(16 * (STEPS - 1)))
            i += 1

        total = wp.vec3i(8)
        i = int(0)
        while i < count:
            for k in range(3):
                total[k] = wp.where(i > 0 and pixels[wp.max(i - 1, 0)] == pixels[i], total[k], 8) + texels[k, i]
            rgb[first_image + image, y, pixels[i]] = wp.vec3ub(
                scene.to_srgb[wp.clamp(total[0] >> 4, 0, STEPS - 1)],
                scene.to_srgb[wp.clamp(total[1] >> 4, 0, STEPS - 1)],
                scene.to_srgb[wp.clamp(total[2] >> 4, 0, STEPS - 1)],
            )
            i += 1
