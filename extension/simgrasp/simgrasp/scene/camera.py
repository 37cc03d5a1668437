"""Cameras with OpenCV's conventions and lens models."""

from dataclasses import dataclass, replace

import numpy as np

WIDEST = np.radians(75)
"""The largest angle between a ray and the optical axis."""
FILM_WIDTH = 20.955
"""USD's default [mm]."""


@dataclass(frozen=True)
class Camera:
    """Intrinsics in pixels. Pixel centres lie on whole numbers; x is right, y down and z forward."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()
    """OpenCV's k1, k2, p1, p2, k3, k4, k5, k6, s1, s2, s3, s4, as far as they go. For a fisheye, k1 to k4."""
    fisheye: bool = False

    @property
    def is_pinhole(self) -> bool:
        """Whether straight lines stay straight."""
        return not self.fisheye and not any(self.distortion)

    @property
    def matrix(self) -> np.ndarray:
        """K"""
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]], float)

    def resized(self, width: int, height: int) -> "Camera":
        """Returns the camera whose images are this one's, resized without cropping."""
        x, y = width / self.width, height / self.height
        cx, cy = (self.cx + 0.5) * x - 0.5, (self.cy + 0.5) * y - 0.5
        return replace(self, width=width, height=height, fx=self.fx * x, fy=self.fy * y, cx=cx, cy=cy)

    def film_back(self) -> tuple[float, tuple[float, float], tuple[float, float]]:
        """Returns the pinhole as USD describes one [mm]: the focal length, the aperture, and its offset, y up."""
        focal = FILM_WIDTH * self.fx / self.width
        offset = ((self.width - 1) / 2 - self.cx) / self.fx, (self.cy - (self.height - 1) / 2) / self.fy
        return focal, (FILM_WIDTH, focal * self.height / self.fy), (focal * offset[0], focal * offset[1])

    def pixels(self) -> np.ndarray:
        """Returns (H, W, 2): the x and y of each pixel's centre."""
        return np.stack(np.meshgrid(np.arange(self.width), np.arange(self.height)), -1).astype(float)

    def project(self, points: np.ndarray) -> np.ndarray:
        """Returns the pixels (..., 2) at which points (..., 3) in front of the camera appear."""
        flat = points[..., :2] / points[..., 2:]
        radius = np.maximum(np.linalg.norm(flat, axis=-1, keepdims=True), 1e-12)
        return (flat * self._radial(radius) / radius + self._tangential(flat)) * (self.fx, self.fy) + (self.cx, self.cy)

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        """Returns the points (..., 3) at a depth of 1 that appear at `pixels` (..., 2).

        A fitted polynomial may turn back before the image's corners. Pixels past that get its last ray.
        """
        flat = seen = (pixels - (self.cx, self.cy)) / (self.fx, self.fy)
        if not self.is_pinhole:
            true = np.tan(np.linspace(0, WIDEST, 4096))
            bent = self._radial(true)
            rising = np.logical_and.accumulate(np.diff(bent, prepend=-1) > 0)
            flat = 0 * seen
            for _ in range(1 if self.fisheye else 6):
                rest = seen - self._tangential(flat)
                radius = np.maximum(np.hypot(rest[..., :1], rest[..., 1:]), 1e-12)
                flat = rest * (np.interp(radius, bent[rising], true[rising]) / radius)
        return np.concatenate([flat, np.ones_like(flat[..., :1])], -1)

    def _radial(self, radius: np.ndarray) -> np.ndarray:
        k, polynomial = (*self.distortion, *[0.0] * 12), np.polynomial.polynomial.polyval
        if self.fisheye:
            return np.arctan(radius) * polynomial(np.arctan(radius) ** 2, (1, *k[:4]))
        return radius * polynomial(radius**2, (1, k[0], k[1], k[4])) / polynomial(radius**2, (1, *k[5:8]))

    def _tangential(self, flat: np.ndarray) -> np.ndarray:
        if self.fisheye:
            return 0 * flat
        _, _, p1, p2, _, _, _, _, s1, s2, s3, s4 = (*self.distortion, *[0.0] * 12)[:12]
        x, y = flat[..., 0], flat[..., 1]
        square = x * x + y * y
        along_x = 2 * p1 * x * y + p2 * (square + 2 * x * x) + (s1 + s2 * square) * square
        along_y = 2 * p2 * x * y + p1 * (square + 2 * y * y) + (s3 + s4 * square) * square
        return np.stack([along_x, along_y], -1)


BAXTER_CAMERA = Camera(640, 400, 403.15, 403.94, 331.31, 205.82)
"""As one real Baxter's hand camera reported itself, less its slight distortion."""
BAXTER_DISTORTION = (0.0291, -0.0837, -0.0011, 0.0026, 0.0325)
