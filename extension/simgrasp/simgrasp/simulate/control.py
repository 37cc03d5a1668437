"""PID control of joints by position, trajectory, velocity, acceleration or effort. Each joint has its own mode."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicHermiteSpline, PchipInterpolator

from simgrasp.errors import InputError, unknown
from simgrasp.physics.protocol import RATE, State
from simgrasp.scene.model import Articulation

Joints = Sequence[str] | None


class Controller:
    """Turns commands into the drives' targets. A command holds until the next one for that joint.

    A joint's effort is p e + i (the integral of e) + d e', up to its limit, where e is the distance to a
    reference that the command moves. Values are (joints,) or (N, joints), in metres or radians, for the joints
    named; the default is all of `names`. Mimic joints follow their leaders.
    """

    def __init__(self, robot: Articulation, start: State) -> None:
        self._robot, self._all = robot, [joint.name for joint in robot.joints]
        self.names = [joint.name for joint in robot.joints if joint.mimic is None]
        self._leaders = [self._all.index(joint.mimic.leader if joint.mimic else joint.name) for joint in robot.joints]
        drives = [(it.drive.stiffness, it.drive.damping, it.drive.max_force, *it.limits) for it in robot.joints]
        self._p, self._d, self._strongest, self._least, self._most = np.reshape(drives, (-1, 5)).T.copy()
        self._i = np.zeros_like(self._p)
        self.hold(start)

    def hold(self, state: State) -> None:
        """Keeps every joint where `state` has it."""
        self._state, self._position, self._steps = state, state.joints.copy(), 0
        self._speed, self._acceleration, self._effort, self._integral = np.zeros((4, *state.joints.shape))
        self._modes = np.full(len(self._all), "position", object)
        self._paths: dict[int, CubicHermiteSpline] = {}

    def set_gains(
        self, p: ArrayLike | None = None, i: ArrayLike | None = None, d: ArrayLike | None = None, joints: Joints = None
    ) -> None:
        """Changes those gains that are given, in N/m, N/(m s) and N s/m, or the same with N m and radians."""
        columns = self._columns(joints)
        gains = [old[columns] if new is None else new for old, new in ((self._p, p), (self._i, i), (self._d, d))]
        p, i, d = (self._checked(gain, (len(columns),)) for gain in gains)
        if (p <= 0).any() or (i < 0).any() or (d < 0).any():
            raise InputError("The gain p must be above zero, and i and d not below it. For no servo, use effort().")
        self._p[columns], self._i[columns], self._d[columns] = p, i, d

    def position(self, values: ArrayLike, joints: Joints = None, *, seconds: float = 0.0) -> None:
        """Goes to positions: at once, or smoothly in `seconds`. One past a joint's limit presses on it."""
        if seconds:
            return self.trajectory([seconds], self._values(values, joints)[None], joints)
        values = self._values(values, joints)
        self._position[:, self._begin("position", joints)] = values

    def trajectory(self, seconds: ArrayLike, waypoints: ArrayLike, joints: Joints = None) -> None:
        """Passes each waypoint at its time from now, without overshoot, and stops at the last."""
        times = self._checked(seconds, (np.size(seconds),))
        if not len(times) or (np.diff(times, prepend=0) <= 0).any() or np.shape(waypoints)[:1] != times.shape:
            raise InputError("A trajectory needs rising times above zero, and one waypoint for each.")
        points = [self._values(waypoint, joints) for waypoint in np.asarray(waypoints)]
        speeds, columns = self._speed.copy(), self._begin("trajectory", joints)
        times, path = self._steps / RATE + np.append(0, times), np.array([self._position[:, columns], *points])
        slopes = PchipInterpolator(times, path)(times, 1)
        slopes[0], slopes[-1] = speeds[:, columns], 0
        self._paths |= {at: CubicHermiteSpline(times, path[..., i], slopes[..., i]) for i, at in enumerate(columns)}

    def velocity(self, values: ArrayLike, joints: Joints = None) -> None:
        """Moves at speeds, as far as the joints' limits."""
        values = self._values(values, joints)
        self._speed[:, self._begin("velocity", joints)] = values

    def acceleration(self, values: ArrayLike, joints: Joints = None) -> None:
        """Gains speed, from what was last commanded."""
        values, speeds = self._values(values, joints), self._speed.copy()
        columns = self._begin("velocity", joints)
        self._speed[:, columns], self._acceleration[:, columns] = speeds[:, columns], values

    def effort(self, values: ArrayLike, joints: Joints = None) -> None:
        """Turns the servo off and pushes [N or N m], up to the joints' limits."""
        values = self._values(values, joints)
        self._effort[:, self._begin("effort", joints)] = values

    def all_joints(self, values: ArrayLike) -> np.ndarray:
        """Returns the positions (N, joints) of all joints, given those of `names`."""
        positions = np.zeros_like(self._position)
        positions[:, self._columns(None)] = self._values(values, None)
        return self._robot.with_mimics(positions)

    def drive_gains(self) -> tuple[np.ndarray, np.ndarray]:
        """Returns the stiffness and damping that the engine's drives need now."""
        served = self._modes[self._leaders] != "effort"
        return self._p * served, self._d * served

    @property
    def needs_feedback(self) -> bool:
        """Whether `advance` must see the state after every step."""
        return bool(self._i.any() or (self._modes == "velocity").any())

    def advance(self, state: State) -> tuple[np.ndarray, np.ndarray]:
        """Returns the targets and the efforts (N, joints) for one step."""
        self._steps += 1
        self.observe(state)
        for column, path in self._paths.items():
            time = min(self._steps / RATE, path.x[-1])
            self._position[:, column], self._speed[:, column] = path(time), path(time, 1)
        moving = self._modes == "velocity"
        speed = self._speed + self._acceleration / RATE
        free = self._position + (self._speed + speed) / 2 / RATE
        # A blocked joint must not fall ever further behind its reference, and then leap.
        slack = self._strongest / self._p + 4 * np.abs(speed) / RATE
        reference = np.clip(np.clip(free, state.joints - slack, state.joints + slack), self._least, self._most)
        speed[(free < self._least) | (free > self._most)] = 0
        self._position[:, moving], self._speed[:, moving] = reference[:, moving], speed[:, moving]

        error = self._position - self._speed / RATE - state.joints
        self._integral = np.clip(self._integral + self._i * error / RATE, -self._strongest, self._strongest)
        # The engine damps the joint's own speed, so the rest of the law goes into its target.
        position, behind = (
            self._robot.with_mimics(self._position),
            self._robot.with_mimics(self._position - self._speed),
        )
        targets = position + (self._d * (position - behind) + self._integral) / self._p
        return targets, np.clip(self._effort, -self._strongest, self._strongest)

    def observe(self, state: State) -> None:
        """Notes where the joints are, from which one that leaves effort control starts."""
        self._state = state

    def _begin(self, mode: str, joints: Joints) -> list[int]:
        columns = self._columns(joints)
        for column in columns:
            self._paths.pop(column, None)
            if self._modes[column] == "effort":
                self._position[:, column], self._integral[:, column] = self._state.joints[:, column], 0
        self._modes[columns] = mode
        self._speed[:, columns] = self._acceleration[:, columns] = self._effort[:, columns] = 0
        return columns

    def _columns(self, joints: Joints) -> list[int]:
        names = self.names if joints is None else [joints] if isinstance(joints, str) else joints
        for name in set(names) - set(self.names):
            raise unknown("driven joint", name, self.names)
        return [self._all.index(name) for name in names]

    def _values(self, values: ArrayLike, joints: Joints) -> np.ndarray:
        return self._checked(values, (len(self._position), len(self._columns(joints))))

    @staticmethod
    def _checked(values: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
        try:
            return np.broadcast_to(np.asarray_chkfinite(values, float), shape)
        except ValueError:
            raise InputError(f"Expected {shape[-1]} finite numbers, one a joint, not {values!r}.") from None
