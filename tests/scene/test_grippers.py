import numpy as np
import pytest
import trimesh
import yourdfpy

from simgrasp.errors import InputError
from simgrasp.grasp.config import TaskConfig
from simgrasp.grasp.scripted import expert
from simgrasp.grasp.setup import load_setup
from simgrasp.grasp.task import GraspTask
from simgrasp.scene.gripper_files import REAL_BAXTER, ROBOTS, resolve_gripper
from simgrasp.scene.grippers import load_gripper
from simgrasp.scene.robots import load_robot
from simgrasp.scene.urdf import read_urdf


def test_the_built_in_hand_has_the_real_ones_measures(assets):
    ours, real = load_gripper("baxter"), load_gripper(REAL_BAXTER)
    np.testing.assert_allclose(real.gap, (0.035, 0.0767), atol=1e-4)
    np.testing.assert_allclose(real.tool_from_camera[:3, 3], (0.03825, 0.012, 0.015355 - 0.1577), atol=1e-6)
    for name in ("gap", "pad", "opened", "tool_from_camera"):
        np.testing.assert_allclose(getattr(ours, name), getattr(real, name), atol=1e-6)
    for hand in (ours, real):
        leader, follower = hand.robot.joints[-2:]
        assert (follower.mimic.leader, follower.mimic.multiplier) == (leader.name, -1)
        assert leader.drive.max_force == follower.drive.max_force == 20


def test_auto_prefers_the_real_hand(request):
    assert resolve_gripper("auto") == "baxter"
    request.getfixturevalue("assets")
    assert resolve_gripper("auto") == REAL_BAXTER


def test_an_arms_kinematics_and_mass_agree_with_yourdfpy(assets):
    path, rng = assets / "robots/ur5/ur5.urdf", np.random.default_rng(0)
    (robot, frames), reference = read_urdf(path), yourdfpy.URDF.load(str(path), load_meshes=False)
    for angles in rng.uniform(-2, 2, (3, 6)):
        reference.update_cfg({joint.name: angle for joint, angle in zip(robot.joints, angles, strict=True)})
        poses = robot.link_poses(np.eye(4), angles)
        for name, (index, link_from_frame) in frames.items():
            np.testing.assert_allclose(poses[index] @ link_from_frame, reference.get_transform(name), atol=1e-9)
    total = sum(link.inertial.mass for link in reference.robot.links if link.inertial)
    assert sum(link.mass for link in robot.links) == pytest.approx(total)


def test_fixed_links_merge_by_the_parallel_axis_theorem(tmp_path):
    mass = '<inertial><mass value="2"/><inertia ixx="1" iyy="2" izz="3" ixy="0" ixz="0" iyz="0"/></inertial>'
    (tmp_path / "pair.urdf").write_text(
        f'<robot name="pair"><link name="a">{mass}</link><link name="b">{mass}</link><joint name="j" type="fixed">'
        f'<parent link="a"/><child link="b"/><origin xyz="2 0 0" rpy="0 0 {np.pi / 2}"/></joint></robot>'
    )
    (body,) = read_urdf(tmp_path / "pair.urdf")[0].links
    np.testing.assert_allclose(body.center_of_mass, (1, 0, 0))
    np.testing.assert_allclose(body.inertia, np.diag([3, 3 + 4, 6 + 4]), atol=1e-12)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.replace('<box size="0.009 0.009 0.112"/>', '<mesh filename="gone.stl"/>'), "gone.stl"),
        (lambda text: text[: len(text) // 2], "not a valid URDF"),
        (lambda text: "", "not a valid URDF"),
    ],
)
def test_a_broken_urdf_is_refused(tmp_path, change, message):
    (tmp_path / "hand.urdf").write_text(change((ROBOTS / "baxter.urdf").read_text()))
    with pytest.raises(InputError, match=message):
        read_urdf(tmp_path / "hand.urdf")


def test_the_built_in_robotiq_and_ur5_move_as_the_real_ones(assets):
    ours, real = load_gripper("robotiq"), load_gripper("robotiq_2f85")
    np.testing.assert_allclose([real.gap, load_gripper("franka_hand").gap], [(0, 0.085), (0, 0.08)], atol=3e-4)
    for name in ("gaps", "pads", "pad_width"):
        np.testing.assert_allclose(getattr(ours.jaws, name), getattr(real.jaws, name), atol=2e-4)
    ours, real = load_robot("ur5", None), load_robot("ur5/ur5", None)
    angles = np.random.default_rng(0).uniform(-3, 3, (20, 6))
    tools = [it.articulation.link_poses(np.eye(4), angles)[:, it.tool_link] @ it.link_from_tool for it in (ours, real)]
    np.testing.assert_allclose(*tools, atol=1e-6)
    for a, b in zip(ours.articulation.links, real.articulation.links, strict=True):
        assert a.mass == pytest.approx(b.mass)


def write_hand(folder, mesh="package://claw_description/meshes/finger.dae"):
    """A hand whose fingers point along x, close along z and are driven apart. They are COLLADA, in millimetres."""
    (folder / "meshes").mkdir(parents=True)
    (folder / "urdf").mkdir()
    finger = trimesh.creation.box((70, 20, 10)).apply_translation((35, 0, 0))
    finger.visual = trimesh.visual.TextureVisuals(
        material=trimesh.visual.material.PBRMaterial(baseColorFactor=(0, 0, 255))
    )
    text = finger.export(file_type="dae").decode().replace("<up_axis>", '<unit meter="0.001" name="mm"/><up_axis>')
    (folder / "meshes/finger.dae").write_text(text)
    mass = '<inertial><mass value="0.1"/><inertia ixx="1e-4" iyy="1e-4" izz="1e-4" ixy="0" ixz="0" iyz="0"/></inertial>'
    shapes = "".join(
        f'<{tag}><geometry><mesh filename="{mesh}"/></geometry></{tag}>' for tag in ("visual", "collision")
    )
    palm = shapes.replace(f'<mesh filename="{mesh}"/>', '<box size="0.04 0.04 0.1"/>')
    fingers = "".join(
        f'<link name="{name}">{mass}{shapes}</link><joint name="to_{name}" type="prismatic"><parent link="palm"/>'
        f'<child link="{name}"/><origin xyz="0.02 0.003 {z}"/><axis xyz="0 0 1"/><limit {limits} effort="25"/></joint>'
        for name, z, limits in (("a", 0.045, 'lower="-0.04" upper="0"'), ("b", -0.005, 'lower="-0.04" upper="0"'))
    )
    (folder / "urdf/claw.urdf").write_text(f'<robot name="claw"><link name="palm">{mass}{palm}</link>{fingers}</robot>')
    (folder / "claw.yaml").write_text("urdf: urdf/claw.urdf\ncamera: {xyz: [0, 0.05, 0], rpy: [0, 1.571, -0.4]}\n")
    return folder / "claw.yaml"


@pytest.mark.parametrize("folder", ["claw_description", "claw-main"])
def test_a_users_hand_needs_only_a_few_lines(tmp_path, engine, folder):
    path = write_hand(tmp_path / folder)
    hand = load_gripper(str(path))
    np.testing.assert_allclose([*hand.gap, *hand.pad, hand.force], [0, 0.08, -0.065, 0.005, 25], atol=1e-6)
    assert hand.robot.links[-1].visuals[0].color == (0, 0, 1)
    task = GraspTask(TaskConfig(gripper=str(path), physics=engine), 4)
    task.reset(0, range(4), suite="held-out")
    for _ in range(5):
        task.move(expert(task))
    assert task.grasp()["success"].all()
    task.close()


def test_a_package_is_found_by_the_map_or_ros_variables_and_else_named(tmp_path, monkeypatch):
    path = write_hand(tmp_path / "here")
    (tmp_path / "ws/share/claw_description").mkdir(parents=True)
    (tmp_path / "here/meshes").rename(tmp_path / "ws/share/claw_description/meshes")
    with pytest.raises(InputError, match=r"package://claw_description/meshes/finger\.dae, which is missing"):
        load_gripper(str(path))
    with monkeypatch.context() as patch:
        patch.setenv("AMENT_PREFIX_PATH", str(tmp_path / "ws"))
        assert load_gripper(str(path)).gap[1] == pytest.approx(0.08)
    path.write_text(path.read_text() + "packages: {claw_description: ../ws/share/claw_description}\n")
    assert load_gripper(str(path)).gap[1] == pytest.approx(0.08)


def test_editing_a_grippers_yaml_or_camera_makes_another_run(tmp_path):
    path, lens = write_hand(tmp_path / "claw"), tmp_path / "lens.yaml"
    lens.write_text("{width: 640, height: 480, K: [600, 0, 320, 0, 600, 240, 0, 0, 1]}")
    prints = [load_setup(TaskConfig(gripper=str(path), camera=camera)).fingerprint() for camera in (None, str(lens))]
    path.write_text(path.read_text() + "force: 30\n")
    assert len({*prints, load_setup(TaskConfig(gripper=str(path))).fingerprint()}) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("urdf: urdf/claw.urdf", "needs `urdf`, and a `camera`"),
        ("urdf: urdf/claw.urdf\ncamera: {link: lens}", "Unknown link of claw.urdf 'lens'"),
        ("urdf: urdf/claw.urdf\ncamera: {link: a}", "must be fixed to the root"),
        ("urdf: gone.urdf\ncamera: {link: palm}", "gone.urdf"),
        ("urdf: urdf/claw.urdf\nforse: 3", "Did you mean 'force'"),
        (f"urdf: {ROBOTS}/ur5.urdf\ncamera: {{link: base_link}}", "no parallel-jaw hand"),
        (f"urdf: {ROBOTS}/robotiq.urdf\ncamera: {{link: palm}}", "needs `force`"),
    ],
)
def test_a_bad_gripper_file_is_refused(tmp_path, text, message):
    (path := write_hand(tmp_path / "claw")).write_text(text)
    with pytest.raises(InputError, match=message):
        load_gripper(str(path))
