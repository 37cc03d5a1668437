import cv2
import numpy as np
import pypdfium2
import pytest

from simgrasp.locate.frames import Frame
from simgrasp.locate.sheet import RIM, write_sheet


@pytest.fixture
def photograph_sheet(tmp_path):
    """Prints the sheet with PDFium, joins its pages, and photographs it with OpenCV's camera model."""

    def photograph(config, rig, paper="a4"):
        path, scale = tmp_path / f"{len(list(tmp_path.iterdir()))}.pdf", 4000  # Pixels a metre.
        write_sheet(path, config, paper)
        (width, height), rim = np.rint(scale * rig.size).astype(int), round(scale * RIM)
        joined, x, y = np.full((2 * height, 3 * width, 3), 255, np.uint8), 0, 0
        for page in pypdfium2.PdfDocument(path):
            size = np.rint(np.array(page.get_size()) / 72 * 0.0254 * scale).astype(int)
            image = cv2.resize(page.render(scale * 0.0254 / 72).to_numpy()[..., :3], size, interpolation=cv2.INTER_AREA)
            part = image[::-1][rim:-rim, rim:-rim]
            joined[y : y + len(part), x : x + part.shape[1]] = part
            x, y = (x + part.shape[1], y) if x + part.shape[1] < width else (0, y + len(part))
        fine, pose = (
            rig.camera.resized(3 * rig.camera.width, 3 * rig.camera.height),
            np.linalg.inv(rig.world_from_camera),
        )
        corners = np.insert(rig.corners(), 2, 0, axis=1)
        pixels = cv2.projectPoints(corners, cv2.Rodrigues(pose[:3, :3])[0], pose[:3, 3], fine.matrix, None)[0]
        on_paper = scale * (rig.corners() - rig.workspace[0]) - 0.5
        homography = cv2.findHomography(on_paper, pixels)[0]
        seen = cv2.warpPerspective(joined, homography, (fine.width, fine.height), borderValue=(200, 200, 200))
        return Frame(cv2.resize(seen, (rig.camera.width, rig.camera.height), interpolation=cv2.INTER_AREA))

    return photograph
