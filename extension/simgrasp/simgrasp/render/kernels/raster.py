"""Draws triangles into a buffer, and reads what each sample hit.

A projected point is (u z, v z, z): its sample coordinates times its depth. In that form a triangle that
crosses the camera's plane needs no clipping. A buffer's entry holds the inverse depth above the triangle's
index, so that the largest entry is the nearest triangle, and 0 is none.
"""

from simgrasp.render.kernels.records import BLOCK, Block, Face, Job, View
from simgrasp.render.protocol import NEAR, NOTHING, TABLE
from simgrasp.warp_setup import KERNEL_OPTIONS, wp

wp.set_module_options(KERNEL_OPTIONS)

INDEX_BITS = 26
INDEX_MASK = (1 << INDEX_BITS) - 1
NEARNESS_SCALE = 1.0e7
LARGE = -1
"""In place of the covered samples of a triangle whose bounds exceed 4 x 4."""
Vectors = wp.types.matrix((3, BLOCK), float)
Bounds = wp.types.matrix((4, BLOCK), float)
Lanes = wp.types.vector(BLOCK, int)


@wp.func
def _columns(a: wp.vec3, b: wp.vec3, c: wp.vec3) -> tuple[wp.vec3, wp.vec3, wp.vec3]:
    return wp.vec3(a[0], b[0], c[0]), wp.vec3(a[1], b[1], c[1]), wp.vec3(a[2], b[2], c[2])


@wp.func
def _put(value: float, face: int, image: int, row: int, column: int, buffer: wp.array3d[wp.int64]) -> None:
    nearness = wp.where(value > 0.0 and value < 1.0 / NEAR, int(value * NEARNESS_SCALE), -1)
    wp.atomic_max(buffer, image, row, column, (wp.int64(nearness) << wp.int64(INDEX_BITS)) | wp.int64(face))


@wp.func
def _bounds(a: wp.vec3, b: wp.vec3, c: wp.vec3, last: wp.vec2) -> wp.vec4:
    """Returns the first column and row that a triangle may cover, and how many more. That is negative for none."""
    xs, ys, depth = _columns(a, b, c)
    beside = wp.min(wp.min(wp.max(xs), wp.max(ys)), wp.min(wp.max(depth * last[0] - xs), wp.max(depth * last[1] - ys)))
    hidden = wp.min(wp.min(beside, wp.max(depth) - NEAR), -wp.dot(wp.cross(b - a, c - a), a) - 1.0e-30) < 0.0
    ahead = wp.min(depth) >= NEAR  # One that passes the camera may be anywhere.
    inverse = wp.cw_div(wp.vec3(1.0), wp.max(depth, wp.vec3(NEAR)))
    xs = wp.cw_mul(xs, inverse)
    ys = wp.cw_mul(ys, inverse)
    left = wp.where(ahead, wp.max(wp.ceil(wp.min(xs)), 0.0), 0.0)
    top = wp.where(ahead, wp.max(wp.ceil(wp.min(ys)), 0.0), 0.0)
    right = wp.where(ahead, wp.min(wp.floor(wp.max(xs)), last[0]), last[0])
    bottom = wp.where(ahead, wp.min(wp.floor(wp.max(ys)), last[1]), last[1])
    return wp.vec4(left, top, wp.where(hidden, -1.0, right - left), bottom - top)


@wp.func
def _covered(bounds: wp.vec4, along_x: wp.vec3, along_y: wp.vec3, edges: wp.vec3) -> int:
    """Returns a bit for each sample inside, by rows of 4. There no edge's function of x, y and 1 is negative."""
    bits = int(0)
    for y in range(4):
        for x in range(4):
            bits |= wp.where(wp.min(edges + along_y * float(y) + along_x * float(x)) >= 0.0, 1 << (4 * y + x), 0)
    columns = (2 << int(wp.clamp(bounds[2], 0.0, 3.0))) - 1
    bits &= (0x1111 * columns) & ((16 << (4 * int(wp.clamp(bounds[3], 0.0, 3.0)))) - 1)
    return wp.where(wp.min(bounds[2], bounds[3]) < 0.0, 0, wp.where(wp.max(bounds[2], bounds[3]) > 3.0, LARGE, bits))


@wp.func
def _fill(
    bounds: wp.vec4,
    along_x: wp.vec3,
    along_y: wp.vec3,
    edges: wp.vec3,
    nearness: wp.vec3,
    face: int,
    image: int,
    buffer: wp.array3d[wp.int64],
) -> None:
    """Draws a large triangle, from one end of each row to the other."""
    left = wp.max(int(bounds[0]), 0)
    top = wp.max(int(bounds[1]), 0)
    slopes = wp.vec3()
    for edge in range(3):
        slopes[edge] = -1.0 / wp.where(along_x[edge] == 0.0, 1.0e-20, along_x[edge])
    for row in range(int(bounds[3]) + 1):
        crossings = wp.cw_mul(edges + along_y * float(row), slopes)
        first = float(0.0)
        last = bounds[2]
        for edge in range(3):
            first = wp.max(first, wp.where(slopes[edge] < 0.0, crossings[edge], 0.0))
            last = wp.min(last, wp.where(slopes[edge] > 0.0, crossings[edge], 1.0e9))
        column = int(wp.ceil(wp.min(first, 1.0e9)))
        while float(column) <= last:
            value = wp.dot(nearness, wp.vec3(float(column), float(row), 1.0))
            _put(value, face, image, top + row, left + column, buffer)
            column += 1


@wp.kernel
def rasterize(
    blocks: wp.array[Block],
    jobs: wp.array2d[Job],
    first_image: int,
    stripes: int,
    buffer: wp.array3d[wp.int64],
) -> None:
    """One thread an image, a mesh, and a share of that mesh's blocks."""
    image, part, stripe = wp.tid()
    job = jobs[first_image + image, part]
    last = wp.vec2(float(buffer.shape[2] - 1), float(buffer.shape[1] - 1))
    along_x, along_y, edges, planes = Vectors(), Vectors(), Vectors(), Vectors()
    bounds, covered, drawn = Bounds(), Lanes(), Lanes()
    for number in range(job.first + stripe, job.end, stripes):
        block = blocks[number]
        for i in range(BLOCK):  # It has no branch, so a CPU does many triangles at once.
            a = wp.transform_point(job.image_from_body, wp.vec3(block[0, i], block[1, i], block[2, i]))
            b = wp.transform_point(job.image_from_body, wp.vec3(block[3, i], block[4, i], block[5, i]))
            c = wp.transform_point(job.image_from_body, wp.vec3(block[6, i], block[7, i], block[8, i]))
            box = _bounds(a, b, c, last)
            # Measuring from the bounds' corner keeps the edges of small triangles exact enough to meet.
            origin = wp.vec3(box[0], box[1], 0.0)
            a -= origin * a[2]
            b -= origin * b[2]
            c -= origin * c[2]
            of_x, of_y, of_one = _columns(wp.cross(c, b), wp.cross(a, c), wp.cross(b, a))
            normal = wp.cross(b - a, c - a)
            plane = normal * (1.0 / wp.min(wp.dot(normal, a), -1.0e-30))
            of_one += wp.abs(of_x) * 1.0e-4
            covered[i] = _covered(box, of_x, of_y, of_one)
            bounds[3, i] = box[3]
            for k in range(3):
                bounds[k, i] = box[k]
                along_x[k, i] = of_x[k]
                along_y[k, i] = of_y[k]
                edges[k, i] = of_one[k]
                planes[k, i] = plane[k]
        count = int(0)
        for i in range(BLOCK):
            drawn[count] = i
            count += int(covered[i] != 0)
        for index in range(count):
            i = drawn[index]
            bits = covered[i]
            plane = wp.vec3(planes[0, i], planes[1, i], planes[2, i])
            box = wp.vec4(bounds[0, i], bounds[1, i], bounds[2, i], bounds[3, i])
            if bits == LARGE:
                of_x = wp.vec3(along_x[0, i], along_x[1, i], along_x[2, i])
                of_y = wp.vec3(along_y[0, i], along_y[1, i], along_y[2, i])
                of_one = wp.vec3(edges[0, i], edges[1, i], edges[2, i])
                _fill(box, of_x, of_y, of_one, plane, number * BLOCK + i, image, buffer)
            while bits > 0:
                bit = bits & -bits
                bits ^= bit
                x = int(bit & 0xAAAA != 0) + 2 * int(bit & 0xCCCC != 0)
                y = int(bit & 0xF0F0 != 0) + 2 * int(bit & 0xFF00 != 0)
                value = wp.dot(plane, wp.vec3(float(x), float(y), 1.0))
                _put(value, number * BLOCK + i, image, int(box[1]) + y, int(box[0]) + x, buffer)


@wp.func
def nearness_of(entry: wp.int64) -> float:
    return float(int(entry >> wp.int64(INDEX_BITS))) * (1.0 / NEARNESS_SCALE)


@wp.func
def is_on_table(view: View, table: wp.vec3) -> bool:
    return (
        wp.abs(table[0]) < view.table_half_size[0] * table[2] and wp.abs(table[1]) < view.table_half_size[1] * table[2]
    )


@wp.func
def hit(
    view: View, lookup: wp.array2d[wp.vec2i], buffer: wp.array3d[wp.int64], image: int, row: int, column: int
) -> tuple[int, wp.vec3]:
    """Returns a sample's face, `TABLE` or `NOTHING`; then its column and row in the buffer, and its inverse depth."""
    place = wp.vec2i(column, row)
    if lookup.shape[0] > 0:
        place = lookup[row, column]
    entry = buffer[image, place[1], place[0]]
    sample = wp.vec3(float(place[0]), float(place[1]), 1.0)
    table = view.table_from_sample * sample
    sample[2] = nearness_of(entry)
    found = wp.where(entry > wp.int64(0), int(entry & wp.int64(INDEX_MASK)), NOTHING)
    if table[2] > sample[2] and is_on_table(view, table):
        sample[2] = table[2]
        found = TABLE
    return found, sample


@wp.kernel
def measure(
    faces: wp.array[Face],
    lookup: wp.array2d[wp.vec2i],
    views: wp.array[View],
    first_image: int,
    buffer: wp.array3d[wp.int64],
    depth: wp.array3d[float],
    body: wp.array3d[wp.int16],
) -> None:
    """One thread a row of pixels."""
    image, y = wp.tid()
    view = views[first_image + image]
    for x in range(depth.shape[2]):
        found, sample = hit(view, lookup, buffer, image, y, x)
        depth[first_image + image, y, x] = wp.where(found == NOTHING, 0.0, 1.0 / wp.max(sample[2], 1.0e-9))
        if found >= 0:
            found = faces[found].body
        body[first_image + image, y, x] = wp.int16(found)
